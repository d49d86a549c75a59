"""JavaScript's frames in profiles, and in a process at rest and its core."""

import json
import re
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest
from support.agent import profile_with_agent
from support.profiles import needs_perf_events, read_folded, samples_in, started, through
from support.run import PROGRAMS, compile_program, run, unspool
from support.runtimes import (ALL_ROWS, for_each_version, impossible_calls, is_whole, record,
                              whole_share)
from support.stacks import kernel_writes_cores, limit_cores, report, report_of_dump

pytestmark = [needs_perf_events, for_each_version("node")]

CALLS = PROGRAMS / "node" / "calls.js"
RESTS = PROGRAMS / "node" / "rests.js"
CALLEES = {
    "main": "oneRound",
    "inWorker": "throughAddon",
    "oneRound": "heavy light throughAddon allocate sortNumbers match consume recover compileAnew "
                "throughWasm",
    "heavy": "spin", "light": "spin", "spin": "mix", "mix": "",
    "throughAddon": "addon_call_back", "addon_call_back": "calledBack",
    "calledBack": "addon_compute", "addon_compute": "",
    "allocate": "fill", "fill": "",
    "sortNumbers": "compare", "compare": "",
    "match": "",
    "consume": "produce", "produce": "",
    "recover": "fail", "fail": "fail",
    "compileAnew": "runRed runBlue",
    "runRed": "outerRed", "outerRed": "innerRed", "innerRed": "",
    "runBlue": "outerBlue", "outerBlue": "innerBlue", "innerBlue": "",
    "throughWasm": "calledByWasm", "calledByWasm": "",
}


def own(function):
    return function if function.startswith("addon_") else f"{function} (calls.js)"


KNOWN = {own(caller): [own(each) for each in CALLEES[caller].split()] for caller in CALLEES}
THROUGH_ADDON = tuple(map(own, ("throughAddon", "addon_call_back", "calledBack", "addon_compute")))


def holding(stacks, frame):
    found = Counter({stack: count for stack, count in stacks.items() if frame in stack})
    assert found, f"no stack holds {frame}: {stacks.most_common(5)}"
    return found


def ways(stacks, last):
    """The distinct runs of the program's own functions that lead to a frame in whole stacks."""
    return {tuple(frame for frame in stack if frame in KNOWN)
            for stack in through(stacks, last) if is_whole(stack)}


def assert_known_calls(stacks, way=THROUGH_ADDON):
    """Short recordings are mostly of node's start, whose functions are hardest to prove."""
    rounds = holding(stacks, own("oneRound"))
    assert whole_share(rounds) >= 0.95
    assert impossible_calls(rounds, KNOWN).total() <= 1 + 0.001 * rounds.total()
    way = (own("main"), own("oneRound"), *way)
    assert way in ways(rounds, way[-1])


@pytest.fixture(scope="module")
def node(runtime):
    return runtime.program("node")


@pytest.fixture(scope="module")
def addon(tmp_path_factory):
    return compile_program("node/addon.c", tmp_path_factory.mktemp("addon") / "addon.node",
                           "-shared", "-fPIC")


@pytest.fixture(scope="module")
def known(node, addon, tmp_path_factory):
    """The stacks, the same as a pprof file, and the summary."""
    pprof = tmp_path_factory.mktemp("known") / "profile.pb.gz"
    options = ["-F", "2000", *ALL_ROWS, "-o", pprof]
    stacks, done = record(pprof.parent, node, CALLS, addon, 3, options=options)
    return stacks, pprof, done.stderr


def test_stacks_are_whole_and_possible(known):
    stacks = known[0]
    assert whole_share(stacks) >= 0.97
    assert impossible_calls(stacks, KNOWN).total() < 0.001 * stacks.total()
    assert [frame for frame in KNOWN if not samples_in(stacks, frame)
            and not frame.startswith("inner")] == []


def test_a_split_of_three_to_one(known):
    ratio = samples_in(known[0], own("heavy")) / samples_in(known[0], own("light"))
    assert ratio == pytest.approx(3, rel=0.1)


def test_the_agent_meets_the_same_targets(node, addon, tmp_path):
    watched = profile_with_agent(tmp_path, node, CALLS, addon, 3, hz=1999)
    test_stacks_are_whole_and_possible(watched)
    test_a_split_of_three_to_one(watched)


