"""Binaries whose tables have very many entries that lead to the same bytes."""

import re
import struct
import zipfile

import pytest

from support import images
from support.inspection import addresses
from support.limits import unspool_bounded
from support.run import run

MANY = 60_000
LONG = 4 << 20


def elf(segments=b"", sections=b"", rest=b""):
    """The tables follow the header, and the first section holds the names."""
    return struct.pack("<4s3B9xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 64, 64 + len(segments),
                       0, 64, 56, len(segments) // 56, 64, len(sections) // 64,
                       0) + segments + sections + rest


def shared_notes():
    note = struct.pack("<II6Q", 4, 4, 64 + 56 * MANY, 0, 0, LONG, LONG, 4)
    return elf(segments=note * MANY, rest=bytes(LONG))


def shared_section_name():
    names = struct.pack("<II4QII2Q", 0, 3, 0, 0, 64 + 64 * MANY, LONG + 1, 0, 0, 1, 0)
    return elf(sections=names * MANY, rest=b"x" * LONG + b"\0")


def shared_macho_name():
    count, start = 10 * MANY, 32 + 24
    return (struct.pack("<8I", 0xFEEDFACF, 0x01000007, 3, 2, 1, 24, 0, 0)
            + struct.pack("<6I", 2, 24, start, count, start + 16 * count, LONG + 1)
            + struct.pack("<IBBHQ", 1, 0x0F, 1, 0, 0) * count + b"x" * LONG + b"\0")


@pytest.mark.parametrize("make", [shared_notes, shared_section_name, shared_macho_name])
def test_headers(tmp_path, make):
    (tmp_path / "a").write_bytes(make())
    assert " 0 functions" in unspool_bounded("inspect", tmp_path / "a").stdout


def count_functions(path):
    report = unspool_bounded("inspect", path).stdout
    return int(re.search(r"([\d,]+) function", report)[1].replace(",", ""))


def test_stubs_that_share_a_name(tmp_path):
    (tmp_path / "a.s").write_text(f"""
        call {"x" * 4000}@plt
        .section .plt.sec, "ax"
        .rept {MANY}; {{disp32}} jmp *12(%ebx); nop; nop; .endr
    """)
    run("i686-linux-gnu-gcc", "-shared", "-nostdlib", "a.s", "-o", "a", cwd=tmp_path)
    assert 100 < count_functions(tmp_path / "a") < MANY / 10


def test_coff_symbols_that_share_a_name_are_left_out(tmp_path):
    exe = images.build("windows-x86", "exports.c", tmp_path / "a.exe")
    exported = count_functions(exe)
    data = bytearray(exe.read_bytes())
    struct.pack_into("<II", data, struct.unpack_from("<I", data, 0x3C)[0] + 12, len(data), MANY)
    data += struct.pack("<3IHHBB", 0, 4, 1, 1, 0x20, 2, 0) * MANY
    exe.write_bytes(data + struct.pack("<I", LONG + 8) + b"_" * LONG + b"@88\0")
    assert count_functions(exe) == exported == 2


def test_exports_that_share_a_name(tmp_path):
    (tmp_path / "a.s").write_text(f"""
        .globl _start; _start: ret
        .section .edata, "dr"
        .long 0, 0, 0, 0, 1, 1, {MANY}; .rva functions, names, ordinals
        functions: .rva _start
        names: .rept {MANY}; .rva name; .endr
        ordinals: .fill {MANY}, 2, 0
        .section .rdata, "dr"
        name: .fill {LONG // 8}, 1, 'x'; .asciz "@8"
    """)
    exe = images.build("windows-x86", tmp_path / "a.s", tmp_path / "a.exe", "-Wl,/safeseh:no")
    assert count_functions(exe) == 1


def test_members_that_share_their_bytes(tmp_path):
    library = images.build("linux-x86_64", "exports.c", tmp_path / "a.so", "-s")
    with zipfile.ZipFile(tmp_path / "a.apk", "w") as archive:
        archive.writestr("b.so", shared_notes())
        archive.filelist *= 1000
    run("objcopy", f"--add-gnu-debuglink={tmp_path}/a.apk", library)
    assert "a.apk: its members overlap" in unspool_bounded("inspect", library).stdout


def test_a_symbol_that_wraps_around_the_address_space(tmp_path):
    (tmp_path / "a.s").write_text(".type f, @function; f = -1 << 31; .size f, 0x80000010; ret\n")
    run("gcc", "-shared", "-nostdlib", "a.s", "-o", "a", cwd=tmp_path)
    data = bytearray((tmp_path / "a").read_bytes())
    struct.pack_into("<Q", data, data.index(struct.pack("<II", 1, 5), 64) + 16, 2**64 - 2**31)
    struct.pack_into("<Q", data, data.index(struct.pack("<II", 1, 5), 64) + 40, 2**31 - 1)
    (tmp_path / "a").write_bytes(data)
    sym = unspool_bounded("dump-syms", tmp_path / "a").stdout
    assert "FUNC ffffffff80000000 7fffffff 0 f\n" in sym


def test_stubs_at_the_last_address(tmp_path):
    """The search for a function's start goes down to that address, which is above the pc."""
    program = images.build("macos-x86_64", "exports.c", tmp_path / "a")
    data = bytearray(program.read_bytes())
    section = data.index(b"__text")
    struct.pack_into("<QQ", data, section + 32, 2**64 - 1, 2**64 - 1)
    struct.pack_into("<I", data, section + 64, 8)  # S_SYMBOL_STUBS
    program.write_bytes(data)
    assert "Rule " in unspool_bounded("inspect", "--relative", program, "0").stdout


@pytest.mark.parametrize("byte", [0, 0xFF])
def test_dump_syms_passes_over_fill(tmp_path, byte):
    (tmp_path / "a.s").write_text(f".globl start; start: ret; .fill 500000, 1, {byte}\n")
    exe = images.build("windows-x86_64", tmp_path / "a.s", tmp_path / "a.exe")
    assert "STACK CFI INIT 1000 1 " in unspool_bounded("dump-syms", exe).stdout


def test_dump_syms_of_a_debug_file_that_claims_vast_code(tmp_path):
    library = images.build("linux-x86_64", "exports.c", tmp_path / "a.so", "-g")
    run("objcopy", "--only-keep-debug", library, tmp_path / "a.debug")
    data = bytearray((tmp_path / "a.debug").read_bytes())
    code = data.index(struct.pack("<II", 1, 5), 64)
    struct.pack_into("<Q", data, code + 40, 1 << 60)
    data[code + 56:code + 112] = data[code:code + 56]
    (tmp_path / "a.debug").write_bytes(data)
    done = unspool_bounded("dump-syms", tmp_path / "a.debug")
    assert "a.debug: claims more code" in done.stderr
    assert done.stdout.count(f"FUNC {addresses(library)['start']:x} ") == 1
