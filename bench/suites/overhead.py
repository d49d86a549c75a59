"""What `record` costs the profiled program and the machine, against `perf record`.

A host's speed drifts by more than the effects that are measured. So each profiler's 30 seconds are
made of short runs, each compared with the unprofiled runs on either side, and medians are taken.
The profilers' own CPU time comes from one whole run each. OVERHEAD_SECONDS shortens it all."""

import os
import resource
import subprocess
import sys
from statistics import median

from harness import Bench, Command

SECONDS = float(os.environ.get("OVERHEAD_SECONDS", 30))
SHORT_RUN = 1  # seconds
NANOSECONDS = 1e9


def profilers(bench: Bench) -> dict[str, Command]:
    perf: Command = ["perf", "record", "-qN", "--no-bpf-event", "-F1000"]
    data = ["-o", bench.scratch / "perf.data"]
    record: Command = [bench.unspool, "record", "-o", bench.scratch / "profile.html"]
    return {
        "perf record -g": [*perf, *data, "-g", "--"],
        "unspool record": [*record, "--"],
        "unspool record --wall": [*record, "--wall", "--"],
        "perf record --call-graph dwarf": [*perf, *data, "--call-graph=dwarf", "--"],
    }


def run_work(bench: Bench, profiler: Command, seconds: float) -> tuple[int, float]:
    """The median time of a slice, and the CPU time of all but the program itself."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [*profiler, bench.program("fixed_work"), str(seconds)]
    done = subprocess.run(command, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != 0 or "forbidden" in done.stderr:
        sys.exit(f"{command} failed:\n{done.stderr}")
    slice_ns, program_ns = map(int, done.stdout.split())
    total = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return slice_ns, total - program_ns / NANOSECONDS


def slowdowns(bench: Bench, commands: dict[str, Command]) -> dict[str, float]:
    """In per cent."""
    ratios: dict[str, list[float]] = {name: [] for name in commands}
    before = run_work(bench, [], SHORT_RUN / 4)[0]
    for _ in range(max(1, round(SECONDS / SHORT_RUN))):
        for name, command in commands.items():
            profiled = run_work(bench, command, SHORT_RUN)[0]
            after = run_work(bench, [], SHORT_RUN / 4)[0]
            ratios[name].append(2 * profiled / (before + after))
            before = after
    return {name: 100 * (median(values) - 1) for name, values in ratios.items()}


def run(bench: Bench) -> None:
    commands = profilers(bench)
    with_stacks = commands.pop("perf record --call-graph dwarf")
    slower = slowdowns(bench, commands)
    for name, percent in slower.items():
        bench.note(f"slowdown under {name}: {percent:.2f}%")
    excess = slower["unspool record"] - slower["perf record -g"]
    bench.at_most("slowdown beyond that of perf record -g, in percentage points", excess, 1)

    ours = run_work(bench, commands["unspool record"], SECONDS)[1]
    perfs = run_work(bench, with_stacks, SECONDS)[1]
    bench.note(f"own CPU time in {SECONDS:g} s: unspool {ours:.3f} s, perf {perfs:.3f} s")
    bench.at_most("own CPU time, as a share of perf record --call-graph dwarf's", ours / perfs, 1)
