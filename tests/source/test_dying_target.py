"""The target is killed, or made to exec, before each of unspool's looks at it in turn."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from support.profiles import needs_perf_events, read_folded, summarised_count
from support.run import compile_program, unspool
from support.stacks import build, functions, outline


@pytest.fixture(scope="module")
def striker(tmp_path_factory):
    output = tmp_path_factory.mktemp("striker") / "striker.so"
    return compile_program("strikes_target.c", output, "-shared", "-fPIC")


@contextmanager
def target(how):
    pipe = subprocess.PIPE
    with subprocess.Popen([build("lingers.c"), how], stdin=pipe, stdout=pipe) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


def strike(striker, process, look, number, *arguments):
    """None if unspool ended before that look."""
    environment = {**os.environ, "LD_PRELOAD": str(striker),
                   "STRIKE": f"{look} {process.pid} {int(number)}"}
    environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    # An empty sysroot keeps the C library's debug file, which is slow to read, out of each run.
    done = unspool(*arguments, "--sysroot", striker.parent, "--pid", process.pid,
                   env=environment, status=None, timeout=30)
    return done if "struck" in done.stderr else None


def assert_says_it_ended(done, process):
    assert done.returncode == 1 and f"process {process.pid}: " in done.stderr, done.stderr
    assert "ended" in done.stderr or "no such process" in done.stderr, done.stderr


@pytest.mark.parametrize("how", ["spin", "alternate"])
def test_stack_gives_true_stacks_or_says_that_it_ended(striker, how):
    statuses = set()
    for look in range(1, 1000):
        with target(how) as process:
            done = strike(striker, process, look, signal.SIGKILL, "stack", "--json")
            if not done:
                break
            assert process.wait(timeout=20) == -signal.SIGKILL
        statuses.add(done.returncode)
        if done.returncode != 0:
            assert_says_it_ended(done, process)
            continue
        threads = json.loads(done.stdout)["threads"]
        assert len(threads) == (2 if how == "spin" else 1), look
        assert "await_end_of_input" in functions(threads[0]), (look, outline(threads[0]))
        assert how != "spin" or {thread["end"] for thread in threads} == {"root reached"}, look
    assert statuses == {0, 1}


def test_stack_never_reads_a_new_program_by_the_old_ones_mappings(striker):
    programs = set()
    for look in range(1, 1000):
        with target("exec") as process:
            done = strike(striker, process, look, signal.SIGUSR2, "stack", "--json")
        if not done:
            break
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        programs.add(result["modules"][0]["filename"])
        # The innermost frames may be in a library that was loaded after the mappings were read.
        (thread,) = result["threads"]
        assert any(frame["module"] for frame in thread["frames"]), (look, outline(thread))
    assert programs == {"lingers", "cat"}


@pytest.mark.parametrize("mode", [["--wall"], pytest.param([], marks=needs_perf_events)],
                         ids=["wall", "perf"])
def test_record_ends_with_a_profile_or_says_that_it_ended(striker, mode, tmp_path):
    output, statuses = tmp_path / "profile.folded", set()
    for look in range(1, 48):
        with target("spin") as process:
            done = strike(striker, process, look, signal.SIGKILL, "record", *mode, "-o", output,
                          "--duration", 20 if mode else 0.1)
            if not done:
                break
            assert process.wait(timeout=20) == -signal.SIGKILL
        statuses.add(done.returncode)
        if done.returncode == 0:
            assert read_folded(output).total() == summarised_count(done.stderr)
            output.unlink()
        else:
            assert_says_it_ended(done, process)
        assert not list(tmp_path.iterdir())
    assert 0 in statuses
