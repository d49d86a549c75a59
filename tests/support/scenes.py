"""Scenes: a small program of each platform, with true states of its thread. They are written in the
form that scene.h reads, for the walker's property tests and fuzz targets."""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path

from support import emulator, images, pdb
from support.run import run, unspool

SYSTEMS = ["linux", "android", "macos", "windows"]  # numbered from 1, as in machine.h
CPUS = ["x86_64", "x86", "aarch64", "arm"]
LARGEST_STACK = 1024
TABLES = re.compile(r"[._]+(eh_frame|eh_frame_hdr|debug_frame|ARM\.ex\w+|unwind_info|[pxr]data)")

OMIT, KEEP = "-fomit-frame-pointer", "-fno-omit-frame-pointer"
SIGN = "-mbranch-protection=pac-ret"
NO_TABLES = ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-Os"]
WITH_PDB = [OMIT, "-g", "-gcodeview", "-Wl,/debug"]
# Each of the ten platforms with its own tables, and each CPU with none.
BUILDS = [
    ("linux-x86_64", "frame_shapes.c", [OMIT]),
    ("linux-x86", "frame_shapes.c", [OMIT]),
    ("linux-aarch64", "frame_shapes.c", [SIGN]),
    ("android-arm", "frame_shapes.c", ["-mthumb"]),
    ("android-aarch64", "frame_shapes.c", [*NO_TABLES, "-g"]),
    ("macos-x86_64", "frame_shapes.c", [OMIT]),
    ("macos-aarch64", "frame_shapes.c", []),
    ("windows-x86_64", "windows_x64_codes.s", []),
    ("windows-x86", "frame_shapes.c", WITH_PDB),
    ("windows-aarch64", "windows_arm64_codes.s", []),
    ("linux-x86_64", "awkward_paths.c", [*NO_TABLES, KEEP]),
    ("windows-x86", "awkward_paths.c", [*NO_TABLES, KEEP]),
    ("linux-aarch64", "awkward_paths.c", NO_TABLES),
    ("linux-arm", "awkward_paths.c", [*NO_TABLES, "-marm"]),
]


@dataclass
class Scene:
    platform: str
    image: images.Image
    states: list

    @property
    def cpu(self):
        return self.platform.split("-")[1]

    def with_file(self, path):
        """The same thread, with a debug file in the place of its binary."""
        return replace(self, image=replace(self.image, path=path))


def build(folder, platform, source, flags):
    folder.mkdir()
    image = images.load(images.build(platform, source, folder / "program.exe", *flags))
    states = emulator.trace(platform.split("-")[1], image)
    return Scene(platform, image, [state for state in states if len(state.stack) <= LARGEST_STACK])


def as_breakpad(scene):
    path = scene.image.path.parent / "text" / "program.sym"
    path.parent.mkdir()
    lines = unspool("dump-syms", scene.image.path).stdout.splitlines(keepends=True)
    path.write_text("".join(line for line in lines if line.startswith(("MODULE", "STACK"))))
    return scene.with_file(path)


def build_all(folder, builds=BUILDS):
    scenes = [build(folder / str(number), *row) for number, row in enumerate(builds)]
    x86 = next(scene for scene in scenes if scene.image.path.with_suffix(".pdb").exists())
    return [*scenes, x86.with_file(x86.image.path.with_suffix(".pdb")),
            *(as_breakpad(scene) for scene in (scenes[0], scenes[2], x86))]


def sections(path):
    """The name, address, file offset and size of each, according to LLVM."""
    text = run("llvm-readobj-19", "--sections", path).stdout
    for block in text.split("Section {")[1:]:
        fields = dict(re.findall(r"(\w+): (\S+)", block))
        yield (fields.get("Name", ""),
               int(fields.get("Address", fields.get("VirtualAddress")), 0),
               int(fields.get("Offset", fields.get("PointerToRawData")), 0),
               int(fields.get("Size", fields.get("VirtualSize")), 0))


def table_ranges(path):
    """The offset and size of each part of the file that holds unwind data."""
    data = path.read_bytes()
    if path.suffix == ".sym":
        start = data.index(b"STACK")
        return [(start, len(data) - start)]
    if path.suffix == ".pdb":
        parts = pdb.Pdb(path)
        streams = [parts.extra(pdb.FRAME_DATA), next(s for s in parts.streams if b"$eip" in s)]
        return [(data.index(stream), len(stream)) for stream in streams]
    return [(offset, size) for name, _, offset, size in sections(path) if TABLES.fullmatch(name)]


def counted(data):
    return struct.pack("<I", len(data)) + data


def encode_state(state, options=0):
    head = struct.pack("<BBBQ", options, 0xFF, 0, 0)
    return head + struct.pack(f"<{len(state.registers)}Q", *state.registers) + state.stack


def write(scene, path: Path, ranges=()):
    image = scene.image
    system = SYSTEMS.index(scene.platform.split("-")[0]) + 1
    path.write_bytes(
        struct.pack("<BBQQ", system, CPUS.index(scene.cpu) + 1, image.address, image.size)
        + bytes(image.path) + b"\0"
        + counted(b"".join(struct.pack("<II", *item) for item in ranges))
        + b"".join(counted(encode_state(state)) for state in scene.states)
    )
    return path
