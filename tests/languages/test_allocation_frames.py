"""`record --alloc` gives memory to the functions of a language."""

import pytest
from support.profiles import samples_in
from support.run import PROGRAMS, run
from support.runtimes import for_each_version, record, whole_share

ALLOC = PROGRAMS / "alloc"


@for_each_version("python")
def test_python_functions_with_one_native_stack_are_told_apart(runtime, tmp_path):
    stacks, done = record(tmp_path, runtime.program("python3"), ALLOC / "known.py",
                          options=["--alloc"])
    assert whole_share(stacks) > 0.99
    if runtime.name.endswith("t"):
        assert "has its own allocator" in done.stderr
        return
    assert "PYTHONMALLOC=malloc" in done.stderr and "warning" not in done.stderr
    assert samples_in(stacks, "often (known.py)") == pytest.approx(360e6, rel=0.1)
    assert samples_in(stacks, "seldom (known.py)") == pytest.approx(120e6, rel=0.1)
    assert samples_in(stacks, "in_thread (known.py)") == pytest.approx(200e6, rel=0.01)
    for number in range(20):
        assert samples_in(stacks, f"made_{number:02} (<string>)") == pytest.approx(
            (number + 1) * 1e6, abs=300_000)


@for_each_version("node")
def test_javascript_buffers(runtime, tmp_path):
    stacks, _ = record(tmp_path, runtime.program("node"), ALLOC / "known.js", options=["--alloc"])
    assert samples_in(stacks, "often (known.js)") == pytest.approx(300e6, rel=0.1)
    assert samples_in(stacks, "seldom (known.js)") == pytest.approx(100e6, rel=0.1)


@for_each_version("java")
def test_javas_direct_buffers(runtime, tmp_path):
    run(runtime.program("javac"), "-d", tmp_path, ALLOC / "Known.java")
    stacks, _ = record(tmp_path, runtime.program("java"), "-Xmx256m", "-cp", tmp_path, "Known",
                       options=["--alloc"])
    assert samples_in(stacks, "Known.often") == pytest.approx(30e6, rel=0.1)
    assert samples_in(stacks, "Known.seldom") == pytest.approx(10e6, rel=0.1)
