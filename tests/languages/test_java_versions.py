"""JVMs whose frames cannot be read."""

import pytest
from support.profiles import needs_perf_events, samples_in
from support.run import compile_program
from support.runtimes import record

pytestmark = needs_perf_events


@pytest.mark.parametrize("introduction, version", [
    ("VM (25.472-b08) for linux-amd64 JRE (Vendor 8.90) (1.8.0_472-b08), built", "1.8.0_472"),
    ("VM (99.0.1+8) for linux-amd64 JRE (99.0.1+8), built", "99.0.1"),
])
def test_an_unknown_version_is_named_once_and_keeps_its_native_frames(tmp_path, introduction,
                                                                      version):
    program = compile_program("java/other_jvm.c", tmp_path / "java", "-rdynamic",
                              f'-DINTRODUCTION="{introduction}"')
    stacks, done = record(tmp_path, program)
    assert done.stderr.count(f"Java {version} ") == 1, done.stderr
    assert samples_in(stacks, "main") > 0.5 * stacks.total()
