"""Java's frames in profiles."""

import re
from collections import Counter

import pytest
from support.agent import profile_with_agent
from support.java import SOURCES, installed
from support.profiles import needs_perf_events, read_folded, samples_in, started, through
from support.run import run, unspool
from support.runtimes import (ALL_ROWS, for_each_version, impossible_calls, is_whole, record,
                              whole_share)

pytestmark = [needs_perf_events, for_each_version("java")]

SHAPES = [f"Calls${shape}.{method}" for shape in ("Dot", "Line", "Square")
          for method in ("area", "side")]
LEAVES = "heavy light surprise intrinsics allocate handled manyArguments".split()
CALLS = {
    "main": "round",
    "round": "descend dispatch recurse indirect catcher allocate intrinsics surprise",
    "descend": "calledBack",
    "calledBack": "heavy light",
    "recurse": "recurse",
    "indirect": "handled lambda$indirect$0",
    "lambda$indirect$0": "locked",
    "locked": "manyArguments",
    "catcher": "thrower",
    "thrower": "thrower",
    **dict.fromkeys(LEAVES, ""),
}
CALLEES = {
    **{f"Calls.{caller}": [f"Calls.{each}" for each in CALLS[caller].split()] for caller in CALLS},
    **dict.fromkeys(SHAPES, []),
    "Calls.dispatch": SHAPES,
}
OFTEN = ("-F", "4000")


def holding(stacks, frame):
    found = Counter({stack: count for stack, count in stacks.items() if frame in stack})
    assert found, f"no stack holds {frame}: {stacks.most_common(5)}"
    return found


def after_start(stacks):
    """The kernel cuts its copy of a stack at a page that was never touched, and some versions have
    such a page while they start. That would weigh too much in a short run."""
    return Counter({stack: count for stack, count in stacks.items()
                    if "Threads::create_vm" not in stack})


def check_known_calls(stacks):
    assert whole_share(stacks) >= 0.97
    assert impossible_calls(stacks, CALLEES).total() < 0.001 * stacks.total()
    in_calls = [stack for stack in stacks.elements() if is_whole(stack) and set(stack) & {*CALLEES}]
    assert len(in_calls) > 0.3 * stacks.total()
    assert sum("Calls.main" not in stack for stack in in_calls) < 0.001 * stacks.total()


@pytest.fixture(scope="module")
def jdk(runtime):
    return installed(runtime)


@pytest.fixture(scope="module")
def known(jdk, tmp_path_factory):
    """The stacks, the profile for pprof, and the summary."""
    folder = tmp_path_factory.mktemp("known")
    stacks, done = record(folder, *jdk.command("Calls", jdk.library, 2),
                          options=[*OFTEN, *ALL_ROWS, "-o", folder / "profile.pb.gz"])
    return stacks, folder / "profile.pb.gz", done.stderr


def test_stacks_are_whole_and_possible(known):
    check_known_calls(after_start(known[0]))
    for function in CALLS["round"].split():
        assert samples_in(known[0], f"Calls.{function}")


def test_a_split_of_three_to_one(known):
    ratio = samples_in(known[0], "Calls.heavy") / samples_in(known[0], "Calls.light")
    assert ratio == pytest.approx(3, rel=0.1)


def test_the_agent_meets_the_same_targets(jdk, tmp_path):
    stacks, _ = profile_with_agent(tmp_path, *jdk.command("Calls", jdk.library, 2), hz=2999)
    check_known_calls(after_start(stacks))
    test_a_split_of_three_to_one([stacks])


def test_the_hot_line(known):
    top = run("go", "tool", "pprof", "-symbolize=none", "-top", "-lines", "-cum", "-sample_index=0",
              known[1]).stdout
    count, line = map(int, re.search(r"(\d+) +\S+% +Calls.heavy Calls.java:(\d+)", top).groups())
    assert (SOURCES / "Calls.java").read_text().splitlines()[line - 1].endswith("// the hot line")
    assert count > 0.9 * samples_in(known[0], "Calls.heavy")


