"""Windows as a host, under Wine: a program's own stacks and crashes, and unspool.exe."""

import re
import shutil

import pytest
from support import wine
from support.hosts import HOSTS, IS_SANITIZED, build_for, frames_of, library_flags, marked_lines
from support.run import PERF_RECORD, compile_program, run, unspool
from support.windows_programs import ABORT_STATUS, CPUS, FILTER_STATUS, Built, compile_with_pdb

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="Windows builds have no sanitizers")

FAULT = ["store", "fault"]


@pytest.fixture(scope="module")
def server():
    for host in CPUS:  # before others are kept out of the prefix
        build_for(host, "unspool", "unspool_static", "unspool_shared")
    with wine.running_server():
        yield


@pytest.fixture(scope="module", params=CPUS)
def built(request, server, tmp_path_factory):
    """The program has DWARF and the libraries PDBs; all are in a folder with a Unicode name."""
    host = request.param
    folder = tmp_path_factory.mktemp(host) / "Größe 例"
    folder.mkdir()
    compile_program("own_windows.c", folder / "own.exe", "-g", *library_flags(host),
                    compiler=HOSTS[host].compiler)
    for name, room in (("first", 400), ("second", 800)):
        compile_with_pdb("calls_back.c", folder / f"{name}.dll", host, "-shared", f"-DROOM={room}")
    shutil.copy(build_for(host, "unspool") / "unspool.exe", folder)
    return Built(host, folder)


@pytest.mark.parametrize("way, marks", [
    ("print", ["print", "main"]),
    ("libraries", ["print", "call_back", "in_libraries", "main"] * 2),
    ("generated", ["print", "in_generated_code", "main"]),
])
def test_printed_trace(built, way, marks):
    output, _ = built.run("own.exe", way)
    assert marked_lines(output) == marks
    assert "incomplete" not in output


def test_walk_from_a_context(built):
    built.run("own.exe", "context")


@pytest.mark.parametrize("way, marks", [
    ("fault", [*FAULT, "main"]),
    ("null", ["call_null", "main"]),
    ("abort", ["give_up", "main"]),
    ("heap", [*FAULT, "in_heap", "main"]),
    ("two_threads", [*FAULT, "race"] * 2),
])
def test_crash(built, way, marks):
    _, report = built.run("own.exe", way, status=ABORT_STATUS if way == "abort" else FILTER_STATUS)
    assert ("SIGABRT" if way == "abort" else "EXCEPTION_ACCESS_VIOLATION at 0x0") in report
    assert marked_lines(report) == marks
    assert "incomplete" not in report


@pytest.mark.parametrize("way, root", [("overflow", "main"), ("overflow_thread", "run_recursion")])
def test_stack_overflow(built, way, root):
    _, report = built.run("own.exe", way, status=FILTER_STATUS)
    names = [frame.function for frame in frames_of(report)]
    assert "EXCEPTION_STACK_OVERFLOW" in report and names[:48] == ["recurse"] * 48 and root in names


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A static program, with a core and a recording of it."""
    folder = tmp_path_factory.mktemp("inputs")
    program = compile_program("own_crashes.c", folder / "app", "-g", "-static", "-DSTATIC",
                              "-D_GNU_SOURCE")
    run("gdb", "-batch", "-ex", "run", "-ex", f"gcore {folder}/core", "--args", program, "handler")
    run(*PERF_RECORD, "-e", "cpu-clock:u", "-F", "10000", "--call-graph", "dwarf,1024", "-N",
        "-o", folder / "perf.data", program, "spin")
    return folder


def without_instruction(output):
    """The Windows builds have no disassembler."""
    return re.sub(r'"instruction":.*?(?="crash_inconsistencies")', "", output)


def test_commands_print_the_same_as_on_linux(built, inputs):
    addresses = [hex(offset) for offset in range(0x1000, 0x1900, 0x11)]
    for arguments in (
        ["stack", inputs / "core"],
        ["stack", "--json", inputs / "core"],
        ["report", inputs / "perf.data"],
        ["symbolize", "--relative", "--json", "-e", built.folder / "own.exe", *addresses],
        ["symbolize", "--relative", "-e", "first.dll", *addresses],
        ["inspect", inputs / "app", "0x401800"],
    ):
        expected = unspool(*arguments, cwd=built.folder).stdout
        printed = built.run("unspool.exe", *arguments)[0].replace(" Z:/", " /")  # a resolved path
        assert len(expected) > 100
        assert without_instruction(printed) == without_instruction(expected)


def test_output_file_with_a_unicode_name(built, inputs):
    unspool("report", "-o", inputs / "linux.folded", inputs / "perf.data")
    (built.folder / "例.folded").write_text("to be replaced")
    built.run("unspool.exe", "report", "-o", "例.folded", inputs / "perf.data")
    assert (built.folder / "例.folded").read_bytes() == (inputs / "linux.folded").read_bytes()


@pytest.mark.parametrize("arguments", [("record", "--", "cmd"), ("stack", "--pid", "1"),
                                       ("wasm", "record", "a.wasm", "--", "node")])
def test_commands_for_linux_say_so(built, arguments):
    assert "only on Linux" in built.run("unspool.exe", *arguments, status=1)[1]
