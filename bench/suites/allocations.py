"""What `record --alloc` costs an ordinary user's programs, alone and against heaptrack.

The host's speed changes within seconds, by far more than the cost that is sought. So a program runs
with and without the profiler at once, and the two take turns at a few milliseconds of work, which
they time themselves. Naming and writing the profile takes a time that does not grow with the run,
and is given apart."""

import subprocess
import time
from functools import partial
from pathlib import Path

from harness import ROOT, Bench, Command
from overheads import Slowdown, as_user, seconds_in_turn, slowdowns_of, user_folder

WORKLOADS = ROOT / "bench" / "workloads"
RECORD = ["./unspool", "record", "--alloc", "-o", "out.pb.gz"]
EXACT = [*RECORD, "--alloc-interval", "1", "--frames", "native"]


def start_in(folder: Path, command: Command) -> subprocess.Popen[str]:
    return subprocess.Popen(["env", "PYTHONMALLOC=malloc", *command], cwd=folder, text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.DEVNULL, **as_user())


def compare(bench: Bench, name: str, program: list[str], folder: Path) -> None:
    start = partial(start_in, folder)

    def measure(profilers: list[Command], turns: int, rounds: int) -> list[Slowdown]:
        commands: list[Command] = [[*profiler, *program] for profiler in [[], *profilers]]
        return slowdowns_of([seconds_in_turn(start, commands, turns) for _ in range(rounds)])

    started = time.perf_counter()
    (working,) = seconds_in_turn(start, [[*RECORD, "--", *program]], 3)
    bench.note(f"{name}: start and end: {time.perf_counter() - started - working:.2f} s")
    (brief,) = measure([[*RECORD, "--"]], turns=8, rounds=15)
    (sampled,) = measure([[*RECORD, "--"]], turns=128, rounds=11)
    bench.note(f"{name}: slowdown at the default interval: {sampled}")
    bench.note(f"{name}: the same in a run of a sixteenth of the length: {brief}")
    bench.at_most(f"{name}: slowdown in per cent", sampled.usual, 5)

    exact, peer = measure([[*EXACT, "--"], ["heaptrack", "-o", "peer"]], turns=16, rounds=3)
    bench.note(f"{name}: slowdown at an interval of 1: {exact}")
    bench.note(f"{name}: slowdown under heaptrack: {peer}")
    bench.at_most(f"{name}: added time, as a share of heaptrack's", exact.usual / peer.usual, 1 / 3)


def run(bench: Bench) -> None:
    index = bench.scratch / "word_index"
    subprocess.run(["g++", "-O2", "-pthread", WORKLOADS / "word_index.cpp", "-o", index],
                   check=True)
    with user_folder(bench.unspool, index, WORKLOADS / "encode_json.py") as folder:
        compare(bench, "Python's JSON encoder", ["/usr/bin/python3", "encode_json.py"], folder)
        compare(bench, "C++ with two threads", ["./word_index"], folder)