def test_calls_through_native_code_and_back(known):
    whole = Counter(filter(is_whole, known[0]))
    (way,) = {stack[stack.index("Calls.main"):] for stack in through(whole, "Calls.heavy")}
    assert way[:5] == ("Calls.main", "Calls.round", "Calls.descend", "Java_Calls_descend", "relay")
    assert way[-3:] == ("call_stub", "Calls.calledBack", "Calls.heavy")


def test_stubs_are_named_and_have_their_callers(known):
    stacks = holding(known[0], "vtable chunks")
    callers = {stack[stack.index("vtable chunks") - 1] for stack in stacks}
    assert "Calls.dispatch" in callers


def test_the_compilers_and_the_collector_are_whole(known):
    for entry in ("CompileBroker::invoke_compiler_on_method", "VMThread::run"):
        assert whole_share(holding(known[0], entry)) > 0.9


def test_names_do_not_differ_between_runs(known):
    names = {frame for stack in known[0] for frame in stack}
    assert any(name.startswith("java.lang.invoke.LambdaForm$") for name in names)
    assert not [name for name in names if re.search(r"Lambda.*0x|Lambda\$\d", name)]


def test_the_summary_tells_java_from_native_code(known):
    assert re.search(r"% +Calls.heavy +\(\[Java\]\)\n", known[2])
    assert re.search(r"% +relay +\(libcalls.so\)\n", known[2])


@pytest.mark.parametrize("collector, option", [
    ("Serial", "-Xint"), ("Parallel", "-XX:TieredStopAtLevel=1"), ("Z", "-XX:-Inline"),
])
def test_other_collectors_and_tiers(jdk, tmp_path, collector, option):
    command = jdk.command(option, "-Xmx128m", "Calls", jdk.library, 0.7, collector=collector)
    check_known_calls(after_start(record(tmp_path, *command, options=OFTEN)[0]))


def test_a_running_process_in_each_way(jdk, tmp_path):
    def sample(*options):
        unspool("record", *options, "--duration", "0.6", "--pid", process.pid, "-o",
                tmp_path / "profile.folded")
        return read_folded(tmp_path / "profile.folded")

    with started(*jdk.command("Calls", jdk.library, "60")) as process:
        mixed, wall = sample(*OFTEN), sample("--wall")
        language, native = sample("--frames", "language"), sample("--frames", "native")
    assert whole_share(holding(mixed, "Calls.round")) >= 0.97
    assert whole_share(wall) >= 0.97
    assert samples_in(wall, "Calls.heavy")
    assert samples_in(wall, "java.lang.ref.Finalizer$FinalizerThread.run")
    way = ("Calls.main", "Calls.round", "Calls.descend", "Calls.calledBack", "Calls.heavy")
    assert {stack[1:] for stack in through(language, "Calls.heavy") if is_whole(stack)} == {way}
    assert native and not [frame for stack in native for frame in stack if frame in CALLEES]


def test_classes_and_code_that_take_the_place_of_unloaded_ones(jdk, tmp_path):
    stacks, _ = record(tmp_path, *jdk.command("Unloads", jdk.unloaded), options=OFTEN)
    callees = {"Unloads.first": ["First.applyAsLong"], "First.applyAsLong": ["First.spin"],
               "Unloads.other": ["Other.applyAsLong"], "Other.applyAsLong": ["Other.spin"],
               "First.spin": [], "Other.spin": []}
    assert samples_in(stacks, "First.spin") > 100 and samples_in(stacks, "Other.spin") > 100
    assert impossible_calls(stacks, callees).total() < 0.001 * stacks.total()


def test_a_virtual_thread_stands_on_its_carrier(jdk, tmp_path):
    if not jdk.has_virtual_threads:
        pytest.skip("virtual threads came with JDK 21")
    stacks, _ = record(tmp_path, *jdk.command("Virtual"), options=OFTEN)
    assert whole_share(holding(stacks, "Virtual.beforeYield")) >= 0.97
    resumed = holding(stacks, "Virtual.afterYield")
    carried = samples_in(resumed, "java.util.concurrent.ForkJoinWorkerThread.run")
    assert carried > 0.97 * resumed.total()
    assert not [stack for stack in resumed if is_whole(stack) and "Virtual.work" not in stack]
