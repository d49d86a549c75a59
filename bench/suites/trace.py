"""`report` on an Intel Processor Trace, against perf's listing of its calls and returns.

The trace is that of a single-stepped round of work, repeated. TRACE_INSTRUCTIONS sets its length.
"""

import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT, Bench, in_turn, measure

sys.path.append(str(ROOT / "tests"))
from support import stepping  # noqa: E402
from support.pt_recording import record_run  # noqa: E402

INSTRUCTIONS = int(os.environ.get("TRACE_INSTRUCTIONS", 100_000_000))
ROUNDS = 5
GETPPID = 110
PSB_PERIOD = 16 << 10  # as by default
ROUNDS_IN_A_CHUNK = 150  # they make about as much as perf takes at a time


def write_trace(events: list, instructions: int, path: Path) -> int:
    """Returns how many instructions it has exactly."""
    steps = [(at, event) for at, event in enumerate(events) if isinstance(event, stepping.Step)]
    first, second = (
        at + 1 for at, step in steps if step.kind == stepping.SYSTEM_CALL and step.ax == GETPPID
    )
    recording = record_run(
        events[:first], per_cpu=False, has_times=False, psb_period=PSB_PERIOD, quantum=-1
    )
    (unit,) = recording.units.values()
    start = len(unit.bytes)
    unit.synchronise(0)
    recording.play(events[first:second])
    rounds = -(-instructions // (second - first))
    one_round = unit.bytes[start:]
    unit.entries = [0]
    for _ in range(rounds - 1):
        unit.entries.append(len(unit.bytes))
        unit.bytes += one_round
    unit.synchronise(0)
    recording.play(events[second:]).write(path, recording.whole_chunks(ROUNDS_IN_A_CHUNK))
    return len(steps) + (rounds - 1) * (second - first)


def run(bench: Bench) -> None:
    names = "traced", "short.data", "long.data", "summary.txt"
    program, short, long, summary = (bench.scratch / name for name in names)
    subprocess.run(["gcc", "-O2", ROOT / "bench/workloads/traced.c", "-o", program], check=True)
    events = stepping.step_through(bench.scratch, program)
    count = write_trace(events, INSTRUCTIONS, short)
    write_trace(events, 5 * INSTRUCTIONS, long)

    report = [bench.unspool, "report", "-o", bench.scratch / "profile.folded"]
    ours = measure([*report, short], stdout=summary)
    if f"\n{count:,} instructions, " not in summary.read_text():
        sys.exit(f"The trace has {count:,} instructions, but:\n{summary.read_text()}")
    longer = measure([*report, long], runs=1)
    timed, perf = in_turn([*report, short], ["perf", "script", "--itrace=cr", "-i", short],
                          rounds=ROUNDS)
    bench.note(f"{count:,} instructions in {short.stat().st_size / 1e6:.1f} MB")
    for name, cost in (("unspool", ours), ("unspool, 5 times as long", longer)):
        bench.note(f"{name}: {cost.wall:.2f} s, {cost.cpu:.2f} s of CPU, {cost.peak_mb:.0f} MB")
    ratios = [theirs / own for own, theirs in zip(timed.wall, perf.wall, strict=True)]
    bench.note(f"perf: {min(perf.wall):.2f} s; by round, {min(ratios):.1f} to {max(ratios):.1f} "
               "times as long")
    bench.at_least("Times as fast as perf script --itrace=cr, in the worst round", min(ratios), 10)
    bench.at_most("Growth in memory for 5 times the trace", longer.peak_mb / ours.peak_mb, 1.1)
