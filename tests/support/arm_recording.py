"""No arm or aarch64 kernel runs here, so the state of a real crash under qemu-user is wrapped as
perf would have sampled it."""

import struct

from support.made_recording import record
from support.run import run
from support.stacks import TARGETS
from support.stacks import report as stack_report

SAMPLE_TYPE = 0x3007  # pc, thread, time, user registers and user stack
ABI_32, ABI_64 = 1, 2


def segments(path, kind):
    """(file offset, address, size in the file, flags) of each, as readelf gives them."""
    rows = (line.split() for line in run("readelf", "-lW", path).stdout.splitlines())
    return [(int(row[1], 16), int(row[2], 16), int(row[4], 16), "".join(row[6:-1]))
            for row in rows if row[:1] == [kind]]


def crashed_state(core, cpu):
    """The registers of its first note, and the stack from sp on."""
    data = core.read_bytes()
    status = segments(core, "NOTE")[0][0] + 20
    layout, at, sp = ("<33Q", 112, 31) if cpu == "aarch64" else ("<16I", 72, 13)
    registers = list(struct.unpack_from(layout, data, status + at))
    for offset, address, size, _ in segments(core, "LOAD"):
        if address <= registers[sp] < address + size:
            return registers, data[offset + registers[sp] - address: offset + size][:16384]


def code_mappings(path, bias):
    for offset, address, size, flags in segments(path, "LOAD"):
        if "E" in flags:
            yield record(1, struct.pack("<IIQQQ", 1, 1, bias + address, size, offset)
                         + f"{path}\0".encode())


def mappings(core, program, sysroot):
    for module in stack_report("--symbols", program, "--sysroot", sysroot, core)["modules"]:
        name = module["filename"]
        path = program if name == program.name else f"{sysroot}/lib/{name}"
        yield from code_mappings(path, int(module["base_addr"], 16))


def recording_of_states(states, mapping_records, cpu, kernel):
    """Piped, with a sample for each pair of registers and stack. `kernel` is the machine's name, as
    bytes."""
    samples = []
    for registers, stack in states:
        if (cpu, kernel) == ("arm", b"aarch64"):
            registers = registers + [0] * 14 + [registers[14], registers[13], registers[15]]
        abi = ABI_64 if cpu == "aarch64" else ABI_32
        padded = stack + bytes(-len(stack) % 8)
        fields = (registers[-1], 1, 1, 1, abi, *registers, len(padded))
        sample = struct.pack(f"<QIIQQ{len(registers)}QQ", *fields)
        samples.append(record(9, sample + padded + struct.pack("<Q", len(stack))))
    mask = (1 << len(registers)) - 1
    attributes = struct.pack("<IIQQQ48xQI4x", 1, 96, 0, 1_000_000, SAMPLE_TYPE, mask, 16384)
    return b"".join([
        b"PERFILE2" + struct.pack("<Q", 16),
        record(64, attributes),
        record(80, struct.pack("<QI", 6, 12) + kernel.ljust(12, b"\0")),
        *mapping_records,
        *samples,
    ])


def recording_of_core(core, program, cpu, kernel):
    """With one sample."""
    mapped = mappings(core, program, TARGETS[cpu].sysroot)
    return recording_of_states([crashed_state(core, cpu)], mapped, cpu, kernel)
