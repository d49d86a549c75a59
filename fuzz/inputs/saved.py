"""Saved profiles: ours, Go's and gperftools'. Their programs are in bin/."""

import gzip
import os
import re
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input
from support.golang import go
from support.run import PROGRAMS, compile_program, run, unspool
from support.saved_profiles import first_version_data, made_pprof, page_around

FOLDED = "# mode: wall\r\n<module> (job.py:3);run (job.py:9) 3\r\n\r\n 1\r\na;b\t0.25\r\nrest\r\n"


def saved_input(path: Path, target: str, contents: bytes | None = None) -> Input:
    if contents is not None:
        path.write_bytes(contents)
    commands = [["report", "--sysroot", path.parent, "-o", f"{{folder}}/out.{extension}", "{}"]
                for extension in ("folded", "html", "pb.gz", "json")]
    return Input(path, target, [target], commands)


def ours(folder: Path, program: Path) -> Iterator[Input]:
    paths = [folder / f"wall.{extension}" for extension in ("pb.gz", "folded", "html")]
    unspool("record", "--wall", "-F100", *(f"--output={path}" for path in paths), "--", program)
    yield saved_input(paths[0], "pprof")
    yield saved_input(folder / "wall.pb", "pprof", gzip.decompress(paths[0].read_bytes()))
    yield saved_input(paths[1], "folded")
    # Without its style and code, most changes to a page fall in its profile.
    (data,) = re.findall(rb'<script id="profile".*?</script>', paths[2].read_bytes(), re.S)
    yield saved_input(folder / "bare.html", "page", b"<!DOCTYPE html>" + data)
    yield saved_input(folder / "first.html", "page", page_around(first_version_data()))


def others(folder: Path, program: Path) -> Iterator[Input]:
    for encoding in ("utf-8-sig", "utf-16"):
        yield saved_input(folder / f"{encoding}.txt", "folded", FOLDED.encode(encoding))
    unpacked = made_pprof({("run", "fib"): [3, 30], ("run",): [1, 20]}, is_packed=False)
    yield saved_input(folder / "unpacked.pb", "pprof", unpacked)

    go("go", "run", PROGRAMS / "profiles_itself.go", cwd=folder)
    for kind in ("cpu", "heap", "mutex"):
        contents = gzip.decompress((folder / f"{kind}.pprof").read_bytes())
        yield saved_input(folder / f"go-{kind}.pb", "pprof", contents)

    run(program, env=os.environ | {"LD_PRELOAD": "libprofiler.so.0",
                                   "CPUPROFILE": folder / "cpu.prof"})
    yield saved_input(folder / "cpu.prof", "gperftools")
    run("true", env=os.environ | {"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": folder / "true"})
    yield saved_input(folder / "true.0001.heap", "gperftools")


def build(folder: Path) -> Iterator[Input]:
    (folder / "bin").mkdir()
    program = compile_program("inlined_spin.c", folder / "bin" / "program", "-g")
    yield from ours(folder, program)
    yield from others(folder, program)
