"""The public calls give what `stack`, `triage` and `symbolize` give, and survive lack of memory."""

import os
import re
import shutil
import subprocess

import pytest

from support import reports, stacks
from support.run import build_id_of, run, tool, unspool
from support.symbols import build_inlined

TEXT, JSON, HTML = 0, 2, 3
PARALLEL, LINKER_NAMES = 16, 32


def embed(symbols, *words, **options):
    return run(tool("embedder"), "run", symbols, *words, **options).stdout


def starve(symbols, *words):
    """How many of the runs reported that an allocation had failed. The empty sysroot hides the
    system's libraries, whose debug data would take minutes."""
    return int(run(tool("embedder"), "starve", symbols, *words,
                   env={**os.environ, "SYSROOT": str(symbols)}).stdout)


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):
    """The program's folder, and a folder of cores and a report."""
    program, folder = stacks.build("crashes.c"), tmp_path_factory.mktemp("crashes")
    for number, how in enumerate(["sort thread", "sort", "abort"]):
        core = stacks.crash(program, how, tmp_path_factory.mktemp("crash"))
        core.rename(folder / f"core{number}")
    (folder / "tombstone").write_text(reports.tombstone(reports.phone("android-aarch64")))
    return program.parent, folder


@pytest.mark.parametrize("form, flags", [(TEXT, []), (JSON, ["--json"])])
def test_stack_and_triage(crashes, form, flags):
    symbols, folder = crashes
    for path in folder.iterdir():
        assert (embed(symbols, "stack", form, path)
                == unspool("stack", *flags, "--symbols", symbols, path).stdout)
    assert (embed(symbols, "triage", form, folder)
            == unspool("triage", *flags, "--symbols", symbols, folder).stdout)


def test_the_page_of_a_triage(crashes, tmp_path):
    symbols, folder = crashes
    unspool("triage", "--symbols", symbols, "-o", tmp_path / "page.html", folder)
    assert embed(symbols, "triage", HTML, folder) == (tmp_path / "page.html").read_text()
    embed(symbols, "stack", HTML, folder / "core0", status=4)


def test_an_output_that_is_full_is_an_error(crashes):
    symbols, folder = crashes
    run("sh", "-c", '"$@" >/dev/full', "-", tool("embedder"), "run", symbols, "stack", TEXT,
        folder / "tombstone", status=6)


@pytest.mark.parametrize("name", ["core1", "tombstone"])
def test_a_traces_text_has_the_frames_that_stack_prints(crashes, name):
    def frames(text):
        return re.findall(r"^ +\d+  .*", text, re.MULTILINE)

    symbols, folder = crashes
    printed = frames(unspool("stack", "--symbols", symbols, folder / name).stdout)
    assert len(printed) > 2 and frames(embed(symbols, "traces", folder / name)) == printed


def test_a_minidump_of_a_process(tmp_path):
    program = stacks.build("lingers.c")
    with subprocess.Popen([program, "wait"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        embed(tmp_path, "dump", process.pid, tmp_path / "process.dmp")
    addresses = stacks.lldb_addresses(tmp_path / "process.dmp", program)
    thread = stacks.report(tmp_path / "process.dmp")["threads"][0]
    assert "main" in stacks.functions(thread)
    assert stacks.are_among(thread["frames"], addresses[thread["thread_id"]])


@pytest.mark.parametrize("flags", [0, PARALLEL, PARALLEL | LINKER_NAMES])
def test_a_batch_equals_single_look_ups(tmp_path, flags):
    """GCC gives the lambdas and local classes in this program no mangled names. The padding
    makes enough addresses for two threads."""
    program = stacks.build("local_scopes.cpp", "x86_64", "-falign-functions=512", "-lstdc++")
    shutil.copy(program, tmp_path / "program")
    lines = embed(tmp_path, "batch", flags, 1, "program", build_id_of(program)).splitlines()
    single, batch = ([line.partition(" ")[2] for line in lines if line.startswith(how)]
                     for how in ("single", "batch"))
    assert batch == single
    assert any("Parser::run" in line for line in batch) != bool(flags & LINKER_NAMES)
    assert lines[-1] == f"debug {tmp_path}/program"


def test_own_traces(tmp_path):
    lines = embed(tmp_path, "own").splitlines()
    assert re.fullmatch(r"   0  0x\w+  own at .*embedder\.c:\d+ in embedder", lines[0])
    assert lines[1].endswith("| int count = usp_backtrace(frames, DEPTH);")
    assert re.fullmatch(r"   0  0x\w+  _start in embedder", lines[2]) and len(lines) == 3


def test_each_allocation_may_fail(crashes, tmp_path):
    symbols, folder = crashes
    assert starve(symbols, "traces", folder / "core0") > 50
    assert starve(symbols, "stack", JSON, folder / "tombstone") > 10
    shutil.copy(folder / "core1", tmp_path / "core")
    assert starve(symbols, "triage", HTML, tmp_path) > 10
    assert starve(symbols, "own") > 20
    program = build_inlined(tmp_path, "-Wl,--build-id")
    assert starve(tmp_path, "batch", 0, 16, program.name, build_id_of(program)) > 20
