"""Builds a freestanding program for any platform, and lays it out as its loader would."""

import struct
from dataclasses import dataclass
from pathlib import Path

from support.run import PROGRAMS, run

GCC = {
    "linux-x86_64": "gcc",
    "linux-x86": "i686-linux-gnu-gcc",
    "linux-aarch64": "aarch64-linux-gnu-gcc",
    "linux-arm": "arm-linux-gnueabihf-gcc",
    "windows-x86_64": "x86_64-w64-mingw32-gcc",
    "windows-x86": "i686-w64-mingw32-gcc",
}
CLANG_TARGETS = {
    "android-arm": "armv7a-linux-androideabi24",
    "android-aarch64": "aarch64-linux-android24",
    "macos-x86_64": "x86_64-apple-macos11",
    "macos-aarch64": "arm64-apple-macos11",
    "windows-x86_64": "x86_64-pc-windows-msvc",
    "windows-x86": "i686-pc-windows-msvc",
    "windows-aarch64": "aarch64-pc-windows-msvc",
    "windows-arm": "thumbv7-pc-windows-msvc",
}
LINK_FLAGS = {
    "linux": ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,--build-id,-e,start"],
    "macos": ["-Wl,-e,_start"],
    "windows": ["-mno-stack-arg-probe", "-Wl,/entry:start,/subsystem:console"],
    "mingw": ["-mno-stack-arg-probe"],
}
ELF_LOAD_ADDRESS = 0x5550_0000


def build(platform, source, output, *flags, gcc=False):
    """`source`, in tests/programs/, starts at `start` and uses no library."""
    system, cpu = platform.split("-")
    if system == "linux" or gcc:
        compiler = [GCC[platform]]
    else:
        compiler = ["clang-19", f"--target={CLANG_TARGETS[platform]}", "-fuse-ld=lld", "-w"]
    link = LINK_FLAGS["mingw" if gcc else "linux" if system == "android" else system]
    if gcc:
        link = [*link, "-Wl,-e,_start" if cpu == "x86" else "-Wl,-e,start"]
    common = ["-O2", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-funwind-tables"]
    run(*compiler, *common, *link, PROGRAMS / source, "-o", output, *flags)
    return output


@dataclass
class Image:
    path: Path
    address: int
    entry: int  # an offset
    segments: list  # of (offset, size, bytes)

    @property
    def size(self):
        return max(offset + size for offset, size, _ in self.segments)


def load_elf(path, data):
    if data[4] == 2:
        entry, table, entry_size, count = struct.unpack_from("<24xQQ14xHH", data)
    else:
        entry, table, entry_size, count = struct.unpack_from("<24xII10xHH", data)
    layout = "<I4xQQ8xQQ" if data[4] == 2 else "<III4xII"
    rows = [struct.unpack_from(layout, data, table + i * entry_size) for i in range(count)]
    segments = [
        (address, size, data[at:at + stored]) for kind, at, address, stored, size in rows
        if kind == 1
    ]
    return Image(path, ELF_LOAD_ADDRESS, entry, segments)


def load_pe(path, data):
    (header,) = struct.unpack_from("<I", data, 0x3C)
    count, optional_size, magic, entry = struct.unpack_from("<6xH12xH2xH14xI", data, header)
    (base,) = struct.unpack_from("<48xQ" if magic == 0x20B else "<52xI", data, header)
    table = header + 24 + optional_size
    rows = [struct.unpack_from("<8xIIII", data, table + 40 * i) for i in range(count)]
    segments = [(rva, size, data[at:at + min(stored, size)]) for size, rva, stored, at in rows]
    return Image(path, base, entry, segments)


def load_macho(path, data):
    (count,) = struct.unpack_from("<16xI", data)
    position, entry, loads = 32, 0, []
    for _ in range(count):
        kind, size = struct.unpack_from("<II", data, position)
        if kind == 0x19:
            loads.append(struct.unpack_from("<24xQQQQ", data, position))
        if kind == 0x80000028:
            (entry,) = struct.unpack_from("<8xQ", data, position)
        position += size
    base = next(address for address, _, at, stored in loads if at == 0 and stored)
    segments = [
        (address - base, size, data[at:at + stored]) for address, size, at, stored in loads
        if address >= base
    ]
    return Image(path, base, entry, segments)


def load(path):
    data = path.read_bytes()
    return {b"\x7fE": load_elf, b"MZ": load_pe, b"\xcf\xfa": load_macho}[data[:2]](path, data)
