"""The decoders agree with llvm-objdump on lengths and control, and with Unicorn on effects."""

import json
import random
import re

import pytest
import unicorn
from unicorn import arm_const

from support import disassembly, emulator
from support.run import run, tool

NO_REGISTER, ALWAYS = 63, 14
CODE, DATA, DATA_SIZE = 0x10_0000, 0x40_0000, 0x4_0000
PREFIXES = {"lock", "rep", "repne", "data16", "addr32", "notrack", "cs", "ds", "rex64"}
SAMPLE_SIZE = 2500
# These touch other bytes when they succeed than when they fault: they repeat, or have a condition.
UNLIKE_ITS_FAULT = re.compile(r"it|stl?xr|strex|dc$|.*(eq|ne|hs|lo|mi|pl|hi|ls|ge|lt|gt|le)(\.w)?$")


def decode(cpu, instructions):
    lines = "".join(f"{address:x} {code.hex()}\n" for address, code, *_ in instructions)
    output = run(tool("decode_instructions"), cpu, input=lines).stdout
    return [json.loads(line) for line in output.splitlines()]


def distinct_instructions(cpu):
    _, instructions = disassembly.c_library(cpu)
    return list({(i.code, i.address & 1 if cpu == "arm" else 0): i for i in instructions
                 if i.mnemonic not in PREFIXES and i.operands != "pc"}.values())


def expected_target(instruction):
    is_branch = re.fullmatch(r"j.*|call.|loop.*|[ct]bn?z|b(l|lx)?\.?(..)?(\.w)?",
                             instruction.mnemonic)
    found = re.search(r"(?:^|, )0x([0-9a-f]+) <", instruction.operands)
    return int(found[1], 16) if is_branch and found else 0


@pytest.mark.parametrize("cpu", disassembly.COMPILERS)
def test_lengths_and_control(cpu):
    instructions = distinct_instructions(cpu)
    assert len(instructions) > 20_000
    wrong = []
    for instruction, ours in zip(instructions, decode(cpu, instructions), strict=True):
        target = expected_target(instruction)
        reads_pc = instruction.is_call and target == instruction.address + 5
        theirs = (len(instruction.code), instruction.is_call and not reads_pc,
                  0 if reads_pc else target)
        mask = ~1 if cpu == "arm" else ~0
        if not ours or theirs != (ours["size"], ours["flow"] == "call", ours["target"] & mask):
            wrong.append(f"{instruction}: {ours}")
        elif instruction.mnemonic.startswith("ret") and ours["flow"] != "return":
            wrong.append(f"{instruction}: {ours}")
    assert not wrong, "\n".join(wrong[:20])


class Bench:
    """Runs one instruction at a time, with registers that point into random memory."""

    def __init__(self, cpu_name):
        self.cpu, self.random = emulator.CPUS[cpu_name], random.Random(1)
        self.machine = unicorn.Uc(*self.cpu.mode)
        if cpu_name == "arm":  # turn the floating-point unit on
            self.machine.reg_write(arm_const.UC_ARM_REG_C1_C0_2, 0xF << 20)
            self.machine.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)
        self.machine.mem_map(CODE, 0x10_0000)
        self.machine.mem_map(DATA, DATA_SIZE)
        self.machine.mem_write(DATA, self.random.randbytes(DATA_SIZE))
        self.mask = (1 << 8 * self.cpu.word) - 1

    def read(self, address):
        return int.from_bytes(self.machine.mem_read(address, self.cpu.word), "little")

    def predict(self, decoded, registers):
        """None stands for a value that the decoder does not claim to know."""
        values, stores = dict(enumerate(registers)) | {NO_REGISTER: 0}, {}
        for kind, reg, base, index, amount in decoded["effects"]:
            left, right = values.get(base), None if index == NO_REGISTER else values.get(index)
            if kind == "store":
                stores[left + amount & self.mask] = None if reg == NO_REGISTER else values.get(reg)
            elif left is None or kind == "load entry" or kind in ("add", "subtract") and not right:
                values[reg] = None
            elif kind == "load":
                values[reg] = self.read(left + amount & self.mask)
            elif kind == "set high":
                values[reg] = left & ~0xFFFF0000 | amount << 16
            else:
                sign = -1 if kind == "subtract" else 1
                values[reg] = left + (amount if kind == "set" else sign * (right << amount))
                values[reg] &= self.mask
        clobbered = decoded["clobbered"]
        return [None if clobbered >> n & 1 else values[n] for n in range(self.cpu.pc)], stores

    def agrees(self, address, code, decoded):
        """None if the instruction cannot run here."""
        ids = self.cpu.registers[:-1]
        before = [DATA + DATA_SIZE // 2 + 16 * self.random.randrange(1024) for _ in ids]
        for register, value in zip(ids, before):
            self.machine.reg_write(register, value)
        self.machine.mem_write(address & ~1, code)
        try:
            registers, stores = self.predict(decoded, before)
            self.machine.emu_start(address, (address & ~1) + len(code), count=1)
        except unicorn.UcError:
            return None
        after = [self.machine.reg_read(register) for register in ids]
        return all(ours in (None, real) for ours, real in zip(registers, after)) and all(
            value in (None, self.read(place)) for place, value in stores.items()
        )

    def watch(self, address, code):
        """The code, the registers, the bytes that it touched and the next pc; or None."""
        ids = self.cpu.registers
        before = [16 * self.random.randrange(0x800, 0x900) for _ in ids[:-1]]
        for register, value in zip(ids, before):
            self.machine.reg_write(register, value)
        self.machine.mem_write(address & ~1, code)
        self.touched = {"read": set(), "write": set()}
        try:
            self.machine.emu_start(address, (address & ~1) + len(code), count=1)
        except unicorn.UcError:
            return None
        return code, [*before, address], self.touched, self.machine.reg_read(ids[-1])

    def watch_memory(self):
        """Maps all that a base and a scaled index reach, if they are as small as in `watch`."""
        def note(_machine, access, address, size, *_):
            kind = "write" if access == unicorn.UC_MEM_WRITE else "read"
            self.touched[kind].update(range(address, address + size))

        self.machine.mem_map(0, CODE)
        self.machine.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, note)


