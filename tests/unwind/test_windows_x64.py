"""Windows x64 unwind codes, in the forms that MSVC and system libraries use."""

import struct

import pytest

from support import emulator, images
from support.inspection import addresses, inspect

PLATFORM = "windows-x86_64"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("x64") / "codes.exe"
    return images.build(PLATFORM, "windows_x64_codes.s", output, "-Wl,/debug:symtab")


def test_every_instruction(program):
    pairs = emulator.check_every_instruction(PLATFORM, images.load(program))
    assert addresses(program)["split_indirect"] in {state.registers[-1] for state, _ in pairs}
    assert {frame["method"] for _, result in pairs for frame in result["frames"][2:]} == {"table"}


@pytest.mark.parametrize(
    "name, error_code", [("machine_frame", []), ("machine_frame_with_error_code", [14])]
)
def test_machine_frame_leads_to_an_exact_pc(program, name, error_code):
    symbols = addresses(program)
    sp = 0x10000
    words = [0, 0, *error_code, symbols["leaf"], 0x33, 0x202, sp + 80, 0x2B]
    words += [0] * (10 - len(words)) + [emulator.EXIT]
    registers = [0] * 7 + [sp] + [0] * 8 + [symbols[name] + 4]
    state = emulator.State(registers, struct.pack("<11Q", *words), [])
    (result,) = emulator.walk(PLATFORM, [images.load(program)], [state])
    assert [(frame["pc"], frame["sp"], frame["exact"]) for frame in result["frames"][1:]] == [
        (symbols["leaf"], sp + 80, True),
        (emulator.EXIT, sp + 88, False),
    ]


@pytest.mark.parametrize(
    "name, reason",
    [
        ("version_3", "only versions 1 and 2"),
        ("unknown_code", "code is unknown"),
        ("own_parent", "does not end"),
    ],
)
def test_refusals_give_their_reason(program, name, reason):
    assert reason in inspect(program, hex(addresses(program)[name]))["Table entry"]
