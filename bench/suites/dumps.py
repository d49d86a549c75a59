"""Minidumps of 3,000 threads: `stack --json` against LLDB, and each platform against Linux x86_64.

UNSPOOL_BENCH_DUMPS lists folders, separated as in PATH, that each hold threads.dmp and bin/.
"""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import mean

from harness import Bench, Command, measure

PEER = "lldb-19"
PEER_SECONDS = 8  # it takes minutes over some dumps; its cost until then is a lower bound
BASELINE = "Linux amd64"
PARTS = ("whole stacks", "frames with rules")


def make_dump(bench: Bench) -> Path:
    (bench.scratch / "bin").mkdir()
    save = f"process save-core --plugin-name=minidump --style=stack {bench.scratch}/threads.dmp"
    command: Command = [PEER, "-b", "-x", "-o", "run", "-k", save, "-k", "kill"]
    subprocess.run([*command, bench.program("many_threads")], check=True, capture_output=True)
    return bench.scratch


def compare_with_peer(bench: Bench, folder: Path) -> str:
    """Returns the dump's platform."""
    dump, binaries, output = folder / "threads.dmp", folder / "bin", bench.scratch / "output"
    command: Command = [bench.unspool, "stack", "--json", "--symbols", binaries, dump]
    ours = measure(command, runs=5, stdout=output)
    report = json.loads(output.read_text())
    platform = "{os} {cpu_arch}".format(**report["system_info"])

    limited = ["sh", "-c", f'timeout {PEER_SECONDS} "$@" || [ $? = 124 ]', "sh"]
    setting = f"settings set target.exec-search-paths {binaries}"
    command = [*limited, PEER, "-b", "-x", "-O", setting, "-c", dump, "-o", "thread backtrace all"]
    peer = measure(command, runs=1)

    what = f"{platform}, {next((path.name for path in binaries.iterdir()), 'own dump')[:20]}"
    cut = ", when it was stopped" if peer.wall >= PEER_SECONDS else ""
    bench.note(f"{what}, {report['thread_count']:,} threads: {ours.wall:.3f} s and "
               f"{ours.peak_mb:.0f} MB; {PEER} {peer.wall:.2f} s and {peer.peak_mb:.0f} MB{cut}")
    bench.at_least(f"{what}, times as fast", peer.wall / ours.wall, 10)
    bench.at_most(f"{what}, share of the memory", ours.peak_mb / peer.peak_mb, 0.25)
    return platform


def time_frames(bench: Bench, folder: Path) -> list[float]:
    command: Command = [bench.program("dump_walks"), folder / "threads.dmp", folder / "bin"]
    return [float(word) for word in subprocess.check_output(command).split()]


def compare_platforms(bench: Bench, folders: dict[str, list[Path]]) -> None:
    times = {
        platform: [mean(part) for part in zip(*(time_frames(bench, folder) for folder in cases))]
        for platform, cases in folders.items()
    }
    for platform, parts in times.items():
        for name, ns, baseline in zip(PARTS, parts, times[BASELINE]):
            what = f"{platform}, {name}: {ns:.1f} ns a frame"
            if platform == BASELINE:
                bench.note(what)
            else:
                bench.at_most(f"{what}, to Linux", ns / baseline, 2)


def run(bench: Bench) -> None:
    given = os.environ.get("UNSPOOL_BENCH_DUMPS", "").split(os.pathsep)
    by_platform = defaultdict(list)
    for folder in [Path(name) for name in given if name] or [make_dump(bench)]:
        by_platform[compare_with_peer(bench, folder)].append(folder)
    if BASELINE in by_platform and len(by_platform) > 1:
        compare_platforms(bench, by_platform)
    else:
        bench.note("Platforms were not compared: set UNSPOOL_BENCH_DUMPS to dumps of several.")
