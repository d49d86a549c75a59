"""Runs a static program for 32-bit arm in Unicorn, with just enough of Linux to start glibc."""

import struct
from dataclasses import replace

import unicorn
from unicorn import arm_const

from support import emulator, images

HEAP, HEAP_SIZE = 0x1000_0000, 1 << 20
BRK, EXIT_GROUP, SET_TLS, MPROTECT = 45, 248, 0xF0005, 125
ENOSYS = 38
AT_PHDR, AT_PHNUM, AT_PAGESZ, AT_HWCAP, AT_RANDOM = 3, 5, 6, 16, 25
HWCAP_VFP_AND_NEON = 1 << 6 | 1 << 12


class Process(emulator.Tracer):
    def __init__(self, path):
        image = replace(images.load(path), address=0)
        super().__init__("arm", image)
        self.entry, self.program_break, self.has_exited = image.entry, HEAP, False
        self.machine.mem_map(HEAP, HEAP_SIZE)
        self.machine.hook_add(unicorn.UC_HOOK_INTR, self.system_call)
        self.call_from_outside()
        self.next_in_line = None  # nothing calls the entry point
        self.write_first_stack(path.read_bytes(), image.segments[0][0])

    def write_first_stack(self, data, load_address):
        headers, count = struct.unpack_from("<28xI12xH", data)
        zeros = emulator.STACK_TOP - 16
        words = [1, zeros, 0, 0, AT_PHDR, load_address + headers, AT_PHNUM, count, AT_PAGESZ, 4096,
                 AT_HWCAP, HWCAP_VFP_AND_NEON, AT_RANDOM, zeros, 0, 0]
        sp = emulator.STACK_TOP - 128
        self.machine.mem_write(sp, struct.pack(f"<{len(words)}I", *words))
        self.set(self.cpu.sp, sp)
        self.set(0, 0)  # no function for atexit

    def system_call(self, machine, *_):
        number, argument = (machine.reg_read(self.cpu.registers[n]) for n in (7, 0))
        result = 0 if number in (SET_TLS, MPROTECT) else -ENOSYS
        if number == BRK:
            result = self.program_break = argument or self.program_break
        elif number == SET_TLS:
            machine.reg_write(arm_const.UC_ARM_REG_C13_C0_3, argument)
        elif number == EXIT_GROUP:
            self.has_exited = True
            machine.emu_stop()
        self.set(0, result & 0xFFFF_FFFF)


def trace_static_program(path):
    """The states from the program's entry point to its exit."""
    process = Process(path)
    process.machine.emu_start(process.entry, emulator.EXIT, count=1_000_000)
    assert process.has_exited
    return process.states
