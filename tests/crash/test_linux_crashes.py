"""Real crashes under the handler: preloaded and linked, on each Linux host."""

import functools
import os
import re
import resource
import shutil
import signal
import subprocess

import pytest
from support.hosts import (HOSTS, IS_SANITIZED, frames_of, handler_folder, library_flags,
                           marked_lines, run_on)
from support.run import BUILD, PROGRAMS, UNSPOOL, compile_program, run, unspool

FAULT = ["store", "fault"]
WAYS = {
    "fault": (signal.SIGSEGV, [*FAULT, "main"]),
    "null": (signal.SIGSEGV, ["call_null", "main"]),
    "data": (signal.SIGSEGV, ["call_data", "main"]),
    "abort": (signal.SIGABRT, ["give_up", "main"]),
    "trap": (signal.SIGTRAP, ["trap", "main"]),
    "malloc": (signal.SIGSEGV, ["spoil_heap", "main"]),
    "handler": (signal.SIGSEGV, [*FAULT, "on_signal", "in_handler", "main"]),
    "library": (signal.SIGSEGV, [*FAULT, "call_back", "in_library", "main"]),
    "two_threads": (signal.SIGSEGV, [*FAULT, "race"] * 2),
}


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build(host, *flags, source="own_crashes.c"):
        output = tmp_path_factory.mktemp(host) / "program"
        return compile_program(source, output, "-g", "-D_GNU_SOURCE", "-pthread", *flags,
                               compiler=HOSTS[host].compiler)

    return build


@pytest.fixture
def crash(build):
    """Returns what the crash printed. The static program names its frames by itself."""

    def crash(setting, way, *arguments, dies_of=signal.SIGSEGV, program=None, namer=UNSPOOL):
        host, preload = setting, None
        if setting == "static":
            host, namer = "musl", ""
            program = build(host, "-static", "-DSTATIC", "-DLINKED", *library_flags(host))
        elif setting == "linked":
            host = "glibc"
            program = build(host, "-DLINKED", *library_flags(host))
        else:
            preload = handler_folder(host) / "libunspool-crash.so"
        if way == "library":
            library = build(host, "-shared", "-fPIC", source="calls_back.c")
            arguments = ["./" + os.path.relpath(library)]
        return run_on(host, program or build(host), way, *arguments, preload=preload,
                      variables={"UNSPOOL_PROGRAM": str(namer)}, status=-dies_of,
                      preexec_fn=limit_resources).stderr

    return crash


# AddressSanitizer has a malloc and handlers of its own.
LINKED = "static" if IS_SANITIZED else "linked"
CASES = [("glibc", way) for way in WAYS]
CASES += [("static", way) for way in ("fault", "abort", "handler")]
CASES += [(host, way) for host in ("musl", "x86", "aarch64", "arm")
          for way in ("null", "abort", "handler", "library")]


@pytest.mark.parametrize("setting, way", CASES)
def test_trace_has_names_and_lines(crash, setting, way):
    dies_of, marks = WAYS[way]
    report = crash(setting, way, dies_of=dies_of)
    assert f"Crash: {dies_of.name}" in report
    assert marked_lines(report) == marks
    assert "incomplete" not in report


def test_cause_and_registers(crash):
    report = crash("glibc", "fault")
    assert "Crash: SIGSEGV / SEGV_MAPERR at 0x0\n" in report
    assert re.search(r"rip (0x\w+)", report)[1] == re.search(r" 0  (0x\w+)  fault", report)[1]


@pytest.mark.parametrize("setting", ["glibc", LINKED, "aarch64"])
@pytest.mark.parametrize("way, root", [("overflow", "main"), ("overflow_thread", "run_recursion")])
def test_stack_overflow(crash, setting, way, root):
    report = crash(setting, way)
    names = [frame.function for frame in frames_of(report)]
    assert names[:48] == ["recurse"] * 48 and root in names
    assert "frames are left out" in report and "incomplete" not in report


