"""The names and callers of a JIT's code, which every command must agree on."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import stacks as snapshots
from support.hosts import handler_folder
from support.profiles import needs_perf_events, own_part, perf_record, read_folded, report
from support.profiles import samples_in, through
from support.run import BUILD, run, unspool

pytestmark = needs_perf_events

both_formats = pytest.mark.parametrize("log", ["map", "dump"])
both_samplers = pytest.mark.parametrize("sampler", [[], ["--wall"]], ids=["perf", "wall"])
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
NOBODY = 65534
UNSHARE = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--fork", "--kill-child"]
# The folder that holds the program stays the current one when another /tmp hides it.
CONTAINER = [*UNSHARE, "--pid", "--mount-proc", "sh", "-ec",
             'mount -t tmpfs none /tmp; cp "${0##*/}" /tmp; cd /tmp; exec "./${0##*/}" "$@"']


@pytest.fixture(scope="module")
def jit():
    return snapshots.build("small_jit.c")


def map_of(pid):
    return Path(f"/tmp/perf-{pid}.map")


def record(folder, *arguments, cwd=None):
    done = unspool("record", "-o", folder / "out.folded", *arguments, cwd=cwd or folder)
    return read_folded(folder / "out.folded"), done.stderr


def record_running(folder, pid, *options):
    return record(folder, *options, "--duration=0.3", "--pid", pid)


def caller(stacks, function):
    """The one function that calls this one, in stacks that must all be complete."""
    return re.sub(r"\+0x\w+", "", own_part(stacks, function)[-2])


@contextlib.contextmanager
def staying(folder, *command):
    """Gives the id that the program prints once it is ready, and the process that was started."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder) as process:
        try:
            yield int(process.stdout.readline()), process
            process.communicate(timeout=20)
        finally:
            process.kill()
            map_of(process.pid).unlink(missing_ok=True)


def frame_above(snapshot, function):
    thread = snapshot["threads"][0]
    assert thread["end"] == "root reached", snapshots.outline(thread)
    return thread["frames"][snapshots.functions(thread).index(function) + 1]


def save_core(folder, pid):
    run("gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex", "gcore core", cwd=folder)
    return folder / "core"


@both_samplers
def test_an_address_that_is_used_again_goes_by_the_time_of_the_sample(tmp_path, jit, sampler):
    stacks, summary = record(tmp_path, *sampler, "--", jit, "dump", "reuse")
    assert (caller(stacks, "in_first"), caller(stacks, "in_second")) == ("first", "second")
    assert "several functions" not in summary


def test_the_times_of_a_jit_in_a_time_namespace(tmp_path, jit):
    stacks, _ = record(tmp_path, "--", *UNSHARE, "--time", "--monotonic=1000", jit, "dump", "reuse")
    assert (caller(stacks, "in_first"), caller(stacks, "in_second")) == ("first", "second")


def test_without_times_the_last_name_counts_and_the_summary_says_so(tmp_path, jit):
    stacks, summary = record(tmp_path, "--", jit, "map", "reuse", "delete")
    assert caller(stacks, "in_first") == caller(stacks, "in_second") == "second"
    assert f"{samples_in(stacks, 'second'):,} pass through addresses that a JIT used" in summary


def test_a_recording_on_the_monotonic_clock_goes_by_time_too(tmp_path, jit):
    perf_record(tmp_path / "perf.data", "env", "-C", tmp_path, jit, "dump", "reuse",
                options=("--call-graph=dwarf,16384", "-kmono"))
    stacks, _ = report(tmp_path / "perf.data")
    assert (caller(stacks, "in_first"), caller(stacks, "in_second")) == ("first", "second")


@needs_root
def test_a_recording_takes_the_map_of_any_user(tmp_path, jit):
    done = perf_record(tmp_path / "perf.data", "sh", "-c", f"echo $$; exec {jit} map once")
    path = map_of(int(done.stdout.split()[0]))
    os.chown(path, NOBODY, NOBODY)
    stacks, _ = report(tmp_path / "perf.data")
    path.unlink()
    assert caller(stacks, "in_first") != "[anon]"


def test_times_on_perfs_own_clock_are_not_compared(tmp_path, jit):
    perf_record(tmp_path / "perf.data", "env", "-C", tmp_path, jit, "dump", "reuse")
    stacks, done = report(tmp_path / "perf.data")
    assert caller(stacks, "in_first") == caller(stacks, "in_second") == "second"
    assert "used for several functions" in done.stdout


