"""Reads the cause of a crash, and makes dumps with the streams and exceptions that tell one."""

import re
import struct

from support import made_dump
from support import minidump as md
from support.run import unspool
from support.stacks import report

CRASHPAD, APPLE_CRASH_INFO = 0x43500001, 0x4D7A0001
PC, DATA = made_dump.CODE + 0x1000, 0x30000


def cause(*arguments):
    return report("--max-frames", 2, *arguments)["cause"]


def heading(*arguments):
    return unspool("stack", *arguments).stdout.split("\n\n")[0].splitlines()


def check(found, expected):
    """In `expected`, an asterisk stands for any text; None is for no cause."""
    if expected is None:
        assert found is None
    else:
        assert re.fullmatch(".*".join(map(re.escape, expected.split("*"))), found or ""), found


def crashed_dump(system, code, flags=0, parameters=(), address=0, memory=(), cpu="amd64",
                 stack=bytes(64), **registers):
    """`memory` has pairs of an address and its bytes."""
    values = {"rip": PC, "rsp": made_dump.STACK, "pc": PC, "sp": made_dump.STACK, "eip": PC,
              "esp": made_dump.STACK, **registers}
    context = made_dump.context(cpu, **values)[:1232]
    dump = made_dump.one_thread(system, cpu, context, stack)
    dump.set_exception(1, code, flags, parameters, address, dump.add(context))
    dump.set_entries(md.MEMORY, md.RANGE, [(at, *dump.add(data)) for at, data in memory])
    return dump


def _text(dump, text):
    return dump.add(struct.pack("<I", len(text.encode())) + text.encode() + b"\0")[1]


def _list(dump, layout, entries):
    packed = b"".join(struct.pack(layout, *entry) for entry in entries)
    return dump.add(struct.pack("<I", len(entries)) + packed)


def _pairs(dump, pairs):
    return _list(dump, "<II", [(_text(dump, key), _text(dump, value)) for key, value in pairs])


def annotate(dump, pairs=(), notes=(), module_pairs=(), objects=(), module_count=1):
    """As Crashpad does. Each object is a name, a type and a value."""
    typed = [(_text(dump, name), kind, _text(dump, value)) for name, kind, value in objects]
    module = dump.add(struct.pack(
        "<7I", 1, *_list(dump, "<I", [(_text(dump, note),) for note in notes]),
        *_pairs(dump, module_pairs), *_list(dump, "<IH2xI", typed)))
    modules = _list(dump, "<3I", [(0, *module)] * module_count)
    dump.streams[CRASHPAD] = struct.pack("<I32x4I", 1, *_pairs(dump, pairs), *modules)
    return dump


def add_apple_records(dump, *messages):
    records = [dump.add(struct.pack("<5Q", APPLE_CRASH_INFO, 5, 0, 0, 0)
                        + f"/usr/lib/libsystem_c.dylib\0{message}\0\0\0\0".encode())
               for message in messages]
    places = b"".join(struct.pack("<II", *record) for record in records).ljust(160, b"\0")
    dump.streams[APPLE_CRASH_INFO] = struct.pack("<3I", APPLE_CRASH_INFO, len(records), 40) + places
    return dump


def _code(instruction):
    return [(PC, bytes.fromhex(instruction).ljust(32, b"\x90"))]


def _data(*parts):
    return [(DATA + 0x100 * i, part.ljust(0x100, b"\0")) for i, part in enumerate(parts)]


def _android_abort():
    """The loader's data points to the message's page, as bionic's does."""
    header = b"\x7fELF\2\1\1" + struct.pack("<9xHHI8xQ12xHHH6x", 3, 183, 1, 64, 64, 56, 1)
    segment = struct.pack("<IIQQQQQQ", 1, 6, 0, 0, 0, 0x900, 0x900, 0x1000)
    loader = (header + segment).ljust(0x800, b"\0") + struct.pack("<Q248x", DATA + 16)
    page = struct.pack("<3Q", 0xB18E40886AC388F0, 0xC6DFBA755A1DE0B5, 64) + b"Check failed: ok"
    dump = crashed_dump("linux", 6, 0xFFFFFFFA, cpu="arm64", pc=0x7000,
                        memory=[(made_dump.CODE, loader), *_data(page)])
    dump.streams[md.SYSTEM] = struct.pack("<H18xI32x", md.CPUS["arm64"], 0x8203)
    dump.streams[0x47670008] = struct.pack("<4Q", 7, made_dump.CODE, 0, 0)
    return dump


def _sent(code, sender, **registers):
    dump = crashed_dump("linux", 6, code, (sender, 1000), **registers)
    dump.streams[15] = struct.pack("<6I", 24, 1, 77, 0, 0, 0)
    return dump


