"""The minidumps that the Linux handler writes, and their folder."""

import os
import re
import shutil
import signal
import stat
import subprocess
import time

import pytest
from support.crash_handler import (addresses_of, crash, environment, limited, linked_program,
                                   program)
from support.hosts import HOSTS, handler_folder, run_on
from support.run import build_id_of, compile_program
from support.stacks import are_among, functions, lldb_addresses, report

SEGV = -signal.SIGSEGV


def only_dump(folder):
    (dump,) = folder.iterdir()
    return dump


def dump_of(folder, source, way, status=SEGV, **variables):
    """Returns the dump and the printed report."""
    printed = crash(program(source), way, status=status, DIR=folder, **variables).stderr
    assert f"\nDump: {only_dump(folder)}\n" in printed
    return only_dump(folder), printed


def addresses(thread):
    """As the CPU has them: the JSON's are those of the calls."""
    return [int(frame["offset"], 16) + (frame["trust"] != "context") for frame in thread["frames"]]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return dump_of(tmp_path_factory.mktemp("mixed") / "made" / "anew", "crowded_crash.c", "mixed")


def test_name_and_mode(mixed):
    dump, printed = mixed
    result = report(dump)
    seconds = re.search(r", time (\d+)", printed)[1]
    assert dump.name == f"{program('crowded_crash.c').name}-{seconds}-{result['pid']}.dmp"
    assert stat.S_IMODE(dump.stat().st_mode) == 0o600


def test_all_threads_with_names_and_whole_stacks(mixed):
    result = report(mixed[0])
    assert addresses(result["crashing_thread"]) == addresses_of(mixed[1])
    others = result["threads"][1:]
    names = [thread["thread_name"] for thread in others]
    assert names == ["sleeper", "sleeper", "spinner", "blocker", "handling"]
    for thread in others:
        assert thread["thread_name"] in functions(thread) and thread["end"] == "root reached"


def test_modules_have_their_build_ids(mixed):
    modules = report(mixed[0])["modules"]
    assert modules[0]["code_id"] == build_id_of(program("crowded_crash.c"))
    assert f"build-id {modules[0]['code_id']} path {program('crowded_crash.c')}\n" in mixed[1]
    assert {"libc.so.6", "libunspool-crash.so", "[vdso]"} <= {m["filename"] for m in modules}


def test_lldb_shows_the_same_frames(mixed):
    theirs = lldb_addresses(mixed[0], program("crowded_crash.c"))
    threads = report(mixed[0])["threads"]
    assert len(theirs) == len(threads)
    for thread in threads:
        assert are_among(thread["frames"], theirs[thread["thread_id"]]), theirs


@pytest.mark.parametrize("way, expected", [
    ("malloc", ["malloc", "spoil_heap", "main"]),
    ("overflow_thread", ["recurse", "run_recursion"]),
    ("no_descriptors", ["fault", "main"]),
    ("null", ["call_null", "main"]),
    ("orphan", ["fault", "outlive_main"]),
])
def test_dump_of_a_hard_crash(tmp_path, way, expected):
    dump, _ = dump_of(tmp_path, "own_crashes.c", way, limits={"STACK": 1 << 18})
    crashed = report(dump)["crashing_thread"]
    assert set(expected) <= set(functions(crashed)) and crashed["end"] == "root reached"


def test_overrun_of_the_whole_stack(tmp_path):
    dump, printed = dump_of(tmp_path, "crowded_crash.c", "overrun")
    assert functions(report(dump)["crashing_thread"])[0] == "overrun"
    assert addresses_of(printed)


def test_four_threads_at_once(tmp_path):
    result = report(dump_of(tmp_path, "crowded_crash.c", "race")[0])
    assert functions(result["crashing_thread"])[:2] == ["fault", "racer"]
    assert sum("racer" in functions(thread) for thread in result["threads"]) == 4


def test_thread_that_cannot_be_stopped(tmp_path):
    deaf = report(dump_of(tmp_path, "crowded_crash.c", "deaf")[0])["threads"][1]
    assert deaf["thread_name"] == "deaf" and "rest" in functions(deaf)


def test_last_words_and_variables(tmp_path):
    dump, printed = dump_of(tmp_path, "crowded_crash.c", "assert", status=-signal.SIGABRT,
                            VERSION="1.4", ANNOTATIONS="room=hall,broken,user=a=b")
    notes = dict(re.findall(r"^  note +(\w+)=(.*)$", printed, re.M))
    assert report(dump)["annotations"] == notes
    assert 'strcmp(way, "assert") != 0' in notes.pop("abort_message")
    assert notes == {"version": "1.4", "room": "hall", "user": "a=b"}


def test_options_and_annotations(tmp_path):
    crash(linked_program("crowded_crash.c"), "fault", "relative", cwd=tmp_path, status=SEGV,
          is_preloaded=False, DIR=tmp_path / "overruled")
    notes = report(only_dump(only_dump(tmp_path)))["annotations"]
    assert notes.pop("busy") in ("a" * 300, "b" * 300)
    assert notes == {"version": "2.5", "level": "castle\né"}
    assert only_dump(tmp_path).name == "relative"


