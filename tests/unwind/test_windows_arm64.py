"""Windows ARM64 unwind codes, packed and full."""

import pytest

from support import emulator, images
from support.inspection import addresses, inspect

PLATFORM = "windows-aarch64"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("arm64") / "codes.exe"
    return images.build(PLATFORM, "windows_arm64_codes.s", output, "-Wl,/debug:symtab")


def test_the_codes_alone_are_exact_at_every_instruction(program):
    symbols = addresses(program)
    pairs = emulator.check_every_instruction(PLATFORM, images.load(program))
    assert pairs[-1][0].registers[-1] == symbols["never_returns"] + 4
    without_codes = {symbols[name] + at for name in ("leaf", "never_returns") for at in (0, 4)}
    assert {
        result["source"] for state, result in pairs if state.registers[-1] not in without_codes
    } == {"Windows ARM64 unwind codes"}


@pytest.mark.parametrize(
    "name, expected",
    [
        ("machine_frame", {"cfa": "[sp]", "pc": "[sp + 8]"}),
        ("context_frame", {"cfa": "[sp + 256]", "pc": "[sp + 264]", "x19": "[sp + 160]"}),
        ("scalable_below_fp", {"cfa": "fp + 16", "pc": "[cfa - 8]"}),
    ],
)
def test_special_frames(program, name, expected):
    assert expected.items() <= inspect(program, hex(addresses(program)[name])).items()


@pytest.mark.parametrize(
    "name, reason",
    [("trap_frame", "trap frames"), ("scalable_frame", "SVE"), ("unknown_code", "is unknown"),
     ("reserved_save", "is unknown")],
)
def test_refusals_give_their_reason(program, name, reason):
    assert reason in inspect(program, hex(addresses(program)[name]))["Table entry"]
