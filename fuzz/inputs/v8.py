"""The memory of a node process, whose stack has a frame of each tier. v8_fuzzer.c has the types."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input

BASE, WORKER, INTERPRETER, MODULE_SIZE = 0x40000, 64, 128, 256
ONE_BYTE_STRING, PAIR_OF_STRINGS, ANY_ARRAY = 8, 9, 129
BYTECODE, CODE, SCOPE, SCRIPT, SHARED, BYTES, CLOSURE = 130, 131, 135, 136, 138, 139, 160
BASELINE, MAGLEV, TURBOFAN = 10, 11, 12
FRAME_WORDS = 8

DISPATCH = bytes.fromhex("470fb6140c4b8b0cd7ffd1")
# A prologue, a call that returns to offset 9, a check that jumps to the exit, and an epilogue.
INSTRUCTIONS = bytes.fromhex("554889e5" "e800000100" "0f8505000000" "4889ec5dc3" "41ff55d0")
RETURN, EXIT = 9, 20


def integer(value: int) -> int:
    return value << 32


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


class Heap:
    def __init__(self) -> None:
        self.memory = bytearray(MODULE_SIZE)
        self.maps: dict[int, int] = {}

    def add(self, data: bytes, alignment: int = 8) -> int:
        self.memory += bytes(-len(self.memory) % alignment) + data
        return BASE + len(self.memory) - len(data)

    def new(self, kind: int, *fields: int, tail: bytes = b"") -> int:
        if kind not in self.maps:
            self.maps[kind] = self.add(words(0, integer(kind))) + 1
        return self.add(words(self.maps[kind], *fields) + tail) + 1

    def sized(self, kind: int, data: bytes) -> int:
        return self.new(kind, integer(len(data)), tail=data)

    def array(self, *items: int) -> int:
        return self.new(ANY_ARRAY, integer(len(items)), *items)

    def code(self, kind: int, data: int, table: bytes) -> int:
        """Returns the address of the instructions, which Maglev's safepoints follow."""
        code = self.new(CODE, data, self.sized(BYTES, table), 0, 0, 0, integer(kind),
                        len(INSTRUCTIONS))
        safepoints = struct.pack("<4I4B", 0, 1, 1 | 1 << 4 | 1 << 7, 0, RETURN, 1, EXIT + 1, 0)
        start = self.add(words(0, 0, 0, 0, code, code, 0, 0) + INSTRUCTIONS + safepoints, 64) + 64
        struct.pack_into("<Q", self.memory, code - 1 - BASE + 40, start)
        return start


def make_memory(innermost_tier: int, flags: int) -> bytes:
    heap = Heap()
    heap.memory[WORKER:WORKER + 7] = bytes.fromhex("7402ffe15951c3")
    heap.memory[INTERPRETER:INTERPRETER + 13] = DISPATCH + b"\xc9\xc3"
    name = heap.sized(ONE_BYTE_STRING, b"file://%41")
    text = heap.sized(ONE_BYTE_STRING, b"a\r\nb\n")
    source = heap.new(PAIR_OF_STRINGS, integer(10), text, text)
    script = heap.new(SCRIPT, source, name, *[0] * 12)
    scope = heap.new(SCOPE, 1 << 12 | 1 << 14, 0, 0, 0, 0, name, 0, name)
    positions = heap.sized(BYTES, bytes([0, 8, 4, 24]))
    bytecode = heap.new(BYTECODE, integer(6), 0, positions, 0, 0, 0, 0, tail=b"\0\4\0\0\4\0")
    shared = heap.new(SHARED, bytecode, 0, scope, 0, script)
    closure = heap.new(CLOSURE, 0, 0, 0, shared, scope)

    # The second translation repeats the two calls of the first.
    translations = heap.sized(BYTES, bytes([14, 0, 4, 4, *[1, 2, 0, 0, 0] * 2, 14, 14, 4, 4, 47]))
    inlinings = heap.sized(BYTES, words(8, 0))
    data = heap.array(translations, 0, 0, heap.array(shared), 0, 0, 0, shared, inlinings,
                      integer(EXIT), 0, 0, 0, integer(14), integer(RETURN))
    starts = {BASELINE: heap.code(BASELINE, bytecode, bytes([4, 5, 20])),
              MAGLEV: heap.code(MAGLEV, data, b""),
              TURBOFAN: heap.code(TURBOFAN, data, bytes([2, 0x88, 0x80, 0x80, 0x80, 0x10]))}

    in_interpreter = BASE + INTERPRETER + len(DISPATCH)
    sp = heap.add(words(in_interpreter))
    for pc in (*(start + RETURN for start in starts.values()), in_interpreter, 0):
        next_fp = BASE + len(heap.memory) + 8 * (2 * FRAME_WORDS - 2)
        heap.add(words(0, integer(64), bytecode, 0, closure, scope, next_fp, pc))
    pc = starts[innermost_tier] + 10 if innermost_tier else BASE + WORKER
    registers = (pc - BASE, sp - BASE, sp - BASE + 8 * (FRAME_WORDS - 1))
    struct.pack_into("<BB3H", heap.memory, 0, 2, flags, *registers)
    return bytes(heap.memory)


def build(folder: Path) -> Iterator[Input]:
    for flags, tier in enumerate((0, BASELINE, 0, MAGLEV, TURBOFAN)):
        (folder / f"stack{flags}").write_bytes(make_memory(tier, flags))
        yield Input(folder / f"stack{flags}", "V8's memory", ["v8"])
