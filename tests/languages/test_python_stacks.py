"""Python's frames in a process at rest, in its core and in a crash report, against the
interpreter's own account."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from support.cpython import SCRIPTS, installed
from support.hosts import frames_of, handler_folder, library_flags
from support.run import UNSPOOL, compile_program, run, unspool
from support.runtimes import for_each_version
from support.stacks import build, dump_core, limit_cores, report, report_of_dump

pytestmark = for_each_version("python")

CONTAINER = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--fork", "--kill-child",
             "--pid", "--mount-proc"]


class Rest(NamedTuple):
    accounts: dict  # by the name of the place
    live: dict  # what `stack --json` says
    dumped: dict  # and what it says of a minidump of the process
    listed: str  # what the public interface says
    cores: list


@contextmanager
def at_rest(python, *command, **options):
    """Yields the process, and the account of each of its threads."""
    with subprocess.Popen([*command, SCRIPTS / "at_rest.py"], stdout=subprocess.PIPE,
                          env={**python.environment, "MALLOC_ARENA_MAX": "1"},  # for a small core
                          **options) as process:
        try:
            accounts = [json.loads(process.stdout.readline())
                        for _ in range(int(process.stdout.readline()))]
            yield process, {account["name"]: account for account in accounts}
        finally:
            process.kill()


def calls_of(thread):
    calls = [call for frame in thread["frames"] for call in frame.get("language_frames", [])]
    assert not [frame for frame in thread["frames"] if frame.get("missing_language_frames")]
    return [[call["function"], call["file"], call["line"]]
            for call in calls + thread.get("outer_language_frames", [])]


def by_thread(accounts):
    return {account["thread"]: account["frames"] for account in accounts.values()}


@pytest.fixture(scope="module")
def python(runtime):
    return installed(runtime)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return compile_program("lists_language_calls.c", tmp_path_factory.mktemp("client") / "client",
                           *library_flags("glibc"))


@pytest.fixture(scope="module")
def rest(python, client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    with at_rest(python, python.stripped, cwd=folder,
                 preexec_fn=limit_cores(True)) as (process, accounts):
        live, listed = report("--pid", process.pid), run(client, process.pid).stdout
        dumped = report_of_dump(process.pid, folder)
        # Unlike the kernel, gdb saves zeros for the pages that cannot be read.
        run("gdb", "-nx", "-batch", "--readnever", "-ex=gcore by-gdb", "-p", process.pid,
            cwd=folder)
        cores = [dump_core(process, folder), folder / "by-gdb"]
    yield Rest(accounts, live, dumped, listed, cores)
    for core in cores:
        core.unlink()


def test_a_process_and_its_cores(rest):
    for stacks in (rest.live, rest.dumped, *map(report, rest.cores)):
        found = {thread["thread_id"]: calls_of(thread) for thread in stacks["threads"]}
        assert found == by_thread(rest.accounts)


def test_calls_stand_on_the_right_side_of_native_frames(rest):
    def outline(place):
        (thread,) = [each for each in rest.live["threads"]
                     if each["thread_id"] == rest.accounts[place]["thread"]]
        names = []
        for frame in thread["frames"]:
            names += [call["function"].split(".")[-1] for call in frame.get("language_frames", [])]
            names += [frame["function"]] * (frame["module"] == "bridge.so")
        return " ".join(names)

    assert outline("callback").startswith(
        "bridge_rest rest <lambda> <lambda> bridge_call in_callback run ")
    assert outline("native thread") == "bridge_rest rest <lambda> bridge_call run_own_thread"
    assert outline("subinterpreter").startswith(
        "bridge_rest <module> bridge_enter_subinterpreter in_subinterpreter run ")


def test_the_text_has_each_call_above_the_frame_that_runs_it(rest):
    (function, file, line), _ = rest.accounts["main"]["frames"]
    assert re.search(rf"^ +(\d+) +Python  {function} at {re.escape(file)}:{line}\n"
                     r"( +\1 +Python .*\n)? +\d+ +0x\w+  _PyEval_EvalFrameDefault",
                     unspool("stack", rest.cores[0]).stdout, re.M)


def test_the_public_interface(rest, client):
    for listed in (rest.listed, run(client, rest.cores[0]).stdout):
        found = {thread: [] for thread in by_thread(rest.accounts)}
        for row in listed.splitlines():
            thread, language, function, file, line, pc = row.split("|")
            found[int(thread)].append([function, file, int(line)])
            is_beyond_walk = int(thread) == rest.accounts["opaque"]["thread"] and pc == "0"
            assert language == "Python" and (is_beyond_walk or pc != "0")
        assert found == by_thread(rest.accounts)


def test_libpython_in_a_container(python):
    with at_rest(python, *CONTAINER, python.with_library) as (launcher, accounts):
        pid = int(Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text())
        found = {}
        for thread in report("--pid", pid)["threads"]:
            status = Path(f"/proc/{pid}/task/{thread['thread_id']}/status").read_text()
            found[int(re.search(r"NSpid:.*\s(\d+)\n", status)[1])] = calls_of(thread)
    assert accounts["main"]["thread"] == 1 and found == by_thread(accounts)


def crash(python, depth, *launcher):
    """Returns the interpreter's account, and the report with the calls that it shows."""
    variables = {"LD_PRELOAD": str(handler_folder("glibc") / "libunspool-crash.so"),
                 "UNSPOOL_PROGRAM": str(UNSPOOL)}
    done = run(*launcher, python.stripped, SCRIPTS / "crashes.py", depth, status=-signal.SIGSEGV,
               env={**python.environment, **variables}, preexec_fn=limit_cores(False))
    shown = re.findall(r"^ *\d+ +Python  (\S+) at (.+):(\d+)$", done.stderr, re.M)
    calls = [[function, file, int(line)] for function, file, line in shown]
    return json.loads(done.stdout)["frames"], done.stderr, calls


def test_a_crash_report(python):
    account, text, calls = crash(python, 1)
    assert calls == account
    assert re.search(r"bridge_crash.*\| bridge.crash\(.*bridge_call.*\| bridge.call\(", text, re.S)
    assert frames_of(text)[-1].function == "_start"


def test_a_crash_report_shows_both_ends_of_a_deep_stack(python):
    account, text, calls = crash(python, 100)
    assert calls == account[:64] + account[-64:]
    assert f"[{len(account) - 128} calls in Python are left out]" in text


def test_a_crash_report_says_when_the_process_may_not_be_read(python):
    _, text, calls = crash(python, 1, build("forbids_call.c"), "memory")
    assert calls == [] and text.count("the process's memory may not be read") == 1
    assert [frame.function for frame in frames_of(text)].count("bridge_crash") == 1
