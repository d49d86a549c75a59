"""Without unwind tables, or with wrong ones, the instructions still give the exact stack."""

from collections import Counter
from dataclasses import replace
from itertools import takewhile

import pytest

from support import disassembly, emulator, images, stacks
from support.run import PROGRAMS, compile_program, run, tool

NO_TABLES = ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"]
PROBES = "-fstack-clash-protection"
KEEP = "-fno-omit-frame-pointer"  # or Clang discards lr in a function that never returns
BUILDS = [
    ("linux-x86_64", [PROBES]),
    ("linux-x86_64", ["-Os"]),
    ("linux-x86", [PROBES]),
    ("linux-aarch64", [PROBES, "-mbranch-protection=pac-ret"]),
    ("linux-arm", ["-mthumb"]),
    ("linux-arm", ["-marm", "-s"]),
    ("android-arm", ["-mthumb", KEEP, "-Oz"]),
    ("android-arm", ["-mthumb", KEEP, "-s"]),
    ("android-aarch64", [PROBES, "-Oz"]),
    ("macos-x86_64", []),
    ("macos-aarch64", ["-Oz"]),
    ("windows-x86", []),
]
TRUST_LIKELY = 2


@pytest.mark.parametrize("source", ["frame_shapes.c", "awkward_paths.c"])
@pytest.mark.parametrize("platform, flags", BUILDS, ids=[p + "".join(f) for p, f in BUILDS])
def test_compiled_code_at_every_instruction(tmp_path, platform, flags, source):
    path = images.build(platform, source, tmp_path / "program.exe", *NO_TABLES, *flags)
    pairs = emulator.check_every_instruction(platform, images.load(path))
    assert len(pairs) > 200
    assert "table" not in {frame["method"] for _, result in pairs for frame in result["frames"]}


@pytest.mark.parametrize("platform", ["linux-x86_64", "windows-x86"])
def test_where_no_start_can_be_found_frames_are_missing_but_not_wrong(tmp_path, platform):
    """Stripped and unpadded, one function that never returns runs straight into the next."""
    path = images.build(platform, "awkward_paths.c", tmp_path / "program.exe", *NO_TABLES,
                        "-Os", "-s")
    image = images.load(path)
    states = emulator.trace(platform.split("-")[1], image)
    whole = 0
    for state, result in zip(states, emulator.walk(platform, [image], states), strict=True):
        analysed = takewhile(lambda frame: frame["method"] == "analysis", result["frames"][1:])
        found = [frame["pc"] for frame in analysed]
        assert found == [call.return_address for call in state.calls[:len(found)]]
        whole += len(found) == len(state.calls)
    assert whole > len(states) / 2


def test_constants_after_an_entry_stub_are_not_taken_for_its_code(tmp_path):
    program = stacks.build("constants_after_start.s", "arm", "-nostdlib", "-static", "-s",
                           "-Wl,--defsym=__aeabi_unwind_cpp_pr0=0")
    core = stacks.crash(program, "", tmp_path, "arm")
    (thread,) = stacks.report("--symbols", program, core)["threads"]
    assert len(thread["frames"]) == 2 and stacks.is_exact(thread), stacks.outline(thread)


class HelperTracer(emulator.Tracer):
    """Knows that an x86 helper may return with sp lower than it found it."""

    def follow_jump(self, address, registers):
        if self.last_instruction == b"\xc3" and self.calls and self.name == "x86":
            assert address == self.calls[0].return_address
            self.calls = self.calls[1:]
        else:
            super().follow_jump(address, registers)


@pytest.mark.parametrize(
    "platform, source",
    [
        ("windows-x86", "analysis_x86.s"),
        ("linux-x86_64", "analysis_x86_64.s"),
        ("linux-aarch64", "analysis_aarch64.s"),
    ],
)
def test_helpers_and_faulty_cfi_at_every_instruction(tmp_path, monkeypatch, platform, source):
    monkeypatch.setattr(emulator, "Tracer", HelperTracer)
    flags = ["-Wl,/safeseh:no"] if platform == "windows-x86" else []
    path = images.build(platform, source, tmp_path / "program.exe", *flags)
    assert len(emulator.check_every_instruction(platform, images.load(path))) > 30


