"""`report` on arm and aarch64."""

from collections import Counter

import pytest
from support.arm_process import trace_static_program
from support.arm_recording import code_mappings, recording_of_core, recording_of_states
from support.profiles import own_part, report
from support.run import compile_program, run
from support.stacks import build, crash


@pytest.mark.parametrize("how, inner", [("sort", "fault"), ("abort", "give_up")])
@pytest.mark.parametrize(
    "cpu, kernel", [("aarch64", b"aarch64"), ("arm", b"armv7l"), ("arm", b"aarch64")]
)
def test_a_sample_unwinds_to_its_root(tmp_path, cpu, kernel, how, inner):
    program = build("crashes.c", cpu)
    core = crash(program, how, tmp_path, cpu)
    (tmp_path / "perf.data").write_bytes(recording_of_core(core, program, cpu, kernel))
    stacks, done = report(tmp_path / "perf.data", "--no-inline")
    assert "1 sample, 100.0% complete" in done.stdout
    (names,) = stacks
    part = own_part({tuple(name.split(".")[0] for name in names): 1}, inner)
    assert part[:2] == ["main", "outer"]


@pytest.mark.parametrize("mode", ["-mthumb", "-marm"])
def test_every_instruction_of_a_static_program_without_its_thumb_bit(tmp_path, mode):
    """The C library is Thumb code, except for memcpy and the .iplt stubs that lead to it."""
    program = compile_program("changes_mode.c", tmp_path / "program", "-static", "-fno-builtin",
                              mode, compiler="arm-linux-gnueabihf-gcc")
    states = trace_static_program(program)
    modes = Counter(state.registers[-1] & 1 for state in states)
    assert modes[0] > 100 and modes[1] > 1000
    samples = [([*s.registers[:-1], s.registers[-1] & ~1], s.stack) for s in states]
    true_depths = Counter(1 + len(state.calls) for state in states)

    run("arm-linux-gnueabihf-strip", program, "-o", tmp_path / "stripped")
    # Without symbols, the mode of a few instructions beside constants cannot be told.
    for path, misses_allowed in ((program, 0), (tmp_path / "stripped", len(states) // 200)):
        recording = recording_of_states(samples, code_mappings(path, 0), "arm", b"aarch64")
        (tmp_path / "perf.data").write_bytes(recording)
        stacks, _ = report(tmp_path / "perf.data", "--no-inline")
        depths = Counter()
        for names, count in stacks.items():
            if not any(name.startswith("[incomplete") for name in names):
                depths[len(names) - 1] += count  # the first is the process
        assert (true_depths - depths).total() <= misses_allowed, path.name
