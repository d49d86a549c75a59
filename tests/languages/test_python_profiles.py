"""Python's frames in profiles."""

import re
from collections import Counter
from pathlib import Path

import pytest
from support.agent import profile_with_agent
from support.cpython import SCRIPTS, installed
from support.profiles import (needs_perf_events, perf_record, read_folded, report, samples_in,
                              started, through)
from support.run import run, unspool
from support.runtimes import (ALL_ROWS, Runtime, for_each_version, impossible_calls, is_whole,
                              needs_bpf, record, whole_share)

pytestmark = needs_perf_events

SYSTEM = Runtime("python-system")
KNOWN_CALLS = SCRIPTS / "known_calls.py"
CALLEES = {
    "<module>": ["main"],
    "main": ["bridge_call", "light", "churn", "count", "bridge_spin"],
    "count": [],
    "bridge_call": ["called_back"],
    "bridge_spin": [],
    "called_back": ["heavy"],
    "heavy": ["burn"],
    "light": ["burn"],
    "burn": [],
    "churn": ["task"],
    "task": ["produce", "step"],
    "step": ["Pause.__await__"],
    "Pause.__await__": [],
    "produce": ["Node.__init__"],
    "Node.__init__": ["rank"],
    "rank": [],
}


def is_python(frame):
    return frame.endswith(")") and " (" in frame


def own(function):
    return f"{function} (known_calls.py)"


def holding(stacks, frame):
    found = Counter({stack: count for stack, count in stacks.items() if frame in stack})
    assert found, f"no stack holds {frame}: {stacks.most_common(5)}"
    return found


def in_python(stacks):
    """Leaves out the samples in the kernel whose thread had moved on before it could be stopped."""
    return Counter({stack: count for stack, count in stacks.items() if any(map(is_python, stack))})


def ways(stacks, first, last):
    """The distinct runs of frames from one frame to another, in the stacks that are whole."""
    return {stack[stack.index(first):] for stack in through(in_python(stacks), last)
            if is_whole(stack)}


def pprof(stem, *options):
    return run("go", "tool", "pprof", "-symbolize=none", *options, f"{stem}.pb.gz").stdout


@pytest.fixture(scope="module")
def python(runtime):
    return installed(runtime)


@pytest.fixture(scope="module", params=[pytest.param((), marks=needs_bpf), ("--no-bpf",)],
                ids=["bpf", "stopped"])
def known(python, request, tmp_path_factory):
    """The stacks, the stem of the outputs, and the summary, for a stripped interpreter."""
    stem = tmp_path_factory.mktemp("known") / "profile"
    options = ["-F", "1000", *request.param, *ALL_ROWS, "-o", f"{stem}.pb.gz"]
    stacks, done = record(stem.parent, python.stripped, KNOWN_CALLS, "2", options=options,
                          env=python.environment)
    return stacks, stem, done.stderr


@pytest.fixture(scope="module", ids=["bpf", "stopped", "wall"], params=[
    pytest.param(("-F", "500"), marks=needs_bpf), ("-F", "500", "--no-bpf"), ("--wall",)])
def family(python, request, tmp_path_factory):
    stacks, done = record(tmp_path_factory.mktemp("family"), python.stripped, SCRIPTS / "family.py",
                          options=request.param, env=python.environment)
    assert re.search(r"\d incomplete: .*, in bridge.so", done.stderr), done.stderr
    return stacks


def check_known_calls(python, stacks):
    def name(function):
        is_native = function.startswith("bridge_")
        return function if is_native else python.name(function, "known_calls.py")

    callees = {name(caller): [name(each) for each in CALLEES[caller]] for caller in CALLEES}
    assert whole_share(stacks) >= 0.99
    assert impossible_calls(stacks, callees).total() < 0.001 * stacks.total()
    assert samples_in(stacks, own("main")) > 0.9 * stacks.total()
    assert samples_in(stacks, own("rank")) and samples_in(stacks, own("step"))


def check_split(stacks):
    ratio = samples_in(stacks, own("heavy")) / samples_in(stacks, own("light"))
    assert ratio == pytest.approx(3, rel=0.1)


