"""Builds Go programs, and compares what their stripped copies give with Go's and LLVM's tools."""

import json
import os
import random

from support.run import CACHE, PROGRAMS, run, unspool


def go(program, *arguments, target="linux/amd64", **options):
    system, cpu = target.split("/")
    variables = {key: value for key, value in os.environ.items() if not key.startswith("GO")}
    variables.update(GOOS=system, GOARCH=cpu, GOCACHE=str(CACHE / "go"), GOTOOLCHAIN="local",
                     GOPROXY="off", GOFLAGS="-trimpath", CGO_ENABLED="0")
    return run(program, *arguments, env=variables, timeout=600, **options).stdout


def build(program, folder, target, *flags, source="inlined.go"):
    """The program with its debug information, and without."""
    whole, stripped = folder / "whole", folder / "stripped"
    for path, link_flags in ((whole, "-compressdwarf=false"), (stripped, "-s -w")):
        go(program, "build", *flags, f"-ldflags={link_flags}", "-o", path, PROGRAMS / source,
           target=target, cwd=folder)
    return whole, stripped


def calls(lines):
    return [
        [(call["FunctionName"], call["FileName"].removeprefix("./"), call["Line"])
         for call in json.loads(line)["Symbol"]]
        for line in lines.splitlines()
    ]


def symbolize(path, addresses):
    text = "".join(f"{address:#x}\n" for address in addresses)
    return calls(unspool("symbolize", "--json", "-e", path, input=text).stdout)


def code_addresses(program, path, count):
    """Pairs of an address and the name of its function."""
    rows = [line.split(None, 3) for line in go(program, "tool", "nm", "-size", path).splitlines()]
    functions = [(int(row[0], 16), int(row[1]), row[3]) for row in rows
                 if len(row) == 4 and row[2] in "Tt" and int(row[1]) > 64]
    chance = random.Random(1)
    return [(start + chance.randrange(size - 32), name)
            for start, size, name in chance.choices(functions, k=count)]


def check_against_dwarf(program, whole, stripped, has_inlines=True):
    addresses = [address for address, _ in code_addresses(program, whole, 2000)]
    text = "".join(f"{address:#x}\n" for address in addresses)
    expected = calls(run("llvm-symbolizer-19", "--output-style=JSON", "--functions=short", "-e",
                         whole, input=text).stdout)
    shift = text_start(whole) - text_start(stripped)
    found = symbolize(stripped, [address - shift for address in addresses])
    if not has_inlines:
        expected = [[(chain[-1][0], *chain[0][1:])] for chain in expected]
    pairs = [(ours, theirs) for ours, theirs in zip(found, expected) if theirs[0][2]]
    different = [(ours, theirs) for ours, theirs in pairs if plain(ours) != plain(theirs)]
    assert len(pairs) > 1900 and len(different) <= len(pairs) // 100, (len(different), different[:3])
    assert not has_inlines or sum(len(ours) > 1 for ours, _ in pairs) > 100


def plain(chain):
    """The table and DWARF spell the arguments of generic functions differently."""
    return [(name.split("[")[0], os.path.basename(file), line) for name, file, line in chain]


def text_start(path):
    rows = [line.split() for line in run("llvm-objdump-19", "-h", path).stdout.splitlines()]
    return next(int(row[3], 16) for row in rows if row[1:2] in ([".text"], ["__text"]))


def check_against_runtime(stripped):
    rows = [line.split("\t") for line in run(stripped).stdout.splitlines()[1:]]
    rows = [row for row in rows if row[3] != "0"]
    found = symbolize(stripped, [int(row[0], 16) for row in rows])
    assert len(rows) > 3000
    assert [plain(chain)[0] for chain in found] == plain(
        [(name, file, int(line)) for _, name, file, line in rows])
