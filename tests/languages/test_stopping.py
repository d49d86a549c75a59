"""`record` stops Python's threads for their samples, and neither Python nor any other program can
tell. All runs as an ordinary user, except where the kernel is to be sampled."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from support.profiles import (PARANOIA, needs_perf_events, read_folded, samples_in, started,
                              summarised_count)
from support.run import PROGRAMS, UNSPOOL, run, wait_for
from support.runtimes import needs_bpf
from support.stacks import build

pytestmark = needs_perf_events

IS_ROOT = os.geteuid() == 0
USER = {"user": 65534, "group": 65534, "extra_groups": []} if IS_ROOT and PARANOIA <= 2 else {}
OTHER_USER = 65533
PYTHON = ["/usr/bin/python3", "stopped.py"]
FELL_BACK = r"Python frames are missing from process \d+ .* fell back to native frames: "


@pytest.fixture(scope="module")
def home():
    """A folder with all the programs, which an ordinary user can reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for path in UNSPOOL, PROGRAMS / "stopped.py", build("forbids_call.c"):
            shutil.copy(path, folder)
        shutil.copy(build("beside_python.c"), folder / "burner")
        shutil.copy(build("beside_python.c", "x86_64", "-DDEBUGGER"), folder / "debugger")
        library = build("everyday_calls.c", "x86_64", "-D_GNU_SOURCE", "-shared", "-fPIC")
        shutil.copy(library, folder / "calls.so")
        yield folder


def recorder(home, *options):
    (home / "out.folded").unlink(missing_ok=True)
    return ["./unspool", "record", "-o", "out.folded", *options]


def record(home, *command, options=(), user=USER, **run_options):
    """Returns the stacks and the finished process. Stacks weigh nanoseconds, if by time."""
    done = run(*recorder(home, *options), *command, cwd=home, **user, **run_options)
    stacks = read_folded(home / "out.folded")
    if "differ in weight" not in done.stderr:
        rate = re.search(r"sampled at (\d+) Hz", done.stderr)
        interval = 10**9 // (int(rate[1]) if rate else 1000)
        stacks = Counter({stack: count * interval for stack, count in stacks.items()})
    return stacks, done


def alone(home, *command, **run_options):
    return run(*command, cwd=home, env={**os.environ, "ALONE": "1"}, **USER, **run_options).stdout


def seconds_in(stacks, function):
    return samples_in(stacks, f"{function} (stopped.py)") / 1e9


def has_python_frames(stacks):
    return any(frame.endswith(".py)") for stack in stacks for frame in stack)


def status_of_threads(pid, key):
    return {re.search(rf"{key}:\s+(\S+)", path.read_text())[1]
            for path in Path(f"/proc/{pid}/task").glob("*/status")}


def is_traced(pid):
    return status_of_threads(pid, "TracerPid") != {"0"}


@pytest.fixture(scope="module")
def family(home):
    return record(home, "sh", "-c", f"./burner; {' '.join(PYTHON)} family; exit 4", status=4)


@pytest.mark.parametrize("function, seconds, tolerance", [
    ("in_main", 0.3, 0.2), ("in_a_fork", 0.2, 0.2), ("in_many_threads", 0.4, 0.2),
    ("in_a_short_thread", 0.45, 0.6), ("after_exec", 0.2, 0.2),
])
def test_all_of_python_s_time_is_counted_once(family, function, seconds, tolerance):
    assert seconds_in(family[0], function) == pytest.approx(seconds, rel=tolerance)


def test_native_programs_keep_their_rate_and_get_no_tracer(family):
    stacks, done = family
    native = Counter({stack: weight for stack, weight in stacks.items() if stack[0] == "burner"})
    assert native.total() / 1e9 == pytest.approx(0.3, rel=0.2)
    assert summarised_count(done.stderr) > native.total() / 1e6 + seconds_in(stacks, "family") * 90
    assert done.stdout.split() == ["0", "TracerPid:", "0", "TracerPid:", "0"]
    assert "Python threads were sampled at 100 Hz" in done.stderr
    assert "fell back" not in done.stderr


def test_the_rate_can_be_set_and_python_be_loaded_later(home):
    library = Path(sysconfig.get_config_var("LIBDIR")) / sysconfig.get_config_var("INSTSONAME")
    stacks, done = record(home, "./burner", library, options=["-F500"])
    assert done.stdout == "0\n" and "Python threads were sampled at 500 Hz" in done.stderr
    assert seconds_in(stacks, "in_main") == pytest.approx(0.3, rel=0.2)


def test_native_frames_need_no_tracer(home):
    script = "import stopped; stopped.in_main(); print(stopped.tracer())"
    stacks, done = record(home, PYTHON[0], "-Bc", script, options=["--frames=native"])
    assert done.stdout == "0\n" and "Python" not in done.stderr.splitlines()[-2]
    assert not has_python_frames(stacks) and summarised_count(done.stderr) > 240