@for_each_version("python")
class TestUnderTheAgent:
    def watch(self, python, folder, *options):
        return profile_with_agent(folder, python.stripped, KNOWN_CALLS, "2", options=options,
                                  hz=999, env=python.environment)

    @needs_bpf
    def test_bpf_meets_the_same_targets(self, python, tmp_path):
        stacks, log = self.watch(python, tmp_path)
        check_known_calls(python, stacks)
        check_split(stacks)
        way = (own("main"), "bridge_call", own("called_back"), own("heavy"))
        assert ways(stacks, way[0], way[-1]) == {way} and "a moment after" not in log

    def test_without_bpf_python_s_frames_stand_alone(self, python, tmp_path):
        stacks, log = self.watch(python, tmp_path, "--no-bpf")
        check_split(stacks)
        assert all(is_python(frame) for stack in in_python(stacks) for frame in stack[1:])
        assert log.count("a moment after") == 1


@for_each_version("python")
class TestKnownCalls:
    def test_stacks_are_whole_and_possible(self, python, known):
        check_known_calls(python, known[0])

    def test_a_split_of_three_to_one(self, known):
        check_split(known[0])

    def test_the_hot_line(self, known):
        rows = re.findall(r"(\d+) +\S+% +burn \(known_calls.py\) \S+/known_calls.py:(\d+)",
                          pprof(known[1], "-top", "-lines", "-cum", "-sample_index=0"))
        count, line = map(int, rows[0])
        assert KNOWN_CALLS.read_text().splitlines()[line - 1].endswith("# the hot line")
        assert count > 0.9 * samples_in(known[0], own("burn"))

    def test_only_the_extension_stands_between_python_frames(self, known):
        between = set()
        for stack in filter(is_whole, holding(known[0], own("main"))):
            places = [index for index, frame in enumerate(stack) if is_python(frame)]
            between |= {frame for frame in stack[places[0]:places[-1]] if not is_python(frame)}
            assert "_PyEval_EvalFrameDefault" not in stack
            assert stack[1] == "_start" and "Py_RunMain" in stack[:places[0]]
        assert between == {"bridge_call"}

    def test_native_work_stays_below_the_innermost_python_frame(self, known):
        assert ways(known[0], own("main"), "bridge_spin") == {(own("main"), "bridge_spin")}
        burning = holding(known[0], own("burn"))
        in_builtins = sum(count for stack, count in burning.items() if not is_python(stack[-1]))
        assert in_builtins > 0.8 * burning.total()

    def test_the_summary_and_pprof_tell_python_from_native_code(self, known):
        _, stem, summary = known
        assert re.search(r"% +count \(known_calls.py\) +\(\[Python\]\)\n", summary)
        assert re.search(r"% +bridge_spin +\(bridge.so\)\n", summary)
        raw = pprof(stem, "-raw")
        mappings = dict(re.findall(r"^(\d+): \w+/\w+/\w+ (\S+)", raw.split("Mappings")[1], re.M))
        modules = {function: Path(mappings[number]).name
                   for number, function in re.findall(r" M=(\d+) (\w+)", raw)}
        assert (modules["heavy"], modules["bridge_call"]) == ("[Python]", "bridge.so")


@for_each_version("python")
class TestFamily:
    def test_threads_have_their_own_frames(self, python, family):
        start = python.name("Thread.run", "threading.py")
        for way in (("in_thread (family.py)", "burn (family.py)"),
                    ("without_gil (family.py)", "bridge_spin")):
            stacks = holding(family, way[0])
            assert ways(stacks, start, way[-1]) == {(start, *way)}
            assert samples_in(stacks, "main (family.py)") == 0

    def test_forks_and_subprocesses(self, family):
        for way in (("<module>", "main", "in_fork", "burn"), ("<module>", "in_subprocess", "burn")):
            way = tuple(f"{function} (family.py)" for function in way)
            assert ways(holding(family, way[-2]), way[0], way[-1]) == {way}

    def test_an_incomplete_native_walk_keeps_all_python_frames(self, family):
        outer = ("<module> (family.py)", "main (family.py)", *["deep (family.py)"] * 301)
        for inner in (("bridge_spin",), ("bridge_call", "in_callback (family.py)")):
            for stack in through(holding(in_python(family), "call_opaquely"), inner[-1]):
                assert stack[1].startswith("[incomplete")
                assert stack[2:] == (*outer, "call_opaquely", *inner)

    def test_a_walk_that_leaps_over_the_interpreter_keeps_all_python_frames(self, family):
        way = [f"{function} (family.py)"
               for function in ("<module>", "main", "leapt_over", "in_generated_code")]
        for stack in through(holding(family, way[-1]), "bridge_spin"):
            assert stack[1] == "_start" and stack[-2].startswith("[anon]")
            assert list(stack[stack.index(way[0]):-2]) == way


