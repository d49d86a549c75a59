"""Seeds for the walker, the unwind tables and the analyser. Each target's source gives the layout
of its input, and the meaning of its options."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input
from support import scenes
from support.run import PROGRAMS, run

MORE_BUILDS = [
    ("linux-arm", "ehabi_opcodes.s", ["-Wl,-Bsymbolic"]),
    ("macos-x86_64", "frame_shapes.c", [scenes.KEEP]),
    ("windows-x86_64", "frame_shapes.c", [scenes.KEEP]),
    ("windows-aarch64", "frame_shapes.c", [scenes.KEEP, scenes.SIGN]),
]
# Plain; scanning; and with the code in memory but no file, or as generated code.
WALK_OPTIONS = [0, 0b100, 0b01110, 0b10010]
CFI_SECTIONS = {".eh_frame": 0, "__eh_frame": 0, ".debug_frame": 0b100, ".eh_frame_hdr": 0b1000}
VARIANT, EXACT, WITH_SYMBOL, WITH_ENTRY = 1 << 2, 1 << 3, 1 << 4, 1 << 5

Seed = tuple[str, bytes]  # a target's name, and an input


def spread(states: list, count: int) -> list:
    return states[len(states) // (2 * count)::len(states) // count][:count]


def walker_seeds(number: int, scene: scenes.Scene) -> Iterator[Seed]:
    for index, state in enumerate(spread(scene.states, 2 * len(WALK_OPTIONS))):
        options = WALK_OPTIONS[index % len(WALK_OPTIONS)]
        yield "walker", bytes([number]) + scenes.encode_state(state, options)


def table_seeds(number: int, path: Path, ranges: list[tuple[int, int]]) -> Iterator[Seed]:
    data = path.read_bytes()
    # Bytes that an input lacks stay as they were, and linkers pad compact unwind to a page.
    tables = b"".join(data[offset:offset + size] for offset, size in ranges).rstrip(b"\0")
    if tables:
        for choice in (0, 43):
            yield "unwind_tables", bytes([number, choice]) + tables


def call_frame_seeds(cpu: str, path: Path) -> Iterator[Seed]:
    data = path.read_bytes()
    for name, _, offset, size in scenes.sections(path):
        if name in CFI_SECTIONS and size:
            options = scenes.CPUS.index(cpu) | CFI_SECTIONS[name]
            yield "call_frames", bytes([options]) + data[offset:offset + size]


def analyser_seeds(scene: scenes.Scene) -> Iterator[Seed]:
    image = scene.image
    _, address, offset, size = next(section for section in scenes.sections(image.path)
                                    if section[0] in (".text", "__text"))
    code = image.path.read_bytes()[offset:offset + size]
    start = address if address >= image.address else image.address + address
    for index, state in enumerate(spread(scene.states, 6)):
        pc = state.registers[-1]
        is_variant = pc & 1 if scene.cpu == "arm" else scene.platform.startswith("windows")
        options = scenes.CPUS.index(scene.cpu) | VARIANT * is_variant
        options |= [EXACT, 0, EXACT | WITH_SYMBOL, EXACT | WITH_ENTRY][index % 4]
        if not options & EXACT and len(state.calls) > 1:
            pc = state.calls[0].return_address
        yield "analyser", struct.pack("<BHHH", options, pc - start, 0, size) + code


def seeds(folder: Path) -> Iterator[Seed]:
    for number, scene in enumerate(scenes.build_all(folder, scenes.BUILDS + MORE_BUILDS)):
        path = scene.image.path
        ranges = scenes.table_ranges(path)
        scenes.write(scene, folder / f"{number}.scene", ranges)
        yield from walker_seeds(number, scene)
        yield from table_seeds(number, path, ranges)
        if path.suffix == ".exe":
            yield from call_frame_seeds(scene.cpu, path)
            yield from analyser_seeds(scene)
    expressions = folder / "expressions.so"
    run("gcc", "-shared", "-nostdlib", PROGRAMS / "stepped_frames.S", "-o", expressions)
    yield from call_frame_seeds("x86_64", expressions)


def build(folder: Path) -> Iterator[Input]:
    for number, (target, data) in enumerate(seeds(folder)):
        path = folder / f"{target}-{number}"
        path.write_bytes(data)
        yield Input(path, "unwinding", [target])
