"""WebAssembly modules, their traps, and the memory of guests."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input
from support import wasm
from support.run import run

MODULE_COMMANDS = [
    ["symbolize", "-e", "{}", "0x20", "0x100", "0x300", "0x4000"],
    ["inspect", "{}"],
    ["wasm", "instrument", "{}", "-o", "{folder}/out"],
]
GO, PYTHON = range(2)  # as guest_fuzzer.c numbers them

# What marks a module as CPython: its version, and from 3.13 on the table of its fields' offsets.
PYTHON_MODULE = r"""(module (memory 1) (func (loop))
  (global (export "Py_Version") i32 (i32.const 32))
  (global (export "_PyRuntime") i32 (i32.const 64))
  (data (i32.const 32) "\f0\00\%02x\03") (data (i32.const 64) "%s"))"""


def assemble(path: Path, text: str) -> Path:
    run("wat2wasm", "--enable-all", "-", "-o", path, input=text)
    return path


def save_memory(path: Path, header: list[int], words: dict[int, int]) -> Input:
    memory = bytearray(1024)
    for address, word in {**{4 * i: word for i, word in enumerate(header)}, **words}.items():
        struct.pack_into("<I", memory, address, word)
    path.write_bytes(memory)
    return Input(path, "guest memory", ["guest"])


def python_memory(path: Path) -> Input:
    """One frame of Python 3.11, whose code has a name and a line table."""
    interpreter, thread, c_frame, frame, code, name, lines = 128, 160, 224, 256, 320, 512, 576
    return save_memory(path, [PYTHON], {
        64 + 28: interpreter, interpreter + 16: thread, thread + 40: c_frame, c_frame + 4: frame,
        frame + 16: code, frame + 28: code + 120,
        code + 48: 1, code + 80: name, code + 88: name, code + 92: lines,
        name + 8: 1, name + 16: 0x64, name + 24: ord("f"), lines + 8: 4, lines + 16: 0x04ef02e8,
    })


def go_memories(folder: Path, module: Path) -> Iterator[Input]:
    """A system stack that is full of return addresses into one function, and its goroutine."""
    listing = run("wasm-objdump", "-x", module).stdout
    imports = len(re.findall(r"^ - func.* <- ", listing, re.M))
    code = int(re.findall(r"Code start=(\w+)", run("wasm-objdump", "-h", module).stdout)[0], 16)
    system, goroutine, machine, stack = 32, 128, 256, 512
    for name in ("systemstack", "morestack", "mallocgc"):
        index = int(re.findall(rf"func\[(\d+)\] size=\d+ <runtime\.{name}>", listing)[0])
        pc = (0x1000 + index - imports) << 16 | 2
        yield save_memory(folder / f"go-{name}", [GO, code + 100, 1, stack, system], {
            system + 48: machine, machine: system, machine + 64: goroutine,
            goroutine + 8: 1024, goroutine + 48: machine, goroutine + 56: 768, goroutine + 64: pc,
            **{address: pc for address in range(stack, 1024, 8)},
        })


def build(folder: Path) -> Iterator[Input]:
    guest = wasm.build_c(folder / "guest.wasm")
    go = wasm.build_old_go(folder / "go.wasm", "1.21")
    stripped = wasm.build_c(folder / "stripped.wasm", "-Wl,--strip-debug,--stack-first")
    features = assemble(folder / "features.wasm", (wasm.SOURCES / "features.wat").read_text())
    old_python = assemble(folder / "python.wasm", PYTHON_MODULE % (11, ""))
    new_python = assemble(folder / "python13.wasm",
                          PYTHON_MODULE % (13, "xdebugpy" + r"\40\00\00\00\00\00\00\00" * 48))
    for module in (guest, go, stripped, features, old_python, new_python):
        yield Input(module, "wasm", ["wasm"], MODULE_COMMANDS)

    trap = wasm.trap_of(wasm.NODE, guest, folder)
    for has_instances in (False, True):
        (folder / f"core-{has_instances}").write_bytes(wasm.coredump(guest, trap, has_instances))
    for crash in (trap, *sorted(folder.glob("core-*"))):
        yield Input(crash, "wasm-trap", ["trap"], [["stack", "--symbols", guest, "{}"]])

    yield python_memory(folder / "python-memory")
    yield from go_memories(folder, go)
