"""Small memories of a dying x86_64 process, each with one runtime's records."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input

START, STACK, THREAD, HEAP, PAGE = 0x10000, 0x10100, 0x10200, 0x10400, 0x11000
LINUX, WINDOWS_ABORT, MSVC_THROW, GCC_THROW = 0, 2, 3, 4


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


class Memory:
    """Starts as an ELF image whose one segment is writable."""

    def __init__(self, kind: int = LINUX):
        self.kind = kind
        self.data = bytearray(0x900)
        self.free = HEAP
        self.put(START, b"\x7fELF\2\1\1" + struct.pack("<9xHHI8xQ12xHHH6x", 3, 62, 1, 64, 64, 56, 1)
                 + struct.pack("<II6Q", 1, 6, 0, 0, 0, 0x100, 0x900, 0x1000))

    def put(self, address: int, data: bytes) -> "Memory":
        self.data = self.data.ljust(address - START, b"\0")
        self.data[address - START:address - START + len(data)] = data
        return self

    def add(self, data: bytes) -> int:
        address, self.free = self.free, self.free + len(data) // 16 * 16 + 16
        self.put(address, data)
        return address


def itanium(kind: int) -> Memory:
    memory = Memory(kind)
    add = memory.add
    kind_of_type = add(words(0, add(b"N10__cxxabiv121__vmi_class_type_infoE")))
    base = add(words(0, add(b"St9exception")))
    thrown = add(words(add(words(kind_of_type, 0)) + 8, add(b"5Error"), 1 << 32, base, 2))
    what = add(bytes.fromhex("55 4889e5 48897df8 488b45f8 488b4008 5d c3"))
    record = words(0x474E5543432B2B00).ljust(32 if kind == LINUX else 64, b"\0")
    terminate = add(bytes.fromhex("e800000010 90"))
    header = add(words(1, 0, thrown, 0, terminate, 0, 0, 1, 0, 0, 0, 0) + record
                 + words(add(words(0, 0, what)), add(b"text"))) + 16
    return memory.put(STACK, words(header + 80, terminate + 5)).put(THREAD - 8,
                                                                    words(header, THREAD))


def msvc(kind: int) -> Memory:
    memory = Memory(kind)
    add = memory.add
    catchable = add(struct.pack("<3Ii", 0, add(bytes(16) + b".?AVexception@std@@"), 0, -1))
    info = add(struct.pack("<12xI", add(struct.pack("<II", 1, catchable))))
    parameters = words(0x19930520, add(words(0, add(b"text"))), info, 0)
    return memory.put(STACK, parameters + words(0xE06D7363, 0, 0, 4) + parameters)


def rust() -> Memory:
    memory = Memory()
    location = memory.add(words(memory.add(b"main.rs"), 7, 1 << 32 | 2))
    methods = memory.add(words(0, 16, 8, START))
    return memory.put(STACK, words(STACK + 24, methods, location, memory.add(b"text"), 4))


def go(printed: bytes) -> Memory:
    memory = Memory()
    string = memory.add(words(16, 0, 24 << 56))
    panic = memory.add(words(0, string, memory.add(words(memory.add(b"text"), 4))))
    thread = memory.add(words(0))
    goroutine = memory.add(words(STACK, THREAD, 0, 0, panic, 0, thread))
    memory.add(printed)
    return memory.put(thread, words(goroutine)).put(STACK, words(goroutine))


def build(folder: Path) -> Iterator[Input]:
    report = b"=" * 65 + b"\n==1==ERROR: AddressSanitizer: SEGV (pc 0)\n"
    memories = [
        itanium(LINUX), itanium(GCC_THROW), msvc(MSVC_THROW), msvc(WINDOWS_ABORT), rust(), go(b""),
        go(b"fatal error: text\n"),
        Memory().put(HEAP, words(PAGE)).put(PAGE, struct.pack("<I", 4096) + b"text\n\0"),
        Memory().put(STACK, words(PAGE)).put(PAGE, report),
    ]
    for number, memory in enumerate(memories):
        path = folder / f"memory-{number}"
        path.write_bytes(bytes([0, memory.kind]).ljust(8, b"\0") + memory.data)
        yield Input(path, "a dying process's memory", ["last_words"])
