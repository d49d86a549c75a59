"""A program does the same with each sampler as without: its output, its status and its signals."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.profiles import needs_perf_events, read_folded, through
from support.run import UNSPOOL, compile_program, run, unspool
from support.stacks import build

SAMPLERS = [pytest.param([], marks=needs_perf_events, id="perf events"),
            pytest.param(["--wall"], id="wall clock")]
GROUPS = ["pipes", "sockets", "terminals", "devices", "sleeps", "signals"]


def recorder(tmp_path, *options):
    return [UNSPOOL, "record", "-o", tmp_path / "out.folded", *options]


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_system_calls_do_the_same(tmp_path, sampler, cpu, group):
    command = [build("everyday_calls.c", cpu, "-D_GNU_SOURCE"), group]
    alone = run(*command, status=7).stdout
    watched = run(*recorder(tmp_path, *sampler, "-F5000", "--"), *command, status=7, timeout=120)
    assert alone and watched.stdout == alone
    assert read_folded(tmp_path / "out.folded")


def test_output_is_whole_where_perf_events_are_forbidden(tmp_path):
    launcher = ["env", "LSAN_OPTIONS=detect_leaks=0", build("forbids_call.c"), "perf"]
    done = run(*launcher, *recorder(tmp_path), "--", sys.executable, "-uc", "print('x' * 20000000)")
    assert len(done.stdout) == 20_000_001 and "perf events are forbidden" in done.stderr


@pytest.mark.parametrize("watcher", [["stack"], ["record", "--wall", "--duration=0.2", "-o-"]],
                         ids=["stack", "record"])
def test_a_write_that_waits_is_seen_and_not_cut_short(watcher):
    with subprocess.Popen([build("everyday_calls.c", "x86_64", "-D_GNU_SOURCE"), "blocks"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        first = process.stdout.read(1)
        seen = unspool(*watcher, "--pid", process.pid).stdout
        output, count = process.communicate(timeout=30)
    assert "by_write" in seen and len(first + output) == int(count) == 3 << 20


def test_stacks_of_a_busy_writer_cut_nothing_short():
    command = [build("everyday_calls.c", "x86_64", "-D_GNU_SOURCE"), "sockets"]
    alone = run(*command, status=7).stdout
    captures = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            done = subprocess.run([UNSPOOL, "stack", "--pid", str(process.pid)],
                                  capture_output=True)
            captures += done.returncode == 0
        assert process.stdout.read() == alone and captures > 0


def test_leak_sanitizer_can_still_trace_its_program(tmp_path):
    program = compile_program("shares.c", tmp_path / "checked", "-fsanitize=address")
    script = f"for i in $(seq 30); do {program} || exit; done"
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=1"}
    done = run(*recorder(tmp_path, "--wall", "-F5000"), "sh", "-c", script, env=environment)
    assert "Sanitizer" not in done.stderr
    assert through(read_folded(tmp_path / "out.folded"), "checked")


COUNT_SIGNALS = """
import os, signal, sys, time
seen = []
signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
if len(sys.argv) > 2:
    os.setpgid(0, 0)
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.4)
sys.exit(40 + len(seen))
"""


@pytest.mark.parametrize("number, send, arguments", [
    (signal.SIGTERM, os.kill, []), (signal.SIGTERM, os.killpg, []), (signal.SIGQUIT, os.kill, []),
    (signal.SIGUSR1, os.killpg, []), (signal.SIGINT, os.killpg, ["own group"]),
], ids=["to unspool", "to the group", "quit", "user's", "to a group that it left"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_signal_reaches_the_command_once(tmp_path, sampler, number, send, arguments):
    command = [*recorder(tmp_path, *sampler), sys.executable, "-c", COUNT_SIGNALS, str(int(number))]
    with subprocess.Popen(command + arguments, stdout=subprocess.PIPE,
                          start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, number)
        assert process.wait(30) == 41
    assert (tmp_path / "out.folded").exists()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_command_may_handle_ctrl_c_at_its_terminal(tmp_path, sampler):
    command = [*recorder(tmp_path, *sampler), sys.executable, "-c", COUNT_SIGNALS, "2"]
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(command[0], command)
    with open(terminal, "r+b", buffering=0) as stream:
        while b"ready" not in stream.readline():
            pass
        stream.write(b"\3")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 41


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_command_goes_on_after_the_duration(tmp_path, sampler):
    command = [*recorder(tmp_path, *sampler, "--duration", "0.2"), "sh", "-c", "read x; exit $x"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert any(line.startswith(b"Wrote") for line in process.stderr)
        time.sleep(0.1)
        assert Path(tmp_path / "out.folded").exists() and process.poll() is None
        process.communicate(b"9\n", timeout=30)
    assert process.returncode == 9