def test_another_event_is_weighed_by_its_count(home):
    stacks, _ = record(home, *PYTHON, "fault", options=["-epage-faults", "-F1000"])
    assert samples_in(stacks, "touch_pages (stopped.py)") == pytest.approx(40_000, rel=0.2)


@pytest.mark.skipif(not IS_ROOT and PARANOIA > 1, reason="sampling the kernel needs root")
@pytest.mark.parametrize("is_stopped", [pytest.param(False, marks=needs_bpf), True],
                         ids=["bpf", "stopped"])
def test_long_system_calls_stand_under_their_python_frames(home, is_stopped):
    stacks, _ = record(home, *PYTHON, "long_calls", options=["--no-bpf"] * is_stopped, user={},
                       env=None if is_stopped else {**os.environ, "ALONE": "1"})
    callers = {"read_zero": "read_zeros", "urandom_read_iter": "read_random_bytes"}
    for stack in filter(lambda stack: "long_calls (stopped.py)" in stack, stacks):
        assert all(f"{caller} (stopped.py)" in stack
                   for callee, caller in callers.items() if callee in stack)
    assert 0.3 < seconds_in(stacks, "read_zeros") + seconds_in(stacks, "read_random_bytes") < 0.6


@pytest.mark.parametrize("scene", ["serve", "serve_without_first_thread"])
def test_a_running_process_is_sampled_and_let_go(home, scene):
    with started(*PYTHON, scene, stdin=subprocess.PIPE, cwd=home, **USER) as process:
        stacks, _ = record(home, options=["--pid", process.pid, "--duration=0.4"])
        assert process.communicate("\n", timeout=30)[0] == "0\n" and process.returncode == 5
    assert seconds_in(stacks, "in_many_threads") > 0.5 * stacks.total() / 1e9


def test_a_command_is_let_go_after_the_duration(home):
    command = [*recorder(home, "--duration=0.3"), *PYTHON, "serve"]
    with started(*command, stdin=subprocess.PIPE, cwd=home, **USER) as process:
        assert any(line.startswith("Wrote") for line in process.stderr)
        assert process.communicate("\n", timeout=30)[0] == "0\n" and process.returncode == 5


def test_no_call_is_cut_short_while_unspool_ends(home):
    with started(*PYTHON, "write_until_let_go", stdin=subprocess.PIPE, cwd=home, **USER) as process:
        with subprocess.Popen(recorder(home, f"--pid={process.pid}"), cwd=home, **USER) as profiler:
            assert process.communicate(f"{profiler.pid}\n", timeout=60)[0] == "True\n"


def test_the_program_runs_on_when_unspool_is_killed(home):
    with started(*PYTHON, "serve", stdin=subprocess.PIPE, cwd=home, **USER) as process:
        for delay in range(8):
            command = recorder(home, "-F10000", f"--pid={process.pid}")
            with subprocess.Popen(command, cwd=home, **USER) as profiler:
                wait_for(lambda: is_traced(process.pid))
                time.sleep(delay / 300)
                profiler.kill()
            wait_for(lambda: status_of_threads(process.pid, "State") <= {"R", "S"})
        assert process.communicate("\n", timeout=30)[0] == "0\n" and process.returncode == 5


def test_the_program_runs_on_while_unspool_is_suspended(home):
    with started(*PYTHON, "serve", stdin=subprocess.PIPE, cwd=home, **USER) as process:
        command = recorder(home, f"--pid={process.pid}")
        with subprocess.Popen(command, cwd=home, process_group=0, **USER) as profiler:
            try:
                wait_for(lambda: is_traced(process.pid))
                profiler.send_signal(signal.SIGTSTP)
                assert os.WIFSTOPPED(os.waitpid(profiler.pid, os.WUNTRACED)[1])
                wait_for(lambda: not is_traced(process.pid))
                profiler.send_signal(signal.SIGCONT)
                wait_for(lambda: is_traced(process.pid))
                profiler.send_signal(signal.SIGINT)
                assert profiler.wait(30) == 0
            finally:
                profiler.kill()


@pytest.mark.parametrize("group", ["pipes", "sockets", "terminals", "devices", "sleeps", "signals"])
def test_system_calls_do_the_same(home, group):
    """As root, the calls are watched too."""
    command = [*PYTHON, "everyday_calls", "./calls.so", group]
    stacks, done = record(home, *command, options=["-F5000", "--no-bpf"], user={}, status=7)
    assert done.stdout == alone(home, *command, status=7) != ""
    assert has_python_frames(stacks)


@pytest.mark.parametrize("scene", ["own_signals", "ignored_signals", "job_control"])
def test_signals_do_the_same(home, scene):
    stacks, done = record(home, *PYTHON, scene, options=["-F2000"])
    assert done.stdout == alone(home, *PYTHON, scene) != ""
    assert has_python_frames(stacks)


