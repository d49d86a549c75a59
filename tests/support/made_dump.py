"""Dumps as writers that cannot run here lay them out."""

import struct

from support import minidump as md

STACK, CODE, TEB = 0x10000, 0x400000, 0x20000
X86_NAMES = "edi esi ebx edx ecx eax ebp eip cs eflags esp".split()
AMD64_NAMES = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip".split()
ARM_NAMES = [f"r{i}" for i in range(11)] + ["fp", "r12", "sp", "lr", "pc"]
ARM64_NAMES = [f"x{i}" for i in range(29)] + ["fp", "lr", "sp", "pc"]
# What precedes the registers, and their width and order.
CONTEXTS = {
    "x86": (struct.pack("<I152x", 0x1007F), "I", X86_NAMES),
    "amd64": (struct.pack("<48xI4xH62x", 0x10005F, 0x33), "Q", AMD64_NAMES),
    "arm": (struct.pack("<I", 0x40000006), "I", ARM_NAMES),
    "arm64": (struct.pack("<II", 0x400007, 0), "Q", ARM64_NAMES),
    "old arm64": (struct.pack("<Q", 0x80000006), "Q", ARM64_NAMES),
}


def context(cpu, **values):
    """Longer than its layout, as with extended state."""
    header, word, names = CONTEXTS[cpu]
    words = struct.pack(f"<{len(names)}{word}", *(values.get(name, 0) for name in names))
    return header + words + bytes(2000)


def one_thread(system, cpu, registers, stack=bytes(64), modules=("app",)):
    dump = md.Minidump()
    dump.set_system(system, cpu)
    thread = (1, TEB, STACK, *dump.add(stack), *dump.add(registers))
    dump.set_entries(md.THREADS, md.THREAD, [thread])
    names = enumerate(map(dump.add_string, modules), 1)
    dump.set_entries(md.MODULES, md.MODULE, [(CODE * i, 0x10000, 0, at, 0, 0) for i, at in names])
    return dump


def as_microdump(dump, result):
    _, _, address, size, offset, *context = dump.entries(md.THREADS, md.THREAD)[0]
    stack = dump.at(size, offset)
    lines = ["-----BEGIN BREAKPAD MICRODUMP-----", "V app:1", "O L x86_64 0C x86_64 6.1 #1 SMP"]
    lines += ["R 0000000B SIGSEGV 0000000000000010", f"S 0 {address:X} {address:X} {size:X}"]
    lines += [f"S {address + at:X} {stack[at:at + 384].hex()}" for at in range(0, size, 384)]
    lines.append(f"C {dump.at(*context).hex()}")
    for module in result["modules"]:
        start, end = int(module["base_addr"], 16), int(module["end_addr"], 16)
        lines.append(f"M {start:X} 0 {end - start:X} {module['debug_id']} {module['filename']}")
    return [*lines, "-----END BREAKPAD MICRODUMP-----"]
