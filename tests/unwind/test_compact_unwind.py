"""Apple compact unwind: its encodings, the table that holds them, and the linker's stubs."""

import itertools
import struct

import pytest

from support import emulator, images
from support.inspection import addresses, inspect
from support.run import run

SAVED = ["rbx", "r12", "r13", "r14", "r15", "rbp"]
STUB_LIBRARY = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [_imported, dyld_stub_binder]
...
"""


def frameless(name, pushed, size):
    """The assembler makes the encoding from these directives."""
    slots = [f".cfi_offset {register}, {-8 * (i + 2)}" for i, register in enumerate(pushed)]
    return [
        f"{name}: .cfi_startproc",
        *(f"push {register}" for register in pushed),
        f"sub rsp, {size}",
        f".cfi_def_cfa_offset {8 * (len(pushed) + 1) + size}",
        *reversed(slots),
        *(f"xor {register}, {register}" for register in pushed),
        "call _leaf",
        f"add rsp, {size}",
        *(f"pop {register}" for register in reversed(pushed)),
        "ret",
        ".cfi_endproc",
    ]


@pytest.fixture(scope="module")
def many_frames(tmp_path_factory):
    """Registers pushed in every order, which takes several pages of the table. Every 29th runs."""
    orders = [order for count in range(7) for order in itertools.permutations(SAVED, count)]
    shapes = [(order, 4096 if i % 5 == 0 else 24) for i, order in enumerate(orders)]
    # Encodings that recur make the linker compress its pages; only some fit in the common table.
    shapes += [((), 8 * words) for words in range(3, 203)] * 5
    lines = [".intel_syntax noprefix", "_leaf: ret"]
    for i, shape in enumerate(shapes):
        lines += frameless(f"_f{i}", *shape)
    lines += [".globl _start", "_start: .cfi_startproc", "sub rsp, 24", ".cfi_def_cfa_offset 32"]
    lines += [f"call _f{i}" for i in range(0, len(shapes), 29)]
    lines += ["add rsp, 24", "ret", ".cfi_endproc", ".subsections_via_symbols"]
    folder = tmp_path_factory.mktemp("compact")
    (folder / "frames.s").write_text("\n".join(lines) + "\n")
    return images.build("macos-x86_64", folder / "frames.s", folder / "frames")


def test_frameless_functions_at_every_instruction(many_frames):
    table = run("llvm-objdump-19", "--unwind-info", many_frames).stdout
    assert "encoding=0x02" in table and "encoding=0x03" in table  # in regular pages
    assert "encoding[1]=" in table and "encoding[130]=" in table  # common, and a page's own
    pairs = emulator.check_every_instruction("macos-x86_64", images.load(many_frames))
    assert {frame["method"] for _, result in pairs for frame in result["frames"][2:]} == {"table"}


def test_repeated_addresses_zero_encodings_and_the_upper_bound(many_frames, tmp_path):
    """No linker at hand writes these, so the table is replaced."""
    first, second, third = (addresses(many_frames)[f"_f{i}"] for i in (1, 2, 3))
    base = images.load(many_frames).address
    rows = [(first, 0x0202_0000), (first, 0x0205_0000), (second, 0)]
    table = struct.pack("<7I", 1, 28, 0, 28, 0, 28, 2)
    table += struct.pack("<6I", first - base, 52, 0, third - base, 0, 0)
    table += struct.pack("<IHH", 2, 8, len(rows))
    table += b"".join(struct.pack("<II", start - base, encoding) for start, encoding in rows)
    data = bytearray(many_frames.read_bytes())
    (offset,) = struct.unpack_from("<48xI", data, data.index(b"__unwind_info"))
    data[offset:offset + len(table)] = table
    patched = tmp_path / "patched"
    patched.write_bytes(data)

    assert inspect(patched, "--return-address", hex(second))["cfa"] == "rsp + 40"
    assert inspect(patched, hex(second))["Table entry"].endswith("with no rule")
    assert "compact" not in inspect(patched, hex(third))["Table entry"]


@pytest.mark.parametrize("platform", ["macos-x86_64", "macos-aarch64"])
def test_a_lazy_call_through_the_stubs(tmp_path, platform):
    (tmp_path / "system.tbd").write_text(STUB_LIBRARY)
    path = images.build(platform, "calls_import.c", tmp_path / "calls", tmp_path / "system.tbd")
    pairs = emulator.check_every_instruction(platform, images.load(path))
    assert len({len(state.stack) for state, _ in pairs if len(state.calls) == 2}) > 1
