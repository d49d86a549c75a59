"""Windows x86 frame records, against the true stacks of a program that runs in an emulator."""

import random
import re
import struct
from dataclasses import replace
from types import SimpleNamespace

import pytest

from support import emulator, images, pdb
from support.pdb import Pdb, get, put, words
from support.run import run

PLATFORM = "windows-x86"
FPO_USES_EBP, FPO_CHAINED = 1 << 12, 3 << 14


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def program(request, tmp_path_factory):
    exe = images.build(PLATFORM, "frame_shapes.c", tmp_path_factory.mktemp("x86") / "app.exe",
                       request.param, "-g", "-gcodeview", "-Wl,/debug")
    image, pdb_path = images.load(exe), exe.with_suffix(".pdb")
    rows = [[field.strip() for field in line.split("|")]
            for line in run("llvm-pdbutil-19", "dump", "--fpo", pdb_path).stdout.splitlines()
            if re.match(r"[0-9A-F]{8} \|", line)]
    records = [
        SimpleNamespace(start=int(r[0], 16), size=int(r[1]), locals=int(r[2]), parameters=int(r[3]),
                        prologue=int(r[5]), saved=int(r[6]), is_first=r[9] == "true", program=r[10])
        for r in rows
    ]
    # Records hold at calls, so without the code a walk must start where a function does.
    entries = {image.address + record.start for record in records if record.is_first}
    states = [state for state in emulator.trace("x86", image) if state.registers[-1] in entries]
    built = SimpleNamespace(image=image, pdb=pdb_path, records=records, states=states)
    built.states = states_outside(built, "variadic")  # its record counts only named parameters
    return built


def states_outside(program, function):
    parts = Pdb(program.pdb)
    at = parts.procedure(function)
    start = program.image.address + 0x1000 + get(parts.unit, at + 32)
    code = range(start, start + get(parts.unit, at + 16))
    states = [state for state in program.states if state.registers[-1] not in code
              and not any(call.return_address in code for call in state.calls)]
    assert len(states) > 20
    return states


def check_without_code(program, file, states=None, shift=0):
    states = states or program.states
    image = replace(program.image, path=file, address=program.image.address - shift,
                    segments=[(0, program.image.size + shift, b"")])
    for state, result in zip(states, emulator.walk(PLATFORM, [image], states), strict=True):
        assert list(emulator.differences(PLATFORM, state, result)) == []
        assert {frame["method"] for frame in result["frames"][1:]} == {"table"}


def test_frame_data_alone(program):
    check_without_code(program, program.pdb)


def test_frame_data_with_the_code_is_right_at_every_instruction(program):
    emulator.check_every_instruction(PLATFORM, program.image)


def test_stack_win_records(program, tmp_path):
    lines = [
        f"STACK WIN 4 {r.start:x} {r.size:x} {r.prologue:x} 0 {r.parameters:x} {r.saved:x} "
        f"{r.locals:x} 0 1 {r.program}\n" for r in program.records
    ]
    (tmp_path / "app.sym").write_text(f"MODULE windows x86 {'1' * 33} app.pdb\n" + "".join(lines))
    check_without_code(program, tmp_path / "app.sym")


def fpo_record(first, last):
    """What an older compiler would say of the same function: only its finished frame."""
    bits = first.prologue | last.saved // 4 << 8
    if re.match(r"\$T\d \$ebp", last.program):
        bits |= FPO_CHAINED
    elif "$ebp" in last.program:
        bits |= FPO_USES_EBP
    return struct.pack("<3I2H", first.start, first.size, last.locals // 4, last.parameters // 4,
                       bits)


def test_fpo_records(program, tmp_path):
    firsts = [record for record in program.records if record.is_first]
    lasts = {record.start + record.size: record for record in program.records}
    parts = Pdb(program.pdb)
    parts.extra(pdb.FRAME_DATA).clear()
    parts.set_extra(pdb.FPO, b"".join(fpo_record(r, lasts[r.start + r.size]) for r in firsts))
    # FPO does not say where ebp is saved, and clang saves it elsewhere than MSVC does.
    states = states_outside(program, "variable_frame")
    check_without_code(program, parts.write(tmp_path / "app.pdb"), states)


def test_a_rearranged_image(program, tmp_path):
    shift, parts = 0x10000, Pdb(program.pdb)
    sections = parts.extra(pdb.SECTIONS)
    parts.set_extra(pdb.ORIGINAL_SECTIONS, sections)
    put(sections, 12, get(sections, 12) + shift)
    parts.set_extra(pdb.OMAP_TO_SOURCE, words([0x1000 + shift, 0x1000]))
    parts.set_extra(pdb.OMAP_FROM_SOURCE, words([0x1000, 0x1000 + shift]))
    check_without_code(program, parts.write(tmp_path / "app.pdb"), shift=shift)


def test_damage_never_crashes(program, tmp_path):
    generator = random.Random(4)
    for _ in range(25):
        parts = Pdb(program.pdb)
        strings = next(s for s in parts.streams if b"$eip" in s)
        records = parts.extra(pdb.FRAME_DATA)
        for stream, choices in ((strings, b" ^=@$-9\0"), (records, b"\0\1\xff")):
            for _ in range(len(stream) // 40):
                stream[generator.randrange(12, len(stream))] = generator.choice(choices)
        image = replace(program.image, path=parts.write(tmp_path / "app.pdb"))
        assert len(emulator.walk(PLATFORM, [image], program.states)) == len(program.states)
