"""Stripped Go programs, against their own runtime and against the DWARF that they lost."""

import random

import pytest

from support import golang
from support.run import run, unspool

GO = "/usr/bin/go"


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return golang.build(GO, tmp_path_factory.mktemp("go"), "linux/amd64")


def test_against_the_runtime(native):
    golang.check_against_runtime(native[1])


def test_against_dwarf(native):
    golang.check_against_dwarf(GO, *native)


def test_pe_which_has_no_section_for_the_table(tmp_path):
    golang.check_against_dwarf(GO, *golang.build(GO, tmp_path, "windows/386"))


def test_without_section_headers(native, tmp_path):
    whole, stripped = native
    run("llvm-objcopy-19", "--strip-sections", stripped, tmp_path / "bare")
    addresses = [address for address, _ in golang.code_addresses(GO, whole, 100)]
    assert golang.symbolize(tmp_path / "bare", addresses) == golang.symbolize(stripped, addresses)


def test_damaged_table(native, tmp_path):
    whole, stripped = native
    data = stripped.read_bytes()
    rows = [line.split() for line in run("objdump", "-h", stripped).stdout.splitlines()]
    size, start = next((int(r[2], 16), int(r[5], 16)) for r in rows if r[1:2] == [".gopclntab"])
    text = "".join(f"{address:x}\n" for address, _ in golang.code_addresses(GO, whole, 300))
    chance = random.Random(1)
    for reach, count in [(72, 1)] * 20 + [(size, 5000)] * 10:
        damaged = bytearray(data)
        for _ in range(count):
            damaged[start + chance.randrange(reach)] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        unspool("symbolize", "-e", tmp_path / "damaged", input=text)
