"""`report` on the kinds of recording that need other hardware, a newer kernel, or root."""

import re
import struct
from collections import Counter
from types import SimpleNamespace

import pytest
from support import perf_records as perf
from support.arm_recording import segments
from support.hosts import IS_SANITIZED
from support.perf_records import (
    CONTEXT_DEFERRED,
    CONTEXT_KERNEL,
    CONTEXT_USER,
    KERNEL_CODE,
    Event,
    Recording,
    words,
)
from support.profiles import report, summarised_count, weights
from support.run import compile_program, peak_mb, run, tool, unspool

NO_CHAIN = "[incomplete: frame pointers ran out]"
NO_BRANCHES = "[incomplete: branch records ran out]"
NO_STACK = "[incomplete: no stack recorded]"
SYSTEM_CALL, EXECVE, COPY = (KERNEL_CODE + offset for offset in (0x100, 0x200, 0x300))
KALLSYMS = {"_text": KERNEL_CODE, "system_call": SYSTEM_CALL, "execve": EXECVE, "copy": COPY,
            "_etext": KERNEL_CODE + 0x1000}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A real program: its functions, the calls between them, and its state before each step."""
    folder = tmp_path_factory.mktemp("program")
    flags = ["-static", "-fno-optimize-sibling-calls"]
    path = compile_program("dumps_own_steps.c", folder / "program", *flags)
    starts, calls, function = {}, {}, None
    for line in run("objdump", "-d", "--no-show-raw-insn", path).stdout.splitlines():
        if found := re.fullmatch(r"(\w+) <(.*)>:", line):
            function = found[2]
            starts[function] = int(found[1], 16)
        elif found := re.fullmatch(r" *(\w+):\s+(?:addr32 )?call +(\w+) <(.*)>", line):
            calls[function, found[3]] = int(found[1], 16), int(found[2], 16)
    dump = run(path, text=False, env={"PADDING": "x" * 2000}).stdout
    steps = [(registers, stack) for *registers, stack in struct.iter_unpack("<3Q1024s", dump)]
    first = next(i for i, (registers, _) in enumerate(steps) if registers[2] == starts["recurses"])
    steps = steps[first:]  # those before are the C library's
    return SimpleNamespace(path=path, starts=starts, calls=calls, steps=steps)


def map_program(recording, program):
    for offset, address, size, flags in segments(program.path, "LOAD"):
        if "E" in flags:
            recording.map(address, size, offset, program.path)


def start(program, *events):
    recording = Recording(*events)
    recording.map(KERNEL_CODE, 0x1000, KERNEL_CODE, "[kernel.kallsyms]_text", perf.KERNEL)
    recording.name("program")
    map_program(recording, program)
    return recording


def named(recording, folder, *options, slide=0):
    """The weights of the stacks, as text and without the process; and the summary."""
    (folder / "kallsyms").write_text(
        "".join(f"{address + slide:x} T {name}\n" for name, address in KALLSYMS.items()))
    stacks, done = weights(recording.write(folder), "--kallsyms", folder / "kallsyms", *options)
    by_text = Counter()
    for stack, weight in stacks.items():
        by_text[";".join(stack[1:])] += weight
    return by_text, done.stdout


def user_chain(program, *functions):
    """The functions are innermost first."""
    calls = (program.calls[caller, callee] for callee, caller in zip(functions, functions[1:]))
    return [program.starts[functions[0]], *(call + 5 for call, _ in calls)]


def test_kernel_frames_follow_the_users(program, tmp_path):
    recording = start(program, Event(fields=perf.CALLCHAIN | perf.USER_STATE))
    registers, stack = next(s for s in program.steps if s[0][2] == program.starts["leaf"])
    recording.sample(COPY, [CONTEXT_KERNEL, COPY, SYSTEM_CALL + 5], registers=registers,
                     stack=stack)
    (text,), summary = named(recording, tmp_path)
    assert re.fullmatch(r"_start;.*;main;stepped;.*;saves_registers;leaf;system_call;copy", text)
    assert "100.0% complete" in summary
    # The list of another boot, in which the kernel lay elsewhere.
    assert list(named(recording, tmp_path, slide=-0x200000)[0]) == [text]


def test_the_kernel_s_place_may_come_after_its_samples(tmp_path):
    """As perf record --tail-synthesize writes it."""
    recording = Recording()
    recording.sample(COPY, [CONTEXT_KERNEL, COPY, SYSTEM_CALL + 5])
    recording.map(KERNEL_CODE, 0x1000, KERNEL_CODE, "[kernel.kallsyms]_text", perf.KERNEL)
    (text,), _ = named(recording, tmp_path, slide=-0x100)
    assert text.endswith("system_call;copy")


@pytest.mark.parametrize("fields", [perf.CALLCHAIN, perf.CALLCHAIN | perf.USER_STATE])
def test_a_sample_in_execve_has_no_frame_of_the_program_that_is_gone(program, tmp_path, fields):
    recording = start(program, Event(fields=fields))

    def sample(kernel_pc, *user):
        chain = [CONTEXT_KERNEL, kernel_pc, SYSTEM_CALL + 5, CONTEXT_USER, *user]
        recording.sample(kernel_pc, chain, registers=[0, 0x7000, user[0]], stack=words(*user[1:]))

    recording.name("next", is_exec=True)
    sample(EXECVE, 0x7F0000001234)
    map_program(recording, program)
    sample(EXECVE, 0x7F0000001234)
    sample(EXECVE, program.starts["leaf"])  # the old program lay at the same addresses
    sample(COPY, program.starts["_start"], 1)
    stacks, summary = named(recording, tmp_path)
    assert stacks == {"system_call;execve": 3, "_start;system_call;copy": 1}
    assert "100.0% complete" in summary


@pytest.mark.parametrize("extras", [0, perf.HW_INDEX | perf.BRANCH_COUNTERS])
def test_the_cpus_call_stack_gives_the_user_frames(program, tmp_path, extras):
    event = Event(fields=perf.CALLCHAIN | perf.BRANCH_STACK, branch_type=perf.CALL_STACK | extras)
    recording = start(program, event)
    leaf = program.starts["leaf"]
    calls = [program.calls[pair] for pair in
             [("has_varying_frame", "leaf"), ("stepped", "has_varying_frame"), ("main", "stepped")]]
    root = next(call for (caller, _), call in program.calls.items() if caller == "_start")
    garbage = [CONTEXT_USER, leaf, program.starts["recurses"] + 1]
    recording.sample(leaf, garbage, branches=calls, period=1)
    recording.sample(leaf, garbage, branches=[*calls, root], period=2)
    recording.sample(COPY, [CONTEXT_KERNEL, COPY, *garbage], period=4,
                     branches=[(SYSTEM_CALL, COPY), *calls])
    recording.sample(calls[0][0], garbage, branches=calls, period=8, is_precise=True)
    recording.sample(leaf, garbage, branches=[calls[0], (0x1000, 0x2000), calls[2]], period=16)
    assert named(recording, tmp_path)[0] == {
        f"{NO_BRANCHES};main;stepped;has_varying_frame;leaf": 1,
        "_start;main;stepped;has_varying_frame;leaf": 2,
        f"{NO_BRANCHES};main;stepped;has_varying_frame;leaf;copy": 4,
        f"{NO_BRANCHES};main;stepped;has_varying_frame": 8,
        f"{NO_BRANCHES};has_varying_frame;leaf": 16,
    }


def test_the_latest_branches_are_no_call_stack(program, tmp_path):
    recording = start(program, Event(fields=perf.BRANCH_STACK, branch_type=perf.ANY_BRANCH))
    recording.sample(program.starts["leaf"], branches=[program.calls["main", "stepped"]])
    assert named(recording, tmp_path)[0] == {f"{NO_STACK};leaf": 1}


def test_a_precise_sample_at_any_instruction_has_the_stack_from_before_it(program, tmp_path):
    ordinary, precise = (start(program, Event(fields=perf.USER_STATE)) for _ in range(2))
    # Weights that are all different keep errors from cancelling out.
    for weight, (before, after) in enumerate(zip(program.steps, program.steps[1:]), 1000):
        pc = before[0][2]
        ordinary.sample(pc, registers=before[0], stack=before[1], period=weight)
        precise.sample(pc, registers=[*after[0][:2], pc], stack=after[1], period=weight,
                       is_precise=True)
    expected, summary = named(ordinary, tmp_path)
    assert "100.0% complete" in summary and summarised_count(summary) > 200
    stacks, summary = named(precise, tmp_path)

    # No code names the caller of a function that is called through a pointer.
    (unknown_caller,) = (stacks - expected).keys()
    assert re.fullmatch(r"\[incomplete: [^;]*\];called_indirectly", unknown_caller)
    assert [text.rsplit(";", 1)[1] for text in expected - stacks] == ["called_indirectly"]
    assert "  1 incomplete: " in summary


def hybrid(program, *events):
    recording = start(program, *events)
    for index, event in enumerate(events):
        recording.sample(program.starts["leaf"], event=event, period=10 << index)
    return recording


@pytest.mark.parametrize("options", [[], ["-e", "cycles"]])
@pytest.mark.parametrize("events, name", [
    ([Event(1, config=4 << 32), Event(2, config=10 << 32)], "cycles"),
    ([Event(1, "cpu_atom/cycles/P", config=10 << 32),
      Event(2, "cpu_core/cycles/P", config=4 << 32)], "cycles:P"),
    ([Event(1, "cpu_atom/cycles/", 10, 0x3C), Event(2, "cpu_core/cycles/", 4, 0x3C)], "cycles"),
    ([Event(1, "armv8_cortex_a53/cycles/", 8, 17), Event(2, "armv8_cortex_a72/cycles/", 9, 17)],
     "cycles"),
], ids=["nameless", "generic", "own numbers", "arm"])
def test_both_kinds_of_core_make_one_profile(program, tmp_path, events, name, options):
    stacks, summary = named(hybrid(program, *events), tmp_path, *options)
    assert stacks.total() == 30 and summarised_count(summary) == 2
    assert re.search(rf"complete \({name}[;,)]", summary) and "other events" not in summary


def test_only_events_that_count_the_same_are_merged(program, tmp_path):
    kinds = [("cycles/u", 0, perf.EXCLUDE_KERNEL), ("cycles/k", 0, perf.EXCLUDE_USER),
             ("instructions/", 1, 0), ("cycles/u", 0, perf.EXCLUDE_KERNEL)]
    events = [Event(pmu * 10 + index, f"{core}/{name}", config=pmu << 32 | config, flags=flags)
              for core, pmu in [("cpu_core", 4), ("cpu_atom", 10)]
              for index, (name, config, flags) in enumerate(kinds)]
    recording = hybrid(program, *events)
    for wanted, total in [("cycles", 10 + 160), ("cycles:k", 20 + 320), ("instructions", 40 + 640)]:
        assert named(recording, tmp_path, "-e", wanted)[0].total() == total
    summary = named(recording, tmp_path, "-e", "cpu_atom/instructions/")[1]
    assert summarised_count(summary) == 1 and "(cpu_atom/instructions/" in summary


def test_inherited_counters_are_each_threads_own(program, tmp_path):
    layout = perf.GROUP | perf.TIME_ENABLED | perf.READ_ID | perf.READ_LOST
    leader = Event(fields=perf.READ, read_format=layout, flags=perf.INHERIT)
    recording = start(program, leader, Event(2, config=1))

    def sample(function, tid, cycles, instructions):
        counts = [2, 999, cycles, 1, 0, instructions, 2, 0]
        recording.sample(program.starts[function], tid=tid, counts=counts)

    sample("main", 7, 100, 10)
    sample("leaf", 8, 30, 5)
    sample("main", 7, 150, 10)
    recording.task(perf.EXIT, 8)
    recording.task(perf.FORK, 8)
    sample("leaf", 8, 40, 7)
    assert named(recording, tmp_path)[0] == {f"{NO_STACK};main": 150, f"{NO_STACK};leaf": 70}
    stacks, summary = named(recording, tmp_path, "-e", "instructions")
    assert stacks == {f"{NO_STACK};main": 10, f"{NO_STACK};leaf": 12}
    assert summarised_count(summary) == 3


def test_an_event_that_reads_only_itself(program, tmp_path):
    layout = perf.TIME_ENABLED | perf.READ_ID
    recording = start(program, Event(fields=perf.READ, read_format=layout))
    recording.sample(program.starts["main"], counts=[100, 999, 1])
    recording.sample(program.starts["leaf"], counts=[130, 999, 1], tid=8)
    assert named(recording, tmp_path)[0] == {f"{NO_STACK};main": 100, f"{NO_STACK};leaf": 30}


def deferring_sample(recording, pc, cookie, **options):
    recording.sample(pc, [CONTEXT_KERNEL, pc, CONTEXT_DEFERRED, cookie], **options)


def test_a_deferred_chain_joins_the_samples_of_its_thread_and_cookie(program, tmp_path):
    recording = start(program)
    deferring_sample(recording, COPY, 5, period=1)
    deferring_sample(recording, COPY, 5, period=2, tid=8)
    deferring_sample(recording, SYSTEM_CALL, 5, period=4)
    recording.deferred_chain(5, user_chain(program, "leaf", "saves_registers"))
    deferring_sample(recording, SYSTEM_CALL, 5, period=8)  # on its way out
    recording.deferred_chain(5, user_chain(program, "stepped", "main"), tid=8)
    deferring_sample(recording, COPY, 6, period=16)  # its chain is lost
    recording.deferred_chain(7, user_chain(program, "recurses"))
    deferring_sample(recording, COPY, 8, period=32, tid=8)  # the recording ends first
    stacks, summary = named(recording, tmp_path)
    assert stacks == {
        f"{NO_CHAIN};saves_registers;leaf;copy": 1,
        f"{NO_CHAIN};main;stepped;copy": 2,
        f"{NO_CHAIN};saves_registers;leaf;system_call": 4 + 8,
        f"{NO_STACK};copy": 16 + 32,
    }
    assert "  2 lack their user stack" in summary


def test_the_chain_after_an_execve_is_not_that_of_its_samples(program, tmp_path):
    recording = start(program)
    deferring_sample(recording, SYSTEM_CALL, 5, period=1)
    recording.name("next", is_exec=True)
    deferring_sample(recording, EXECVE, 5, period=2)
    map_program(recording, program)
    recording.deferred_chain(5, user_chain(program, "_start"))
    deferring_sample(recording, COPY, 6, period=4)
    recording.deferred_chain(6, user_chain(program, "_start"))
    assert named(recording, tmp_path)[0] == {
        f"{NO_STACK};system_call": 1, "execve": 2, "_start;copy": 4}


@pytest.mark.skipif(IS_SANITIZED, reason="AddressSanitizer holds on to freed memory")
def test_samples_whose_chains_never_come_take_bounded_memory(program, tmp_path):
    recording = start(program)
    recording.sample(COPY, [CONTEXT_KERNEL, *[COPY] * 1000, CONTEXT_DEFERRED, 5])
    recording.records += [recording.records[-1], perf.record(perf.FINISHED_ROUND, b"")] * 12_000
    memory, done = peak_mb("report", recording.write(tmp_path))
    assert "12,001 lack their user stack" in done.stdout
    assert memory < 60  # of 96


def test_records_that_are_left_over_in_a_stack_copy_are_not_read_again(program, tmp_path):
    recording = start(program)
    for _ in range(4):
        recording.sample(program.starts["leaf"])
    stale = b"".join(recording.records[-4:])
    recording.sample(program.starts["main"])
    earlier_on_another_cpu = recording.records.pop()
    recording.sample(program.starts["stepped"])
    recording.records += [bytes(8) + stale + bytes(8), earlier_on_another_cpu]
    stacks, summary = named(recording, tmp_path)
    assert stacks == {f"{NO_STACK};leaf": 4, f"{NO_STACK};main": 1, f"{NO_STACK};stepped": 1}
    assert f"  {len(stale) + 16} bytes of the recording are unreadable" in summary


def test_a_size_that_reaches_beyond_the_end_is_not_taken_for_a_cut(program, tmp_path):
    recording = start(program)
    for _ in range(9):
        recording.sample(program.starts["leaf"])
    recording.records[-5] = struct.pack("<IHH", perf.SAMPLE, 2, 60_000) + recording.records[-5][8:]
    stacks, done = report(recording.write(tmp_path))
    assert stacks.total() == 8 and "cut short" not in done.stdout


def test_samples_of_an_event_whose_description_is_lost_go_to_no_other(program, tmp_path):
    recording = hybrid(program, Event(1), Event(2, config=1))
    recording.records[0] = bytes(8) + recording.records[0][8:]
    recording.records[2:] = [r[:-8] + words(2) if r[0] in (perf.MMAP, perf.COMM) else r
                             for r in recording.records[2:]]
    summary = named(recording, tmp_path)[1]
    assert summarised_count(summary) == 1 and "(instructions" in summary


def test_much_damage_takes_time_in_proportion(program, tmp_path):
    """Each stretch of damage ends in records whose time has to be sought among all that wait."""
    recording = start(program)
    for _ in range(100_000):
        recording.sample(program.starts["leaf"])
    recording.records += [bytes(8), *recording.records[-3:]] * 100_000
    done = unspool("report", recording.write(tmp_path), timeout=10)
    assert summarised_count(done.stdout) == 100_000


@pytest.mark.parametrize("kind", perf.specimens())
def test_any_allocation_may_fail(tmp_path, kind):
    (tmp_path / "made.data").write_bytes(perf.specimens()[kind])
    done = run(tool("starve"), "report", tmp_path / "made.data", tmp_path, tmp_path)
    assert int(done.stdout) > 20
