"""Unwinding and `report` against the last release, which is built from its commit."""

import subprocess
from collections.abc import Callable
from pathlib import Path

from harness import CACHE, ROOT, Bench, Command, measure

from suites.profiling import SAMPLES, clang, gcc, python, record

RELEASE = "0d0f31a"
ROUNDS = 15
ALLOWANCE = 1.05  # for time, which no two runs agree on
OUTPUTS = [["--no-inline", "-o", "x.folded"], ["-o", "x.folded"], ["-o", "x.html"]]


def build_release() -> Path:
    source = CACHE / f"release-{RELEASE}"
    if not (source / "build" / "build.ninja").exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-xC", source], input=archive, check=True)
        subprocess.run(["cmake", "-S", source, "-B", source / "build", "-GNinja",
                        "-DUNSPOOL_BENCHMARKS=ON"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "-C", source / "build", "unspool", "bench_unwind"], check=True,
                   stdout=subprocess.DEVNULL)
    return source / "build"


def least_of_each(builds: list[Path],
                  cost: Callable[[Path], tuple[float, ...]]) -> list[list[float]]:
    """The builds run in turn, so that a machine's slow spells fall on both."""
    rounds = [[cost(build) for build in builds] for _ in range(ROUNDS)]
    return [[min(values) for values in zip(*costs)] for costs in zip(*rounds)]


def compare_unwinding(bench: Bench, name: str, builds: list[Path], recording: Path) -> None:
    def seconds(build: Path) -> tuple[float]:
        command: Command = [build / "bench" / "bench_unwind", "unspool", recording,
                            bench.scratch / "stacks"]
        return (float(subprocess.check_output(command).split()[1]),)

    (ours,), (theirs,) = least_of_each(builds, seconds)
    bench.at_most(f"{name}: time of unwinding, over the release's", ours / theirs, ALLOWANCE)


def compare_report(bench: Bench, name: str, builds: list[Path], recording: Path,
                   options: list[str]) -> None:
    def cpu_and_memory(build: Path) -> tuple[float, float]:
        cost = measure([build / "unspool", "report", *options[:-1], bench.scratch / options[-1],
                        recording], runs=1)
        return cost.cpu, cost.peak_mb

    ours, theirs = least_of_each(builds, cpu_and_memory)
    what = f"{name}: report {' '.join(options)}"
    bench.note(f"{what}: {ours[0]:.3f} s and {ours[1]:.1f} MB; the release {theirs[0]:.3f} s and "
               f"{theirs[1]:.1f} MB")
    bench.at_most(f"{what}: time, over the release's", ours[0] / theirs[0], ALLOWANCE)
    bench.at_most(f"{what}: memory, over the release's", ours[1] / theirs[1], 1)


def run(bench: Bench) -> None:
    builds = [bench.build, build_release()]
    recording = bench.scratch / "perf.data"
    for name, workload in (("Python", python), ("GCC", gcc), ("clang", clang)):
        frequency = round(SAMPLES / measure(workload(bench, 1), runs=1).cpu)
        record(workload(bench, 1), frequency, recording)
        compare_unwinding(bench, name, builds, recording)
        for options in OUTPUTS:
            compare_report(bench, name, builds, recording, options)
        recording.unlink()
