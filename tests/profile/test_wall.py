"""`unspool record --wall`: what it sees, and that the program does not notice."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.profiles import own_part, read_folded, samples_in, summarised_count, through
from support.run import UNSPOOL, run, unspool
from support.stacks import build


def record(tmp_path, *arguments, **options):
    done = unspool("record", "--wall", "-o", tmp_path / "out.folded", *arguments, **options)
    stacks = read_folded(tmp_path / "out.folded")
    assert sum(stacks.values()) == summarised_count(done.stderr)
    return stacks, done


@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
def test_waiting_counts_as_much_as_running(tmp_path, cpu):
    stacks, done = record(tmp_path, "--", build("sensitive.c", cpu))
    assert own_part(stacks, "rest") == ["main", "rest"]
    assert own_part(stacks, "compute") == ["main", "compute"]
    assert 300 < samples_in(stacks, "rest") < 600 and 100 < samples_in(stacks, "compute") < 400
    assert "(wall-clock)" in done.stderr


def test_threads_forks_and_execs(tmp_path, profiled):
    other = shutil.copy(profiled, tmp_path / "other")
    stacks, _ = record(tmp_path, "--", profiled, "family", other)
    assert own_part(stacks, "in_thread", "run_thread") == ["run_thread", "in_thread"]
    assert own_part(stacks, "in_child") == ["main", "family", "in_child"]
    assert "other" in {stack[0] for stack in through(stacks, "after_exec")}


def test_an_orphan_is_followed(tmp_path):
    stacks, _ = record(tmp_path, "sh", "-c", f"({build('sensitive.c')} &) | cat")
    assert own_part(stacks, "rest") == ["main", "rest"]


def test_a_deep_stack_is_whole(tmp_path):
    stacks, _ = record(tmp_path, "-F100", "--", build("sensitive.c"), "deep")
    assert own_part(stacks, "compute") == ["main", *["recurse"] * 30000, "compute"]


@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
def test_only_a_signal_interrupts_a_system_call(tmp_path, cpu):
    stacks, done = record(tmp_path, "-F5000", "--", build("sensitive.c", cpu), "waits")
    failures, waited, was_interrupted = map(int, done.stdout.split())
    assert (failures, was_interrupted) == (0, 1) and 200 <= waited < 1000
    assert own_part(stacks, "wait_for_events") == ["main", "waits", "wait_for_events"]


def test_no_signal_is_lost_or_doubled(tmp_path):
    _, done = record(tmp_path, "-F20000", "--", build("sensitive.c"), "signals")
    assert done.stdout == "0\n"


def test_a_thread_may_exec_while_others_are_stopped(tmp_path):
    stacks, _ = record(tmp_path, "-F20000", "--", build("sensitive.c"), "execs", 30, timeout=60)
    assert samples_in(stacks, "replace_program")


def test_a_name_is_only_text(tmp_path):
    script = r"printf '\033[2J;a\n\377</b>' > /proc/self/comm; sleep 0.2; true"
    stacks, done = record(tmp_path, "sh", "-c", script)
    (name,) = {stack[0] for stack in stacks if "</b>" in stack[0]}
    assert "[2J" in name and "\x1b" not in name + done.stderr


def test_the_commands_status_passes_through(tmp_path):
    record(tmp_path, "sh", "-c", "exit 7", status=7)
    record(tmp_path, "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_the_program_goes_on_if_unspool_is_killed(tmp_path):
    command = [UNSPOOL, "record", "--wall", "-F50000", "--", build("sensitive.c")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(0.05)
        process.kill()
        assert process.communicate(timeout=30)[0] == "done\n"


def test_a_running_process_and_one_that_stays_stopped(tmp_path, profiled):
    with subprocess.Popen([profiled, "forever"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            stacks, _ = record(tmp_path, "--pid", process.pid, "--duration", "0.3")
            assert own_part(stacks, "light") == ["main", "forever", "light"]
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            stacks, _ = record(tmp_path, "--pid", process.pid, "--duration", "0.1")
            assert through(stacks, "forever")
            assert "T (stopped)" in Path(f"/proc/{process.pid}/status").read_text()
        finally:
            process.kill()


def test_recording_a_process_ends_when_it_does(tmp_path):
    with subprocess.Popen(["sleep", "0.5"]) as process:
        assert "Wrote" in record(tmp_path, "--pid", process.pid, timeout=30)[1].stderr


def test_it_stands_in_where_perf_events_are_forbidden(tmp_path):
    command = [UNSPOOL, "record", "-o", "out.folded", "--", build("sensitive.c")]
    without_leak_check = ["env", "LSAN_OPTIONS=detect_leaks=0"]  # which needs ptrace itself
    launcher = [*without_leak_check, build("forbids_call.c")]
    refused = run(*launcher, "both", *command, cwd=tmp_path, status=1)
    assert "cannot be traced" in refused.stderr and refused.stdout == ""
    done = run(*launcher, "perf", *command, cwd=tmp_path)
    assert "perf events are forbidden" in done.stderr
    assert own_part(read_folded(tmp_path / "out.folded"), "compute") == ["main", "compute"]


def test_a_missing_process_is_an_error(tmp_path):
    done = unspool("record", "--wall", "--pid", "2147483647", status=1, cwd=tmp_path)
    assert "process 2147483647: no such process" in done.stderr