@for_each_version("python")
def test_code_that_takes_the_address_of_freed_code(python, tmp_path):
    stacks, _ = record(tmp_path, python.stripped, SCRIPTS / "reuses_code.py",
                       options=["-F", "1000"], env=python.environment)
    for number in (0, 1):
        runs, burn = f"runs_{number} (reuses_code.py)", "burn (reuses_code.py)"
        made = f"made_{number} (made_{number}.py)"
        assert ways(holding(stacks, runs), runs, burn) == {(runs, made, burn)}


@for_each_version("python")
def test_a_running_program_that_embeds_libpython(python, tmp_path):
    with started(python.with_library, KNOWN_CALLS, "100", env=python.environment) as process:
        unspool("record", "--pid", process.pid, "--duration", "0.7", "-o", tmp_path / "x.folded")
    way = (own("<module>"), own("main"), "bridge_call", own("called_back"), own("heavy"))
    assert ways(read_folded(tmp_path / "x.folded"), way[0], way[-1]) == {way}


@pytest.mark.parametrize("flags", [("-rdynamic",), ()], ids=["exported", "unexported"])
def test_a_program_with_the_interpreter_linked_in_keeps_its_own_frames(flags, tmp_path):
    python = installed(SYSTEM)
    stacks, _ = record(tmp_path, python.linked_statically(*flags), KNOWN_CALLS, "0.2",
                       env=python.environment)
    way = (own("<module>"), own("main"), "bridge_call", own("called_back"), own("heavy"))
    assert ways(stacks, way[0], way[-1]) == {way}
    assert all("main" in stack for stack in ways(stacks, "_start", way[0]))


def record_briefly(folder, program, *options):
    return record(folder, program, KNOWN_CALLS, "0.2", options=options,
                  env=installed(SYSTEM).environment)


def test_the_choice_of_frames(tmp_path):
    program = installed(SYSTEM).stripped
    stacks, _ = record_briefly(tmp_path, program, "--frames", "language")
    way = tuple(map(own, ("<module>", "main", "called_back", "heavy", "burn")))
    assert {stack[1:] for stack in holding(holding(stacks, way[-2]), way[-1])} == {way}

    stacks, done = record_briefly(tmp_path, program, "--frames", "native")
    assert not [frame for stack in stacks for frame in stack if is_python(frame)]
    assert samples_in(stacks, "_PyEval_EvalFrameDefault") > 0 and "Python" not in done.stderr


def test_an_unknown_version_is_named_once_and_keeps_its_native_frames(tmp_path):
    original = installed(SYSTEM).stripped
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", original).stdout)[1], 16)
    start, offset = re.search(r"\.rodata +\w+ +(\w+) (\w+)", run("readelf", "-SW", original).stdout
                              ).groups()
    contents = bytearray(original.read_bytes())
    contents[address - int(start, 16) + int(offset, 16) + 2] = 99
    program = tmp_path / "python-of-tomorrow"
    program.write_bytes(contents)
    program.chmod(0o755)

    stacks, done = record_briefly(tmp_path, program)
    assert done.stderr.count("Python frames are missing") == done.stderr.count("Python 3.99.") == 1
    assert whole_share(holding(stacks, "_PyEval_EvalFrameDefault")) >= 0.99
    with started(program, KNOWN_CALLS, "100", env=installed(SYSTEM).environment) as process:
        done = unspool("stack", "--pid", process.pid)
    assert (done.stdout + done.stderr).count("Python 3.99.") == 1
    assert "_PyEval_EvalFrameDefault" in done.stdout


def test_report_says_that_a_recording_lacks_python_frames(tmp_path):
    perf_record(tmp_path / "perf.data", installed(SYSTEM).stripped, "-c", "sum(range(5000000))")
    stacks, done = report(tmp_path / "perf.data")
    assert samples_in(stacks, "_PyEval_EvalFrameDefault") > 0
    assert done.stdout.count("Python frames are missing: they need the process's memory") == 1