def test_an_ignored_signal_does_not_renew_a_timeout(home):
    _, done = record(home, *PYTHON, "child_ends_late_in_a_wait")
    assert 1 <= float(done.stdout) < 1.85


def test_more_threads_than_descriptors_change_nothing(home):
    limit = 100 + 4 * os.cpu_count()
    command = [*PYTHON, "have_many_threads", limit]
    done = run("prlimit", f"--nofile={limit}", *recorder(home), *command, cwd=home, **USER)
    assert done.stdout == "0\nTrue\n"
    assert re.search(FELL_BACK + "each thread takes a file descriptor", done.stderr)


@pytest.mark.parametrize("which", ["one", "all"])
def test_blocked_signals_stay_as_they_are_and_cost_no_time(home, which):
    stacks, done = record(home, *PYTHON, "blocked_signals", which)
    assert done.stdout == alone(home, *PYTHON, "blocked_signals", which)
    assert bool(re.search(FELL_BACK + "a thread that blocks", done.stderr)) == (which == "all")
    assert (seconds_in(stacks, "while_blocked") > 0.1) == (which == "one")
    assert seconds_in(stacks, "in_main") > 0.2 and stacks.total() / 1e9 > 0.47


def test_the_mask_under_which_threads_are_started_is_no_fallback(home):
    stacks, done = record(home, *PYTHON, "start_threads")
    assert seconds_in(stacks, "start_threads") > 0 and "fell back" not in done.stderr


def test_a_thread_that_polls_for_blocked_signals_is_soon_left_alone(home):
    _, done = record(home, *PYTHON, "poll_for_signals")
    assert int(done.stdout) < 15 and re.search(FELL_BACK + "a thread that blocks", done.stderr)


@pytest.mark.parametrize("way", ["child asks to be traced", "child attaches", "attaches to child",
                                 "starts a debugger", "has a shell start a debugger"])
def test_a_program_can_use_a_debugger(home, way):
    _, done = record(home, *PYTHON, "debug", way, "./debugger")
    assert done.stdout == "0\n" and re.search(FELL_BACK + "it has a debugger", done.stderr)


def test_a_program_can_debug_its_workers_in_turn(home):
    _, done = record(home, *PYTHON, "debug_workers", "./debugger")
    assert done.stdout == "0\n" * 4 and "and 3 more, which fell back" in done.stderr


def test_a_program_that_has_a_debugger_keeps_it(home):
    script = "import stopped; stopped.trace_me(); stopped.in_main()"
    parent = f"import os, sys; os.spawnv(os.P_WAIT, sys.executable, ['python3', '-Bc', {script!r}])"
    stacks, done = record(home, PYTHON[0], "-c", parent)
    assert done.stdout == "0\n" and re.search(FELL_BACK + "it has a debugger", done.stderr)
    assert stacks.total() / 1e9 > 0.25


def test_leak_sanitizer_can_trace_python(home):
    library = run("gcc", "-print-file-name=liblsan.so").stdout.strip()
    script = "import stopped; stopped.burn(0.1); stopped.libc.__lsan_do_recoverable_leak_check()"
    _, done = record(home, "env", f"LD_PRELOAD={library}", "LSAN_OPTIONS=exitcode=0:max_leaks=1",
                     PYTHON[0], "-Bc", script)
    assert "fatal error" not in done.stderr
    assert re.search(FELL_BACK + "it has a debugger", done.stderr)


def test_where_ptrace_is_forbidden_the_frames_are_native(home):
    command = [*recorder(home, "--no-bpf"), PYTHON[0], "-Bc", "import stopped; stopped.in_main()"]
    done = run("env", "LSAN_OPTIONS=detect_leaks=0", "./forbids_call", "ptrace", *command, cwd=home)
    assert re.search(FELL_BACK + "it may not be traced", done.stderr)
    assert summarised_count(done.stderr) > 240


@pytest.mark.skipif(IS_ROOT and not USER, reason="root may read any process")
def test_memory_that_becomes_unreadable_is_reported(home):
    stacks, done = record(home, *PYTHON, "hide_memory")
    assert re.search(FELL_BACK + "its memory may not be read", done.stderr)
    assert stacks.total() / 1e9 > 0.27


@pytest.mark.skipif(not USER, reason="making a set-uid program needs root")
@pytest.mark.parametrize("way", ["subprocess", "fork", "exec", "exec in a thread"])
def test_privileges_are_not_lost_in_silence(home, way):
    program = Path(shutil.copy(home / "burner", home / "privileged"))
    os.chown(program, OTHER_USER, OTHER_USER)
    program.chmod(0o4755)
    _, done = record(home, *PYTHON, "start_privileged", way, "./privileged")
    has_kept_them = done.stdout == f"{OTHER_USER}\n"
    assert has_kept_them != ("ran without its privileges" in done.stderr)
    assert has_kept_them or way.startswith("exec")
