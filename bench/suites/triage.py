"""`triage` of 10,000 dumps from 20 builds, in mixed order, against the release's `stack --json`.

The crash handler dumps each build once for each way to fail, and those dumps are then copied. The
release walks every thread, so the program with one thread is the harder case.
"""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
from pathlib import Path

from harness import ROOT, Bench, Command, build_release, least_walls, measure

BUILD_COUNT, DUMP_COUNT = 20, 10_000
# No stack overflows, since the release would spend most of its time on their frames.
WAYS = ["null", "assert", "throw", "free", "divide"]
LONG_RUN_SECONDS = 10  # a shorter one is repeated, since noise matters more there
PROGRAMS = {"one thread": [], "nine threads": ["-DIDLE_THREADS=8"]}


def forbid_cores() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def make_build(bench: Bench, folder: Path, number: int, flags: list[str]) -> dict[str, Path]:
    """Files a build in the store, and returns its dump for each way."""
    program = folder / f"build{number}" / "app"
    program.parent.mkdir(parents=True)
    subprocess.run(["g++", "-g", f"-O{1 + number % 2}", f"-Wl,--build-id=0x{number + 1:040x}",
                    *flags, ROOT / "tests/programs/failures.cpp", "-o", program], check=True)
    subprocess.run([bench.unspool, "store", folder / "store", program], check=True,
                   capture_output=True)
    for way in WAYS:
        handler = {"LD_PRELOAD": str(bench.build / "libunspool-crash.so"),
                   "UNSPOOL_CRASH_DIR": str(program.parent / way)}
        subprocess.run([program, way], env={**os.environ, **handler}, capture_output=True,
                       preexec_fn=forbid_cores)
    program.unlink()
    return {way: next((program.parent / way).glob("*.dmp")) for way in WAYS}


def make_dumps(bench: Bench, folder: Path, flags: list[str]) -> list[Path]:
    builds = [make_build(bench, folder, number, flags) for number in range(BUILD_COUNT)]
    choices = random.Random(1)
    (folder / "dumps").mkdir()
    ways = choices.choices(WAYS, k=DUMP_COUNT)
    return [shutil.copyfile(choices.choice(builds)[way], folder / "dumps" / f"{number:05}.dmp")
            for number, way in enumerate(ways)]


def compare(bench: Bench, name: str, release: Path, folder: Path, dumps: list[Path]) -> None:
    options: Command = ["--json", "--symbols", folder / "store"]
    ours: Command = [bench.unspool, "triage", *options, folder / "dumps"]
    theirs: Command = [release, "stack", *options, *dumps]
    our_cost = measure(ours, runs=1, stdout=folder / "groups")
    their_cost = measure(theirs, runs=1)
    groups = [json.loads(line) for line in (folder / "groups").read_text().splitlines()]
    if len(groups) != len(WAYS) or sum(group["count"] for group in groups) != DUMP_COUNT:
        sys.exit(f"The groups are wrong: {[group['signature'] for group in groups]}")

    our_wall, their_wall = our_cost.wall, their_cost.wall
    if their_wall < LONG_RUN_SECONDS:
        our_wall, their_wall = least_walls(ours, theirs, runs=5)
    bench.note(f"{name}: {our_wall:.2f} s, {our_cost.cpu:.2f} s of CPU and "
               f"{our_cost.peak_mb:.0f} MB; the release {their_wall:.2f} s and "
               f"{their_cost.peak_mb:.0f} MB")
    bench.at_least(f"{name}: times the release's rate", their_wall / our_wall, 3)
    bench.at_most(f"{name}: share of its memory", our_cost.peak_mb / their_cost.peak_mb, 1)


def run(bench: Bench) -> None:
    release = build_release() / "unspool"
    for name, flags in PROGRAMS.items():
        folder = bench.scratch / "crashes"
        compare(bench, name, release, folder, make_dumps(bench, folder, flags))
        shutil.rmtree(folder)
