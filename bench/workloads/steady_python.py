"""steady_python.py ROUNDS STEPS: a fixed mix of ordinary work, with STEPS in each `checksum`."""

import difflib
import json
import random
import re
import sys
import textwrap
import zlib

TEXT = difflib.__doc__ or ""


def checksum(steps: int) -> int:
    value = 1
    for step in range(steps):
        value = (value * 31 + step) % 65521
    return value


def index(words: list[str]) -> None:
    records = [{"word": word, "at": at} for at, word in enumerate(words)]
    records.sort(key=lambda record: str(record["word"]))
    json.loads(zlib.decompress(zlib.compress(json.dumps(records).encode())))


def compare(words: list[str]) -> None:
    difflib.SequenceMatcher(None, words, words[10:]).ratio()


def layout(words: list[str]) -> None:
    textwrap.fill(" ".join(words))


def main(rounds: int, steps: int) -> None:
    chance = random.Random(1)
    for _ in range(rounds):
        words = re.findall(r"\w+", TEXT)
        chance.choice([index, compare, layout])(words)
        checksum(steps)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
