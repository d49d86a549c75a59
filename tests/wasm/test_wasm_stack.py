"""`stack` on the traps of unmodified modules."""

import json
import random
import re

import pytest

from support import wasm
from support.run import unspool

CALLS = wasm.trap_calls("guest.c")


@pytest.fixture(scope="module")
def trap(guest, tmp_path_factory):
    return wasm.trap_of(wasm.NODE, guest, tmp_path_factory.mktemp("trap"))


def test_trap_text(guest, trap):
    end, calls = wasm.stack_of(guest, trap)
    assert calls[:3] == CALLS and calls[-1][0].startswith("_start") and "root" in end
    done = unspool("stack", "--symbols", guest, trap)
    assert "Crash: RuntimeError: memory access out of bounds" in done.stdout and not done.stderr
    assert re.search(rf"inlined +check at \S*guest\.c:{CALLS[0][2]}\n", done.stdout)


def test_symbolize_takes_an_engines_offsets(guest, trap):
    offset = re.search(r"\]:(0x\w+)", trap.read_text())[1]
    chain = json.loads(unspool("symbolize", "--json", "--relative", "-e", guest,
                               offset).stdout)["Symbol"]
    assert [(call["FunctionName"], call["Line"]) for call in chain] == [(c[0], c[2])
                                                                        for c in CALLS[:2]]


def test_stack_that_node_cut_short(guest, trap, tmp_path):
    lines = [line for line in trap.read_text().splitlines(True) if "wasm-function" in line]
    (tmp_path / "cut.txt").write_text("".join(lines[:1] + lines[1:2] * 9))
    assert "depth limit" in wasm.stack_of(guest, tmp_path / "cut.txt")[0]


@pytest.mark.parametrize("has_instances", [False, True])
def test_coredump(guest, trap, tmp_path, has_instances):
    (tmp_path / "core").write_bytes(wasm.coredump(guest, trap, has_instances))
    assert wasm.stack_of(guest, tmp_path / "core") == wasm.stack_of(guest, trap)


def test_wrong_or_missing_module(guest, trap, tmp_path):
    other = wasm.build_c(tmp_path / "guest.wasm", "-O0")
    assert "another build" in unspool("stack", "--symbols", other, trap, status=1).stderr
    assert "--symbols app.wasm" in unspool("stack", trap, status=1).stderr
    assert "no coredump" in unspool("stack", guest, status=1).stderr


def test_damaged_inputs(guest, trap, tmp_path):
    chance = random.Random(1)
    paths = [tmp_path / str(i) for i in range(300)]
    originals = [trap.read_bytes(), wasm.coredump(guest, trap, True)]
    for i, path in enumerate(paths):
        data = bytearray(originals[i % 2])
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data[:chance.randrange(len(data))] if i % 5 == 0 else data)
    lines = unspool("stack", "--json", "--symbols", guest, *paths, status=1).stdout.splitlines()
    assert len(lines) == 300 and sum(json.loads(line)["status"] == "OK" for line in lines) > 100
