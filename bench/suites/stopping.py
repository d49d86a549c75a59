"""What it costs Python to be stopped for its samples, against py-spy, and what it costs native
programs that `record` looks out for languages. All runs as an ordinary user.

Each program times its own work, which leaves out the writing of the profile."""

import sys
from functools import partial
from pathlib import Path

from harness import ROOT, Bench, Command, conda_program
from overheads import run_as_user, slowdowns, user_folder

ROUNDS = 15
SHELL_ROUNDS = 101  # the time that a start takes varies much more than that of a computation
RECORD = ["./unspool", "record", "-o", "out.folded"]
PYTHON = ["/usr/bin/python3", "fixed_python.py", "6"]
# The shell prints nanoseconds.
STARTS = "t=$(date +%s%N); for i in $(seq 500); do /bin/true; done; echo $(($(date +%s%N) - t))"


def own_time(folder: Path, program: Command, profiler: Command) -> float:
    """The first number that the program prints. py-spy may fail as the program ends."""
    output, errors = run_as_user([*profiler, *program], folder, status=None)
    times = [line.split()[0] for line in output.splitlines() if line[:1].isdigit()]
    if not times or "forbidden" in errors or "fell back" in errors:
        sys.exit(f"{profiler} failed on {program}:\n{errors}")
    return float(times[0])


def run_python(bench: Bench, folder: Path) -> None:
    peer = ["./py-spy", "record", "--native", "--rate=1000", "--format=raw", "-o", "spy.txt", "--"]
    by_default, at_1_khz, under_peer = slowdowns(
        partial(own_time, folder, PYTHON), [[], RECORD, [*RECORD, "-F1000"], peer], ROUNDS)
    bench.note(f"Python is slower by {by_default} with no flags")
    bench.note(f"At 1 kHz it is slower by {at_1_khz}, and under py-spy by {under_peer}")
    bench.at_most("Python's slowdown with no flags, in per cent", by_default.usual, 10)
    bench.at_most("time lost at 1 kHz, as a share of that under py-spy --native",
                  at_1_khz.usual / under_peer.usual, 0.2)


def run_native(bench: Bench, folder: Path) -> None:
    profilers = [[*RECORD, "--frames=native"], RECORD]
    (busy,) = slowdowns(partial(own_time, folder, ["./bench_fixed_work", "1"]), profilers, ROUNDS)
    (starts,) = slowdowns(partial(own_time, folder, ["sh", "-c", STARTS]), profilers, SHELL_ROUNDS)
    bench.note(f"Beyond --frames native, a program is slower by {busy}, and a shell by {starts}")
    bench.at_most("a native program's slowdown beyond --frames native, in per cent",
                  busy.usual, 0.5)
    bench.at_most("the same for a shell that starts 500 programs", starts.usual, 3)


def run(bench: Bench) -> None:
    workloads = ROOT / "bench" / "workloads"
    with user_folder(bench.unspool, bench.program("fixed_work"), conda_program("py-spy", "py-spy"),
                     workloads / "busy.py", workloads / "fixed_python.py") as folder:
        run_python(bench, folder)
        run_native(bench, folder)
