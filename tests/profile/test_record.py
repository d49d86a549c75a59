"""`unspool record` on real programs built without frame pointers."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.profiles import (
    PARANOIA,
    needs_perf_events,
    own_part,
    read_folded,
    samples_in,
    started,
    summarised_count,
    through,
)
from support.run import UNSPOOL, compile_program, run, unspool

pytestmark = needs_perf_events


def record(tmp_path, *arguments, **options):
    done = unspool("record", "-o", tmp_path / "out.folded", *arguments, **options)
    stacks = read_folded(tmp_path / "out.folded")
    assert sum(stacks.values()) == summarised_count(done.stderr)
    return stacks, done


def test_stacks_are_whole_named_and_in_proportion(tmp_path, profiled):
    stacks, done = record(tmp_path, "--", profiled, "split")
    assert own_part(stacks, "heavy") == ["main", "split", "heavy"]
    assert {stack[:2] for stack in through(stacks, "light")} == {("profiled", "_start")}
    assert 2 < samples_in(stacks, "heavy") / samples_in(stacks, "light") < 4.5
    assert done.stdout == ""
    assert "spin" in done.stderr.splitlines()[1]


def test_a_32_bit_program(tmp_path, profiled_32):
    stacks, _ = record(tmp_path, "--", profiled_32, "handler")
    part = own_part(stacks, "called_back")
    assert part[:2] + part[-2:] == ["main", "in_handler", "handler", "called_back"]
    assert "__kernel_vsyscall" in part


def test_threads_forks_and_execs(tmp_path, profiled):
    other = shutil.copy(profiled, tmp_path / "other")
    stacks, _ = record(tmp_path, "--", profiled, "family", other)
    assert own_part(stacks, "in_thread", "run_thread") == ["run_thread", "in_thread"]
    assert own_part(stacks, "in_child") == ["main", "family", "in_child"]
    assert own_part(stacks, "after_exec") == ["main", "after_exec"]
    owners = {name: {stack[0] for stack in through(stacks, name)}
              for name in ("in_thread", "in_child", "after_exec")}
    assert owners == {"in_thread": {"profiled"}, "in_child": {"profiled"}, "after_exec": {"other"}}


def test_the_vdso(tmp_path, profiled):
    stacks, _ = record(tmp_path, "--", profiled, "clock")
    assert own_part(stacks, "read_clock") == ["main", "read_clock"]
    in_libc, in_vdso = stacks.most_common(1)[0][0][6:8]
    assert "clock_gettime" in in_libc and ("clock_gettime" in in_vdso or "[vdso]+0x" in in_vdso)


@pytest.mark.parametrize("by_dump", [False, True], ids=["perf map", "jitdump"])
def test_generated_code(tmp_path, profiled, by_dump):
    stacks, done = record(tmp_path, "--", profiled, "generated", *[tmp_path] * by_dump)
    if not by_dump:
        os.unlink(done.stdout.strip())
    name = "dumped function" if by_dump else "JS:*hot_ \ufffd[2Jloop"
    assert own_part(stacks, "called_back") == ["main", "generated", name, "called_back"]
    assert "relied on frame pointers" in done.stderr


def test_a_stack_beyond_the_copy_is_marked_and_counted(tmp_path, profiled):
    stacks, done = record(tmp_path, "--stack-size=8192", "--", profiled, "deep")
    assert {stack[1:3] for stack in through(stacks, "at_bottom")} == {
        ("[incomplete: stack bytes ran out]", "recurse")
    }
    cut = samples_in(stacks, "[incomplete: stack bytes ran out]")
    assert f"{cut} incomplete: stack bytes ran out, in profiled" in done.stderr


def test_a_cut_stack_is_extended_by_frame_pointers_that_agree(tmp_path):
    program = compile_program("profiled.c", tmp_path / "profiled", "-fno-omit-frame-pointer")
    stacks, _ = record(tmp_path, "--stack-size=8192", "--", program, "deep")
    stack = max((stack for stack in stacks if "at_bottom" in stack), key=stacks.get)
    assert stack[1] == "[incomplete: stack bytes ran out]"
    assert stack[stack.index("main"): stack.index("at_bottom")] == (
        ("main", "deep") + ("recurse",) * 40
    )


def test_the_commands_status_and_streams_pass_through(tmp_path):
    _, done = record(tmp_path, "sh", "-c", "cat; exit 7", input="text", status=7)
    assert done.stdout == "text"
    record(tmp_path, "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


@pytest.mark.parametrize("to_group", [True, False], ids=["to the group", "to unspool alone"])
def test_an_interruption_still_writes_the_profile(tmp_path, profiled, to_group):
    command = [UNSPOOL, "record", "-o", tmp_path / "out.folded", "--", profiled, "forever"]
    with started(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as p:
        time.sleep(0.3)
        (os.killpg if to_group else os.kill)(p.pid, signal.SIGINT)
        assert p.wait(30) == 128 + signal.SIGINT
    assert own_part(read_folded(tmp_path / "out.folded"), "light") == ["main", "forever", "light"]


def test_lost_samples_are_counted(tmp_path, profiled):
    command = [UNSPOOL, "record", "-F9000", "-o", tmp_path / "out.folded", profiled, "forever"]
    with started(*command) as process:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        process.terminate()
        process.send_signal(signal.SIGCONT)
        assert "more were lost" in process.communicate(timeout=30)[1]


def test_a_running_process_whose_binary_was_deleted(tmp_path, profiled):
    program = shutil.copy(profiled, tmp_path / "gone")
    with started(program, "forever") as process:
        os.unlink(program)
        stacks, _ = record(tmp_path, "--pid", process.pid, "--duration", "0.4")
        assert process.poll() is None
    assert own_part(stacks, "light") == ["main", "forever", "light"]
    assert {stack[0] for stack in through(stacks, "in_thread")} == {"gone"}


def test_recording_a_process_ends_when_it_does(tmp_path):
    with subprocess.Popen(["sleep", "1"]) as process:
        _, done = record(tmp_path, "--pid", process.pid, timeout=30)
    assert "Wrote" in done.stderr


@pytest.mark.parametrize("by_clock", [False, True], ids=["by default", "by the clock"])
def test_an_ordinary_user_with_a_copy_of_the_tool(profiled, by_clock):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        command = [shutil.copy(UNSPOOL, folder), "record", "-o", "out.folded"]
        command += ["--wall"] * by_clock
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        program = shutil.copy(profiled, folder)
        done = run(*command, program, "split", cwd=folder, **user)
        stacks = read_folded(Path(folder) / "out.folded")
    assert own_part(stacks, "heavy") == ["main", "split", "heavy"]
    assert ("time in the kernel is left out" in done.stderr) == (PARANOIA == 2 and not by_clock)
    assert ("perf_event_paranoid" in done.stderr) == (PARANOIA > 2 and not by_clock)


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--", "no-such-program"], 1, "no-such-program: cannot be run: No such file"),
        (["--pid", "2147483647"], 1, "process 2147483647: no such process"),
        (["-o", "absent/x.folded", "--", "touch", "ran"], 1, "absent/x.folded: cannot be written"),
        (["-e", "cycle", "--", "touch", "ran"], 2, "cycle: no such event"),
        (["-e", "no:such", "--", "touch", "ran"], 1, "no such tracepoint"),
        (["-e", "cs:u", "--", "touch", "ran"], 1, "sampled in the kernel"),
        (["-e", "faults", "--wall", "--", "true"], 2, "either -e or --wall"),
        (["-o", "x.txt", "--", "true"], 2, "must end in"),
        (["-F", "fast", "--", "true"], 2, "-F takes"),
        (["--pid", "1", "--", "true"], 2, "either"),
        (["--duration", "0", "--", "true"], 2, "--duration takes"),
        ([], 2, "either"),
    ],
)
def test_mistakes_are_explained_and_leave_nothing(tmp_path, arguments, status, message):
    assert message in unspool("record", *arguments, status=status, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []
