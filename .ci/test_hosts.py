"""The slow builds: ThreadSanitizer, and hosts for which everything is compiled but nothing run."""

import json
import os
import re

import pytest
from support.hosts import FOLDER, HOSTS, Host, build_for, library_flags, run_on
from support.run import CACHE, compile_program, run

ZIG = CACHE / "tools" / "zig"


def test_concurrent_walks_and_look_ups_under_thread_sanitizer(tmp_path):
    flags = ["-g", "-D_GNU_SOURCE", "-pthread", *library_flags("tsan")]
    printer = compile_program("prints_trace.c", tmp_path / "printer", *flags)
    assert run_on("tsan", printer, "in threads").stderr == ""
    walker = compile_program("own_stacks.c", tmp_path / "walker", *flags)
    assert run_on("tsan", walker, "threads").stderr == ""


def test_whole_library_and_tool_on_arm(tmp_path):
    program = compile_program("prints_trace.c", tmp_path / "printer", "-g", *library_flags("arm"),
                              compiler=HOSTS["arm"].compiler)
    assert " outer at " in run_on("arm", program).stdout
    tool = build_for("arm", "unspool") / "unspool"
    assert "CPU" in run_on("arm", tool, "inspect", program).stdout


@pytest.mark.parametrize("target, system, machine", [
    ("aarch64-macos", "Darwin", "Mach-O arm64"),
    ("aarch64-windows-gnu", "Windows", "COFF-ARM64"),
])
def test_compiles_with_zig(target, system, machine):
    """Nothing is linked, since zig would first spend minutes on building the target's runtime."""
    if not (ZIG / "bin" / "zig").exists():
        run("micromamba", "create", "-qy", "-p", ZIG, "-c", "conda-forge", "zig", timeout=600)
    compiler = FOLDER / f"{target}-cc"
    FOLDER.mkdir(parents=True, exist_ok=True)
    compiler.write_text(f'#!/bin/sh\nexec "{ZIG}/bin/zig" cc -target {target} "$@"\n')
    os.chmod(compiler, 0o755)
    host = Host(str(compiler), system=system, flags="-c -g0 -fno-sanitize=undefined")
    folder = build_for(target, "embedded.c", host=host)
    commands = json.loads((folder / "compile_commands.json").read_text())
    objects = [re.search(r" -o (\S+)", entry["command"])[1] for entry in commands]
    build_for(target, "-k0", *objects, host=host)
    assert any("cli/main.c" in name for name in objects)
    assert machine in run("llvm-readobj-19", folder / objects[0]).stdout
