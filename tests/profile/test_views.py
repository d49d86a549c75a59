"""The view options, and the table that is printed."""

import json
import random
import re
from collections import Counter

import pytest
from support.made_recording import PAGE_FAULTS, write_recording
from support.profiles import (needs_perf_events, perf_record, read_folded, started,
                              summarised_count)
from support.run import compile_program, unspool
from support.saved_profiles import made_pprof
from support.tables import number, pprof_top, table

NAMES = ["start", "parse", "parse_header", "render", "größe", "copy"]
THREADS = {(7, 7): "game", (7, 8): "audio", (9, 9): "helper"}
PROCESSES = {7: "game", 9: "helper"}


def make_samples():
    chance = random.Random(1)
    return [(*chance.choice(list(THREADS)),
             (0, *chance.choices(range(1, len(NAMES)), k=chance.randrange(4))))
            for _ in range(1001)]


SAMPLES = make_samples()  # a millisecond apart
PERIODS = [1 + index % 17 for index in range(len(SAMPLES))]


def write(folder, *weights):
    return write_recording(folder, [name.encode() for name in NAMES],
                           {ids: name.encode() for ids, name in THREADS.items()}, SAMPLES, *weights)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write(tmp_path_factory.mktemp("views"))


def functions_of(path):
    """Without the mark that a recording of call chains gets."""
    stacks = Counter()
    for stack, count in read_folded(path).items():
        stacks[tuple(name for name in stack if not name.startswith("[incomplete"))] += count
    return stacks


def expected(keeps, weights=None):
    stacks = Counter()
    for time, (pid, tid, stack) in enumerate(SAMPLES):
        names = [NAMES[index] for index in stack]
        if keeps(time, THREADS[pid, tid], names):
            stacks[(PROCESSES[pid], *names)] += weights[time] if weights else 1
    return stacks


FILTERS = {
    "--focus parse": lambda _, __, names: {"parse", "parse_header"} & set(names),
    "--focus ^parse$": lambda _, __, names: "parse" in names,
    "--focus (?i)^RENDER|c\\w+y": lambda _, __, names: {"render", "copy"} & set(names),
    "--focus ^gr..e$": lambda _, __, names: "größe" in names,
    "--ignore copy --ignore render": lambda _, __, names: not {"render", "copy"} & set(names),
    "--focus render --ignore copy": lambda _, __, names: "render" in names and "copy" not in names,
    "--thread audio": lambda _, thread, __: thread == "audio",
    "--thread ^game$": lambda _, thread, __: thread != "helper",
    "--since +0.25s": lambda time, *_: time >= 250,
    "--until +100ms": lambda time, *_: time < 100,
    "--since 300ms --until 0.1s": lambda time, *_: 700 <= time < 900,
    "--since 1h30m": lambda *_: True,
    "--since +200ms --until 200ms --thread help --focus copy":
        lambda time, thread, names: 200 <= time < 800 and thread == "helper" and "copy" in names,
}


@pytest.mark.parametrize("options", FILTERS)
def test_filters_keep_what_they_name(recording, tmp_path, options):
    wanted = expected(FILTERS[options])
    summary = unspool("report", *options.split(), "-o", tmp_path / "x.folded", *recording).stdout
    assert functions_of(tmp_path / "x.folded") == wanted
    assert summarised_count(summary) == wanted.total()
    assert f"The filters keep {100 * wanted.total() / 1001:.1f}% of 1,001 samples" in summary
    assert f"  {wanted.total():,} incomplete" in summary


def test_every_output_has_the_filtered_stacks(recording, tmp_path):
    options = "--since +200ms --until 200ms --thread help --focus copy"
    outputs = [tmp_path / name for name in ("x.pb.gz", "x.html", "x.json")]
    unspool("report", *options.split(), *(f"-o{path}" for path in outputs), *recording)
    wanted = expected(FILTERS[options])
    for saved in outputs[:2]:
        unspool("report", "-o", tmp_path / "x.folded", saved)
        assert functions_of(tmp_path / "x.folded") == wanted
    (thread,) = json.loads(outputs[2].read_text())["threads"]
    assert thread["samples"]["length"] == wanted.total()
    assert "audio" not in outputs[1].read_text()


