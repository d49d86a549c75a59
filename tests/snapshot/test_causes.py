"""The causes of real crashes on Linux, from their cores. The programs are stripped."""

import functools
import os
import re
import shutil

import pytest

from support import cores, golang
from support.causes import cause, check, heading
from support.hosts import handler_folder, run_on
from support.run import PROGRAMS, compile_program, run, unspool
from support.stacks import TARGETS, build, crash, kernel_writes_cores, report

HARDENED = ("-s", "-w", "-fstack-protector-strong", "-D_FORTIFY_SOURCE=2")
HANDLED = "; a signal handler then ended the process"
FAULTS = {
    "assertion": "causes: *causes.c:*: Assertion `count == 1 && \"the level is loaded\"' failed.",
    "double_free": "free(): double free detected*",
    "smash": "* stack smashing detected *",
    "fortified": "* buffer overflow detected *",
    "plain_abort": None,
    "null_read": "null pointer read at 0x10, by `*`",
    "null_write": "null pointer write at 0x10, by `*`",
    "wild_read": "wild pointer read at 0x12345670, by `*`",
    "wild_write": "wild pointer write at 0x12345670, by `*`",
    "non_canonical_read": "wild pointer read at the non-canonical address 0xdeadbeefdeadbee0, *",
    "constant_write": "write to read-only memory at 0x*",
    "null_call": "call through a null pointer, to 0x0",
    "wild_call": "call through a wild pointer, to 0x12345670",
    "non_canonical_call": "call through a wild pointer, to * 0xdeadbeefdeadbee0, by `call *`",
    "data_call": "call to 0x*, which is not executable",
    "misaligned": "misaligned write at 0x*4, by `mov* xmmword ptr *`",
    "overflow": "stack overflow",
    "large_frame": "stack overflow",
    "thread_overflow": "stack overflow",
    "overrun": "wild pointer read at *",
    "freed_stack": "invalid write at *",
    "handled_write": "wild pointer write at 0x12345670, by `*`" + HANDLED,
    "handled_overflow": "stack overflow" + HANDLED,
    "handled_alarm": None,
    "raised": None,
    "division": "integer division by zero, by `idiv *`",
    "division_overflow": "integer division that overflows, by `idiv *`",
    "trap": "trap instruction `*`",
    "past_file": "read at 0x*008 past the end of the mapped file /*/short.dat*",
    "forbidden_call": "a seccomp filter forbids system call *, chdir",
}
# A debugger stops at the first signal, so only the kernel's cores show these.
AFTER_A_SECOND_SIGNAL = {
    "unhandleable_overflow": "stack overflow",
    "raised_again": FAULTS["null_write"],
}
LITERAL = "uncaught exception game::Literal: a literal"
STANDARD = "uncaught exception std::out_of_range: no level castle"
THROWS = {
    "literal": LITERAL,
    "member": "uncaught exception game::Member<int>: a member",
    "plain": "uncaught exception game::Plain",
    "pointer": "uncaught exception char const*: only text",
    "no_memory": "uncaught exception std::bad_alloc: std::bad_alloc",
    "noexcept": LITERAL,
    "own_handler": LITERAL,
    "second": LITERAL,
    "while_handling": "aborted while handling exception game::Literal: a literal",
    "after_handling": None,
    "standard": STANDARD,
    "overriding": "uncaught exception Overriding: a string that is too long to be kept inline",
    "computing": "uncaught exception Computing",
    "rethrown": STANDARD,
    "after_keeping": None,
    "thread": STANDARD,
}

needs_kernel_cores = pytest.mark.skipif(not kernel_writes_cores(),
                                        reason="the kernel writes no cores into the folder")


def cause_of(program, way, folder, cpu="x86_64"):
    sysroot = TARGETS[cpu].sysroot
    places = ["--symbols", program, "--sysroot", sysroot] if sysroot else []
    core = crash(program, way, folder, cpu)
    found = cause(*places, core)
    core.unlink()
    return found


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build_once(source, compiler, *flags):
        output = tmp_path_factory.mktemp("built") / "app"
        return compile_program(source, output, "-s", "-w", "-pthread", *flags, compiler=compiler)

    return build_once


@pytest.mark.parametrize("way", [
    pytest.param(way, marks=[needs_kernel_cores] if "handle" in way or "again" in way else [])
    for way in FAULTS | AFTER_A_SECOND_SIGNAL])
def test_a_fault_or_an_abort(tmp_path, way):
    program = build("causes.c", "x86_64", *HARDENED)
    check(cause_of(program, way, tmp_path), (FAULTS | AFTER_A_SECOND_SIGNAL)[way])


@pytest.mark.parametrize("way", ["assertion", "null_write"])
@pytest.mark.parametrize("cpu", ["x86", "aarch64", "arm"])
def test_on_other_cpus(tmp_path, cpu, way):
    check(cause_of(build("causes.c", cpu, *HARDENED), way, tmp_path, cpu), FAULTS[way])


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_an_assertion_in_a_static_program_is_quoted_as_it_was_printed(built, tmp_path, compiler):
    program = built("causes.c", compiler, "-static")
    printed = run(program, "assertion", status=None, cwd=program.parent).stderr
    assert cause_of(program, "assertion", tmp_path) == printed.strip()
    assert cause_of(program, "plain_abort", tmp_path) is None