def test_a_forked_child_can_annotate(tmp_path):
    crash(linked_program("crowded_crash.c"), "fork", tmp_path, is_preloaded=False, status=SEGV)


def start_waiting(folder):
    process = subprocess.Popen([program("crowded_crash.c"), "wait", "1"], text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, env=environment(DIR=folder),
                               preexec_fn=limited())
    assert process.stdout.readline() == "ready\n"
    return process


def test_sender(tmp_path):
    with start_waiting(tmp_path) as process:
        process.send_signal(signal.SIGABRT)
        assert f"sent by process {os.getpid()}\n" in process.stderr.read()
    assert process.returncode == -signal.SIGABRT
    assert str(os.getpid()) in report(only_dump(tmp_path))["cause"]


def test_no_file_is_followed_or_replaced(tmp_path):
    with start_waiting(tmp_path) as process:
        now = int(time.time())
        for seconds in range(now, now + 300):
            name = f"{program('crowded_crash.c').name}-{seconds}-{process.pid}.dmp"
            (tmp_path / name).symlink_to("victim")
            (tmp_path / f"{name}.part").symlink_to("victim")
        process.communicate("\n")
    (dump,) = (path for path in tmp_path.iterdir() if not path.is_symlink())
    assert len(list(tmp_path.iterdir())) == 601 and report(dump)["pid"] == process.pid
    assert dump.name != "victim"


@pytest.mark.parametrize("limit", ["MAX_DUMPS", "MAX_BYTES"])
def test_crash_loop(tmp_path, mixed, limit):
    foreign = {"app-1-2.dmp": mixed[0].read_bytes()[:-16], "app-1-3.dmp.part": b"MDMP" * 9,
               "kept.dmp": mixed[0].read_bytes()}
    for name, content in {**foreign, "app-1-4.dmp.part": bytes(99)}.items():
        (tmp_path / name).write_bytes(content)
    value = {"MAX_DUMPS": 3, "MAX_BYTES": 70_000}[limit]
    written = [re.search(r"Dump: (.*)", crash(program("own_crashes.c"), "fault", DIR=tmp_path,
                                              **{limit: value}).stderr)[1] for _ in range(8)]
    ours = [path for path in tmp_path.iterdir() if path.name not in foreign]
    assert all((tmp_path / name).read_bytes() == content for name, content in foreign.items())
    assert written[-1] in map(str, ours) and set(map(str, ours)) < set(written)
    used = len(ours) if limit == "MAX_DUMPS" else sum(path.stat().st_size for path in ours)
    assert value / 2 < used <= value


def test_dump_that_exceeds_the_limit(tmp_path):
    printed = crash(program("own_crashes.c"), "fault", DIR=tmp_path, MAX_BYTES=999).stderr
    assert "exceeds the folder's limit" in printed and not list(tmp_path.iterdir())


def test_full_disk(tmp_path):
    script = 'mount -t tmpfs -o size=8k none "$1" && "$0" fault; echo $?; ls -A "$1"'
    done = crash("unshare", "-rm", "sh", "-c", script, program("own_crashes.c"), tmp_path,
                 DIR=tmp_path)
    assert done.stdout == f"{128 + signal.SIGSEGV}\n", done.stderr
    assert len(addresses_of(done.stderr)) >= 4 and ": the disk is full\n" in done.stderr


def test_without_proc(tmp_path):
    script = 'mount -t tmpfs none /proc && exec "$0" fault'
    crash("unshare", "-rm", "sh", "-c", script, program("own_crashes.c"), DIR=tmp_path, status=SEGV)
    assert report(only_dump(tmp_path))["crashing_thread"]["end"] == "root reached"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file to another group")
def test_privileged_program_ignores_the_variable(tmp_path):
    privileged = shutil.copy(linked_program("sandboxed_crash.c"), tmp_path / "privileged")
    os.chown(privileged, 0, 12345)
    os.chmod(privileged, 0o2755)
    done = crash(privileged, "fault", "none", "", "", is_preloaded=False, DIR=tmp_path / "dumps",
                 status=SEGV)
    assert "Crash: " in done.stderr and not (tmp_path / "dumps").exists()


@pytest.mark.parametrize("host", ["musl", "x86", "aarch64", "arm"])
def test_other_hosts(tmp_path, host):
    built = compile_program("crowded_crash.c", tmp_path / "program", "-g", "-D_GNU_SOURCE",
                            "-pthread", compiler=HOSTS[host].compiler)
    run_on(host, built, "mixed", preload=handler_folder(host) / "libunspool-crash.so", status=SEGV,
           variables=environment(False, DIR=tmp_path / "dumps"), preexec_fn=limited())
    result = report(only_dump(tmp_path / "dumps"))
    assert functions(result["crashing_thread"])[:2] == ["fault", "main"]
    stacks = {thread["thread_name"]: functions(thread) for thread in result["threads"]}
    assert all(name in stacks[name] for name in ("sleeper", "spinner", "blocker", "handling"))