def test_a_range_and_a_column_of_weighted_samples(tmp_path):
    recording = write(tmp_path, PAGE_FAULTS, PERIODS)
    for value, weights in (("page-faults", PERIODS), ("samples", None)):
        unspool("report", "--since=+0.5s", "--value", value, "-o", tmp_path / "x.folded",
                *recording)
        assert functions_of(tmp_path / "x.folded") == expected(lambda time, *_: time >= 500,
                                                               weights)


def test_filters_that_keep_nothing_say_so(recording, tmp_path):
    outputs = [f"-o{tmp_path}/x.{name}" for name in ("folded", "html", "svg", "pb.gz", "json")]
    summary = unspool("report", "--focus", "absent", *outputs, *recording).stdout
    assert "The filters keep no stack" in summary and "Nothing ran" not in summary
    assert (tmp_path / "x.folded").read_text() == ""
    for saved in ("x.html", "x.pb.gz"):
        summary = unspool("report", tmp_path / saved).stdout
        assert "Filters dropped stacks before" in summary and "Nothing ran" not in summary


@pytest.mark.parametrize("order", ["self", "total"])
def test_rows_count_recursion_once(recording, order):
    stacks = expected(lambda *_: True)
    shares = {
        name: {"Self": sum(count for stack, count in stacks.items() if stack[-1] == name),
               "Total": sum(count for stack, count in stacks.items() if name in stack)}
        for name in NAMES}
    rows = table(unspool("report", "--sort", order, "--top", 4, *recording).stdout, "Self")
    ranked = sorted((share[order.title()] for share in shares.values()), reverse=True)
    assert [shares[row["Function"]][order.title()] for row in rows] == ranked[:4]
    for row in rows:
        for heading, count in shares[row["Function"]].items():
            assert row[heading] == f"{100 * count / 1001:.1f}%"


def test_memory_is_shown_allocated_in_use_and_at_its_peak(tmp_path):
    columns = [("alloc_space", "bytes"), ("inuse_space", "bytes"), ("peak_space", "bytes")]
    stacks = {("main", "churn"): (3 << 30, 0, 999), ("main", "leak"): (1536, 1536, 1024)}
    (tmp_path / "x").write_bytes(made_pprof(stacks, columns))
    churn, leak = ["3.00 GiB", "-", "999 B", "churn"], ["1.50 KiB", "1.50 KiB", "1.00 KiB", "leak"]
    for value, rows in (("allocated", [churn, leak]), ("in-use", [leak]), ("peak", [leak, churn])):
        summary = unspool("report", "--value", value, tmp_path / "x").stdout
        assert [list(row.values())[2:] for row in table(summary, "Self")] == rows
        assert "Allocated 3.00 GiB, in use 1.50 KiB, peak 1.98 KiB" in summary


@needs_perf_events
def test_inlined_helpers_have_rows_only_on_request_as_in_pprof(compared, tmp_path):
    recording, saved = tmp_path / "perf.data", tmp_path / "x.pb.gz"
    perf_record(recording, compared, 10000, 200, options=["--call-graph=dwarf,2048"])
    unspool("report", "-o", saved, recording)
    for ours, theirs in (([], ["-noinlines"]), (["--inline-rows"], [])):
        options = ["--top", 1000, "--sort", "total", *ours]
        summary = unspool("report", *options, recording).stdout
        rows = {row["Function"]: row for row in table(summary, "Self")}
        assert ("helper" in rows) == bool(ours)
        whole, counts = summarised_count(summary), pprof_top(*theirs, saved)
        for name in {"main", "parse", "encode", "flush", "write_out", "helper"} & set(counts):
            assert [number(rows[name]["Self"]), number(rows[name]["Total"])] == pytest.approx(
                [100 * count / whole for count in counts[name]], abs=0.051), name
        # With no output the profile has no addresses, and must still tell inlined from called.
        assert table(unspool("report", *options, saved).stdout, "Self") == table(summary, "Self")


