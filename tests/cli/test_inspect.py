"""The inspect command, as a user meets it."""

import uuid

import pytest

from support.inspection import addresses, inspect
from support.run import compile_program, run, unspool


@pytest.fixture
def program(tmp_path):
    flags = ["-g", "-nostdlib", "-no-pie", "-Wl,-e,start,--build-id"]
    return compile_program("frame_shapes.c", tmp_path / "shapes", *flags)


def test_identity_and_data(program):
    fields = inspect(program)
    assert f"Build ID: {fields['Code id']}\n" in run("readelf", "-n", program).stdout
    assert (fields["Format"], fields["CPU"]) == ("ELF", "x86_64")
    assert fields["Link address"] == "0x400000"
    assert fields["Unwind data"] == ".eh_frame, .eh_frame_hdr"
    assert fields["Debug data"] == ".debug_info, .debug_line"


def test_says_where_debug_files_were_looked_for(program, tmp_path):
    place = tmp_path / "place"
    place.mkdir()
    run("objcopy", "--only-keep-debug", program, place / "shapes.debug")
    run("strip", program)
    assert f"{tmp_path}/shapes.debug: not there" in unspool("inspect", program).stdout
    assert f"{place}/shapes.debug: taken" in unspool("inspect", "--symbols", place, program).stdout


def test_the_rule_at_an_address(program):
    address = addresses(program)["large_frame"]
    fields = inspect(program, hex(address))
    assert (fields["Function"], fields["Rule"]) == ("large_frame", "from DWARF CFI")
    assert (fields["cfa"], fields["rip"]) == ("rsp + 8", "[cfa - 8]")
    assert inspect(program, "--relative", hex(address - 0x400000))["Function"] == "large_frame"


def test_wrong_input_and_wrong_usage(program, tmp_path):
    assert "--relative" in unspool("inspect", program, "0x10", status=1).stderr
    assert "absent" in unspool("inspect", tmp_path / "absent", status=1).stderr
    assert "hexadecimal" in unspool("inspect", program, "main", status=2).stderr
    assert "name one file" in unspool("inspect", status=2).stderr


@pytest.mark.parametrize("build_id", ["0x0102030405060708", "0x" + "a1b2c3d4e5" * 4, "none"])
def test_breakpads_id_is_the_build_id_or_else_the_first_page_of_code(build_id, tmp_path):
    program = compile_program("crashes.c", tmp_path / "a", "-static", f"-Wl,--build-id={build_id}")
    guid = bytearray(16)
    if build_id == "none":
        run("objcopy", "-O", "binary", "-j", ".text", program, tmp_path / "text")
        for at, byte in enumerate((tmp_path / "text").read_bytes()[:4096]):
            guid[at % 16] ^= byte
    else:
        guid = bytes.fromhex(build_id[2:]).ljust(16, b"\0")[:16]
    assert inspect(program)["Debug id"] == uuid.UUID(bytes_le=bytes(guid)).hex.upper() + "0"
