"""`unspool record --off-cpu`, and the states of threads under `--wall`. The programs time their own
waits, so a slow machine changes the truth along with the profile."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.profiles import needs_perf_events, own_part, read_folded, started
from support.run import ROOT, UNSPOOL, run, unspool
from support.runtimes import for_each_version, record
from support.stacks import TARGETS, build
from support.waits import CALLS_OF_WAYS, assert_measured, build_waits, lost_samples, waits_of

OFF_CPU = ["--off-cpu"]
USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
def test_an_ordinary_user_measures_callers_that_wait_three_to_one(cpu):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        command = [shutil.copy(UNSPOOL, folder), "record", "--off-cpu", "-o", "out.folded"]
        program = shutil.copy(build_waits(cpu), folder)
        done = run(*command, program, "split", 25, 25_000, cwd=folder, **USER)
        stacks = read_folded(Path(folder) / "out.folded")
    truths = [line.split() for line in done.stdout.splitlines()]
    assert len(truths) == 3 and "(off-cpu)" in done.stderr
    for way, long_us, short_us in truths:
        for caller, truth_us in (("long_caller", long_us), ("short_caller", short_us)):
            measured = waits_of(stacks, caller, way)[CALLS_OF_WAYS[way]]
            assert_measured(measured, int(truth_us) / 1000, done.stderr)


def test_a_thread_that_is_preempted_does_not_wait(tmp_path):
    stacks, _ = record(tmp_path, build_waits(), "crowd", 100_000, options=OFF_CPU)
    assert waits_of(stacks, "main")["[futex]"] > 100
    assert not [stack for stack in stacks if "only_compute" in ";".join(stack)]


@pytest.mark.parametrize("cpu", ["x86_64", "x86"])
def test_each_stack_ends_with_its_call_even_after_a_stop(tmp_path, cpu):
    stacks, _ = record(tmp_path, build_waits(cpu), "calls", 400_000, options=OFF_CPU)
    assert all(re.fullmatch(r"\[[a-z0-9_ ]+\]", stack[-1]) for stack in stacks)
    assert own_part(stacks, "sleep_with_frame_pointer")[:2] == ["main", "wait_in_many_calls"]
    expected = {"sleep_with_frame_pointer": "[clock_nanosleep]", "on_child": "[wait4]",
                "on_socket": "[recv]" if cpu == "x86" else "[recvfrom]"}
    for function, call in expected.items():
        assert set(waits_of(stacks, function)) - {"[page fault]"} == {call}


def test_the_numbers_of_calls_are_those_of_the_kernels_headers():
    table = (ROOT / "src/source/call_names.c").read_text()
    rows = re.findall(r'\{"(\w+)", \{(.*?)\}\}', table)
    other_names = {"_newselect": "select", "mmap2": "mmap", "fstatat64": "newfstatat",
                   "_llseek": "lseek"}
    assert len(rows) > 100
    for column, cpu in enumerate(["x86_64", "x86", "aarch64", "arm"]):
        preprocess = [TARGETS[cpu].compiler, "-E", "-P", "-include", "asm/unistd.h", "-xc", "-"]
        names = re.findall(r"#define __NR_([a-z_0-9]+) ", run(*preprocess, "-dM", input="").stdout)
        values = run(*preprocess, input="".join(f"@{name} __NR_{name}\n" for name in names)).stdout
        known = {(name, sum(map(int, re.findall(r"\d+", value))))
                 for name, value in re.findall(r"^@(\w+) (.*)", values, re.MULTILINE)}
        known |= {(other_names.get(name, re.sub("(_time)?64$", "", name)), number)
                  for name, number in known}
        ours = {(name, numbers.split(", ")[column]) for name, numbers in rows}
        assert not {(name, int(number)) for name, number in ours if number != "NONE"} - known


def test_a_process_that_is_stopped_outside_any_call(tmp_path):
    with started("sh", "-c", "echo ready; while :; do :; done") as process:
        while Path(f"/proc/{process.pid}/syscall").read_text().split()[0] != "-1":
            process.send_signal(signal.SIGCONT)
            time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        with recording(tmp_path, process.pid, *OFF_CPU):
            time.sleep(0.2)
    assert {stack[-1] for stack in read_folded(tmp_path / "out.folded")} == {"[stopped]"}


def test_a_process_that_never_waits_is_told_so():
    with started("sh", "-c", "echo ready; while :; do :; done") as process:
        done = unspool("record", "--off-cpu", "-o-", "--duration=0.1", "--pid", process.pid)
    assert done.stdout == "" and "No thread was found waiting" in done.stderr


@pytest.mark.parametrize("other", [["--wall"], ["-e", "page-faults"]])
def test_it_goes_with_no_other_measure(tmp_path, other):
    done = unspool("record", "--off-cpu", *other, "--", "true", status=2, cwd=tmp_path)
    assert "--off-cpu" in done.stderr


def count_reads(pid):
    return int(re.search(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


def count_events(pid):
    return run("ls", "-l", f"/proc/{pid}/fd", status=None).stdout.count("[perf_event]")


def await_condition(is_met):
    for _ in range(6000):
        if is_met():
            return
        time.sleep(0.01)
    pytest.fail("a minute has passed")


@contextmanager
def recording(folder, pid, *options, launcher=()):
    """Yields the recorder once it has taken some rounds. It then has its `summary`."""
    outputs = ["-o", folder / "out.folded", "-o", folder / "out.json"]
    command = [*launcher, UNSPOOL, "record", *options, *outputs, "--pid", str(pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            await_condition(lambda: count_reads(recorder.pid) > 500)
            yield recorder
        finally:
            recorder.send_signal(signal.SIGINT)
            recorder.summary = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0, recorder.summary


def await_watches(recorder, thread_count):
    await_condition(lambda: count_events(recorder.pid) >= thread_count * os.cpu_count())


def order_job(pool, order="j"):
    """Returns the milliseconds that the worker was stuck for."""
    pool.stdin.write(order)
    pool.stdin.flush()
    return int(pool.stdout.readline().split()[1]) / 1000


@needs_perf_events
def test_idle_workers_are_not_asked_again_and_the_stuck_one_is_seen(tmp_path):
    with started(build_waits(), "pool", "200", stdin=subprocess.PIPE) as pool:
        with recording(tmp_path, pool.pid, *OFF_CPU) as recorder:
            await_watches(recorder, 200)
            time.sleep(0.1)
            start, reads = time.monotonic(), count_reads(recorder.pid)
            truth = order_job(pool) + order_job(pool)
            reads = count_reads(recorder.pid) - reads
            milliseconds = (time.monotonic() - start) * 1000
    assert reads < 20 * milliseconds
    stacks = read_folded(tmp_path / "out.folded")
    assert_measured(waits_of(stacks, "get_stuck")["[poll]"], truth, recorder.summary)
    assert waits_of(stacks, "be_idle")["[futex]"] > 150 * milliseconds

    threads = json.loads((tmp_path / "out.json").read_bytes())["threads"]
    assert sum(sum(thread["samples"]["weight"]) for thread in threads) == stacks.total()
    assert sum(thread["samples"]["length"] for thread in threads) < 110_000 < stacks.total()


def test_waits_are_found_where_perf_events_are_forbidden(tmp_path):
    with started(build_waits(), "pool", "20", stdin=subprocess.PIPE) as pool:
        launcher = [build("forbids_call.c"), "perf"]
        with recording(tmp_path, pool.pid, *OFF_CPU, launcher=launcher) as recorder:
            truth = order_job(pool) + order_job(pool)
    stuck = waits_of(read_folded(tmp_path / "out.folded"), "get_stuck")
    assert_measured(stuck["[poll]"], truth, recorder.summary)


@needs_perf_events
def test_a_recording_ends_with_a_process_whose_threads_were_all_dormant(tmp_path):
    with started(build_waits(), "pool", "20", stdin=subprocess.PIPE) as pool:
        with recording(tmp_path, pool.pid, *OFF_CPU) as recorder:
            await_watches(recorder, 21)
            pool.stdin.close()
            recorder.wait(timeout=60)
    assert own_part(read_folded(tmp_path / "out.folded"), "await_orders")[0] == "main"


def states_of_samples(profile, thread):
    """For each sample: its weight, its functions, their categories, and the marker above it."""
    strings, frames, markers = thread["stringArray"], thread["frameTable"], thread["markers"]
    spans = list(zip(markers["name"], markers["startTime"], markers["endTime"]))
    samples = thread["samples"]
    for row, moment, weight in zip(samples["stack"], samples["time"], samples["weight"]):
        functions, categories = set(), set()
        while row is not None:
            frame = thread["stackTable"]["frame"][row]
            functions.add(strings[thread["funcTable"]["name"][frames["func"][frame]]])
            categories.add(profile["meta"]["categories"][frames["category"][frame]]["name"])
            row = thread["stackTable"]["prefix"][row]
        (state,) = [strings[name] for name, start, end in spans if start <= moment < end]
        yield weight, functions, categories, state


def test_the_timeline_shows_when_a_thread_ran_and_waited(tmp_path):
    with started(build_waits(), "pool", "1", stdin=subprocess.PIPE) as pool:
        with recording(tmp_path, pool.pid, "--wall") as recorder:
            truth = order_job(pool, "cj") + order_job(pool)
    profile = json.loads((tmp_path / "out.json").read_bytes())
    weights = Counter()
    for thread in profile["threads"]:
        for weight, functions, categories, state in states_of_samples(profile, thread):
            assert categories <= {"Waiting"} if state == "waiting" else "Waiting" not in categories
            weights.update({(function, state): weight for function in functions})
    assert_measured(weights["get_stuck", "waiting"], truth, recorder.summary)
    assert weights["compute", "running"] > 200 - lost_samples(recorder.summary)
    assert weights["compute", "waiting"] == 0


@for_each_version("python")
def test_python_frames(runtime, tmp_path):
    (tmp_path / "naps.py").write_text("import select\ndef nap(): select.poll().poll(500)\nnap()\n")
    stacks, _ = record(tmp_path, runtime.program("python3"), tmp_path / "naps.py", options=OFF_CPU)
    assert waits_of(stacks, "<module> (naps.py)", "nap (naps.py)")["[poll]"]


def test_the_table_keeps_a_place_where_many_threads_wait_briefly(tmp_path):
    (tmp_path / "requests.py").write_text("""import threading, time
