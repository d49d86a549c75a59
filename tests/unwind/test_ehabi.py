"""ARM EHABI entries, inline and in .ARM.extab."""

import pytest

from support import emulator, images
from support.inspection import addresses, inspect
from support.run import unspool


@pytest.fixture(scope="module", params=["linux-arm", "android-arm"])
def platform(request):
    return request.param


@pytest.fixture(scope="module")
def program(platform, tmp_path_factory):
    output = tmp_path_factory.mktemp("ehabi") / "opcodes.so"
    return images.build(platform, "ehabi_opcodes.s", output, "-Wl,-Bsymbolic")


def test_every_instruction(platform, program):
    pairs = emulator.check_every_instruction(platform, images.load(program))
    uncovered = images.ELF_LOAD_ADDRESS + (addresses(program)["without_entry"] & ~1)
    assert {
        (callee["pc"] - uncovered in range(8), caller["method"])
        for _, result in pairs
        for callee, caller in zip(result["frames"][1:], result["frames"][2:])
    } == {(False, "table"), (True, "analysis")}


def test_an_entry_ends_with_its_function(program):
    assert inspect(program, hex(addresses(program)["without_entry"]))["Table entry"] == "none"


@pytest.mark.parametrize(
    "name, reason",
    [
        ("cannot_unwind", "cannot unwind"),
        ("refuses", "cannot unwind"),
        ("spare_opcode", "opcode is unknown"),
    ],
)
def test_refusals_give_their_reason(program, name, reason):
    assert reason in inspect(program, hex(addresses(program)[name]))["Table entry"]


def test_restoring_every_register_is_a_signal_frame(program):
    address = hex(addresses(program)["signal_return"] + 4)
    text = unspool("inspect", "--return-address", program, address).stdout
    assert "cfa = [sp + 84]" in text and "pc  = [sp + 92]" in text and "interrupted" in text