def test_idle_workers_do_not_hide_the_one_that_is_stuck(tmp_path):
    program = compile_program("stuck_worker.c", tmp_path / "pool", "-pthread", "-D_GNU_SOURCE")
    saved, summaries = tmp_path / "x.pb.gz", []
    with started(program) as pool:
        for output in (saved, tmp_path / "x.folded"):
            summaries.append(unspool("record", "--wall", "-F", 20, "--duration", 0.5, "--pid",
                                     pool.pid, "-o", output).stderr)
    for summary in (*summaries, unspool("report", saved).stdout):
        waits = {row["Waiting in < called by"]: row for row in table(summary, "Threads")}
        (idle,) = (row for place, row in waits.items() if "cond_wait < take_job < work" in place)
        (stuck,) = (row for place, row in waits.items() if "mutex_lock < save_order" in place)
        assert (idle["Threads"], stuck["Threads"], stuck["(thread)"]) == ("200", "1", "(unlucky)")
        rows = {row["Function"]: row for row in table(summary, "Self")}
        assert rows["main"]["Waiting"] == "-" and rows["main"]["Running"].endswith("s")
    for state, holds_main in (("running", True), ("waiting", False)):
        unspool("report", "--state", state, "-o", tmp_path / "x.folded", saved)
        stacks = read_folded(tmp_path / "x.folded")
        assert any("main" in stack for stack in stacks) == holds_main
        assert holds_main or any("save_order" in stack for stack in stacks)


@pytest.mark.parametrize("options, cause", [
    ("--focus a(b", "--focus 'a(b' is a wrong regular expression: missing closing parenthesis"),
    ("--ignore [z-a]", "range out of order"),
    ("--thread *", "quantifier does not follow"),
    ("--focus (a)\\1", "back references"),
    ("--since 5", "such as +2s"),
    ("--until 1e3s", "such as +2s"),
    ("--since +-1s", "such as +2s"),
    ("--since +2s --until +1s", "must come before"),
    ("--since 1s --until 2s", "must come before"),
    ("--top 0", "number of rows"),
    ("--sort name", "self or total"),
    ("--state idle", "running or waiting"),
    ("--source absent", "takes a folder"),
    ("--value peak", "no column 'peak', only samples, cpu"),
    ("--state waiting", "does not tell running from waiting"),
])
@needs_perf_events
def test_wrong_options_are_refused_before_the_command_runs(tmp_path, options, cause):
    done = unspool("record", "-e", "cpu-clock:u", *options.split(), "--", "touch", "ran",
                   cwd=tmp_path, status=2)
    assert cause in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("options, cause", [
    ("--since 1s", "does not tell when"), ("--state waiting", "does not tell running")])
def test_a_filter_that_the_input_cannot_answer_is_refused(options, cause):
    done = unspool("report", *options.split(), "-", input="main;parse 3\n", status=1)
    assert cause in done.stderr and not done.stdout


def test_what_the_matcher_lacks_is_named():
    done = unspool("report", "--focus", "ma\\Kin", "-", input="main 1\n", status=2)
    assert "\\K, conditions and verbs" in done.stderr


def test_nested_repeats_do_not_hang():
    stacks = f"main;{'a' * 40}! 1\nmain;aaa 2\nmain;\udcff\udcfea 4\n"
    done = unspool("report", "--focus", "^(a+)+$", "--focus", "^..a$", "-", input=stacks)
    assert summarised_count(done.stdout) == 6
    done = unspool("report", "--focus", "((a*)*.*)*(.*a){9}[bc]", "-",
                   input=f"main;{'a' * 200_000} 1\n", status=2)
    assert re.search("too complex.*repeats inside repeats", done.stderr)
