"""Where threads and fibers start, and where code moves from one stack to another."""

import re

import pytest

from support import emulator, images
from support.inspection import addresses
from support.run import compile_program, run
from support.stacks import TARGETS, build, crash, functions, is_exact, outline, report


def crashed_thread(program, how, folder):
    return report(crash(program, how, folder))["crashing_thread"]


def test_a_walk_follows_cfi_to_higher_and_lower_stacks(tmp_path):
    thread = crashed_thread(build("other_stacks.c"), "switch", tmp_path)
    assert functions(thread, "other_stacks") == [
        "fault", "call_on_stack", "on_highest", "call_on_stack", "on_middle", "call_on_stack",
        "main", "_start"], outline(thread)
    assert is_exact(thread), outline(thread)


def test_a_chain_that_leads_back_is_no_switch_of_stacks(tmp_path):
    thread = crashed_thread(build("other_stacks.c"), "circle", tmp_path)
    sure = [frame["function"] for frame in thread["frames"] if "doubtful" not in frame]
    assert sure == ["damage_chain", "damaged_inner", "damaged_outer"], outline(thread)


def test_a_thread_ends_in_clone_although_the_table_there_is_the_parents(tmp_path):
    thread = crashed_thread(build("other_stacks.c"), "thread", tmp_path)
    assert functions(thread) == ["fault", "start_thread_inline"], outline(thread)
    assert is_exact(thread), outline(thread)


def test_a_fiber_ends_where_boost_started_it(tmp_path):
    program = compile_program("fiber.cpp", tmp_path / "fiber", "-lboost_context", compiler="g++")
    thread = crashed_thread(program, "", tmp_path)
    names = functions(thread)
    assert (names[0], names[-1]) == ("fault", "make_fcontext") and is_exact(thread), outline(thread)


@pytest.mark.parametrize("cpu", TARGETS)
def test_a_walk_passes_through_lazy_binding(tmp_path, cpu):
    target = TARGETS[cpu]
    library = compile_program("binds_lazily.c", tmp_path / "late.so", "-DLIBRARY", "-shared",
                              "-fPIC", *target.flags, compiler=target.compiler)
    program = build("binds_lazily.c", cpu, library, "-Wl,-z,lazy")
    options = ["--symbols", program, "--symbols", library, "--sysroot", target.sysroot or "/"]
    thread = report(*options, crash(program, "", tmp_path, cpu))["crashing_thread"]
    callers = functions(thread, "binds_lazily")
    assert callers == ["first_call", "main", "_start"] and is_exact(thread), outline(thread)


def after_system_call(program, function):
    """The addresses of the two instructions that follow it."""
    code = run("llvm-objdump-19", f"--disassemble-symbols={function}", "--no-show-raw-insn",
               program).stdout
    rows = re.findall(r"^ *([0-9a-f]+):\s+(\w+)", code, re.MULTILINE)
    at = next(i for i, (_, name) in enumerate(rows) if name in ("syscall", "int", "svc"))
    return [int(address, 16) for address, _ in rows[at + 1:at + 3]]


@pytest.mark.parametrize("cpu", TARGETS)
def test_only_the_parent_has_a_caller_just_after_clone(cpu):
    program = build("empty_main.c", cpu, "-static", "-Wl,--undefined=clone")
    segments, machine = images.load(program).segments, emulator.CPUS[cpu]
    base = segments[0][0]
    image = images.Image(program, base, 0, [(at - base, *rest) for at, *rest in segments])
    start_routine = addresses(program)["main"] + 4 | (cpu == "arm")
    stack = start_routine.to_bytes(machine.word, "little") * 16

    def state(pc, result):
        registers = [result] + [start_routine] * machine.pc
        registers[machine.sp], registers[machine.pc] = emulator.STACK_TOP, pc | (cpu == "arm")
        return emulator.State(registers, stack, [])

    pcs = after_system_call(program, "clone")
    for child in emulator.walk(f"linux-{cpu}", [image], [state(pc, 0) for pc in pcs]):
        assert (len(child["frames"]), child["end"]) == (1, "root reached")
    for parent in emulator.walk(f"linux-{cpu}", [image], [state(pc, 77) for pc in pcs]):
        assert parent["frames"][1]["pc"] == start_routine & ~(cpu == "arm")
