"""With the handler, a program keeps its exit status and its own report, and its limits suffice."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.crash_handler import (addresses_of, crash, environment, limited, linked_program,
                                   program)
from support.golang import go
from support.run import compile_program, run
from support.stacks import functions, report

SOURCE = "self_reliant.c"
GO = """package main
// int *volatile nowhere; int fault(void) { return *nowhere; }
import "C"
func main() { C.fault() }
"""
RUST = """fn descend(depth: u64) -> u64 {
    let room = [depth; 50];
    unsafe { descend(std::ptr::read_volatile(&room)[7] + 1) + std::ptr::read_volatile(&room)[3] }
}
fn main() { std::thread::spawn(|| descend(0)).join().unwrap(); }
"""
JAVA = """public class Recovers {
    static int descend(int depth) { return descend(depth + 1) + 1; }
    public static void main(String[] arguments) {
        try { descend(0); } catch (StackOverflowError error) { System.out.println("caught"); }
    }
}
"""
# V8 checks no bounds in WebAssembly, and relies on the fault. The module loads from address -1.
NODE = """const bytes = Buffer.from(
    "0061736d010000000105016000017f03020100050301000107050101660000" +
    "0a09010700417f2802000b", "hex");
try { new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.f(); }
catch (error) { console.log(error.message); }
"""


def run_alike(*command, own_words, **options):
    """Returns what the run with the handler wrote to standard error."""
    alone = crash(*command, is_preloaded=False)
    handled = crash(*command, status=alone.returncode, **options)
    assert handled.stdout == alone.stdout
    for done in (alone, handled):
        assert own_words in done.stdout + done.stderr
    return handled.stderr


@pytest.mark.parametrize("way, own_words, is_reported", [
    ("ask", "1\nown report", False), ("chain", "own report", True), ("recover", "recovered", False),
    ("reset", "own report", True), ("return", "own report", True),
])
def test_own_handlers(way, own_words, is_reported):
    assert ("Crash: " in run_alike(program(SOURCE), way, own_words=own_words)) == is_reported


def test_own_handler_that_aborts_on_a_small_stack():
    run_alike(program(SOURCE), "cramp", own_words="own report")
    crash(linked_program(SOURCE), "cramp", is_preloaded=False, status=-signal.SIGABRT)


def test_threads_go_on_after_an_earlier_handler_has_recovered(tmp_path):
    done = crash(linked_program(SOURCE), "recover", status=0, is_preloaded=False, DIR=tmp_path)
    assert done.stdout == "recovered\n" and "Dump: " in done.stderr


def test_linked_and_preloaded_handlers_report_once(tmp_path):
    done = crash(linked_program("crowded_crash.c"), "fault", tmp_path, DIR=tmp_path,
                 status=-signal.SIGSEGV)
    assert done.stderr.count("Crash: ") == 1 and len(list(tmp_path.iterdir())) == 1


def test_go(tmp_path):
    (tmp_path / "main.go").write_text(GO)
    go("go", "build", "-o", "program", "main.go", uses_c=True, cwd=tmp_path)
    run_alike(tmp_path / "program", own_words="goroutine 1")


def test_rust(tmp_path):
    run("rustc", "-Awarnings", "-o", tmp_path / "program", "-", input=RUST)
    run_alike(tmp_path / "program", own_words="has overflowed its stack", DIR=tmp_path / "dumps")
    crashed = report(next((tmp_path / "dumps").iterdir()))["crashing_thread"]
    assert sum("descend" in (name or "") for name in functions(crashed)) > 100


def test_python():
    text = run_alike(sys.executable, "-Xfaulthandler", "-c", "import ctypes; ctypes.string_at(0)",
                     own_words="Fatal Python error: Segmentation fault")
    assert "Crash: SIGSEGV" in text


def test_runtimes_that_recover(tmp_path):
    (tmp_path / "Recovers.java").write_text(JAVA)
    done = crash("java", "-XX:TieredStopAtLevel=1", tmp_path / "Recovers.java", status=0)
    assert done.stdout == "caught\n" and "Crash: " not in done.stderr
    assert "Crash: " not in run_alike("node", "-e", NODE, own_words="out of bounds")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_address_sanitizer(tmp_path, compiler):
    built = compile_program("crowded_crash.c", tmp_path / "program", "-O0", "-D_GNU_SOURCE",
                            "-fsanitize=address", compiler=compiler)
    run_alike("env", "ASAN_OPTIONS=symbolize=0", built, "mixed", own_words="AddressSanitizer: SEGV")


def test_another_thread_cannot_exit_during_the_report(tmp_path):
    """The namer waits until the main thread has been let go."""
    namer = tmp_path / "namer"
    os.mkfifo(tmp_path / "gate")
    namer.write_text(f"#!/bin/sh\nread line < {tmp_path}/gate\n")
    namer.chmod(0o755)
    with subprocess.Popen([program(SOURCE), "leave"], env=environment(namer=namer), text=True,
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          preexec_fn=limited()) as process:
        with open(tmp_path / "gate", "w"):
            process.stdin.close()
            while process.poll() is None and "poll" not in waiting_place(process.pid):
                continue
        assert "root reached" in process.stderr.read()
    assert process.returncode == -signal.SIGSEGV


def waiting_place(pid):
    with open(f"/proc/{pid}/wchan") as file:
        return file.read()


@pytest.mark.parametrize("limits", [{}, {"AS": 20 << 20}])
def test_threads_cost_no_more_mappings_or_address_space(limits):
    counts = [crash(program(SOURCE), "multiply", is_preloaded=is_preloaded, limits=limits,
                    status=0).stdout.split() for is_preloaded in (False, True)]
    (threads, mappings), (threads_with, mappings_with) = (map(int, pair) for pair in counts)
    assert threads == threads_with == 500 and mappings_with <= mappings + 16


def test_threads_cost_no_more_locked_memory():
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("under an inherited filter, the handler does not risk unlocking its stacks")
    run_alike(program(SOURCE), "lock", own_words="VmLck:")


@pytest.mark.parametrize("limits", [
    {"NOFILE": 4}, {"AS": 6 << 20}, {"FSIZE": 0}, {"STACK": 1 << 16},
])
def test_frames_under_limits(tmp_path, limits):
    done = crash(program("own_crashes.c"), "abort", limits=limits, DIR=tmp_path,
                 status=-signal.SIGABRT)
    assert len(addresses_of(done.stderr)) >= 6
    assert len(list(tmp_path.iterdir())) == ("FSIZE" not in limits)


@pytest.mark.parametrize("way, dies_of", [("fault", signal.SIGSEGV), ("abort", signal.SIGABRT)])
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "2>log"])
def test_standard_error_that_takes_nothing(tmp_path, way, dies_of, redirection):
    crash("sh", "-c", f'exec "$0" {way} {redirection}', program("own_crashes.c"), cwd=tmp_path,
          limits={"FSIZE": 10}, status=-dies_of)
