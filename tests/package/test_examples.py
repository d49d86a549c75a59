"""The examples do their jobs with the installed headers and shared library alone."""

import os
import re
import signal
import subprocess

import pytest

from support import reports, wasm
from support.package import compile_example
from support.run import run
from support.stacks import build, crash, report


@pytest.fixture(scope="module")
def example(libraries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    return lambda name: compile_example(name, folder / name, libraries)


@pytest.fixture(scope="module")
def dump_walker(example):
    return example("dump_walker")


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trap")
    module = wasm.build_c(folder / "guest.wasm")
    return module, wasm.trap_of(wasm.NODE, module, folder)


def test_dump_walker_gives_the_tools_stacks(dump_walker, tmp_path):
    core = crash(build("crashes.c"), "sort thread", tmp_path)
    result = report(core)
    expected = []
    for thread in result["threads"]:
        expected.append(f"thread {thread['thread_id']}")
        if thread["thread_id"] == result["crashing_thread"]["thread_id"]:
            expected.append(f"crashed: {result['crash_info']['type']}")
        expected += [f"  {call['function']}, line {call['line'] or 0}" for frame in thread["frames"]
                     for call in (frame["inlines"] or []) + [frame]]
        expected.append(thread["end"])
    assert run(dump_walker, core).stdout.splitlines() == expected


def test_dump_walker_on_a_trap(dump_walker, trapped):
    module, trap = trapped
    assert run(dump_walker, trap, module).stdout.splitlines()[2:5] == [
        f"  {function}, line {line}" for function, _, line in wasm.trap_calls("guest.c")]


def test_dump_walker_on_a_process(dump_walker):
    with subprocess.Popen([build("lingers.c"), "wait"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        text = run(dump_walker, process.pid).stdout
    assert "  main, line " in text and text.endswith("root reached\n")


def test_sampling_profiler(example):
    stacks = run(example("sampling_profiler")).stdout.splitlines()
    whole = [line for line in stacks if re.match(r"\[root reached\];_start;.*;main;work 1$", line)]
    assert len(stacks) == 50 and len(whole) >= 49


def test_crash_reporter(example, tmp_path):
    said = run(example("crash_reporter"), status=-signal.SIGABRT, cwd=tmp_path,
               env={**os.environ, "NO_COLOR": "1"}).stderr
    places = (rf" {function} .*crash_reporter\.c:\d+" for function in
              ("warn", "main", "load_settings", "main", "serve"))
    assert re.search(r"[\s\S]*".join(places), said), said
    assert "root reached" in said and "SIGABRT" in said


def test_guest_stack(example, trapped):
    module, trap = trapped
    offsets = re.findall(r"\]:(0x\w+)", trap.read_text())
    lines = run(example("guest_stack"), module, *offsets).stdout.splitlines()
    assert [re.sub(r" at .*/", " at ", line) for line in lines[:3]] == [
        f"{function} at {file}:{line}" for function, file, line in wasm.trap_calls("guest.c")]
    assert lines[-1] == "root reached"


def test_dump_walker_names_a_tombstone(dump_walker, tmp_path):
    app = reports.phone("android-aarch64")
    (tmp_path / "tombstone").write_text(reports.tombstone(app))
    lines = run(dump_walker, tmp_path / "tombstone", app.binary.parent).stdout.splitlines()
    assert lines[:2] == ["thread 4107", "crashed: SIGSEGV / SEGV_MAPERR"]
    assert lines[2:6] == [f"  {function}, line {line}" for function, line in app.expected]


def test_crash_summary(example, tmp_path):
    core = crash(build("crashes.c"), "sort thread", tmp_path)
    result = report(core)
    lines = run(example("crash_summary"), core).stdout.splitlines()
    assert lines[:2] == [f"Signature: {result['signature']}", f"Cause: {result['cause']}"]
    assert lines[2].startswith("=> fault, line ") and lines[3].startswith("   compare, line ")


def test_exceptions(example):
    said = run(example("exceptions")).stdout
    assert re.search(r"^Cannot start: stoi\n[\s\S]* read_port.* at .*exceptions\.cpp:\d+.*\n"
                     r".*\| return std::stoi", said), said
    assert re.search(r"\nRecovered in main, line \d+\n$", said)