@pytest.mark.parametrize("way", ["double_free", "wild_write", "null_call", "overflow",
                                 "thread_overflow", "forbidden_call"])
def test_the_handlers_dump_and_its_printed_report(tmp_path, way):
    program = build("causes.c", "x86_64", *HARDENED)
    printed = run_on("glibc", program, way, preload=handler_folder("glibc") / "libunspool-crash.so",
                     variables={"UNSPOOL_CRASH_DIR": str(tmp_path)}, status=None).stderr
    check(cause(*tmp_path.glob("*.dmp")), FAULTS[way])
    (tmp_path / "report").write_text(printed)
    check(cause(tmp_path / "report"), None if way == "forbidden_call" else FAULTS[way])


def test_an_abort_message_needs_no_binary(tmp_path):
    core = crash(build("causes.c", "x86_64", *HARDENED), "double_free", tmp_path)
    core.write_bytes(core.read_bytes().replace(b"/libc.so.6", b"/gone.so.6"))
    result = report("--sysroot", tmp_path, core)
    assert result["crashing_thread"]["frames"][0]["module"] == "gone.so.6"
    check(result["cause"], FAULTS["double_free"])


def test_the_sender_of_a_signal(tmp_path):
    found = cause_of(build("causes.c", "x86_64", *HARDENED), "sent", tmp_path)
    assert found == f"the signal was sent by another process, {(tmp_path / 'sender').read_text()}"


@pytest.mark.parametrize("way", THROWS)
def test_an_exception_of_libstdcxx(built, tmp_path, way):
    assert cause_of(built("throws.cpp", "g++"), way, tmp_path) == THROWS[way]


@pytest.mark.parametrize("way", ["member", "overriding", "thread", "after_keeping"])
def test_an_exception_in_a_static_program_without_optimisation(built, tmp_path, way):
    assert cause_of(built("throws.cpp", "g++", "-O0", "-static"), way, tmp_path) == THROWS[way]


@pytest.mark.parametrize("way", ["member", "noexcept", "second", "while_handling",
                                 "after_handling"])
def test_an_exception_of_libcxx(built, tmp_path, way):
    program = built("throws.cpp", "clang++-19", "-DONLY_ABI", "-nostdlib++", "-l:libc++abi.so.1")
    assert cause_of(program, way, tmp_path) == THROWS[way]


@pytest.mark.parametrize("cpu", ["x86", "aarch64", "arm"])
def test_exceptions_on_other_cpus(built, tmp_path, cpu):
    program = built("throws.cpp", TARGETS[cpu].compiler.replace("gcc", "g++"), "-DONLY_ABI")
    for way in ("literal", "member"):
        assert cause_of(program, way, tmp_path, cpu) == THROWS[way]


@needs_kernel_cores
def test_panics_of_rust(tmp_path):
    source, program = PROGRAMS / "aborts.rs", tmp_path / "app"
    run("rustc", "-O", "-Cpanic=abort", "-Cstrip=symbols", source, "-o", program)
    for way, message in [("literal", "a literal"), ("formatted", "no level formatted"),
                         ("index", "index out of bounds: the len is 3 but the index is 5"),
                         ("thread", "in a thread")]:
        printed = run(program, way, status=None, cwd=tmp_path).stderr
        place = re.search(rf"{re.escape(str(source))}:\d+:\d+", printed)[0]
        assert cause_of(program, way, tmp_path) == f"panicked at {place}: {message}"
    assert cause_of(program, "overflow", tmp_path) == "stack overflow" + HANDLED
    run("rustc", "-O", source, "-o", program)
    assert cause_of(program, "caught", tmp_path) is None


@needs_kernel_cores
def test_panics_of_go(tmp_path, monkeypatch):
    program = tmp_path / "app"
    golang.go("go", "build", "-ldflags=-s -w", "-o", program, PROGRAMS / "aborts.go", cwd=tmp_path)
    for way in ("text", "error", "nil", "fatal"):
        monkeypatch.delenv("GOTRACEBACK", raising=False)
        printed = run(program, way, status=2).stderr.splitlines()[0]
        monkeypatch.setenv("GOTRACEBACK", "crash")
        assert cause_of(program, way, tmp_path) == printed
    assert cause_of(program, "number", tmp_path) == "panic with a value that is not text"


def test_a_sanitizers_headline(built, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "abort_on_error=1:disable_coredump=0:symbolize=0")
    found = cause_of(built("causes.c", "gcc", "-O0", "-fsanitize=address"), "use_after_free",
                     tmp_path)
    assert re.fullmatch(r"AddressSanitizer: heap-use-after-free on address 0x\w+", found)


@needs_kernel_cores
@pytest.mark.parametrize("kept, reason", [(16 * cores.PAGE, "ulimit -c"), (70000, "a copy")])
def test_a_core_that_is_cut_short(tmp_path, kept, reason):
    core = crash(build("causes.c", "x86_64", *HARDENED), "null_write", tmp_path)
    assert report(core)["status"] == "OK"
    short = shutil.copy(core, tmp_path / "short")
    os.truncate(short, kept)
    result = report(short)
    assert (result["status"], result["missing_bytes"]) == ("TRUNCATED", core.stat().st_size - kept)
    assert any("cut short" in line and reason in line for line in heading(short))
    assert "cut short" in unspool("stack", short).stderr
