"""`stack --pid`, on processes that must be none the worse for it."""

import shutil
import signal
import subprocess

import pytest

from support.lingering import await_state, lingering, status
from support.run import UNSPOOL, peak_mb, unspool
from support.stacks import build, functions, is_exact, outline, report

WAITING = ["await_end_of_input", "outer", "main", "_start"]


@pytest.mark.parametrize("cpu, name", [("x86_64", "amd64"), ("x86", "x86")])
def test_every_thread_unwinds_to_its_root(cpu, name):
    with lingering("spin", build("lingers.c", cpu)) as process:
        result = report("--pid", process.pid)
        assert status(process.pid, "TracerPid") == "0"
    first, worker = result["threads"]
    assert (result["pid"], result["system_info"]["cpu_arch"]) == (process.pid, name)
    assert result["crash_info"]["type"] is None and "crashing_thread" not in result
    assert functions(first, "lingers") == WAITING and is_exact(first), outline(first)
    assert functions(worker, "lingers") in (["spin"], []) and is_exact(worker), outline(worker)
    assert (first["thread_name"], worker["thread_name"]) == ("lingers", "worker) R 1")
    assert result["modules"][0]["filename"] == "lingers"
    assert not any(module["unverified"] for module in result["modules"])


@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
def test_a_handler_on_an_alternate_stack_leads_back_to_main(cpu):
    with lingering("alternate", build("lingers.c", cpu)) as process:
        (thread,) = report("--pid", process.pid)["threads"]
    assert functions(thread, "lingers") == [WAITING[0], "handler", *WAITING[1:]], outline(thread)
    assert is_exact(thread)


def test_stacks_in_one_mapping_are_copied_once():
    with lingering("crowd") as process:
        memory, done = peak_mb("stack", "--pid", process.pid)
    assert "199 more with the same stack" in done.stdout and "incomplete" not in done.stdout
    assert memory < 300  # a copy for each thread would take 1,300


def test_no_signal_is_lost():
    count, burst = 10, 2000
    with lingering("plain", signal_count=count * burst) as process:
        for _ in range(count):
            command = [UNSPOOL, "stack", "--pid", str(process.pid)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as tracer:
                for _ in range(burst):
                    process.send_signal(signal.SIGRTMIN)
            assert tracer.returncode == 0


def test_a_stopped_process_stays_stopped():
    with lingering("plain") as process:
        process.send_signal(signal.SIGSTOP)
        await_state(process.pid, "T")
        assert functions(report("--pid", process.pid)["threads"][0], "lingers") == WAITING
        await_state(process.pid, "T")
        process.send_signal(signal.SIGCONT)


def test_threads_may_come_and_go():
    with lingering("churn") as process:
        for _ in range(8):
            first, worker, *_ = report("--pid", process.pid)["threads"]
            assert functions(first, "lingers") == WAITING and worker["frames"]


def test_a_thread_that_cannot_be_stopped_is_still_walked():
    with lingering("vfork", state="D") as process:
        (thread,) = report("--pid", process.pid)["threads"]
        assert status(process.pid, "TracerPid") == "0"
    assert functions(thread, "lingers")[0] == "await_child", outline(thread)
    assert "main" in functions(thread)


def test_the_first_thread_may_have_ended():
    with lingering("orphan", state="Z") as process:
        (thread,) = report("--pid", process.pid)["threads"]
    assert functions(thread, "lingers") == ["await_end_of_input", "survive"] and is_exact(thread)


def test_the_executable_may_have_been_replaced(tmp_path):
    program = shutil.copy(build("lingers.c"), tmp_path / "lingers")
    with lingering("plain", program) as process:
        program.unlink()
        shutil.copy(build("crashes.c"), program)
        assert functions(report("--pid", process.pid)["threads"][0], "lingers") == WAITING


def test_a_process_under_a_debugger_is_explained():
    with lingering("plain") as process:
        command = ["gdb", "-nx", "-q", "--readnever", "-p", str(process.pid)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL):
            await_state(process.pid, "t")
            done = unspool("stack", "--pid", process.pid, status=1)
    assert f"process {process.pid}: cannot be traced" in done.stderr


def test_a_process_that_has_ended():
    with subprocess.Popen(["true"]) as process:
        await_state(process.pid, "Z")
        assert "has ended" in unspool("stack", "--pid", process.pid, status=1).stderr
    assert "no such process" in unspool("stack", "--pid", process.pid, status=1).stderr


@pytest.mark.parametrize("arguments", [[], ["--pid", "x"], ["--pid", "0"], ["--pid", "5", "core"]])
def test_wrong_usage(arguments):
    assert "stack --help" in unspool("stack", *arguments, status=2).stderr
