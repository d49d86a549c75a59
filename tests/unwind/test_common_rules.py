"""The fast path for common CFI gives the plain path's rule, wherever it gives one."""

import pytest

from support.run import compile_program, run, tool

LIBRARIES = [
    ("g++", "libc.so.6"),  # has assembly, with CFI that no compiler would write
    ("g++", "libstdc++.so.6"),
    ("i686-linux-gnu-gcc", "libc.so.6"),
    ("aarch64-linux-gnu-gcc", "libc.so.6"),
]


def shares_answered(path):
    """Of the bytes of code: as return addresses, and as exact ones."""
    lines = run(tool("compare_common_rules"), path).stdout.splitlines()
    counts = [tuple(map(int, line.split())) for line in lines]
    return [answered / (answered + declined) for answered, declined in counts]


@pytest.mark.parametrize("compiler, library", LIBRARIES)
def test_all_code_of_a_real_library(compiler, library):
    path = run(compiler, f"-print-file-name={library}").stdout.strip()
    at_returns, at_exact = shares_answered(path)
    assert at_returns > 0.4
    # The other CPUs' CFI is loose between calls, so there the instructions must be asked.
    assert at_exact > 0.8 if compiler == "g++" else at_exact == 0


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("cpu", ["x86_64", "i686", "aarch64"])
def test_what_clang_writes(tmp_path, cpu, flag):
    path = compile_program("frame_shapes.c", tmp_path / "program", f"--target={cpu}-linux-gnu",
                           "-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-funwind-tables",
                           "-fuse-ld=lld", flag, compiler="clang-19")
    assert shares_answered(path)[0] > 0.2
