"""What idle workers cost a recording by the clock, which keeps a timeline too, and how truly waits
of different lengths are measured. All runs as an ordinary user."""

import subprocess
from pathlib import Path

from harness import ROOT, Bench, Command
from overheads import read_folded, run_as_user, user_folder

SHORT_RUN, LONG_RUN = 2, 10  # seconds
RECORD = ["./unspool", "record", "-o", "out.folded"]


def cost_of_pool(folder: Path, workers: int, seconds: int) -> tuple[float, float]:
    """The recorder's CPU seconds and peak megabytes."""
    script = (f"sleep {seconds + 1} | ./waits pool {workers} | (read -r; "
              f"/usr/bin/time -f '%U %S %M' {' '.join(RECORD)} -o out.json --wall "
              f"--duration {seconds} --pid $(pgrep -x -P $$ waits))")
    user, system, peak_kb = map(float, run_as_user(["bash", "-c", script], folder)[1].split()[-3:])
    return user + system, peak_kb * 1024 / 1e6


def growth_with_time(bench: Bench, folder: Path, workers: int) -> tuple[float, float]:
    """What each further second takes: per cent of a CPU, and megabytes."""
    short_cpu, short_mb = cost_of_pool(folder, workers, SHORT_RUN)
    long_cpu, long_mb = cost_of_pool(folder, workers, LONG_RUN)
    percent = 100 * (long_cpu - short_cpu) / (LONG_RUN - SHORT_RUN)
    bench.note(f"{workers} idle workers for {LONG_RUN} s: {long_cpu:.2f} s of CPU and "
               f"{long_mb:.1f} MB; each further second takes {percent:.1f}% of a CPU")
    return percent, (long_mb - short_mb) / (LONG_RUN - SHORT_RUN)


def worst_error(folder: Path, unit_us: int) -> float:
    """In per cent, of the six callers of waits.c. At 1 kHz a sample is a millisecond."""
    rounds = 1_000_000 // unit_us
    command: Command = [*RECORD, "--off-cpu", "./waits", "split", str(rounds), str(unit_us)]
    output = run_as_user(command, folder)[0]
    stacks = read_folded(folder / "out.folded")
    errors = []
    for way, *truths_us in map(str.split, output.splitlines()):
        for caller, truth_us in zip(("long_caller", "short_caller"), truths_us):
            samples = sum(count for stack, count in stacks.items() if f"{caller};{way}" in stack)
            errors.append(100 * abs(1000 * samples / int(truth_us) - 1))
    return max(errors)


def run(bench: Bench) -> None:
    with user_folder(bench.unspool) as folder:
        source = ROOT / "tests" / "programs" / "waits.c"
        flags = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE"]
        subprocess.run(["gcc", *flags, source, "-o", folder / "waits"], check=True)
        alone, _ = growth_with_time(bench, folder, 0)
        for workers in (200, 2000):
            percent, megabytes = growth_with_time(bench, folder, workers)
            bench.at_most(f"CPU that {workers} idle workers add, in per cent", percent - alone, 2)
            bench.at_most("memory that they add each second, in MB", megabytes, 0.25)
        for unit_us in (10_000, 1000):
            bench.at_most(f"worst error for waits of {unit_us // 1000} ms and three times that, "
                          "in per cent", worst_error(folder, unit_us), 10)
        bench.note(f"worst error for waits of 0.1 and 0.3 ms: {worst_error(folder, 100):.0f}%")
