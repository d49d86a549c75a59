"""Asks unspool and llvm-symbolizer about addresses, and gives their answers one shape."""

import json
import random
import re
from typing import NamedTuple

from support.run import PROGRAMS, build_id_of, run, unspool

INLINED_SOURCES = [PROGRAMS / "inlined_first.c", PROGRAMS / "inlined_second.c"]


class Call(NamedTuple):
    function: str
    file: str
    line: int
    column: int


UNKNOWN = [Call("", "", 0, 0)]


def build_inlined(folder, *flags, compiler="gcc", name="program"):
    run(compiler, "-O2", "-g", *INLINED_SOURCES, "-o", name, *flags, cwd=folder)
    return folder / name


def debug_file_of_libc():
    """Debian's, which has many units in compressed sections."""
    build_id = build_id_of("/lib/x86_64-linux-gnu/libc.so.6")
    return f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def functions_of(binary, *flags):
    """The addresses of each function, by its symbol."""
    found = re.findall(r"^(\w+) (\w+) [tTwW] (.+)$", run("llvm-nm-19", "-S", binary, *flags).stdout,
                       re.M)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in found}


def code_addresses(binary, count=2000):
    """All of the code section, or a sample if it is larger."""
    headers = run("llvm-objdump-19", "-h", binary).stdout
    size, start = (int(word, 16) for word in re.search(r"[._]text +(\w+) (\w+)", headers).groups())
    return sorted(random.Random(1).sample(range(start, start + size), min(count, size)))


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def parse(output):
    return [
        [Call(s["FunctionName"], s["FileName"], s["Line"], s["Column"]) for s in answer["Symbol"]]
        for answer in map(json.loads, output.splitlines())
    ]


def symbolize(binary, addresses, *flags, warning=None):
    """Nothing may be said on standard error, unless it matches `warning`."""
    done = unspool("symbolize", "--json", "-e", binary, *flags, input=as_input(addresses))
    assert re.search(warning, done.stderr) if warning else not done.stderr, done.stderr
    answers = parse(done.stdout)
    assert len(answers) == len(addresses)
    return answers


def symbolize_by_llvm(binary, addresses, *flags):
    command = ["llvm-symbolizer-19", "--output-style=JSON", "-e", binary, *flags]
    return parse(run(*command, input=as_input(addresses)).stdout)


def assert_agreement(addresses, ours, theirs):
    """Compares wherever they give a line, which must include nested inlined calls."""
    resolved = [i for i, calls in enumerate(theirs) if calls[0].line]
    assert any(len(theirs[i]) >= 3 for i in resolved)
    for i in resolved:
        assert ours[i] == theirs[i], hex(addresses[i])


def assert_same_as_llvm(binary):
    addresses = code_addresses(binary)
    assert_agreement(addresses, symbolize(binary, addresses), symbolize_by_llvm(binary, addresses))
