"""Under a seccomp filter, a crash ends as it would without the handler, and has its frames."""

import functools
import re
import signal

import pytest
from support.crash_handler import (addresses_of, crash, environment, limited, linked_program,
                                   program)
from support.hosts import frames_of
from support.run import UNSPOOL, run
from support.stacks import functions, report

SOURCE = "sandboxed_crash.c"
CHILDREN = ["socketpair", "vfork", "fork", "clone", "execve"]


@functools.cache
def call_numbers():
    macros = run("gcc", "-dM", "-E", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def arguments(way, installer, action, calls):
    return way, installer, action, ",".join(call_numbers()[name] for name in calls)


def crash_alike(*filter_and_way, linked=False, **variables):
    """Returns the report, after comparing the status with that of a run without the handler."""
    words = arguments(*filter_and_way)
    alone = crash(program(SOURCE), *words, is_preloaded=False)
    assert alone.returncode not in (0, 99)
    subject = linked_program(SOURCE) if linked else program(SOURCE)
    return crash(subject, *words, status=alone.returncode, is_preloaded=not linked,
                 **variables).stderr


@pytest.fixture(scope="module")
def handlers_calls(tmp_path_factory):
    """What strace sees the handler call, for a report and a dump."""
    folder = tmp_path_factory.mktemp("calls")
    preload = environment()["LD_PRELOAD"]
    trace = run("strace", "-E", f"LD_PRELOAD={preload}", program(SOURCE), "abort", "none", "", "",
                env=environment(False, DIR=folder / "new"), status=-signal.SIGABRT,
                preexec_fn=limited()).stderr
    names = set(re.findall(r"^(\w+)\(", trace.partition("--- SIGABRT")[2], re.M))
    assert {"write", "openat", "vfork", "rt_sigreturn"} <= names
    return sorted(names & set(call_numbers()) | {"clone", "execve", "tgkill", "sigaltstack"})


@pytest.mark.parametrize("way, installer, action", [
    ("fault", "prctl", "kill"), ("abort", "seccomp", "trap"), ("abort", "prctl", "fail"),
])
def test_any_one_call_may_be_forbidden(handlers_calls, tmp_path, way, installer, action):
    for name in handlers_calls:
        printed = crash_alike(way, installer, action, [name], DIR=tmp_path / name)
        if way == "fault" and name != "write":
            assert len(addresses_of(printed)) >= 4, name


def test_a_thread_starts_without_the_calls_that_would_prepare_it():
    crash_alike("thread", "prctl", "kill", ["sigaltstack"])
    crash_alike("thread", "prctl", "kill", ["prlimit64"])


def test_a_filter_that_the_handler_has_seen_costs_only_what_it_forbids(tmp_path):
    printed = crash_alike("fault", "prctl", "kill", CHILDREN, DIR=tmp_path)
    assert f"Dump: {next(tmp_path.iterdir())}\n" in printed and len(frames_of(printed)) >= 4
    assert " main at " in crash_alike("fault", "prctl", "kill", ["vfork"], namer=UNSPOOL)


@pytest.mark.parametrize("way, installer, calls", [
    ("fault", "strict", []),
    ("divide", "strict", []),
    ("fault", "prctl", ["write"]),
    ("divide", "prctl", ["write", "rt_sigreturn"]),
    ("abort", "prctl", ["write", "rt_sigreturn", "rt_sigprocmask", "getpid", "gettid", "tgkill"]),
])
def test_filters_that_permit_next_to_nothing(tmp_path, way, installer, calls):
    printed = crash_alike(way, installer, "only", calls, DIR=tmp_path)
    assert len(addresses_of(printed)) >= 4 and re.search(r"module .* build-id \w+ path /", printed)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("way", ["fault", "abort"])
def test_a_filter_of_unknown_rules_is_not_put_to_the_test(tmp_path, linked, way):
    calls = ["write", "poll", "prctl", "rt_sigreturn", "rt_sigprocmask"]
    calls += ["rt_sigaction", "getpid", "gettid", "tgkill"] * (way == "abort")
    printed = crash_alike(way, "unseen", "only", calls, linked=linked, DIR=tmp_path)
    assert len(frames_of(printed)) >= 4 and "see UNSPOOL_CRASH_SECCOMP" in printed


@pytest.mark.parametrize("way, action, calls", [
    ("fault", "only", ["write", "rt_sigreturn", "rt_sigprocmask"]),
    ("abort", "only", ["write", "rt_sigreturn", "rt_sigprocmask", "rt_sigaction", "getpid",
                       "gettid", "tgkill"]),
    ("thread", "kill", ["sigaltstack", "prlimit64", "prctl"]),
    ("fault", "fail", ["rt_sigprocmask"]),
])
def test_renouncing_privileges_warns_of_an_unseen_filter(tmp_path, way, action, calls):
    assert len(frames_of(crash_alike(way, "announced", action, calls, DIR=tmp_path))) >= 4


def test_a_filter_that_the_kernel_refuses_costs_nothing(tmp_path):
    assert "Dump: " in crash_alike("abort", "refused", "only", ["write"], DIR=tmp_path)


def test_a_report_without_ids_is_named_later(tmp_path):
    (tmp_path / "report").write_text(crash_alike("fault", "strict", "only", []))
    assert functions(report(tmp_path / "report")["crashing_thread"])[:2] == ["crash", "main"]


def test_the_frames_come_before_the_question_about_filters():
    words = arguments("fault", "unseen", "kill", ["prctl"])
    assert len(addresses_of(crash(program(SOURCE), *words).stderr)) >= 4


def test_the_user_may_know_better(tmp_path):
    assert "Dump: " in crash_alike("fault", "unseen", "kill", ["ptrace"], DIR=tmp_path,
                                   SECCOMP="trust")
    printed = crash_alike("fault", "unseen", "only", ["write", "rt_sigreturn", "rt_sigprocmask"],
                          SECCOMP="distrust")
    assert len(frames_of(printed)) >= 4


@pytest.mark.parametrize("installer, calls", [
    ("parent", ["socketpair", "vfork", "uname", "renameat2", "rt_tgsigqueueinfo"]),
    ("launcher", ["socketpair", "poll", "sigaltstack", "madvise", "futex", "prctl"]),
])
def test_an_inherited_filter_is_tried_out_in_a_child(tmp_path, installer, calls):
    for way in ("fault", "abort"):
        assert "Dump: " in crash_alike(way, installer, "kill", calls, DIR=tmp_path)
    assert " main at " in crash_alike("fault", installer, "fail", ["ptrace"], namer=UNSPOOL)
