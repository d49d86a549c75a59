"""`diff --fail-above 2` on real runs: of one program twice, and with one function's share grown."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness import ROOT, Bench, Command

PAIRS = 20
FREQUENCY = 3000  # for about 1,500 samples in a run
GROWTH = 10  # in points
HAS_GROWN = 3  # diff's exit status

Workload = Callable[[int], Command]  # by how much work the function that grows does


def record(bench: Bench, name: str, command: Command) -> Path:
    profile = bench.scratch / f"{name}.pb.gz"
    subprocess.run([bench.unspool, "record", "-F", str(FREQUENCY), "-o", profile, "--", *command],
                   check=True, capture_output=True)
    return profile


def diff(bench: Bench, before: Path, after: Path) -> tuple[bool, list[str]]:
    """Whether it fails, and the cells of its first row."""
    done = subprocess.run([bench.unspool, "diff", "--fail-above", "2", before, after],
                          capture_output=True, text=True)
    if done.returncode not in (0, HAS_GROWN):
        raise SystemExit(done.stderr)
    has_rows = done.stdout.startswith("Change")
    first_row = re.split(r"  +", done.stdout.splitlines()[1].strip()) if has_rows else []
    return done.returncode == HAS_GROWN, first_row


def shares_of(bench: Bench, function: str, command: Command) -> list[float]:
    """Its own share and that with its callees, from 0 to 1, over several runs."""
    profiles = [record(bench, f"trial{number}", command) for number in range(3)]
    table = subprocess.check_output([bench.unspool, "report", *profiles], text=True)
    row = next(row for row in table.splitlines() if f"  {function}  " in row)
    return [float(cell) / 100 for cell in row.split("%")[:2]]


def judge(bench: Bench, name: str, function: str, workload: Workload, usual: int) -> None:
    share, total = shares_of(bench, function, workload(usual))
    wanted = share + GROWTH / 100
    grown = round(usual * wanted * (1 - total) / (share - wanted * total))
    false_alarms, growths = 0, []
    for _ in range(PAIRS):
        before = record(bench, "before", workload(usual))
        false_alarms += diff(bench, before, record(bench, "again", workload(usual)))[0]
        fails, first_row = diff(bench, before, record(bench, "after", workload(grown)))
        if fails and function in first_row:
            growths.append(float(first_row[0]))
    if growths:
        bench.note(f"{name}: {function} grew from {100 * share:.0f}% by {min(growths):.1f} to "
                   f"{max(growths):.1f} points, {median(growths):.1f} in the middle")
    bench.at_most(f"{name}: of {PAIRS} pairs of equal runs, those that fail", false_alarms, 1)
    bench.at_least(f"{name}: of {PAIRS} grown runs, those that fail with it first", len(growths),
                   PAIRS)


def run(bench: Bench) -> None:
    program = bench.scratch / "compared"
    subprocess.run(["gcc", "-O2", "-g", ROOT / "tests/programs/compared.c", "-o", program],
                   check=True)
    script = ROOT / "bench/workloads/steady_python.py"
    judge(bench, "C", "parse", lambda steps: [program, "32000", str(steps)], 200)
    judge(bench, "Python", "checksum (steady_python.py)",
          lambda steps: ["/usr/bin/python3", script, "1800", str(steps)], 500)
