"""`wasm instrument`: its modules validate and act as the originals do, or it refuses."""

import random

import pytest

from support import wasm
from support.run import run, unspool


def assemble(folder, text):
    (folder / "module.wat").write_text(text)
    run("wat2wasm", "--enable-all", folder / "module.wat", "-o", folder / "module.wasm")
    return folder / "module.wasm"


@pytest.mark.parametrize("flags", [
    ["-O0"],
    ["-O3", "-msimd128", "-mbulk-memory", "-mnontrapping-fptoint", "-mtail-call",
     "-Wl,--strip-all"],
    ["-Wl,--stack-first"],
    ["-Wl,-z,stack-size=4096"],
], ids=" ".join)
def test_c_guest_acts_the_same(tmp_path, flags):
    module = wasm.build_c(tmp_path / "guest.wasm", *flags)
    done = wasm.check_same_behaviour(wasm.NODE, module, tmp_path, "allocate", "300")
    assert done.returncode == wasm.GUEST_STATUS


def test_deep_recursion_needs_no_more_of_the_guests_stack(guest, tmp_path):
    done = wasm.check_same_behaviour(wasm.NODE, guest, tmp_path, "descend", "9000")
    assert done.returncode == wasm.GUEST_STATUS


def test_every_shape_of_instruction(tmp_path):
    module = assemble(tmp_path, (wasm.SOURCES / "features.wat").read_text())
    assert wasm.check_same_behaviour(wasm.NODE, module, tmp_path).returncode == 59
    unspool("wasm", "record", "-o", tmp_path / "p.folded", module, "--", *wasm.NODE, status=59)


def test_module_without_memory_gets_one(tmp_path):
    module = assemble(tmp_path, '(module (func (export "f") (loop)))')
    unspool("wasm", "instrument", module, "-o", tmp_path / "out.wasm")
    run("wasm-validate", tmp_path / "out.wasm")


def test_unknown_go_is_named(tmp_path):
    module = wasm.build_old_go(tmp_path / "go.wasm", "1.99")
    done = unspool("wasm", "instrument", module, "-o", tmp_path / "out.wasm")
    assert "Go 1.99" in done.stderr and "WebAssembly functions" in done.stderr
    run("wasm-validate", tmp_path / "out.wasm")


HEADER = b"\0asm\1\0\0\0"
ONE_FUNCTION = HEADER + bytes.fromhex("010401600000 03020100")


@pytest.mark.parametrize("module, words", [
    ("(module (memory 1 1 shared) (func))", "threads"),
    ("(module (memory i64 1) (func))", "memory64"),
    (HEADER + bytes.fromhex("0105015f017f00"), "GC"),
    (ONE_FUNCTION + bytes.fromhex("0a0901070041 00fb1c1a0b"), "GC"),
    (b"\0asm\x0d\0\1\0", "components"),
    (ONE_FUNCTION + bytes.fromhex("0a05010300ff0b"), "instruction is not known"),
    ("(module (memory 1) (func (drop (memory.grow (i32.const 1)))))", "known to be free"),
    (b"not a module", "known format"),
])
def test_refusals_name_their_cause(tmp_path, module, words):
    path = tmp_path / "module.wasm"
    assemble(tmp_path, module) if isinstance(module, str) else path.write_bytes(module)
    done = unspool("wasm", "instrument", path, "-o", tmp_path / "out.wasm", status=1)
    assert words in done.stderr and "module.wasm" in done.stderr
    assert not (tmp_path / "out.wasm").exists()


def test_instrumented_module_is_not_instrumented_again(guest, tmp_path):
    unspool("wasm", "instrument", guest, "-o", tmp_path / "once.wasm")
    done = unspool("wasm", "instrument", tmp_path / "once.wasm", "-o", tmp_path / "2.wasm",
                   status=1)
    assert "give the original" in done.stderr


def test_damaged_modules_are_refused_or_stay_valid(tmp_path):
    original = wasm.build_c(tmp_path / "guest.wasm", "-Wl,--strip-debug").read_bytes()
    chance = random.Random(1)
    path, output = tmp_path / "damaged.wasm", tmp_path / "out.wasm"
    valid = 0
    for attempt in range(120):
        data = bytearray(original[:chance.randrange(len(original))]
                         if attempt % 6 == 0 else original)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(min(len(data), 600 if attempt % 2 else len(data)))] ^= (
                1 << chance.randrange(8))
        path.write_bytes(data)
        assert unspool("symbolize", "-e", path, "0x100", "0x4000", status=None).returncode in (0, 1)
        status = unspool("wasm", "instrument", path, "-o", output, status=None).returncode
        assert status in (0, 1)
        if status == 0 and run("wasm-validate", path, status=None).returncode == 0:
            run("wasm-validate", output)
            valid += 1
    assert valid >= 5