def sample_of_each_form(instructions):
    """Rare instructions are as likely to be chosen as common ones."""
    by_form = {}
    for instruction in instructions:
        form = re.sub(r"-?(0x[0-9a-f]+|\b\d+)|\s*[@#/]+ .*|<.*", "", instruction.operands)
        form = re.sub(r"(?<=[a-z])\d+|%[re][abcd]x|%[re][sd]i", "", form)
        key = (instruction.mnemonic, form, len(instruction.code))
        by_form.setdefault(key, []).append(instruction)
    each = max(2, SAMPLE_SIZE // len(by_form))
    return [i for alike in by_form.values() for i in alike[::-(-len(alike) // each)]]


@pytest.mark.parametrize("cpu", disassembly.COMPILERS)
def test_effects(cpu):
    chosen = [
        (CODE + 32 * number + (i.address & 1 if cpu == "arm" else 0), i.code, i)
        for number, i in enumerate(sample_of_each_form(distinct_instructions(cpu)))
        if not (cpu.startswith("x86") and i.code[0] in (0xC4, 0xC5, 0x62))  # Unicorn misreads AVX
    ]
    bench = Bench(cpu)
    results = [
        (instruction, decoded, bench.agrees(address, code, decoded))
        for (address, code, instruction), decoded in zip(chosen, decode(cpu, chosen), strict=True)
        if decoded["flow"] == "next" and decoded["condition"] == ALWAYS
        and not instruction.mnemonic.startswith("it")
    ]
    wrong = [f"{instruction}: {decoded}" for instruction, decoded, ok in results if ok is False]
    assert not wrong, "\n".join(wrong[:20])
    assert sum(ok is True for *_, ok in results) > 500


def disassemble(cpu, cases):
    lines = "".join(f"{code.hex()} {' '.join(map(hex, values))}\n" for code, values in cases)
    output = run(tool("disassemble"), cpu, input=lines).stdout
    return [json.loads(line) for line in output.splitlines()]


def bytes_for_unicorn(kind, address, size):
    """Unicorn reads across the end of a page as two aligned pieces, of up to 8 bytes each."""
    piece = min(size, 8)
    is_split = kind == "read" and 0 < -address % 4096 < piece
    return range(address - address % piece * is_split, address + size + -address % piece * is_split)


def agrees_with_run(ours, touched, next_pc):
    """`touched` has the bytes that were read, and those that were written."""
    for kind, real in touched.items():
        ranges = [(address, size) for kinds, address, size in ours["accesses"] if kind in kinds]
        if any(size == 0 for _, size in ranges):
            if not real or min(real) != min(ranges)[0]:
                return False
        elif real != {byte for each in ranges for byte in bytes_for_unicorn(kind, *each)}:
            return False
    return ours["target"] is None or ours["target"] & ~1 == next_pc & ~1


def is_comparable(cpu, instruction):
    """Unicorn lacks x86's newer instructions, and keeps stale code from where a jump has led."""
    is_avx = cpu.startswith("x86") and instruction.code[0] in (0xC4, 0xC5, 0x62)
    is_new = is_avx or instruction.mnemonic.startswith(("movbe", "xsave", "xrstor"))
    return not (is_new or expected_target(instruction)
                or UNLIKE_ITS_FAULT.match(instruction.mnemonic))


@pytest.mark.parametrize("cpu", disassembly.COMPILERS)
def test_accesses_from_capstone(cpu):
    bench, runs = Bench(cpu), []
    bench.watch_memory()
    for number, instruction in enumerate(sample_of_each_form(distinct_instructions(cpu))):
        address = CODE + 32 * number + (instruction.address & 3 if cpu == "arm" else 0)
        if is_comparable(cpu, instruction):
            runs += filter(None, [bench.watch(address, instruction.code)])
    results = zip(disassemble(cpu, [each[:2] for each in runs]), runs, strict=True)
    known = [(ours, each) for ours, each in results if ours and ours["are_accesses_known"]]
    wrong = [f"{ours}: {each[2]}" for ours, each in known if not agrees_with_run(ours, *each[2:])]
    assert not wrong, "\n".join(wrong[:20])
    assert len(known) > 0.9 * len(runs)
    assert sum(bool(ours["accesses"]) for ours, _ in known) > 200


@pytest.mark.parametrize("cpu", disassembly.COMPILERS)
def test_random_and_cut_bytes(cpu):
    generator = random.Random(2)
    noise = [(CODE + n % 2, generator.randbytes(generator.randrange(1, 17))) for n in range(20_000)]
    for (_, code), decoded in zip(noise, decode(cpu, noise), strict=True):
        assert decoded is None or 0 < decoded["size"] <= len(code)
    others = [0] * emulator.CPUS[cpu].pc
    cases = [(code, [*others, address]) for address, code in noise[:5000]]
    for (code, _), decoded in zip(cases, disassemble(cpu, cases), strict=True):
        assert decoded is None or 0 < decoded["size"] <= len(code)
