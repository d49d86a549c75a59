"""The true stack at each instruction of a program, from running it in Unicorn.

It watches calls and returns and reads no unwind data, so it is independent of the unwinder.
"""

import json
from dataclasses import dataclass

import unicorn
from unicorn import arm64_const, arm_const, x86_const

from support.run import run, tool

STACK_TOP = 0x3000_0000
STACK_SIZE = 0x20_0000
EXIT = 0x2000_0000  # where the program's first function returns to
PAGE = 0x1000
SIGNATURE = 0x002A << 48
SIGNING = {bytes.fromhex("3f2303d5"), bytes.fromhex("7f2303d5")}  # paciasp, pacibsp
AUTHENTICATING = {bytes.fromhex("bf2303d5"), bytes.fromhex("ff2303d5")}
AARCH64_RET = bytes.fromhex("c0035fd6")


@dataclass
class Cpu:
    mode: tuple
    word: int
    registers: list  # Unicorn's ids, in DWARF's order
    sp: int
    link: int | None
    preserved: list

    @property
    def pc(self):
        return len(self.registers) - 1


def ids(module, prefix, names):
    return [getattr(module, prefix + name.upper()) for name in names.split()]


def numbered(letter, start, stop):
    return " ".join(f"{letter}{number}" for number in range(start, stop))


CPUS = {
    "x86_64": Cpu(
        (unicorn.UC_ARCH_X86, unicorn.UC_MODE_64), 8,
        ids(x86_const, "UC_X86_REG_",
            f"rax rdx rcx rbx rsi rdi rbp rsp {numbered('r', 8, 16)} rip"),
        sp=7, link=None, preserved=[3, 6, 12, 13, 14, 15],
    ),
    "x86": Cpu(
        (unicorn.UC_ARCH_X86, unicorn.UC_MODE_32), 4,
        ids(x86_const, "UC_X86_REG_", "eax ecx edx ebx esp ebp esi edi eip"),
        sp=4, link=None, preserved=[5],
    ),
    "aarch64": Cpu(
        (unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), 8,
        ids(arm64_const, "UC_ARM64_REG_", f"{numbered('x', 0, 31)} sp pc"),
        sp=31, link=30, preserved=list(range(19, 30)),
    ),
    "arm": Cpu(
        (unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM), 4,
        ids(arm_const, "UC_ARM_REG_", f"{numbered('r', 0, 13)} sp lr pc"),
        sp=13, link=14, preserved=list(range(4, 12)),
    ),
}


@dataclass
class Call:
    return_address: int
    sp: int  # the caller's
    registers: list


@dataclass
class State:
    registers: list
    stack: bytes
    calls: list  # innermost first


