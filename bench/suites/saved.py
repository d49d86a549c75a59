"""Reading saved profiles of 100,000 distinct stacks, and the files of the last release."""

import subprocess
import sys
from pathlib import Path

from harness import ROOT, Bench, build_release, measure
from suites.page import FUNCTIONS, distinct_stacks

sys.path.append(str(ROOT / "tests"))
from support.made_recording import write_recording  # noqa: E402

EXTENSIONS = ("pb.gz", "folded", "html")


def folded_lines(unspool: Path, *inputs: Path) -> list[bytes]:
    command = [unspool, "report", "-o", "-", *inputs]
    return sorted(subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines())


def run(bench: Bench) -> None:
    names = [b"engine::component_%d::function_%d" % (i % 97, i) for i in range(FUNCTIONS)]
    samples = [(1, 1, stack) for stack in distinct_stacks()]
    arguments = write_recording(bench.scratch, names, {(1, 1): b"program"}, samples)
    for writer, unspool in (("release", build_release() / "unspool"), ("today", bench.unspool)):
        paths = [bench.scratch / f"{writer}.{extension}" for extension in EXTENSIONS]
        subprocess.run([unspool, "report", *(f"--output={path}" for path in paths), *arguments],
                       check=True, stdout=subprocess.DEVNULL)
        expected = sorted(paths[1].read_bytes().splitlines())
        different = sum(folded_lines(bench.unspool, path) != expected for path in paths)
        bench.at_most(f"{writer}: formats that read back as other stacks", different, 0)

    for path in paths:
        cost = measure([bench.unspool, "report", path])
        bench.note(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB, peak {cost.peak_mb:.0f} MB")
        bench.at_most(f"{path.name}: CPU seconds to read it and print the table", cost.cpu, 2)
    ours = measure([bench.unspool, "report", paths[0], paths[0]])
    theirs = measure(["go", "tool", "pprof", "-top", "-symbolize=none", paths[0], paths[0]], runs=1)
    bench.at_least("merging two pprof files: CPU time of go tool pprof, over ours",
                   theirs.cpu / ours.cpu, 2)
