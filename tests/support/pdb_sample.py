"""Builds a program with a PDB, and asks unspool and llvm-symbolizer about its addresses."""

import json
import re
from types import SimpleNamespace

from support.run import PROGRAMS, run, unspool

TEXT = 0x1000
RENDER = "shapes::render(int, char)"


def build(folder, cpu, *link_flags, source=PROGRAMS / "pdb_sample.cpp"):
    folder.mkdir(exist_ok=True)
    run("clang-19", f"--target={cpu}-pc-windows-msvc", "-O2", "-g", "-gcodeview", "-gdwarf",
        "-gcolumn-info", "-ffunction-sections", "-fno-unroll-loops", "-c",
        source, "-o", folder / "sample.obj")
    link = ["lld-link-19", "/entry:start", "/subsystem:console", "/opt:icf", "/opt:noref"]
    run(*link, *link_flags, "/debug:dwarf", "/out:dwarf.exe", "sample.obj", cwd=folder)
    run(*link, *link_flags, "/debug:full,nodwarf", "/out:sample.exe", "sample.obj", cwd=folder)
    headers = run("llvm-objdump-19", "-h", folder / "sample.exe").stdout
    size = int(re.findall(r"\.text +(\w+)", headers)[0], 16)
    return SimpleNamespace(exe=folder / "sample.exe", pdb=folder / "sample.pdb",
                           dwarf=folder / "dwarf.exe", offsets=range(TEXT, TEXT + size))


def parse(output):
    """For each address, its calls as (function, file, line, column)."""
    return [
        [(c["FunctionName"], c["FileName"].split("/")[-1], c["Line"], c["Column"])
         for c in json.loads(line)["Symbol"] if c["FunctionName"] or c["FileName"]]
        for line in output.splitlines()
    ]


def symbolize(file, offsets, *flags):
    return parse(unspool("symbolize", "--json", "--relative", "-e", file, *flags,
                         *map(hex, offsets)).stdout)


def llvm(file, offsets):
    return parse(run("llvm-symbolizer-19", "--output-style=JSON", "--relative-address", "-e", file,
                     input="".join(f"{offset:#x}\n" for offset in offsets)).stdout)


def outer_names(answers):
    return {calls[-1][0] for calls in answers if calls}
