"""`record` gives each function its true share, or says what it missed."""

import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.profiles import needs_perf_events, read_folded, samples_in, started, summarised_count
from support.run import UNSPOOL, compile_program, run, unspool

SAMPLERS = [pytest.param([], marks=needs_perf_events, id="perf events"),
            pytest.param(["--wall"], id="wall clock")]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("shares.c", tmp_path_factory.mktemp("shares") / "shares")


def record(tmp_path, *arguments, launcher=(), **options):
    done = run(*launcher, UNSPOOL, "record", "-o", tmp_path / "out.folded", *arguments, **options)
    return read_folded(tmp_path / "out.folded"), done.stderr


def share(stacks, function):
    return samples_in(stacks, function) / stacks.total()


@needs_perf_events
def test_threads_that_are_shorter_than_the_interval(tmp_path, program):
    stacks, summary = record(tmp_path, program, "short")
    assert 2 < samples_in(stacks, "request") / samples_in(stacks, "housekeeping") < 4
    assert stacks.total() == summarised_count(summary) < 1500


@needs_perf_events
def test_time_that_cannot_be_sampled_is_reported(tmp_path, program):
    """With so few descriptors, there is no finer rate."""
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
    stacks, summary = record(tmp_path, program, "short", preexec_fn=limit)
    unsampled = int(re.search(r"(\d+)% of the CPU time was not sampled", summary)[1])
    assert 30 < unsampled < 90 and stacks.total() < 900


@needs_perf_events
def test_an_event_is_weighed_by_its_count(tmp_path, program):
    stacks, summary = record(tmp_path, "-e", "page-faults:u", program, "faults")
    assert 0.93 < share(stacks, "burst") < 0.99 and 45_000 < stacks.total() < 75_000
    assert summarised_count(summary) < 10_000 and "page-faults:u" in summary


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_processes_are_taken_with_their_present_descendants(tmp_path, program, profiled, sampler):
    with started(program, "prefork") as server, started(profiled, "forever") as other:
        stacks, _ = record(tmp_path, *sampler, "--duration=0.5", "-p", server.pid, "-p", other.pid,
                           "-p", server.pid)
    assert 20 < samples_in(stacks, "serve") < 650 and samples_in(stacks, "forever") > 20


@needs_perf_events
def test_mappings_that_were_lost_are_read_again(tmp_path, program, profiled):
    """The command is kept to one CPU, so that all its records need the one ring."""
    command = [UNSPOOL, "record", "-F4000", "-o", tmp_path / "out.folded", "taskset", "-c",
               str(min(os.sched_getaffinity(0))), program, "exec", profiled, "forever"]
    with started(*command, stdin=subprocess.PIPE) as process:
        process.send_signal(signal.SIGSTOP)
        process.stdin.close()
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        process.terminate()
        assert "more were lost" in process.stderr.read()
    stacks = read_folded(tmp_path / "out.folded")
    whole = sum(count for stack, count in stacks.items() if "incomplete" not in stack[1])
    assert whole > 0.95 * stacks.total()
    assert {stack[0] for stack in stacks if "forever" in stack} == {"profiled"}


@needs_perf_events
def test_a_rate_above_the_kernels_limit_is_lowered(tmp_path):
    _, summary = record(tmp_path, "-F", "2000000000", "true")
    lowered = int(re.search(r"lowered to (\d+) Hz.*perf_event_max_sample_rate", summary)[1])
    assert lowered >= int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())


@needs_perf_events
@pytest.mark.parametrize("offset", ["-5", "100000"])
def test_in_a_time_namespace(tmp_path, profiled, offset):
    launcher = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--time", "--fork",
                f"--monotonic={offset}"]
    stacks, summary = record(tmp_path, "-o", tmp_path / "out.pb.gz", profiled, "split",
                             launcher=launcher)
    assert share(stacks, "split") > 0.9 and stacks.total() > 150
    assert "lost" not in summary


def test_a_library_that_takes_anothers_place(tmp_path, program):
    for name, room in ("first", 1), ("second", 200):
        source = (f"volatile int z; void in_{name}(void (*f)(void)) "
                  f"{{ volatile char room[{room}]; room[0] = 1; f(); z += room[0]; }}")
        run("gcc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / f"{name}.so",
            input=source)
    stacks, _ = record(tmp_path, "--wall", program, "plugins", cwd=tmp_path)
    whole = [stack for stack in stacks.elements()
             if "called_back" in stack and "incomplete" not in stack[1]]
    assert all(("via_first" in stack) == ("in_first" in stack) != ("in_second" in stack)
               for stack in whole)
    assert len(whole) > 0.9 * samples_in(stacks, "called_back") and share(stacks, "in_first") > 0.25


def test_more_threads_than_descriptors(tmp_path, program):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
    with started(program, "pool", "300", "3") as process:
        stacks, _ = record(tmp_path, "--wall", "-F50", "--duration=0.5", "-p", process.pid,
                           preexec_fn=limit)
    assert samples_in(stacks, "descend") / samples_in(stacks, "main") == pytest.approx(300, rel=0.1)


def test_deep_stacks_that_wait_lose_no_rounds(tmp_path, program):
    with started(program, "pool", "8", "50000") as process:
        stacks, _ = record(tmp_path, "--wall", "--duration=1", "-p", process.pid, timeout=60)
    assert {stack.count("descend") for stack in stacks} == {0, 50000}
    assert 7000 < samples_in(stacks, "descend") < 10000


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_folded_stacks_follow_the_commands_own_output(tmp_path, profiled, sampler):
    done = unspool("record", *sampler, "--duration=0.2", "-o", "-", "sh", "-c",
                   f"{profiled} split; sleep 0.3; echo last", cwd=tmp_path)
    first, *lines = done.stdout.splitlines()
    assert first == "last" and any(";split;" in line for line in lines)
    assert sum(int(line.split()[-1]) for line in lines) == summarised_count(done.stderr)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_profile_whose_folder_has_gone_is_saved_elsewhere(tmp_path, sampler):
    (tmp_path / "out").mkdir()
    done = unspool("record", *sampler, "-o", "out/a.folded", "rmdir", "out", cwd=tmp_path, status=1,
                   env={**os.environ, "TMPDIR": str(tmp_path)})
    (saved,) = tmp_path.iterdir()
    assert f"saved as {saved}" in done.stderr and saved.name.endswith("a.folded")


@needs_perf_events
def test_advice_where_there_are_no_samples(tmp_path):
    _, summary = record(tmp_path, "-F1", "sleep", "0.1")
    assert "0 samples" in summary and "--wall" in summary


@needs_perf_events
def test_no_larger_copy_is_advised_than_the_largest(tmp_path, profiled):
    advice = "a larger stack copy"
    assert advice in record(tmp_path, "--stack-size=8192", profiled, "deep")[1]
    program = compile_program("sensitive.c", tmp_path / "sensitive")
    summary = record(tmp_path, "--stack-size=65528", program, "deep")[1]
    assert "stack bytes ran out" in summary and advice not in summary and "--wall" in summary
