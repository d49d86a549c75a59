"""The inspect command, as a user meets it."""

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
