"""What `record` costs the profiled program and the machine, against `perf record`.

A host's speed drifts by more than the effects that are measured. So the program counts the time
that is taken from it, which leaves out any effect on its caches. Each profiler's 30 seconds are
made of short runs, in turn with the others' and unprofiled ones, and lower quartiles are compared.
The profilers' own CPU time comes from one whole run each. OVERHEAD_SECONDS shortens it all."""

import os
import resource
import subprocess
import sys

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
    """The time that a unit of work took, and the CPU time of all but the program itself."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [*profiler, bench.program("fixed_work"), str(seconds)]
    done = subprocess.run(command, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != 0 or "forbidden" in done.stderr:
        sys.exit(f"{command} failed:\n{done.stderr}")
    unit_time, program_ns = map(int, done.stdout.split())
    total = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return unit_time, total - program_ns / NANOSECONDS


def slowdowns(bench: Bench, commands: dict[str, Command]) -> dict[str, float]:
    """In per cent."""
    rounds = [
        [run_work(bench, command, SHORT_RUN)[0] for command in [[], *commands.values()]]
        for _ in range(max(1, round(SECONDS / SHORT_RUN)))
    ]
    alone, *profiled = (sorted(times)[len(times) // 4] for times in zip(*rounds))
    return {name: 100 * (time / alone - 1) for name, time in zip(commands, profiled)}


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
