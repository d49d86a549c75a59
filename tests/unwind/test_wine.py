"""On Windows x64, each instruction unwinds as Wine's RtlVirtualUnwind has it."""

import re
import struct
from pathlib import Path, PureWindowsPath

from support import emulator, images
from support.run import PROGRAMS, run
from support.wine import LIBRARIES, run_in_wine


def image_of(address, size, windows_path):
    path = PureWindowsPath(windows_path)
    local = Path("/", *path.parts[1:]) if path.drive == "Z:" else Path(LIBRARIES, path.name)
    return images.Image(local, int(address, 16), 0, [(0, int(size, 16), b"")])


def epilogues_with_tail_calls(program):
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", program).stdout
    epilogues = re.findall(r"(?:\w+:\s+popq.*\n)*\w+:\s+jmp\s+\w+ <\w+>", listing)
    return {int(address, 16) for address in re.findall(r"(\w+):", "\n".join(epilogues))}


def test_agrees_with_rtl_virtual_unwind(tmp_path):
    program = tmp_path / "steps.exe"
    sources = [PROGRAMS / "steps_under_wine.c", PROGRAMS / "frame_shapes.c"]
    run(images.GCC["windows-x86_64"], "-O2", "-mno-stack-arg-probe", *sources, "-o", program)
    modules, states, expected = [], [], []
    for line in run_in_wine(program).splitlines():
        kind, first, second, rest = line.split(maxsplit=3)
        if kind == "module":
            modules.append(image_of(first, second, rest))
            continue
        registers = struct.unpack("<17Q", bytes.fromhex(first))
        states.append(emulator.State(registers, bytes.fromhex(second), []))
        numbers = [int(word, 16) for word in rest.split()]
        expected.append(list(zip(numbers[::2], numbers[1::2])))

    for module in modules[:2]:  # the program and the C library
        assert sum(state.registers[-1] - module.address in range(module.size)
                   for state in states) > 100
    results = emulator.walk("windows-x86_64", modules, states)
    found = [[(frame["pc"], frame["sp"]) for frame in result["frames"][1:]] for result in results]
    assert {callers[-1] for callers in found} == {expected[0][-1]}  # all reach main
    differing = {
        state.registers[-1] for state, ours, wines in zip(states, found, expected) if ours != wines
    }
    # Wine 8 takes these for body code. test_platforms.py checks them against the true stack.
    assert differing <= epilogues_with_tail_calls(program)
