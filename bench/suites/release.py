"""`report` against the last release, which is built from its commit."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import TypeVar

from harness import Bench, Cost, build_release, measure

from suites.profiling import SAMPLES, clang, gcc, python, record

ROUNDS = 31
ALLOWANCE = 1.05  # for time, which no two runs agree on
OUTPUTS = [["--no-inline", "-o", "x.folded"], ["-o", "x.folded"], ["-o", "x.html"]]

T = TypeVar("T")


def in_turn(builds: list[Path], cost: Callable[[Path], T]) -> list[list[T]]:
    """The builds run in turn, so that a machine's slow spells fall on both of a round."""
    return [[cost(build) for build in builds] for _ in range(ROUNDS)]


def compare_report(bench: Bench, name: str, builds: list[Path], recording: Path,
                   options: list[str]) -> None:
    def cost(build: Path) -> Cost:
        return measure([build / "unspool", "report", *options[:-1], bench.scratch / options[-1],
                        recording], runs=1)

    rounds = in_turn(builds, cost)
    what = f"{name}: report {' '.join(options)}"
    bench.at_most(f"{what}: time, over the release's",
                  median(ours.cpu / theirs.cpu for ours, theirs in rounds), ALLOWANCE)
    bench.at_most(f"{what}: memory, over the release's",
                  median(ours.peak_mb / theirs.peak_mb for ours, theirs in rounds), 1)


def run(bench: Bench) -> None:
    builds = [bench.build, build_release()]
    recording = bench.scratch / "perf.data"
    for name, workload in (("Python", python), ("GCC", gcc), ("clang", clang)):
        frequency = round(SAMPLES / measure(workload(bench, 1), runs=1).cpu)
        record(workload(bench, 1), frequency, recording)
        for options in OUTPUTS:
            compare_report(bench, name, builds, recording, options)
        recording.unlink()
