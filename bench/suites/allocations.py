"""What `record --alloc` costs an ordinary user's programs, alone and against heaptrack.

The programs time their own work. Naming and writing the profile takes a time that does not grow
with the run, and is given apart. A brief run also shows the cost of first meeting each stack."""

import re
import subprocess
import time
from pathlib import Path

from harness import ROOT, Bench, Command
from overheads import run_as_user, slowdowns, user_folder

WORKLOADS = ROOT / "bench" / "workloads"
RECORD = ["./unspool", "record", "--alloc", "-o", "out.pb.gz"]
EXACT = [*RECORD, "--alloc-interval", "1", "--frames", "native"]


def compare(bench: Bench, name: str, program: list[str], rounds: int, folder: Path) -> None:
    def time_of(profiler: Command, work: int) -> float:
        command = ["env", "PYTHONMALLOC=malloc", *profiler, *program, str(work)]
        output, _ = run_as_user(command, folder)
        return float(re.findall(r"^seconds (.*)", output, re.MULTILINE)[0])

    started = time.perf_counter()
    working = time_of([*RECORD, "--"], rounds // 10)
    bench.note(f"{name}: start and end: {time.perf_counter() - started - working:.2f} s")
    profilers = [[], [*RECORD, "--"]]
    (brief,) = slowdowns(lambda profiler: time_of(profiler, rounds // 4), profilers, 21)
    (sampled,) = slowdowns(lambda profiler: time_of(profiler, rounds * 4), profilers, 15)
    bench.note(f"{name}: slowdown at the default interval: {sampled}")
    bench.note(f"{name}: the same in a run of a sixteenth of the length: {brief}")
    bench.at_most(f"{name}: slowdown in per cent", sampled.usual, 5)

    exact, peer = slowdowns(lambda profiler: time_of(profiler, rounds // 2),
                            [[], [*EXACT, "--"], ["heaptrack", "-o", "peer"]], 3)
    bench.note(f"{name}: slowdown at an interval of 1: {exact}")
    bench.note(f"{name}: slowdown under heaptrack: {peer}")
    bench.at_most(f"{name}: added time, as a share of heaptrack's", exact.usual / peer.usual, 1 / 3)


def run(bench: Bench) -> None:
    index = bench.scratch / "word_index"
    subprocess.run(["g++", "-O2", "-pthread", WORKLOADS / "word_index.cpp", "-o", index],
                   check=True)
    with user_folder(bench.unspool, index, WORKLOADS / "encode_json.py") as folder:
        compare(bench, "Python's JSON encoder", ["/usr/bin/python3", "encode_json.py"], 100, folder)
        compare(bench, "C++ with two threads", ["./word_index"], 150, folder)
