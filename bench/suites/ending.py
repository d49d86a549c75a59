"""The time from a command's end to the written profile, and to the exit of `record`, against the
release. The disk cache is empty. A shell runs each workload, and notes the time of its end."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import CACHE, ROOT, Bench, Command, build_release, empty_disk_cache, times_as_fast

from suites.dwarf import fetch_ceph
from suites.profiling import clang, gcc

OUTPUTS = {"default": [], ".folded": ["-o", "profile.folded"]}  # the default is profile.html


class Workload(NamedTuple):
    name: str
    command: Command
    rounds: int
    options: Command = ()


class Ending(NamedTuple):
    """In seconds."""

    command: float
    written: float
    exited: float


def unpack_ceph() -> Path:
    """ceph-osd, with those of its libraries that this machine lacks."""
    root = CACHE / "inputs" / "ceph-osd"
    if not (root / "usr/bin/ceph-osd").exists():
        print(f"Fetching ceph-osd with apt-get, for {root}", flush=True)
        root.mkdir(parents=True, exist_ok=True)
        plan = subprocess.check_output(
            ["apt-get", "install", "--simulate", "--no-install-recommends", "ceph-osd"], text=True)
        libraries = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst lib")]
        subprocess.run(["apt-get", "-qq", "download", "ceph-osd", *libraries], cwd=root, check=True)
        for package in sorted(root.glob("*.deb"), reverse=True):  # ceph-osd's own comes last
            subprocess.run(["dpkg-deb", "-x", package, root], check=True)
            package.unlink()
    return root


def repeated(command: str, seconds: float) -> Command:
    return ["bash", "-c", f"end=$((${{EPOCHREALTIME/[.,]}} + {round(seconds * 1e6)})); "
            f"while ((${{EPOCHREALTIME/[.,]}} < end)); do {command} || exit; done"]


def list_workloads(bench: Bench) -> list[Workload]:
    ceph = unpack_ceph()
    libraries = ":".join(str(folder) for folder in ceph.glob("**/lib/*-linux-gnu"))
    start_ceph = f"LD_LIBRARY_PATH='{libraries}' '{ceph}/usr/bin/ceph-osd' --version"
    python: Command = ["/usr/bin/python3", ROOT / "bench/workloads/busy.py"]
    copy = "dd if=/dev/zero of=/dev/null bs=1k count=50k status=none"
    return [
        Workload("dd, 0.1 s", repeated(copy, 0.1), 15),
        Workload("dd, 1 s", repeated(copy, 1), 5),
        Workload("short processes, 1 s", repeated("/bin/true", 1), 5),
        Workload("Python, 0.3 s", [*python, "0.3"], 9),
        Workload("Python, 2 s", [*python, "2"], 3),
        Workload("Python, 1 s, --wall", [*python, "1"], 3, ["--wall"]),
        Workload("GCC", gcc(bench, 1), 3),
        Workload("clang", clang(bench, 1), 3),
        Workload("ceph-osd, 3 s", repeated(start_ceph, 3), 3, ["--symbols", fetch_ceph()]),
    ]


def time_ending(bench: Bench, unspool: Path, options: Command, workload: Workload) -> Ending:
    empty_disk_cache()
    for earlier in bench.scratch.glob("profile.*"):
        earlier.unlink()
    noting_end = ["bash", "-c", '"$@" > /dev/null && echo "$EPOCHREALTIME"', "bash"]
    command = [unspool, "record", *options, *workload.options, "--", *noting_end, *workload.command]
    started = time.time()
    with subprocess.Popen(command, cwd=bench.scratch, env={**os.environ, "LC_ALL": "C"},
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        written = [time.time() for line in process.stderr if line.startswith(b"Wrote ")]
        status = process.wait()
        exited = time.time()
        if status != 0 or not written:
            sys.exit(f"{command} failed")
        ended = float(process.stdout.read())
    return Ending(ended - started, written[0] - ended, exited - ended)


def run(bench: Bench) -> None:
    builds = (bench.unspool, build_release() / "unspool")
    for workload in list_workloads(bench):
        for output, options in OUTPUTS.items():
            rounds = [[time_ending(bench, build, options, workload) for build in builds]
                      for _ in range(workload.rounds)]
            what = f"{workload.name}, {output}"
            for field in Ending._fields:
                ours, theirs = ([getattr(ending, field) for ending in endings]
                                for endings in zip(*rounds))
                times = f"{1000 * median(ours):.0f} ms, for {1000 * median(theirs):.0f}"
                if field == "command":
                    bench.note(f"{what}: the command takes {times} under the release")
                else:
                    bench.at_least(f"{what}: times as soon {field} ({times})",
                                   times_as_fast(ours, theirs), 3)