class Tracer:
    def __init__(self, cpu_name, image):
        self.name, self.cpu = cpu_name, CPUS[cpu_name]
        self.machine = unicorn.Uc(*self.cpu.mode)
        self.states, self.seen, self.calls = [], set(), []
        self.next_in_line, self.last_instruction = None, b""
        self.machine.mem_map(image.address, -(-image.size // PAGE) * PAGE)
        for offset, _, data in image.segments:
            self.machine.mem_write(image.address + offset, data)
        self.machine.mem_map(STACK_TOP - STACK_SIZE, STACK_SIZE)
        self.machine.mem_map(EXIT, PAGE)
        self.machine.hook_add(unicorn.UC_HOOK_CODE, self.before_instruction)

    def set(self, number, value):
        self.machine.reg_write(self.cpu.registers[number], value)

    def call_from_outside(self):
        cpu, sp = self.cpu, STACK_TOP - 64
        for number in range(cpu.pc):
            self.set(number, 0x1100 + number)
        if cpu.link is None:
            sp -= cpu.word
            self.machine.mem_write(sp, EXIT.to_bytes(cpu.word, "little"))
        else:
            self.set(cpu.link, EXIT)
        self.set(cpu.sp, sp)
        if self.name == "arm":  # turn the floating-point unit on
            self.machine.reg_write(arm_const.UC_ARM_REG_C1_C0_2, 0xF << 20)
            self.machine.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)
        self.next_in_line = EXIT

    def follow_jump(self, address, registers):
        cpu, sp = self.cpu, registers[self.cpu.sp]
        if cpu.link is None:
            link = int.from_bytes(self.machine.mem_read(sp, cpu.word), "little")
            sp_at_call = sp + cpu.word
        else:
            link, sp_at_call = registers[cpu.link] & ~1, sp
        if self.calls and address == self.calls[0].return_address and (
            sp >= self.calls[0].sp or self.last_instruction == AARCH64_RET
        ):
            self.calls = self.calls[1:]
        elif link == self.next_in_line:
            self.calls = [Call(link, sp_at_call, registers), *self.calls]

    def before_instruction(self, machine, address, size, _):
        cpu = self.cpu
        # Unicorn takes these for nops.
        if self.name == "aarch64" and self.last_instruction in SIGNING | AUTHENTICATING:
            plain = machine.reg_read(cpu.registers[cpu.link]) & ~SIGNATURE
            self.set(cpu.link, plain | SIGNATURE * (self.last_instruction in SIGNING))
        registers = [machine.reg_read(register) for register in cpu.registers]
        is_thumb = self.name == "arm" and machine.reg_read(arm_const.UC_ARM_REG_CPSR) >> 5 & 1
        registers[cpu.pc] = address | is_thumb
        if address != self.next_in_line:
            self.follow_jump(address, registers)
        self.next_in_line = address + size
        self.last_instruction = bytes(machine.mem_read(address, size))

        key = (address, *(call.return_address for call in self.calls[:2]))
        if key not in self.seen:
            self.seen.add(key)
            sp = registers[cpu.sp]
            self.states.append(State(registers, machine.mem_read(sp, STACK_TOP - sp), self.calls))


def trace(cpu, image):
    """Runs until the first function returns or the program jumps to address 0."""
    tracer = Tracer(cpu, image)
    tracer.call_from_outside()
    try:
        tracer.machine.emu_start(image.address + image.entry, EXIT, count=100_000)
    except unicorn.UcError:
        if tracer.machine.reg_read(tracer.cpu.registers[-1]) != 0:
            raise
    assert tracer.machine.reg_read(tracer.cpu.registers[-1]) in (0, EXIT), "it did not finish"
    return tracer.states


def walk(platform, images, states):
    """What unspool makes of each state; see tests/tools/walk_states.c."""
    lines = [
        state.stack.hex() + "".join(f" {n:x} {value:x}" for n, value in enumerate(state.registers))
        for state in states
    ]
    places = [word for i in images for word in (hex(i.address), hex(i.size), i.path)]
    done = run(tool("walk_states"), *platform.split("-"), *places, input="\n".join(lines))
    return [json.loads(line) for line in done.stdout.splitlines()]


def differences(platform, state, result):
    cpu = CPUS[platform.split("-")[1]]
    found = result["frames"][1:]
    if [frame["pc"] for frame in found] != [call.return_address for call in state.calls]:
        yield "callers {} instead of {}; {}".format(
            [hex(frame["pc"]) for frame in found],
            [hex(call.return_address) for call in state.calls],
            result["end"],
        )
    elif found[0]["method"] == "table":
        preserved = cpu.preserved + ([4, 5] if platform == "windows-x86_64" else [])
        for number in preserved:
            if result["caller"][number] not in (None, state.calls[0].registers[number]):
                yield f"the caller's register {number} is wrong"


def check_every_instruction(platform, image):
    """Returns (state, result) pairs, for further checks."""
    states = trace(platform.split("-")[1], image)
    pairs = list(zip(states, walk(platform, [image], states), strict=True))
    wrong = [
        f"at {state.registers[-1]:#x}, by {result.get('source')}: {difference}"
        for state, result in pairs
        for difference in differences(platform, state, result)
    ]
    assert not wrong, f"{len(wrong)} of {len(states)} in {image.path}:\n" + "\n".join(wrong[:20])
    return pairs
