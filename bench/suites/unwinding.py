"""The first pass of unwinding over recordings of Python and of two compilers, against libunwind,
libdw and the last release."""

import array
import subprocess
from pathlib import Path
from statistics import median

from harness import Bench, build_release, empty_disk_cache, measure, times_as_fast

from suites.profiling import SAMPLES, clang, gcc, python, record

ROUNDS = 11
BATCHES, SINGLY = "in batches", "one walk at a time"


class Unwinder:
    """One build's way of unwinding, and the CPU seconds that each of its passes has taken."""

    def __init__(self, build: Path, name: str, stacks: Path):
        self.command = [build / "bench" / "bench_unwind", name]
        self.stacks = stacks
        self.seconds: list[float] = []
        self.frames = 0
        self.counters: list[str] = []

    def run(self, recording: Path) -> None:
        empty_disk_cache()
        output = subprocess.check_output([*self.command, recording, self.stacks], text=True)
        first, *self.counters = output.splitlines()
        self.frames = int(first.split()[0])
        self.seconds.append(float(first.split()[1]))

    def read_stacks(self) -> list[bytes]:
        words = array.array("Q", self.stacks.read_bytes())
        stacks, at = [], 0
        while at < len(words):
            start, at = at + 1, at + 1 + words[at]
            stacks.append(words[start:at].tobytes())
        return stacks


def compare(bench: Bench, name: str, recording: Path, release: Path) -> None:
    ways = {
        BATCHES: (bench.build, "unspool"),
        f"the release {BATCHES}": (release, "unspool"),
        SINGLY: (bench.build, "unspool-singly"),
        f"the release {SINGLY}": (release, "unspool-singly"),
        "libunwind": (bench.build, "libunwind"),
        "libdw": (bench.build, "libdw"),
    }
    unwinders = {way: Unwinder(*how, bench.scratch / way) for way, how in ways.items()}
    for _ in range(ROUNDS):
        for unwinder in unwinders.values():
            unwinder.run(recording)
    for way, unwinder in unwinders.items():
        each = 1e9 * median(unwinder.seconds) / unwinder.frames
        bench.note(f"{way}: {unwinder.frames:,} frames, {each:.0f} ns each")
        for line in unwinder.counters:
            bench.note(f"  {line}")

    for way, peer, speed, agreement in (
        (BATCHES, "libunwind", 12, 99.9),
        (BATCHES, "libdw", 16, 99.9),
        (BATCHES, f"the release {BATCHES}", 1.5, 100),
        (SINGLY, f"the release {SINGLY}", 1.5, 100),
    ):
        ours, theirs = unwinders[way], unwinders[peer]
        same = [a == b for a, b in zip(ours.read_stacks(), theirs.read_stacks(), strict=True)]
        bench.at_least(f"{name}: times as fast as {peer}",
                       times_as_fast(ours.seconds, theirs.seconds), speed)
        bench.at_least(f"{name}: % of stacks the same as {peer}",
                       100 * sum(same) / len(same), agreement)


def run(bench: Bench) -> None:
    release = build_release()
    recording = bench.scratch / "perf.data"
    for name, workload in (("Python", python), ("GCC", gcc), ("clang", clang)):
        frequency = round(SAMPLES / measure(workload(bench, 1), runs=1).cpu)
        size = record(workload(bench, 1), frequency, recording)
        bench.note(f"{name}: {size:.0f} MB at {frequency} Hz")
        compare(bench, name, recording, release)
        recording.unlink()
