"""The share of whole stacks in real Python programs, profiled by an ordinary user with no flags."""

from harness import ROOT, Bench
from overheads import is_whole, percent_of, read_folded, run_as_user, user_folder

SECONDS = 10
PROGRAMS = {"numpy with a thread pool": "numpy_pool.py", "A prefork server": "prefork_server.py"}


def record(bench: Bench, script: str) -> dict[str, int]:
    with user_folder(bench.unspool, ROOT / "bench" / "workloads" / script) as folder:
        run_as_user(["./unspool", "record", "-o", "out.folded", "/usr/bin/python3", script,
                     str(SECONDS)], folder)
        return read_folded(folder / "out.folded")


def run(bench: Bench) -> None:
    for name, script in PROGRAMS.items():
        stacks = record(bench, script)
        bench.at_least(f"{name}: % of stacks that are whole", percent_of(stacks, is_whole), 95)
        mixed = percent_of(stacks, lambda stack: ".py)" in stack)
        bench.note(f"{name}: {mixed:.1f}% of the time is under a Python frame")
