"""Gives unspool cut-short and damaged copies of ordinary inputs, each under a cap on memory and
time. Every run must end with a result, or with an error that names the file."""

import argparse
import os
import random
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import catalogue

MEMORY_CAP = 1 << 30
SECONDS_CAP = 10
HEADERS_SIZE = 1024


def pick_place(data: bytearray, chance: random.Random) -> int:
    """Headers, trailers and bytes that are not padding are the likeliest to matter."""
    edge = min(len(data), HEADERS_SIZE)
    if chance.random() < 0.3:
        return chance.choice([chance.randrange(edge), len(data) - 1 - chance.randrange(edge)])
    places = [chance.randrange(len(data)) for _ in range(8)]
    return next((place for place in places if data[place]), places[0])


def damage(data: bytearray, chance: random.Random) -> None:
    kind = chance.choice(["cut", "bytes", "numbers", "block"])
    if kind == "cut":
        del data[pick_place(data, chance):]
        return
    for _ in range(1 if kind == "block" else 1 << chance.randrange(8)):
        place = pick_place(data, chance)
        if kind == "bytes":
            patch = chance.randbytes(1)
        elif kind == "numbers":
            width = chance.choice([2, 4, 8])
            largest = (1 << 8 * width) - 1
            number = chance.choice([0, 1, largest, largest - 7, largest >> 1, largest >> 4])
            place, patch = place - place % width, number.to_bytes(width, "little")
        else:
            size = 16 << chance.randrange(10)
            patch = chance.choice([bytes(size), b"\xff" * size, chance.randbytes(size)])
        data[place:place + len(patch)] = patch[:len(data) - place]


def judge(command: list[str], name: str) -> str:
    """Returns "result", "error", or what went wrong."""
    try:
        done = subprocess.run(["prlimit", f"--as={MEMORY_CAP}", "--core=0", *command],
                              stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, timeout=SECONDS_CAP)
    except subprocess.TimeoutExpired:
        return f"ran for more than {SECONDS_CAP} s"
    said = done.stderr.decode(errors="replace")
    if "out of memory" not in said:
        if done.returncode == 0:
            return "result"
        if done.returncode == 1 and name in said:
            return "error"
    return f"status {done.returncode}: {said[-500:].strip()}"


def try_copy(number: int, originals: list[catalogue.Input], options: argparse.Namespace) -> str:
    chance = random.Random(f"{options.seed} {number}")
    original = chance.choice(originals)
    data = bytearray(original.path.read_bytes())
    damage(data, chance)
    folder = options.build.resolve() / "fuzz" / "damaged" / str(number)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    copy = folder / original.path.name
    copy.write_bytes(data)
    command = [str(options.build / "unspool")] + [
        str(word).replace("{}", str(copy)).replace("{folder}", str(folder))
        for word in chance.choice(original.commands)
    ]
    outcome = judge(command, copy.name)
    if outcome in ("result", "error"):
        shutil.rmtree(folder)
        return outcome
    print(f"FAILED: {' '.join(command)[:600]}\n  {outcome}", flush=True)
    return "failure"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help="by default all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--copies", type=int, default=10_000, help="for each format")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    for variable in ("DEBUGINFOD_URLS", "_NT_SYMBOL_PATH"):
        os.environ.pop(variable, None)

    formats = defaultdict(list)
    for item in catalogue.load(options.build):
        if item.commands:
            formats[item.format].append(item)
    if unknown := set(options.formats) - set(formats):
        parser.error(f"no such format: {' '.join(unknown)}; there are {' '.join(formats)}")

    failures = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for index, name in enumerate(formats):
            if options.formats and name not in options.formats:
                continue
            numbers = range(index * options.copies, (index + 1) * options.copies)
            outcomes = Counter(pool.map(lambda n: try_copy(n, formats[name], options), numbers))
            print(f"{name}: {outcomes['result']:,} results, {outcomes['error']:,} errors, "
                  f"{outcomes['failure']:,} failures", flush=True)
            failures += outcomes["failure"]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
