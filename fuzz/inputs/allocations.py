"""A program's records of its allocations. src/source/alloc/linux/protocol.h describes them."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input

ALLOCATE, FREE, MOVE, STAY, MAP, UNMAP, REMAP, THREAD, STACK, NEW_CODE, QUESTION = range(1, 12)
KEY, PAGE, X86_64, REGISTER_COUNT = 1 << 63, 4096, 1, 40


def record(kind: int, *words: int, intervals: int = 0) -> bytes:
    return struct.pack(f"<BBHI{len(words)}Q", kind, intervals, len(words), 7, *words)


def build(folder: Path) -> Iterator[Input]:
    stack = record(THREAD, 0x656d616e, 0) + record(STACK, KEY, 0, 0x401000, 0x402000 | 1 << 56)
    seeds = {
        "blocks": [record(ALLOCATE, KEY, 16, 100), record(ALLOCATE, KEY, 32, 8, intervals=1),
                   record(MOVE, 16), record(STAY, 16), record(MOVE, 32), record(FREE, 16)],
        "ranges": [record(MAP, KEY, PAGE, 8 * PAGE), record(UNMAP, 2 * PAGE, PAGE),
                   record(REMAP, KEY, 20 * PAGE, 4 * PAGE, PAGE, PAGE)],
        "question": [record(NEW_CODE, 0x401000, 0x402000),
                     record(QUESTION, KEY + 1, 0, 5, X86_64, 0x1ffff, *[PAGE] * REGISTER_COUNT),
                     record(ALLOCATE, KEY + 1, 16, 100)],
    }
    for name, records in seeds.items():
        (folder / name).write_bytes(stack + b"".join(records))
        yield Input(folder / name, "records of allocations", ["allocations"])