@pytest.mark.skipif(IS_SANITIZED, reason="AddressSanitizer replaces malloc")
def test_linked_program_names_a_crash_in_malloc_by_itself(crash):
    assert marked_lines(crash("linked", "malloc", namer="")) == ["spoil_heap", "main"]


@pytest.mark.parametrize("way", ["small_stack", "no_children"])
def test_awkward_process(crash, way):
    assert [frame.function for frame in frames_of(crash("glibc", way))[:2]] == FAULT


def test_previous_handler_gets_the_same_signal(crash):
    assert marked_lines(crash("static", "chained", dies_of=-42)) == WAYS["fault"][1]


def test_smashed_stack(crash):
    report = crash("glibc", "smash")
    assert marked_lines(report) == [*FAULT, "smash"]
    assert "0x4141414141414141  in no module\n      [incomplete: no module]" in report


@pytest.mark.parametrize("way, namer", [("fault", "/absent"), ("fault", "/bin/true"),
                                        ("no_descriptors", UNSPOOL)])
def test_module_and_offset_without_a_namer(crash, build, way, namer):
    path, offset = frames_of(crash("glibc", way, namer=namer))[0].function.split("+")
    assert path == str(build("glibc"))
    assert run("addr2line", "-fie", path, offset).stdout.split()[::2] == FAULT


def test_stripped_and_damaged_programs(crash, build, tmp_path):
    program = tmp_path / "program"
    run("strip", "-o", program, build("glibc"))
    assert frames_of(crash("glibc", "fault", program=program))[0].function.startswith("program+0x")
    (tmp_path / "noise").write_bytes(bytes(range(256)) * 8)
    run("objcopy", f"--update-section=.debug_info={tmp_path}/noise", build("glibc"), program)
    assert frames_of(crash("glibc", "fault", program=program))[0].function == "fault"


def test_program_that_has_been_removed(crash, build, tmp_path):
    program = shutil.copy(build("glibc"), tmp_path / "a name")
    assert frames_of(crash("glibc", "removed", program, program=program))[1].module == "a name"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may open /proc/PID/map_files")
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_library_that_has_been_removed(crash, build, tmp_path, build_id):
    built = build("glibc", "-shared", "-fPIC", f"-Wl,--build-id={build_id}", source="calls_back.c")
    frames = frames_of(crash("glibc", "removed_library", shutil.copy(built, tmp_path / "lib.so")))
    assert [frame.function for frame in frames[:3]] == [*FAULT, "call_back"]


@pytest.mark.parametrize("setting", ["glibc", "static"])
def test_main_thread_has_ended(crash, setting):
    frames = frames_of(crash(setting, "orphan"))
    assert [frame.function for frame in frames[:3]] == [*FAULT, "outlive_main"]


def test_own_signal_survives_a_closed_pipe(build):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {"LD_PRELOAD": handler_folder("glibc") / "libunspool-crash.so"}
    done = subprocess.run([build("glibc"), "abort"], stderr=writer, env=environment, timeout=60,
                          preexec_fn=limit_resources)
    os.close(writer)
    assert done.returncode == -signal.SIGABRT


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitized library needs its runtime")
def test_preloaded_library_needs_only_libc_and_finds_the_program_beside_it(build):
    library = BUILD / "libunspool-crash.so"
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).stdout)
    assert set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    done = run(build("glibc"), "fault", env={"LD_PRELOAD": library}, status=-signal.SIGSEGV,
               preexec_fn=limit_resources)
    assert marked_lines(done.stderr) == WAYS["fault"][1]


def test_damaged_records_are_refused():
    head = "unspool-trace-1 1 0 1\n"
    frame = f"0 1010 1 0 1000 0 0 x {PROGRAMS}\n"
    assert "programs+0x10" in unspool("name-trace", input=head + frame).stdout
    for record in ("", "unspool-trace-1 ff 0 1\n", head + frame[:9],
                   head + frame.replace(" x ", " x" + "ab" * 100 + " ")):
        assert "\0" not in unspool("name-trace", input=record, status=1).stdout