def test_a_function_that_moves_takes_its_name_along(tmp_path, jit):
    stacks, _ = record(tmp_path, "--", jit, "dump", "move")
    callers = [caller(stacks, callee) for callee in ("in_first", "in_second", "in_third")]
    assert callers == ["mover", "mover", "[anon]"]


@both_samplers
def test_unwind_records_lead_through_code_without_a_frame_pointer(tmp_path, jit, sampler):
    stacks, _ = record(tmp_path, *sampler, "--", jit, "dump", "unwind")
    for callee in ("in_first", "in_second"):
        assert own_part(stacks, callee)[-3:] == ["enter", "frameless", callee]


@pytest.mark.parametrize("log, is_complete", [("dump", True), ("map", False)])
def test_unwind_records_serve_snapshots(tmp_path, jit, log, is_complete):
    with staying(tmp_path, jit, log, "stay-frameless") as (pid, _):
        results = [snapshots.report("--pid", pid), snapshots.report(save_core(tmp_path, pid))]
    for result in results:
        assert frame_above(result, "lasting")["function"] == "enter" or not is_complete
        assert snapshots.is_exact(result["threads"][0]) == is_complete


@both_formats
@both_samplers
def test_a_forked_child_keeps_its_parents_code(tmp_path, jit, log, sampler):
    stacks, _ = record(tmp_path, *sampler, "--", jit, log, "fork", "delete")
    assert caller(stacks, "in_first") == "inherited"
    assert caller(stacks, "in_second") == "the child's own"


@both_formats
def test_a_child_that_was_forked_earlier(tmp_path, jit, log):
    with staying(tmp_path, jit, log, "fork-and-stay", "delete") as (pid, _):
        frame = frame_above(snapshots.report("--pid", pid), "until_input_ends")
        stacks, _ = record_running(tmp_path, pid)
    assert frame["function"] == caller(stacks, "until_input_ends") == "inherited"


@both_formats
@both_samplers
def test_a_container_that_has_ended(tmp_path, jit, log, sampler):
    stacks, _ = record(tmp_path, *sampler, "--", *CONTAINER, jit, log, "once", cwd=jit.parent)
    assert caller(stacks, "in_first") == "only"


@both_formats
def test_a_container_that_runs(tmp_path, jit, log):
    with staying(jit.parent, *CONTAINER, jit, log, "stay") as (own_pid, process):
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        frame = frame_above(snapshots.report("--pid", pid), "until_input_ends")
        stacks, _ = record_running(tmp_path, pid)
    assert own_pid == 1
    assert frame["function"] == caller(stacks, "until_input_ends") == "lasting"


@both_formats
def test_every_command_gives_the_same_name(tmp_path, jit, log):
    with staying(tmp_path, jit, log, "stay") as (pid, _):
        results = [snapshots.report("--pid", pid), snapshots.report(save_core(tmp_path, pid))]
        profiles = [record_running(tmp_path, pid, *sampler)[0] for sampler in ([], ["--wall"])]
    place = ("script.toy", 12) if log == "dump" else (None, None)
    for result in results:
        frame = frame_above(result, "until_input_ends")
        assert (frame["function"], frame["file"], frame["line"]) == ("lasting", *place)
    assert [caller(stacks, "until_input_ends") for stacks in profiles] == ["lasting"] * 2


@pytest.mark.parametrize("log, text", [("map", "lasting in generated code"),
                                       ("dump", "lasting at script.toy:12 in generated code"),
                                       ("silent", "in no module")])
def test_the_crash_report(tmp_path, jit, log, text):
    environment = {"LD_PRELOAD": handler_folder("glibc") / "libunspool-crash.so", "PATH": BUILD}
    done = run(jit, log, "crash", status=-4, cwd=tmp_path, env=environment)
    map_of(int(done.stdout)).unlink(missing_ok=True)
    assert re.search(rf"^ +1  0x\w+  {text}$", done.stderr, re.MULTILINE), done.stderr


def test_advice_for_code_without_names(tmp_path, jit):
    stacks, summary = record(tmp_path, "--", jit, "silent", "once")
    unnamed = sum(count for stack, count in stacks.items() if "[anon]+0x" in "".join(stack))
    assert f"{unnamed:,} pass through generated code that has no names" in summary
    assert "--perf-basic-prof" in summary
    assert "has no names" not in record(tmp_path, "--", jit, "map", "once", "delete")[1]