def specimens():
    """Crashes that cannot be had here, by name. Each is a dump and its cause."""
    stack, thread_kill = made_dump.STACK, 0xFFFFFFFA
    stowed = _data(struct.pack("<Q", DATA + 0x100), struct.pack("<3I", 56, 0x53453032, 0x8001010E))
    assertion = "Assertion failed: n > 0, file a.c, line 7\n".encode("utf-16-le") + bytes(8)
    return {
        "dot net": (crashed_dump("windows", 0xE0434352, 1, [0xFFFFFFFF80131509]),
                    "unhandled .NET exception with HRESULT 0x80131509, COR_E_INVALIDOPERATION"),
        "dot net with an error of the API": (
            crashed_dump("windows", 0xE0434352, 1, [0x80070002], cpu="x86"),
            "unhandled .NET exception with HRESULT 0x80070002, ERROR_FILE_NOT_FOUND"),
        "stowed": (crashed_dump("windows", 0xC000027B, 1, [DATA, 1], memory=stowed),
                   "unhandled Windows Runtime exception with HRESULT 0x8001010e, RPC_E_WRONG_*"),
        "stowed, not saved": (crashed_dump("windows", 0xC000027B, 1, [DATA, 1]),
                              "unhandled Windows Runtime exception"),
        "delay load, not saved": (crashed_dump("windows", 0xC06D007F, 0, [DATA]),
                                  "delay loading failed: a function was not found in a library"),
        "heap": (crashed_dump("windows", 0xC0000374, 1, [DATA],
                              memory=_data(struct.pack("<3I", 2, 0x6D0, 8))),
                 "the heap is corrupt: a block was freed that was not in use"),
        "Windows wild": (crashed_dump("windows", 0xC0000005, 0, [0, 0x12345670]),
                         "wild pointer read at 0x12345670"),
        "Windows constant": (crashed_dump("windows", 0xC0000005, 0, [1, PC + 0x100]),
                             "write to read-only memory at 0x401100"),
        "Windows division": (crashed_dump("windows", 0xC0000094, memory=_code("f7f9")),
                             "integer division by zero, by `idiv ecx`"),
        "cookie": (crashed_dump("windows", 0xC0000409, 1, [2]), "a stack buffer was overrun"),
        "fast failure without a description": (crashed_dump("windows", 0xC0000409, 1, [66]), None),
        "assertion of the C runtime": (
            crashed_dump("windows", 0xC0000409, 1, [7], stack=bytes(64) + assertion),
            "Assertion failed: n > 0, file a.c, line 7"),
        "in page": (crashed_dump("windows", 0xC0000006, 0, [8, PC, 0xC000020C]),
                    "the page at 0x401000 could not be read from app: STATUS_CONNECTION_DISC*"),
        "macOS null": (crashed_dump("macos", 1, 1, address=8, cpu="arm64",
                                    memory=_code("010440f9")),
                       "null pointer read at 0x8, by `ldr x1, [x0, #8]`"),
        "macOS overflow": (crashed_dump("macos", 1, 2, address=stack + 0xF8, rsp=stack + 0x100,
                                        stack=bytes(0x200)), "stack overflow"),
        "macOS wild sp": (crashed_dump("macos", 1, 1, address=0x41414138, rsp=0x41414140,
                                       memory=_code("55")), "invalid write at 0x41414138*"),
        "macOS protection": (crashed_dump("macos", 1, 13, rax=1 << 60, memory=_code("8b00")),
                             "wild pointer read at the non-canonical address 0x1000000000000000*"),
        "Apple's crash info": (
            add_apple_records(crashed_dump("macos", 5, 0x10002), "dyld2 mode",
                              "Assertion failed: (n > 0), function f, file a.c, line 7.\n"),
            "Assertion failed: (n > 0), function f, file a.c, line 7."),
        "Apple's harmless notes": (annotate(crashed_dump("macos", 5, 0x10002),
                                            notes=["abort() called", "dyld2 mode"]), None),
        "Crashpad's copy of Apple's notes": (
            annotate(crashed_dump("macos", 5, 0x10002),
                     notes=["abort() called", "terminating with uncaught exception of type int"]),
            "terminating with uncaught exception of type int"),
        "annotated last words": (
            annotate(crashed_dump("linux", 6, thread_kill), objects=[
                ("abort_message", 1, "uncaught exception St12out_of_range: one\ntwo")]),
            "uncaught exception std::out_of_range: one two"),
        "Android": (_android_abort(), "Check failed: ok"),
        "sent": (_sent(0, 99), "the signal was sent by another process, 99"),
        "raised": (_sent(thread_kill, 77), None),
        "raised in a sandbox": (_sent(thread_kill, 1, rdx=6), None),
        "an old Breakpad's signal from outside": (
            crashed_dump("linux", 11, 0, address=99, rax=stack, memory=_code("8b00")), None),
    }
