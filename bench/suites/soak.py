"""Whether the agent's memory and descriptors stay flat while 20,000 short processes from 200
binaries come and go. It takes 30 minutes, so `make bench` runs it only when it is named.
SOAK_MINUTES shortens it, and SOAK_HZ sets the rate: at the default of 199 Hz most of the processes
are sampled, while at 19 Hz none would be."""

import os
import subprocess
import time
import urllib.request
from statistics import median

from agents import agent_running, descriptor_count, group_running, status_mb
from harness import ROOT, Bench, Command

IS_RUN_BY_DEFAULT = False
MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
HZ = os.environ.get("SOAK_HZ", "199")
PROCESSES_PER_MINUTE = 20000 / 30
BINARIES = 200
# The shell starts each program that it reads the name of.
STARTER = ["sh", "-c", 'while read -r name; do "./$name"; done']


def build_binaries(bench: Bench) -> None:
    for variant in range(BINARIES):
        subprocess.run(["gcc", "-O2", "-g", f"-DVARIANT={variant}",
                        ROOT / "bench" / "workloads" / "brief.c", "-o",
                        bench.scratch / f"brief-{variant}"], check=True)


def scrape(bench: Bench, path: str) -> None:
    url = (bench.scratch / "log").read_text().split()[1]
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path).read()


def run(bench: Bench) -> None:
    build_binaries(bench)
    count = round(MINUTES * PROCESSES_PER_MINUTE)
    readings: list[tuple[float, int]] = []
    with group_running(STARTER, bench.scratch) as shell:
        assert shell.stdin
        command: Command = [bench.unspool, "agent", "--pid", str(shell.pid), "-F", HZ,
                            "--http", ":0", "--dir", bench.scratch / "profiles", "--keep", "1M"]
        with agent_running(command, bench.scratch / "log") as agent:
            started = time.monotonic() + 1
            for number in range(count):
                time.sleep(max(0, started + 60 * number / PROCESSES_PER_MINUTE - time.monotonic()))
                os.write(shell.stdin.fileno(), f"brief-{number % BINARIES}\n".encode())
                if number % 500 == 499:
                    scrape(bench, "metrics")
                    scrape(bench, "?seconds=60")
                if number % 20 == 0:
                    readings.append((status_mb(agent.pid, "VmRSS:"), descriptor_count(agent.pid)))
    for line in (bench.scratch / "log").read_text().splitlines()[1:6]:
        bench.note(line)
    size = len(readings) // 6
    sixths = [readings[at * size:(at + 1) * size] for at in range(6)]
    memory = [median(mb for mb, _ in sixth) for sixth in sixths]
    descriptors = [median(open_count for _, open_count in sixth) for sixth in sixths]
    bench.note(f"{count:,} processes in {MINUTES:g} minutes; the medians of each sixth:")
    bench.note(f"  MB: {', '.join(f'{mb:.1f}' for mb in memory)}")
    bench.note(f"  descriptors: {', '.join(f'{each:g}' for each in descriptors)}")
    bench.at_most("memory at the end, over that in the second sixth", memory[-1] / memory[1], 1.05)
    bench.at_most("descriptors gained since then", descriptors[-1] - descriptors[1], 0)