def make_pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize("spoil, why", [
    (make_pipe, "is not a regular file"),
    (lambda path: os.truncate(path, 1 << 40), "is larger than 1 GiB"),
    (lambda path: os.truncate(path, 1 << 27), "has a line or a record of more than 64 MiB"),
    (lambda path: os.utime(path, (1e9, 1e9)), "is older than the process"),
    pytest.param(lambda path: os.chown(path, NOBODY, NOBODY), "belongs to another user",
                 marks=needs_root),
], ids=["pipe", "huge", "endless line", "stale", "foreign"])
def test_a_map_that_cannot_be_trusted_gives_the_same_warning(tmp_path, jit, spoil, why):
    with staying(tmp_path, jit, "map", "stay") as (pid, _):
        spoil(map_of(pid))
        shown = unspool("stack", "--pid", pid)
        stacks, summary = record_running(tmp_path, pid)
    assert "lasting" not in shown.stdout and caller(stacks, "until_input_ends") == "[anon]"
    assert f"{map_of(pid)}: {why}" in shown.stderr and f"{map_of(pid)}: {why}" in summary


def test_a_core_believes_only_a_map_that_fits_it(tmp_path, jit):
    with staying(tmp_path, jit, "map", "stay") as (pid, _):
        core = save_core(tmp_path, pid)
        line = map_of(pid).read_text()
        map_of(pid).write_text(line + "".join(f"{page}000 8 other\n" for page in range(1, 4)))
        refused = unspool("stack", core)
        map_of(pid).write_text(line + line.replace("lasting", "compiled after the core"))
        os.utime(core, (1e9, 1e9))
        outdated = snapshots.report(core)
    assert "lasting" not in refused.stdout and "does not fit the process's memory" in refused.stderr
    assert frame_above(outdated, "until_input_ends")["function"] is None


# V8 writes its jitdump file 2 MB at a time, so the script compiles until that much has followed.
SCRIPT = """
const fs = require("fs");
function inner(ready) {
    if (ready) { console.log(process.pid); fs.readSync(0, Buffer.alloc(1)); }
}
function outer(ready) { inner(ready); return 1; }
outer(false);
const dump = `jit-${process.pid}.dump`;
const written = fs.existsSync(dump) ? fs.statSync(dump).size : -1;
for (let i = 0; written >= 0 && fs.statSync(dump).size == written; i++)
    new Function(`return ${i}`)();
outer(true);
"""


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(tmp_path, flag):
    script = tmp_path / "script.js"
    script.write_text(SCRIPT)
    command = ["node", flag, "--interpreted-frames-native-stack", script]
    with staying(tmp_path, *command) as (pid, _):
        stacks, _ = record_running(tmp_path, pid, "--wall", "--frames", "native")
        thread = snapshots.report("--pid", pid)["threads"][0]
    shown = [frame["function"] for frame in thread["frames"]][::-1]
    ours = [name for name in shown if name and str(script) in name]
    assert [re.sub(r"^\w+:\W?", "", name) for name in ours] in (
        [f" {script}:1:1", f"outer {script}:6:15", f"inner {script}:3:15"],
        [f" {script}:1", f"outer {script}:6", f"inner {script}:3"])  # node 18 writes no columns
    assert {tuple(name for name in stack if str(script) in name)
            for stack in stacks if ours[-1] in stack} == {tuple(ours)}


def test_node_under_perf_events_agrees_with_its_own_map(tmp_path):
    script = tmp_path / "script.js"
    script.write_text("function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
                      "fib(37); console.log(process.pid);")
    out = tmp_path / "out.folded"
    flags = ["--perf-basic-prof", "--perf-prof", "--perf-prof-unwinding-info"]
    done = unspool("record", "--frames", "native", "-o", out, "--", "node", *flags, script,
                   cwd=tmp_path)
    listed = {line.split(" ", 2)[2] for line in map_of(int(done.stdout)).read_text().splitlines()}
    map_of(int(done.stdout)).unlink()
    stacks = read_folded(out)
    (optimised,) = [name for name in listed if "*fib" in name]
    assert {stack[1] for stack in through(stacks, optimised)} == {"_start"}
    assert samples_in(stacks, optimised) > sum(stacks.values()) / 2
