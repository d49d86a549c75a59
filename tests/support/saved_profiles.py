"""Makes pprof files and early pages field by field, and reads what `report` and pprof print."""

import json
import re
from collections import Counter

from support.run import run, unspool

SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
PERIOD_TYPE, PERIOD = 11, 12
CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def varint(number):
    number %= 1 << 64
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Its fields are numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def made_pprof(stacks, columns=CPU, is_packed=True, period=None):
    """`stacks` maps names, outermost first, to a value for each column. Ids have gaps, and the
    strings come last, as Go writes them. A period is a type, a unit and a number."""
    strings, ids, parts = {"": 0}, {}, []

    def string(text):
        return strings.setdefault(text, len(strings))

    def numbers(number, values):
        if is_packed:
            return field(number, b"".join(map(varint, values)))
        return b"".join(field(number, value) for value in values)

    for stack, values in stacks.items():
        locations = [ids.setdefault(name, 3 * len(ids) + 5) for name in reversed(stack)]
        parts.append(field(SAMPLE, numbers(1, locations) + numbers(2, values)))
    for name, number in ids.items():
        parts.append(field(LOCATION, message(number, 0, 0, message(number, 7))))
        parts.append(field(FUNCTION, message(number, string(name), 0, string("made.c"))))
    parts += [field(SAMPLE_TYPE, message(string(kind), string(unit))) for kind, unit in columns]
    if period:
        parts += [field(PERIOD_TYPE, message(*map(string, period[:2]))), field(PERIOD, period[2])]
    return b"".join(parts + [field(STRING, text.encode()) for text in strings])


def page_around(data):
    return ('<!DOCTYPE html>\n<html lang="en">\n<body>\n'
            f'<script id="profile" type="application/json">{json.dumps(data)}</script>\n'
            "</body>\n</html>\n").encode()


def first_version_data():
    """As the first release wrote it: two threads of `game`, of which one has lost its root."""
    return {
        "title": "game", "event": "cpu-clock", "unit": "samples", "durationMs": 12, "lost": 2,
        "text": ["", "game", "main", "helper", "game.c", "[incomplete: no rule]", "loader"],
        "modules": [1],
        "threads": [7, 7, 1, 7, 8, 6],
        "frames": [0, 1, 0, 0, 0, 2, 2, 0, 4, 10, 3, 3, 0, 4, 3, 0, 1, 1, 0, 0, 1, 5, -1, 0, 0],
        "nodes": [0, 0, 0, 1, 1, 2, 1, 2, 7, 0, 3, 0, 1, 4, 0, 1, 1, 1],
    }


def stacks_of(*arguments, **options):
    """The weights by stack that `report` gives."""
    stacks = Counter()
    for line in unspool("report", "-o", "-", *arguments, **options).stdout.split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def our_shares(*arguments):
    """The self and total percentages in our table, by name: pprof tells no modules apart."""
    table = unspool("report", "--top", "1000", "--sort", "total", *arguments).stdout
    amounts = r"(?: *(?:[\d.,]+ \w+|-)  )*"
    rows = re.findall(rf"^ *([\d.]+)% +([\d.]+)%  {amounts}(.*?)(?:  \(.*\))?$", table, re.M)
    shares = {}
    for own, total, name in rows:
        earlier = shares.get(name, (0, 0))
        shares[name] = (earlier[0] + float(own), earlier[1] + float(total))
    return shares


def pprof_tool(*arguments):
    return run("go", "tool", "pprof", "-symbolize=none", *arguments).stdout


def pprof_shares(*arguments):
    """The same from `go tool pprof`, for which a mark is a function too."""
    top = pprof_tool("-top", "-noinlines", "-nodefraction=0", "-nodecount=1000", *arguments)
    rows = re.findall(r"^ *\S+ +(\S+)% +\S+% +\S+ +(\S+)%  (.*)$", top, re.M)
    return {name: (float(own), float(total)) for own, total, name in rows
            if own != "flat" and not name.startswith("[incomplete")}


def assert_same_shares(ours, theirs):
    assert ours and ours.keys() == theirs.keys()
    for name, shares in ours.items():
        assert all(abs(a - b) < 0.16 for a, b in zip(shares, theirs[name])), name


def pprof_traces(path):
    """Each stack's value, by its labels, functions, files and lines, as pprof reads it."""
    stacks = Counter()
    for text in re.split(r"^-+\+-+\n", pprof_tool("-traces", "-lines", "-sample_index=0", path),
                         flags=re.M)[1:-1]:
        value = re.search(r"^ +(\d+)   ", text, re.M)
        stacks[text[:value.start()] + text[value.end():]] += int(value[1])
    return stacks