def serve(): time.sleep(0.01)
for _ in range(100):
    thread = threading.Thread(target=serve)
    thread.start()
    thread.join()
""")
    done = unspool("record", "--off-cpu", "--top=100", "-o-", "--", "/usr/bin/python3",
                   tmp_path / "requests.py")
    assert "< serve (requests.py) <" in done.stderr


@for_each_version("java")
def test_java_frames(runtime, tmp_path):
    (tmp_path / "Naps.java").write_text("""class Naps {
        static void nap() throws Exception { Thread.sleep(800); }
        public static void main(String[] none) throws Exception { nap(); } }""")
    run(runtime.program("javac"), "Naps.java", cwd=tmp_path)
    stacks, _ = record(tmp_path, runtime.program("java"), "-cp", tmp_path, "Naps", options=OFF_CPU)
    assert waits_of(stacks, "Naps.main", "Naps.nap")["[futex]"]


@for_each_version("node")
def test_javascript_frames(runtime, tmp_path):
    (tmp_path / "naps.js").write_text(
        "function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800); }\n"
        "nap();\n")
    stacks, _ = record(tmp_path, runtime.program("node"), tmp_path / "naps.js",
                       options=[*OFF_CPU, "--frames", "language"])
    assert waits_of(stacks, "nap (naps.js)")["[futex]"]
