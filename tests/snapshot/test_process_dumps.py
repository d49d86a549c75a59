"""`stack --pid PID -o FILE.dmp`."""

import os
import resource
import shutil
import signal
import stat

import pytest
from support.lingering import lingering
from support.minidump import MEMORY, MODULE, MODULES, RANGE, THREAD, THREADS, WALKS, Minidump
from support.run import build_id_of, run, unspool
from support.stacks import (are_among, build, functions, is_exact, lldb_addresses, outline, report,
                            report_of_dump)


def stacks_of(result):
    keys = ("offset", "module", "function", "line", "method")
    return [(thread["thread_id"], thread["thread_name"], thread["end"],
             [[frame[key] for key in keys] for frame in thread["frames"]])
            for thread in result["threads"]]


def without_walks(dump):
    """What other tools read must suffice by itself."""
    parts = Minidump(dump.read_bytes())
    del parts.streams[WALKS]
    return parts.write(dump.with_name("plain.dmp"))


@pytest.mark.parametrize("cpu, how", [("x86_64", "plain"), ("x86_64", "alternate"),
                                      ("x86", "plain"), ("x86", "alternate")])
def test_the_dump_has_the_stacks_of_the_process(tmp_path, cpu, how):
    with lingering(how, build("lingers.c", cpu)) as process:
        live, dumped = report("--pid", process.pid), report_of_dump(process.pid, tmp_path)
    assert stacks_of(dumped) == stacks_of(live) and all(map(is_exact, dumped["threads"]))
    assert stacks_of(report(without_walks(tmp_path / "process.dmp"))) == stacks_of(live)
    for key in ("pid", "system_info", "crash_info"):
        assert dumped[key] == live[key]
    assert [(module["base_addr"], module["code_id"]) for module in dumped["modules"]] == [
        (module["base_addr"], module["code_id"]) for module in live["modules"]]


def test_a_thread_with_few_known_registers(tmp_path):
    with lingering("vfork", state="D") as process:
        live, dumped = report("--pid", process.pid), report_of_dump(process.pid, tmp_path)
    assert stacks_of(dumped) == stacks_of(live)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Its threads' stacks lie in one mapping."""
    dump = tmp_path_factory.mktemp("crowd") / "crowd.dmp"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PASSWORD", "swordfish")
        with lingering("crowd") as process:
            unspool("stack", "--pid", process.pid, "-o", dump, preexec_fn=lambda: os.umask(0))
    return dump


def test_the_dump_is_private(crowd):
    assert stat.S_IMODE(crowd.stat().st_mode) == 0o600 and b"swordfish" not in crowd.read_bytes()


def test_each_stack_is_saved_once(crowd):
    parts = Minidump(crowd.read_bytes())
    ranges = sorted(parts.entries(MEMORY, RANGE))
    assert all(low + size <= high for (low, size, _), (high, _, _) in zip(ranges, ranges[1:]))
    stacks = {thread[2:5] for thread in parts.entries(THREADS, THREAD)}
    assert len(stacks) == 201 and stacks < set(ranges)
    threads = report(without_walks(crowd))["threads"]
    assert all(map(is_exact, threads)) and sum("idle" in functions(t) for t in threads) == 200


@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
def test_llvm_reads_the_dump(tmp_path, cpu):
    program, dump = build("lingers.c", cpu), tmp_path / "process.dmp"
    with lingering("spin", program) as process:
        threads = report_of_dump(process.pid, tmp_path)["threads"]
    theirs = lldb_addresses(dump, program)
    assert len(theirs) == len(threads) == 2
    for thread in threads:
        # lldb does not read the vDSO's unwind tables from a dump.
        if all(frame["module"] != "[vdso]" for frame in thread["frames"]):
            assert are_among(thread["frames"], theirs[thread["thread_id"]]), outline(thread)
        assert are_among(thread["frames"][:1], theirs[thread["thread_id"]])
    described = run("obj2yaml-19", dump).stdout
    build_id = build_id_of(program)
    assert f"4C457042{build_id.upper()}" in described and "Platform ID:     Linux" in described


def test_frames_are_found_without_the_files(tmp_path):
    program = shutil.copy(build("lingers.c"), tmp_path)
    with lingering("alternate", program) as process:
        (whole,) = report_of_dump(process.pid, tmp_path)["threads"]
    os.remove(program)
    (thread,) = report(tmp_path / "process.dmp")["threads"]
    assert [f["offset"] for f in thread["frames"]] == [f["offset"] for f in whole["frames"]]
    assert is_exact(thread) and set(functions(thread, "lingers")) == {"?"}
    assert not is_exact(report(without_walks(tmp_path / "process.dmp"))["threads"][0])
    explained = unspool("stack", "--explain", tmp_path / "process.dmp").stdout
    assert "as the dump's writer recorded it: found the caller" in explained


def test_a_program_without_a_build_id_is_still_verified(tmp_path):
    program = shutil.copy(build("lingers.c", "x86_64", "-Wl,--build-id=none"), tmp_path)
    with lingering("plain", program) as process:
        result = report_of_dump(process.pid, tmp_path)
    assert "main" in functions(result["threads"][0]) and not result["modules"][0]["unverified"]
    shutil.copy(build("lingers.c", "x86_64", "-Wl,--build-id=none", "-O0"), program)
    assert set(functions(report(tmp_path / "process.dmp")["threads"][0], "lingers")) == {"?"}


def test_the_vdso_is_saved(crowd):
    parts = Minidump(crowd.read_bytes())
    (vdso,) = [m for m in report(crowd)["modules"] if m["filename"] == "[vdso]"]
    (size,) = [m[1] for m in parts.entries(MODULES, MODULE) if m[0] == int(vdso["base_addr"], 16)]
    (saved,) = [r[1:] for r in parts.entries(MEMORY, RANGE) if r[0] == int(vdso["base_addr"], 16)]
    assert parts.at(*saved).startswith(b"\x7fELF") and saved[0] >= size


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    dump = tmp_path / "old.dmp"
    dump.write_text("old")
    with lingering("plain") as process:
        done = unspool("stack", "--pid", process.pid, "-o", dump, status=1, preexec_fn=limit_files)
    assert f"{dump}: cannot be written" in done.stderr
    assert list(tmp_path.iterdir()) == [dump] and dump.read_text() == "old"


@pytest.mark.parametrize("arguments, advice", [(["core"], "give --pid"),
                                               (["--json", "--pid", "1"], "without them")])
def test_wrong_usage(tmp_path, arguments, advice):
    assert advice in unspool("stack", *arguments, "-o", tmp_path / "x.dmp", status=2).stderr
    assert not list(tmp_path.iterdir())
