"""The memory of an old and a new HotSpot, with a stub, a compiled method and an interpreted one."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input
from support.run import ROOT

STATICS = "CodeCache StubRoutines AbstractInterpreter Universe Threads ThreadsSMRSupport".split()
ONLY_OLD = "_code_begin _scopes_data_begin _dependencies_offset _thread_list".split()
ONLY_NEW = "_immutable_data _mutable_data _java_thread_list".split()
SIZES = {"HeapBlock": 8, "PcDesc": 16, "ConstMethod": 64, "ConstantPool": 32}
BASE_TYPES = {"nmethod": "CodeBlob", "CompiledMethod": "CodeBlob", "Thread": "JavaThread",
              "InstanceKlass": "Klass", "GrowableArrayBase": "GrowableArray<int>",
              "GenericGrowableArray": "GrowableArray<int>"}
STUB_LIST, HEAD_SIZE = 112, 256  # as hotspot_fuzzer.c has them
SEGMENT_BITS, CODE_OFFSET, CODE_SIZE = 9, 256, 64

# push rbp; sub rsp, 16; test eax, eax; je +5; call; jne back; add rsp, 16; pop rbp; ret
FUNCTION = bytes.fromhex("55 4883ec10 85c0 7405 e800010000 75f5 4883c410 5d c3")
BODY, AFTER_CALL = 5, 14


def field_size(owner: str) -> int:
    """Some fields of heaps and threads are structures."""
    return 24 if owner in ("CodeHeap", "JavaThread", "Thread") else 8


class Jvm:
    """Each field that the reader knows gets a place of its own."""

    def __init__(self, release: int) -> None:
        self.memory = bytearray(HEAD_SIZE)
        self.is_new = release > 20
        self.places: dict[str, dict[str, int]] = {}
        self.strings: dict[str, int] = {}
        source = (ROOT / "src" / "runtime" / "hotspot" / "jvm.c").read_text()
        fields: list[int] = []
        for owner, name in re.findall(r'\{USP_JVM_\w+, "(\S+)", "(\S+)"\}', source):
            if name not in (ONLY_OLD if self.is_new else ONLY_NEW):
                places = self.places.setdefault(BASE_TYPES.get(owner, owner), {})
                is_static = owner in STATICS
                place = self.words(0) if is_static else field_size(owner) * len(places)
                place = places.setdefault(name, place)
                fields += [self.text(owner), self.text(name), is_static, place]
        types = [word for name, size in SIZES.items() for word in (self.text(name), size)]
        self.put(8, self.words(*fields, 0), 32, 0, 8, 0, 16, 24, 24,
                 self.words(*types, 0), 16, 0, 8, release)

    def add(self, data: bytes) -> int:
        address = len(self.memory)
        self.memory += data + bytes(-len(data) % 8)
        return address

    def words(self, *words: int) -> int:
        return self.add(struct.pack(f"<{len(words)}Q", *words))

    def put(self, address: int, *words: int) -> None:
        struct.pack_into(f"<{len(words)}Q", self.memory, address, *words)

    def text(self, text: str) -> int:
        if text not in self.strings:
            self.strings[text] = self.add(text.encode() + b"\0")
        return self.strings[text]

    def fill(self, owner: str, address: int, **fields: int) -> int:
        for name, place in self.places.get(owner, {}).items():
            if name[1:] in fields:
                self.put(address + place, fields[name[1:]])
        return address

    def make(self, owner: str, tail: bytes = b"", **fields: int) -> int:
        size = SIZES.get(owner, field_size(owner) * len(self.places[owner]))
        return self.fill(owner, self.add(bytes(size) + tail), **fields)

    def symbol(self, text: str) -> int:
        return self.add(struct.pack("<Q", len(text)) + text.encode())

    def numbers(self, *numbers: int) -> bytes:
        return bytes(number + self.is_new for number in numbers)


def add_method(jvm: Jvm) -> tuple[int, int]:
    """Returns the method and its bytecodes."""
    holder = jvm.make("Klass", name=jvm.symbol("a/B$$Lambda$1+0x1f"))
    entries = struct.pack("<3Q", 0, jvm.symbol("run"), jvm.symbol("B.java"))
    pool = jvm.make("ConstantPool", entries, length=3, pool_holder=holder, source_file_name_index=2)
    lines = b"\xff" + jvm.numbers(0, 20) + b"\x11\0"
    body = jvm.make("ConstMethod", bytes(8) + lines, constants=pool, constMethod_size=10, flags=1,
                    code_size=8, name_index=1)
    jvm.put(body + jvm.places["ConstMethod"]["_flags._flags"], 1)
    return jvm.make("Method", constMethod=body), body + SIZES["ConstMethod"]


def add_code_heap(jvm: Jvm, *names: str) -> list[int]:
    """Returns a blob for each name."""
    size = len(names) << SEGMENT_BITS
    start = jvm.add(bytes(size))
    segment_map = jvm.add(bytes(len(names)))
    heap = jvm.make("CodeHeap", log2_segment_size=SEGMENT_BITS)
    jvm.put(heap + jvm.places["CodeHeap"]["_memory"], start, start + size)
    jvm.put(heap + jvm.places["CodeHeap"]["_segmap"], segment_map)
    jvm.fill("CodeCache", 0, heaps=jvm.make("GrowableArray<int>", len=1, data=jvm.words(heap)))
    blobs = [start + (index << SEGMENT_BITS) + SIZES["HeapBlock"] for index in range(len(names))]
    for blob, name in zip(blobs, names):
        code = blob + CODE_OFFSET
        jvm.fill("CodeBlob", blob, name=jvm.text(name), code_begin=code, code_offset=CODE_OFFSET,
                 data_offset=CODE_OFFSET + CODE_SIZE, stub_offset=CODE_OFFSET + CODE_SIZE,
                 frame_size=4, frame_complete_offset=BODY)
        jvm.memory[code:code + len(FUNCTION)] = FUNCTION
    return blobs


def add_debug_data(jvm: Jvm, blob: int, method: int) -> None:
    """The method is inlined into itself at its call."""
    points = jvm.words(AFTER_CALL, 4)
    scopes = jvm.add(jvm.numbers(0, 0, 1, 1, 1, 1, 3))
    metadata = jvm.words(method)
    base = points if jvm.is_new else blob
    jvm.fill("CodeBlob", blob, method=method, scopes_pcs_offset=points - base,
             dependencies_offset=scopes - base, scopes_data_offset=scopes - base,
             scopes_data_begin=scopes, immutable_data=base, mutable_data=metadata,
             metadata_offset=metadata - blob)


def add_threads(jvm: Jvm) -> None:
    method, bytecodes = add_method(jvm)
    blobs = add_code_heap(jvm, "stub", "nmethod", "Interpreter", "continuation stubs")
    add_debug_data(jvm, blobs[1], method)
    stub, compiled, interpreter, continuation = (blob + CODE_OFFSET for blob in blobs)
    codelet = jvm.fill("InterpreterCodelet", interpreter + 32, size=32,
                       description=jvm.text("return entry points"))
    queue = jvm.make("StubQueue", stub_buffer=codelet, queue_end=32)
    jvm.fill("AbstractInterpreter", 0, code=queue)
    jvm.fill("StubRoutines", 0, call_stub_return_address=stub + AFTER_CALL)

    sp = len(jvm.memory)
    fp = sp + 8 * 13
    jvm.words(compiled + AFTER_CALL, 0, 0, fp, codelet + 16,
              bytecodes + 2, 0, 0, 0, 0, method, 0, fp + 16, fp + 16, stub + AFTER_CALL, 0, 0)
    thread = jvm.make("JavaThread", stack_base=fp, stack_size=1024)
    jvm.put(thread + jvm.places["JavaThread"]["_anchor"], sp + 8, 0, fp)
    jvm.fill("Threads", 0, thread_list=thread)
    threads = jvm.make("ThreadsList", length=1, threads=jvm.words(thread))
    jvm.fill("ThreadsSMRSupport", 0, java_thread_list=threads)
    jvm.put(STUB_LIST, jvm.words(0, 0, jvm.text("copy"), stub, stub + CODE_SIZE),
            stub, sp, fp, compiled + BODY, sp + 8, fp, interpreter, sp + 40, fp,
            continuation, sp, fp)


def build(folder: Path) -> Iterator[Input]:
    for release in (11, 25):
        jvm = Jvm(release)
        add_threads(jvm)
        (folder / str(release)).write_bytes(jvm.memory)
        yield Input(folder / str(release), "HotSpot's memory", ["hotspot"])