def test_the_hot_line(known):
    table = run("go", "tool", "pprof", "-symbolize=none", "-top", "-lines", "-cum",
                "-sample_index=0", known[1]).stdout
    count, line = re.search(r"(\d+) +\S+% +spin \(calls.js\) \S+/calls.js:(\d+)", table).groups()
    assert CALLS.read_text().splitlines()[int(line) - 1].endswith("// the hot line")
    assert int(count) > 0.9 * samples_in(known[0], own("spin"))


def test_an_addon_calls_back_in_each_thread(known):
    assert ways(known[0], "addon_compute") == {
        (own("main"), own("oneRound"), *THROUGH_ADDON), (own("inWorker"), *THROUGH_ADDON)}
    assert re.search(r"% +addon_compute +\(addon.node\)\n", known[2])
    assert re.search(r"% +spin \(calls.js\) +\(\[JavaScript\]\)\n", known[2])


def test_builtins_keep_their_names_but_the_interpreter_gives_way(known):
    stacks = known[0]
    sorting = tuple(map(own, ("main", "oneRound", "sortNumbers")))
    assert sorting in ways(stacks, "Builtins_ArrayTimSort")
    assert samples_in(holding(stacks, own("match")), "[regular expression]") > (
        0.8 * samples_in(stacks, own("match")))
    glue = re.compile(r"Builtins_(Interpreter|CEntry|JSEntry|Call_|(Star|Ldar|Return)\w*Handler)")
    # A sample that is taken while its stack grows has no copy of it, and stays as it is.
    with_glue = sum(count for stack, count in stacks.items() if any(map(glue.match, stack)))
    assert with_glue < 0.005 * stacks.total()


def test_the_compiler_the_collector_and_webassembly(known):
    def share_of_whole(pattern):
        return whole_share(Counter({stack: count for stack, count in known[0].items()
                                    if re.search(pattern, ";".join(stack))}))

    assert share_of_whole(r"WorkerThread;.*::compiler::") > 0.9
    assert share_of_whole(r"fill \(calls.js\);.*Scaveng") > 0.8
    assert share_of_whole(r"throughWasm") > 0.8


@pytest.mark.parametrize("flags", [
    ("--no-opt", "--no-maglev", "--no-sparkplug", "--interpreted-frames-native-stack"),
    ("--no-turbofan",),
], ids=["interpreter", "baseline-or-maglev"])
def test_the_lower_tiers(node, addon, flags, tmp_path):
    assert_known_calls(record(tmp_path, node, *flags, CALLS, addon, 0.7, options=["-F", "2000"])[0])


def test_functions_that_take_the_addresses_of_dead_ones(node, tmp_path):
    stacks, _ = record(tmp_path, node, "--expose-gc", PROGRAMS / "node" / "replaces.js",
                       options=["-F", "2000"])
    callees = {}
    for kind in "012":
        runner, outer, inner = f"run{kind} (replaces.js)", f"outer{kind}", f"inner{kind}"
        callees.update({runner: [outer], outer: [inner], inner: []})
        assert samples_in(holding(stacks, runner), inner)
    assert impossible_calls(stacks, callees).total() < 0.005 * stacks.total()


def test_builtins_that_are_copied_beside_the_code(node, addon, tmp_path):
    library = compile_program("node/forbids_remap.c", tmp_path / "library.so", "-shared", "-fPIC")
    stacks, _ = record(tmp_path, "env", f"LD_PRELOAD={library}", node, CALLS, addon, 0.7)
    assert_known_calls(stacks)
    assert samples_in(holding(stacks, own("sortNumbers")), "Builtins_ArrayTimSort")


def test_a_build_without_symbols(runtime, node, addon, tmp_path):
    libraries = sorted(runtime.prefix.glob("lib/**/libnode.so.*")) if runtime.packages else []
    stripped = tmp_path / [*libraries, node][0].name
    run("strip", "-o", stripped, [*libraries, node][0])
    command = ["env", f"LD_PRELOAD={stripped}", f"LD_LIBRARY_PATH={runtime.prefix / 'lib'}", node]
    stacks, _ = record(tmp_path, *(command if libraries else [stripped]), CALLS, addon, 0.7)
    stripped.unlink()
    assert_known_calls(stacks)
    assert not samples_in(stacks, "Builtins_ArrayTimSort")


