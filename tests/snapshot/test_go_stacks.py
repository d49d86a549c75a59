"""Go's runtime moves between stacks, which its tables do not describe."""

import os
import re
import subprocess

import pytest

from support import golang
from support.inspection import inspect
from support.run import PROGRAMS, run
from support.stacks import allow_only_the_guests_core, outline, report


def names(thread):
    return [frame["function"] for frame in thread["frames"]]


def thread_through(pid, module, caller):
    """Samples until a thread is in the function `caller`, which has called into a module."""
    for _ in range(200):
        for thread in report("--pid", pid)["threads"]:
            called = names(thread)
            if any(name == caller and thread["frames"][at - 1]["module"] == module
                   for at, name in enumerate(called) if at):
                return thread
    raise AssertionError(f"no thread was in {caller}")


@pytest.mark.parametrize("link_flags", ["", "-s -w"])
def test_a_walk_goes_from_the_threads_stack_to_the_goroutines(link_flags, tmp_path):
    program = tmp_path / "switches"
    golang.go("/usr/bin/go", "build", f"-ldflags={link_flags}", "-o", program,
              PROGRAMS / "switches.go", cwd=tmp_path)
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        in_clock = thread_through(process.pid, "[vdso]", "time.now")
        in_runtime = thread_through(process.pid, "switches", "runtime.systemstack")
    assert names(in_clock)[-4:] == ["time.Now", "main.readClock", "main.tick", "runtime.goexit"]
    assert names(in_runtime)[-3:] == ["main.traceSelf", "main.trace", "runtime.goexit"]
    for thread in (in_clock, in_runtime):
        assert thread["end"] == "root reached", outline(thread)
        assert not any(frame["trust"] == "scan" or "doubtful" in frame
                       for frame in thread["frames"]), outline(thread)


def test_the_frame_pointer_is_not_read_from_its_slot_before_it_is_saved(tmp_path):
    program = tmp_path / "switches"
    golang.go("/usr/bin/go", "build", "-o", program, PROGRAMS / "switches.go", cwd=tmp_path)
    code = run("objdump", "--disassemble=main.tick", "--no-show-raw-insn", program).stdout
    rows = re.findall(r"^ +(\w+):\t(.*)", code, re.MULTILINE)
    lowers_sp = next(i for i, (_, text) in enumerate(rows) if re.match(r"push|sub.*%rsp$", text))
    assert "rbp" not in inspect(program, "0x" + rows[lowers_sp + 1][0])
    assert inspect(program, "0x" + rows[lowers_sp + 2][0])["rbp"] == "[cfa - 16]"


@pytest.mark.parametrize("link_flags", ["", "-s -w"])
def test_a_walk_passes_c_code_that_has_called_back_into_go(link_flags, tmp_path):
    program = tmp_path / "callback"
    golang.go("/usr/bin/go", "build", "-buildvcs=false", f"-ldflags={link_flags}", "-o", program,
              cwd=PROGRAMS / "callback", uses_c=True)
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        threads = report("--pid", process.pid)["threads"]
    thread = next(thread for thread in threads if "main.main" in names(thread))
    expected = ["runtime.asmcgocall", "runtime.cgocall", "main.back", "runtime.cgocallback",
                "crosscall2", "through_c", "runtime.asmcgocall", "runtime.cgocall", "main.main",
                "runtime.goexit"]
    if link_flags:  # C has lost its names
        expected.remove("through_c")
    called = [(name or "").removesuffix(".abi0") for name in names(thread)]
    assert [name for name in called if name in expected] == expected, outline(thread)
    assert not any("doubtful" in frame for frame in thread["frames"]), outline(thread)


@pytest.mark.parametrize("cpu, go_cpu", [("x86_64", "amd64"), ("aarch64", "arm64")])
def test_the_frames_of_a_panic_are_those_that_go_prints(cpu, go_cpu, tmp_path):
    program = tmp_path / "panics"
    golang.go("/usr/bin/go", "build", "-o", program, PROGRAMS / "panics.go",
              target=f"linux/{go_cpu}", cwd=tmp_path)
    done = run(f"qemu-{cpu}", program, status=None, cwd=tmp_path,
               env={**os.environ, "GOTRACEBACK": "crash"}, preexec_fn=allow_only_the_guests_core)
    printed = re.findall(r"^(main\.\w+|runtime\.sigpanic)\(.*\n\t.*:(\d+)", done.stderr, re.M)
    core = next(tmp_path.glob("qemu_*.core"))
    thread = report("--symbols", program, core)["crashing_thread"]
    found = [(frame["function"], str(frame["line"])) for frame in thread["frames"]
             if re.fullmatch(r"main\.\w+|runtime\.sigpanic", frame["function"] or "")]
    assert len(printed) >= 6 and found == printed, outline(thread)