class AdjacentCallTracer(emulator.Tracer):
    """Knows that a call to the very next instruction is a call."""

    def before_instruction(self, machine, address, size, data):
        if self.last_instruction == bytes.fromhex("e800000000"):
            self.follow_jump(address, [machine.reg_read(r) for r in self.cpu.registers])
        super().before_instruction(machine, address, size, data)


def test_functions_that_never_return_start_where_they_are_called(tmp_path, monkeypatch):
    monkeypatch.setattr(emulator, "Tracer", AdjacentCallTracer)
    path = images.build("windows-x86", "dead_ends_x86.s", tmp_path / "program.exe",
                        "-Wl,/safeseh:no")
    pairs = emulator.check_every_instruction("windows-x86", images.load(path))
    assert max(len(state.calls) for state, _ in pairs) == 8


def test_an_indexed_jump_after_an_epilogue_is_a_tail_call(tmp_path):
    path = tmp_path / "program"
    run("gcc", "-nostdlib", "-static", "-s", "-Wl,-e,start", PROGRAMS / "indexed_jumps.S", "-o",
        path)
    linked = images.load(path)
    base = linked.segments[0][0]
    image = replace(linked, address=base, entry=linked.entry - base,
                    segments=[(at - base, size, data) for at, size, data in linked.segments])
    states = emulator.trace("x86_64", image)
    assert len(states) > 30
    for state, result in zip(states, emulator.walk("linux-x86_64", [image], states), strict=True):
        if len(state.calls) > 1:  # the entry point of a program is taken for its root
            assert [f["pc"] for f in result["frames"][1:len(state.calls)]] == [
                call.return_address for call in state.calls[:-1]], hex(state.registers[-1])


@pytest.mark.parametrize("cpu", disassembly.COMPILERS)
def test_agrees_with_the_c_librarys_tables(cpu):
    """That code has landing pads, cold parts and assembly. Some of the assembly has wrong CFI, and
    some calls that seem to return never do, so the agreement cannot be total."""
    path, instructions = disassembly.c_library(cpu)
    running = [i for i in instructions[::13] if not i.mnemonic.startswith(("nop", "lea", "xchg"))]
    queries = [f"{i.address:x} exact\n" for i in running]
    queries += [f"{i.address + len(i.code):x} return\n" for i in instructions if i.is_call]
    output = run(tool("compare_analysis"), path, input="".join(queries)).stdout
    rows = [line.split() for line in output.splitlines()]
    trusted = Counter(verdict for _, verdict, trust, *_ in rows if int(trust) >= TRUST_LIKELY)
    wrong = trusted["wrong-frame"] + trusted["wrong-slot"]
    assert trusted["same"] > 500 and trusted.total() > 0.96 * len(rows)
    assert wrong < 0.004 * trusted["same"], trusted


# The platform, a call through a register, that register, and code for a function of which no
# file knows: it lowers sp by 16, has the pc at its next instruction, and returns.
CALLS = {
    "linux-x86_64": ("ffd0", 0, "4883ec10 4883c410 c3"),
    "linux-x86": ("ffd0", 0, "8d6424f0 83c410 c3"),
    "linux-aarch64": ("00003fd6", 0, "ff4300d1 ff430091 c0035fd6"),
    "linux-arm": ("30ff2fe1", 0, "10d04de2 10d08de2 1eff2fe1"),
}
SP, CODE_OFFSET = 0x2000_0000, 0x100