def test_a_running_process_by_both_clocks(node, addon, tmp_path):
    with started(node, CALLS, addon, "100") as process:
        for options in ((), ("--wall", "-F", "500")):
            unspool("record", *options, "--pid", process.pid, "--duration", "0.7", "-o",
                    tmp_path / "x.folded")
            assert_known_calls(read_folded(tmp_path / "x.folded"), way=())


def test_the_choice_of_frames(node, addon, tmp_path):
    stacks, _ = record(tmp_path, node, CALLS, addon, 0.4, options=["--frames", "language"])
    for stack in filter(is_whole, holding(stacks, own("calledBack"))):
        place = stack.index(own("calledBack"))
        assert stack[place - 1] == own("throughAddon") and "addon_compute" not in stack
    stacks, _ = record(tmp_path, node, CALLS, addon, 0.4, options=["--frames", "native"])
    assert samples_in(stacks, "addon_compute")
    assert not [frame for stack in stacks for frame in stack if frame.endswith(".js)")]


@contextmanager
def at_rest(node, script, addon, **options):
    """Yields the process, and V8's account of its calls."""
    with subprocess.Popen([node, "--allow-natives-syntax", script, addon], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **options) as process:
        try:
            account = json.loads(process.stdout.readline())
            assert process.stdout.readline() == b"waiting\n"
            yield process, account
        finally:
            process.kill()


def calls_in(stacks):
    """Those of the main thread, and the functions that have calls inlined into them."""
    (thread,) = [each for each in stacks["threads"]
                 if "addon_wait" in [frame["function"] for frame in each["frames"]]]
    calls, with_inlines = [], []
    for frame in thread["frames"]:
        assert not frame.get("missing_language_frames")
        calls += frame.get("language_frames", [])
        if frame.get("language") == "JavaScript" and not frame.get("language_frames"):
            calls += [*(frame["inlines"] or []), frame]
            with_inlines += [frame["function"]] * bool(frame["inlines"])
    return [[call["function"], call["file"], call["line"]] for call in calls], with_inlines


def test_a_process_at_rest_and_its_core(node, addon, tmp_path):
    options = {"cwd": tmp_path, "preexec_fn": limit_cores(True)}
    with at_rest(node, RESTS, addon, **options) as (process, account):
        live = report("--pid", process.pid)
        assert calls_in(report_of_dump(process.pid, tmp_path)) == calls_in(live)
        unspool("record", "--wall", "--pid", process.pid, "--duration", "0.1", "--frames",
                "language", "-o", tmp_path / "x.folded")
        if kernel_writes_cores():
            process.send_signal(signal.SIGABRT)
            process.wait()
        else:
            run("gcore", "-o", tmp_path / "core", process.pid)
    core = next(tmp_path.glob("core*"))
    dumped = report(core)
    core.unlink()
    assert calls_in(live) == calls_in(dumped) == (account, ["turbofan", "maglev", "discarded"])
    (waiting,) = holding(read_folded(tmp_path / "x.folded"), "rest (rests.js)")
    assert waiting[1:] == tuple(f"{call[0]} (rests.js)" for call in reversed(account))


def test_a_module_with_other_line_ends_and_wide_text(node, addon, tmp_path):
    script = tmp_path / "a wide ☃.mjs"
    header = ('import { createRequire } from "node:module"; // ☃\u2028\r\r'
              "const require = createRequire(import.meta.url);\n")
    script.write_bytes((header + RESTS.read_text()).replace("\n", "\r\n").encode())
    with at_rest(node, script, addon) as (process, account):
        calls = calls_in(report("--pid", process.pid))[0]
    assert calls[:len(account)] == [[function, str(script), line] for function, _, line in account]


def test_frames_beyond_the_copy_of_the_stack_are_marked_as_unread(node, tmp_path):
    (tmp_path / "deep.js").write_text("""
        function spin() { let x = 0; for (let i = 0; i < 3e8; i++) x = (x + i) | 0; return x; }
        function down(n) { return n ? down(n - 1) + 1 : spin(); }
        down(60);
    """)
    stacks, _ = record(tmp_path, node, tmp_path / "deep.js", options=["--stack-size=2048"])
    deep = holding(stacks, "spin (deep.js)")
    stack = max(deep, key=deep.get)
    outermost = stack.index("down (deep.js)")
    assert stack.count("down (deep.js)") < 60 < len(stack)
    assert stack[outermost - 1] == "[incomplete: language frame unreadable]"
