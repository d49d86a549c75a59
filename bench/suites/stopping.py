"""What it costs Python to be stopped for its samples, against py-spy, and what it costs native
programs that `record` looks out for languages. All runs as an ordinary user.

Each program times its own work, which leaves out the writing of the profile. The profilers run in
turn, and lower quartiles are compared. STOPPING_ROUNDS sets how often."""

import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from harness import ROOT, Bench, Command, conda_program

ROUNDS = int(os.environ.get("STOPPING_ROUNDS", 12))
NOBODY = 65534
RECORD = ["./unspool", "record", "-o", "out.folded"]
PYTHON = ["/usr/bin/python3", "fixed_python.py", "6"]
# The shell prints nanoseconds.
STARTS = "t=$(date +%s%N); for i in $(seq 1000); do /bin/true; done; echo $(($(date +%s%N) - t))"


def own_time(folder: str, command: Command) -> float:
    """The first number that the command prints."""
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **user)
    times = [line.split()[0] for line in done.stdout.splitlines() if line[:1].isdigit()]
    if not times or "forbidden" in done.stderr or "fell back" in done.stderr:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return float(times[0])


def slowdowns(folder: str, program: Command, profilers: list[Command]) -> list[float]:
    """In per cent, for each profiler but the first, against the first."""
    rounds = [[own_time(folder, [*profiler, *program]) for profiler in profilers]
              for _ in range(ROUNDS)]
    first, *others = (sorted(times)[len(times) // 4] for times in zip(*rounds))
    return [100 * (time / first - 1) for time in others]


def run_python(bench: Bench, folder: str) -> None:
    peer = ["./py-spy", "record", "--native", "--rate=1000", "--format=raw", "-o", "spy.txt", "--"]
    by_default, at_1_khz, under_peer = slowdowns(
        folder, PYTHON, [[], [*RECORD, "--"], [*RECORD, "-F1000", "--"], peer])
    bench.note(f"Python's slowdown at 1 kHz: unspool {at_1_khz:.1f}%, py-spy {under_peer:.1f}%")
    bench.at_most("Python's slowdown with no flags, in per cent", by_default, 10)
    bench.at_most("time lost at 1 kHz, as a share of that under py-spy --native",
                  at_1_khz / under_peer, 0.2)


def run_native(bench: Bench, folder: str) -> None:
    profilers: list[Command] = [[*RECORD, "--frames=native", "--"], [*RECORD, "--"]]
    (busy,) = slowdowns(folder, ["./bench_fixed_work", "1"], profilers)
    bench.at_most("a native program's slowdown beyond --frames native, in per cent", busy, 0.5)
    (starts,) = slowdowns(folder, ["sh", "-c", STARTS], profilers)
    bench.at_most("the same for a shell that starts 1,000 programs", starts, 3)


def run(bench: Bench) -> None:
    workloads = ROOT / "bench" / "workloads"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for path in (bench.unspool, bench.program("fixed_work"), conda_program("py-spy", "py-spy"),
                     workloads / "busy.py", workloads / "fixed_python.py"):
            shutil.copy(path, folder)
        run_python(bench, folder)
        run_native(bench, folder)
