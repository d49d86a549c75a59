"""Java's frames in a process at rest and in its core, against jstack."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from support.java import installed
from support.profiles import read_folded, started
from support.run import run, unspool
from support.runtimes import for_each_version, is_whole
from support.stacks import dump_core, limit_cores, report, report_of_dump

pytestmark = for_each_version("java")

THREADS = ["main", "interpreted", "deoptimised", "compiled", "native", "blocked"]


class Account(NamedTuple):
    thread: int
    calls: list  # of function, file and line


class Rest(NamedTuple):
    accounts: dict  # by the thread's name
    live: dict  # what `stack --json` says
    dumped: dict  # and what it says of a minidump of the process
    wall: dict  # the stacks of `record --wall`
    core: Path


def parse_call(function, place):
    """jstack shows a hidden class's address and a lambda's number, and no file where there is no
    line."""
    function = re.sub(r"(?<=\$\$Lambda)\$\d+|/0x[0-9a-f]+", "", function)
    file, _, line = place.split("/")[-1].partition(":")
    return (function, file, int(line)) if line else (function, None, None)


def ask_jstack(jdk, pid):
    accounts = {}
    for text in run(jdk.tool("jstack"), pid).stdout.split("\n\n"):
        if head := re.match(r'"(.*?)" .* nid=(\w+)', text):
            calls = [parse_call(*call) for call in re.findall(r"\tat (\S+)\((.*)\)", text)]
            accounts[head[1]] = Account(int(head[2], 0), calls)
    return accounts


def calls_of(thread):
    calls = []
    for frame in thread["frames"]:
        assert not frame.get("missing_language_frames")
        if "language_frames" in frame:
            calls += frame["language_frames"]
        elif frame.get("language") == "Java":
            calls += [*(frame["inlines"] or []), frame]
    return [(call["function"], call["file"] if call["line"] else None, call["line"] or None)
            for call in calls]


def thread_of(stacks, account):
    (thread,) = [each for each in stacks["threads"] if each["thread_id"] == account.thread]
    return thread


def is_at_rest(jdk, pid):
    """The main thread says that it is ready just before it starts to wait for its input."""
    accounts = ask_jstack(jdk, pid)
    return accounts if accounts["main"].calls[0][0].endswith(".readBytes") else None


@pytest.fixture(scope="module")
def rest(runtime, tmp_path_factory):
    jdk, folder = installed(runtime), tmp_path_factory.mktemp("rest")
    with started(*jdk.command("-Xbatch", "Rests", jdk.library), stdin=subprocess.PIPE, cwd=folder,
                 preexec_fn=limit_cores(True)) as process:
        while not (accounts := is_at_rest(jdk, process.pid)):
            pass
        live, dumped = report("--pid", process.pid), report_of_dump(process.pid, folder)
        unspool("record", "--wall", "--duration", "0.3", "--pid", process.pid, "-o",
                folder / "wall.folded")
        core = dump_core(process, folder)
    # A JVM that is killed leaves the socket behind through which jstack has reached it.
    Path(f"/tmp/.java_pid{process.pid}").unlink()
    yield Rest(accounts, live, dumped, read_folded(folder / "wall.folded"), core)
    core.unlink()


def test_a_process_and_its_core(rest):
    for stacks in (rest.live, rest.dumped, report(rest.core)):
        for name in [*THREADS, "Reference Handler", "Finalizer"]:
            account = rest.accounts[name]
            thread = thread_of(stacks, account)
            assert calls_of(thread) == account.calls, name
            assert thread["end"] == "root reached"


def test_the_threads_of_the_jvm_itself_are_whole(rest):
    names = [name for name in rest.accounts if re.match("C[12] Compiler|GC Thread|VM Thread", name)]
    ids = {rest.accounts[name].thread for name in names}
    threads = [thread for thread in rest.live["threads"] if thread["thread_id"] in ids]
    assert len(threads) >= 3
    assert {thread["end"] for thread in threads} == {"root reached"}


@pytest.mark.parametrize("name", ["compiled", "deoptimised"])
def test_inlined_calls_belong_to_their_compiled_frame(rest, name):
    frames = thread_of(rest.live, rest.accounts[name])["frames"]
    (frame,) = [frame for frame in frames
                if "Rests.inner" in [call["function"] for call in frame["inlines"] or []]]
    assert frame["function"] in ("Rests.outer", "Rests.hopeful", "Rests.loop")


def test_native_frames_stand_between_java_frames(rest):
    names = []
    for frame in thread_of(rest.live, rest.accounts["native"])["frames"]:
        names += [call["function"] for call in frame.get("language_frames", [])]
        names += [frame["function"]] * (frame["module"] == "libcalls.so")
    assert "Rests.calledBack relay Java_Rests_descend Rests.descend" in " ".join(names)


def test_the_wall_clock_sees_waiting_threads_as_jstack_does(rest):
    assert [stack for stack in rest.wall if not is_whole(stack)] == []
    in_java = {tuple(frame for frame in stack if re.match(r"(Rests|java|jdk)[.$]", frame))
               for stack in rest.wall}
    for name in THREADS:
        assert tuple(call[0] for call in reversed(rest.accounts[name].calls)) in in_java