def after_a_call(platform, pc, pointer, frame_size=0, code_at_pc=b""):
    """The frames of a thread whose code lies in its stack, and the true return address."""
    cpu = emulator.CPUS[platform.split("-")[1]]
    call, register, _ = CALLS[platform]
    return_address = SP + 0x80
    stack = bytearray(0x200)
    stack[0x80 - len(call) // 2:0x80] = bytes.fromhex(call)
    stack[CODE_OFFSET:CODE_OFFSET + len(code_at_pc)] = code_at_pc
    registers = [0] * len(cpu.registers)
    registers[cpu.sp], registers[cpu.pc], registers[register] = SP, pc, pointer
    if cpu.link is None:
        stack[frame_size:frame_size + cpu.word] = return_address.to_bytes(cpu.word, "little")
    else:
        registers[cpu.link] = return_address
    (result,) = emulator.walk(platform, [], [emulator.State(registers, stack, [])])
    return [(frame["pc"], frame["method"]) for frame in result["frames"]], return_address


@pytest.mark.parametrize("platform", CALLS)
def test_a_call_through_a_wild_pointer(platform):
    wild = 0x4141_4140
    frames, caller = after_a_call(platform, wild, pointer=wild)
    assert frames[:2] == [(wild, "registers"), (caller, "analysis")]
    frames, _ = after_a_call(platform, wild, pointer=wild + 64)
    assert frames == [(wild, "registers")]


@pytest.mark.parametrize("platform", CALLS)
def test_code_that_is_only_in_memory(platform):
    pc = SP + CODE_OFFSET + 4
    frames, caller = after_a_call(platform, pc, 0, 16, bytes.fromhex(CALLS[platform][2]))
    assert frames[:2] == [(pc, "registers"), (caller, "analysis")]


def test_a_frame_record_does_not_give_sp_on_aarch64(tmp_path):
    """After a step by the frame pointer, a rule that is based on sp must go by that pointer too."""
    path = images.build("linux-aarch64", "frame_shapes.c", tmp_path / "program",
                        "-fno-omit-frame-pointer")
    image = images.load(path)
    symbols = run("llvm-nm-19", path).stdout
    leaf = int(next(row for row in symbols.splitlines() if row.endswith(" leaf")).split()[0], 16)
    states = [state for state in emulator.trace("aarch64", image)
              if state.registers[-1] == image.address + leaf]
    assert len(states) > 10
    for state in states:  # pretend that the leaf is generated code, with 48 bytes above its record
        fp, lr, sp = state.registers[29:32]
        record = fp.to_bytes(8, "little") + lr.to_bytes(8, "little")
        state.stack = record + bytes(48) + state.stack
        state.registers[29:33] = [sp - 64, 0, sp - 64, 0x7000_0000]
    for state, result in zip(states, emulator.walk("linux-aarch64", [image], states), strict=True):
        found = [frame["pc"] for frame in result["frames"][1:]]
        assert found == [call.return_address for call in state.calls]


def test_apples_signal_trampoline_gets_the_rbx_that_analysis_restores(tmp_path):
    path = images.build("macos-x86_64", "apple_trampoline.s", tmp_path / "program")
    image = images.load(path)
    states = emulator.trace("x86_64", image)
    pairs = zip(states, emulator.walk("macos-x86_64", [image], states), strict=True)
    in_handler = [(state, result["frames"]) for state, result in pairs if len(state.calls) == 2]
    assert len(in_handler) == 4
    for state, frames in in_handler:
        assert [frame["pc"] for frame in frames[1:]] == [c.return_address for c in state.calls]
        assert frames[2]["exact"]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_single_stepping_a_real_program_without_tables(tmp_path, compiler):
    program = compile_program("stepped.c", tmp_path / "stepped", PROGRAMS / "stepped_frames.S",
                              "-Wl,-z,now", *NO_TABLES, compiler=compiler)
    output = run(tool("single_step"), "--from-entry", program).stdout
    lines = [line.split("\t") for line in output.splitlines()]
    assert [line for line in lines if line[0] == "wrong"] == []
    assert {line[4] for line in lines if line[:3] == ["visited", "stepped", "main"]} == {"analysis"}


def test_a_routine_that_frees_part_of_its_callers_frame(tmp_path):
    path = images.build("windows-aarch64", "cookie_check.s", tmp_path / "program.exe")
    assert len(emulator.check_every_instruction("windows-aarch64", images.load(path))) == 9
