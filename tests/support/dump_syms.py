"""Compares a .sym file with the file that dump-syms made it from."""

import json
import random

from support.run import unspool

UNKNOWN = {"<name omitted>": ""}


def names(path, offsets, *options):
    text = "".join(f"{offset:x}\n" for offset in offsets)
    lines = unspool("symbolize", "--json", "--relative", "-e", path, *options, input=text).stdout
    return [
        [(UNKNOWN.get(call["FunctionName"], call["FunctionName"]),
          UNKNOWN.get(call["FileName"], call["FileName"]), call["Line"])
         for call in json.loads(line)["Symbol"]]
        for line in lines.splitlines()
    ]


def check_names(path, sym, start, end, count=None):
    """At every offset of a range, or at `count` of them. Returns the answers."""
    offsets = random.Random(1).sample(range(start, end), count) if count else range(start, end)
    found, expected = names(sym, offsets), names(path, offsets)
    different = [row for row in zip(map(hex, offsets), found, expected) if row[1] != row[2]]
    assert not different, f"{len(different)} differ, such as {different[:3]}"
    return found


def code_range(sym):
    starts = [int(line.removeprefix("FUNC ").removeprefix("m ").split()[0], 16)
              for line in sym.read_text().splitlines() if line.startswith("FUNC ")]
    return max(min(starts) - 256, 0), max(starts) + 1024
