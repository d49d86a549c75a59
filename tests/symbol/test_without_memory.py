"""Each allocation fails in turn while a file is read: an error or a result, and never a leak."""

import pytest

from support import images, wasm
from support.run import PROGRAMS, run, tool, unspool
from support.symbols import build_inlined

BARE = ["-nostdlib", "-Wl,-e,main,--build-id"]


def starve(command, path, *places):
    """How many of the failures were reported."""
    return int(run(tool("starve"), command, path, path.parent, *places).stdout)


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4 -gz", "-gsplit-dwarf"])
def test_dwarf(tmp_path, flags):
    assert starve("symbols", build_inlined(tmp_path, *BARE, *flags.split()), tmp_path) > 20


@pytest.mark.parametrize("source", ["local_scopes.cpp", "folded.cpp"])
def test_scopes_and_folded_functions(tmp_path, source):
    run("g++", "-O1", "-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all", *BARE,
        PROGRAMS / source, "-o", tmp_path / "program")
    assert starve("symbols", tmp_path / "program", tmp_path) > 20


def test_debug_file_in_a_folder(tmp_path):
    program = build_inlined(tmp_path, *BARE)
    (tmp_path / "symbols").mkdir()
    run("objcopy", "--only-keep-debug", program, tmp_path / "symbols" / f"{program.name}.debug")
    run("strip", program)
    assert starve("symbols", program, tmp_path / "symbols") > 20


@pytest.mark.parametrize("platform", ["windows-x86", "windows-x86_64", "macos-aarch64"])
def test_other_platforms(tmp_path, platform):
    image = images.build(platform, "exports.c", tmp_path / "app.exe", "-g")
    assert starve("symbols", image, tmp_path) > 10


def test_breakpad(tmp_path):
    program = build_inlined(tmp_path, *BARE)
    unspool("dump-syms", program, "-o", tmp_path / f"{program.name}.sym")
    run("strip", program)
    assert starve("symbols", program, tmp_path) > 20


def test_webassembly(tmp_path):
    module = wasm.build_c(tmp_path / "guest.wasm")
    assert starve("wasm", module) > 50
    assert starve("stack", wasm.trap_of(wasm.NODE, module, tmp_path), module) > 20
