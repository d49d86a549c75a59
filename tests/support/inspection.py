"""Where a file's symbols are, according to llvm-nm; and what unspool says of them."""

import json

from support.run import run, unspool


def addresses(path):
    rows = [line.split(maxsplit=2) for line in run("llvm-nm-19", path).stdout.splitlines()]
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def inspect(path, *arguments):
    """The labelled lines as a dictionary. A rule's lines go by their registers."""
    fields = {}
    for line in unspool("inspect", path, *arguments).stdout.splitlines():
        label, value = line.split(" = ") if " = " in line else (line[:14], line[14:])
        fields[label.strip()] = value
    return fields


def names_at(path, *where):
    lines = unspool("symbolize", "--json", "-e", path, *map(hex, where)).stdout.splitlines()
    return [json.loads(line)["Symbol"][0]["FunctionName"] for line in lines]
