"""`report` on arm and aarch64."""

import pytest
from support.arm_recording import recording_of_core
from support.profiles import own_part, report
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
