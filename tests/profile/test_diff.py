"""`unspool diff`. Its statistics are tested on samples that are drawn with a fixed seed."""

import random
from collections import Counter

import pytest
from support.made_recording import CPU_CLOCK, PAGE_FAULTS, write_recording
from support.profiles import needs_perf_events
from support.run import compile_program, run, unspool
from support.saved_profiles import first_version_data, made_pprof, page_around
from support.tables import boxes, number, pprof_top, table


def changes(*arguments, status=0):
    return table(unspool("diff", *arguments, status=status).stdout, "Change")


def save(path, counts):
    path.write_text("".join(f"main;{stack} {count}\n" for stack, count in counts.items()))
    return path


def pair(folder, before, after):
    return save(folder / "before.folded", before), save(folder / "after.folded", after)


def test_the_table_and_the_limit(tmp_path):
    inputs = pair(tmp_path, {"load;parse": 2000, "render": 5000, "gone": 300, "same": 2700},
                  {"load;parse": 6000, "render": 8400, "new": 200, "same": 5400})
    assert [list(row.values()) for row in changes(*inputs)] == [
        ["+10.0", "20.0%", "30.0%", "2,000", "6,000", "parse"],
        ["-8.0", "50.0%", "42.0%", "5,000", "8,400", "render"],
        ["-3.0", "3.0%", "0.0%", "300", "0", "gone"],
        ["+1.0", "0.0%", "1.0%", "0", "200", "new"]]
    rows = changes("--sort", "total", "--top", 2, *inputs)
    assert [row["Function"] for row in rows] == ["parse", "load"]
    assert "parse grew by 10.0" in unspool("diff", "--fail-above", 9.9, *inputs, status=3).stderr
    unspool("diff", "--fail-above", 10, *inputs)
    unspool("diff", "--fail-above", 8, *reversed(inputs))
    unspool("diff", "--fail-above", 0, "--focus", "same", *inputs)


def test_a_busier_machine_shows_but_does_not_fail(tmp_path):
    inputs = pair(tmp_path, {"work": 9900, "work;finish_task_switch": 100},
                  {"work": 9500, "work;finish_task_switch": 500})
    assert changes("--fail-above", 2, *inputs)[0]["Function"] == "finish_task_switch"


def test_few_samples_prove_nothing(tmp_path):
    for before, after in (({"a": 5, "b": 5}, {"a": 8, "b": 2}),
                          ({"a": 1, "b": 99_999}, {"a": 2, "b": 48})):
        done = unspool("diff", "--fail-above", 2, *pair(tmp_path, before, after))
        assert "No function changed" in done.stdout and "record for longer" in done.stderr


def test_the_largest_noise_may_be_a_fall(tmp_path):
    inputs = pair(tmp_path, {"a": 400, "b": 400, "c": 200}, {"a": 419, "b": 380, "c": 201})
    assert "up to 2.0 points" in unspool("diff", *inputs).stdout


def draw(chance, weights, count):
    return Counter(f"f{index}" for index in chance.choices(range(len(weights)), weights, k=count))


@pytest.mark.parametrize("function_count, unit", [(3, 1), (300, 1), (300, 10_000_000)])
def test_noise_is_told_from_growth(tmp_path, function_count, unit):
    """A unit stands for folded stacks in nanoseconds, which do not count their samples."""
    chance = random.Random(function_count)
    usual = [1 / (rank + 1) for rank in range(function_count)]
    share = usual[1] / sum(usual)
    grown = [usual[0], (share + 0.1) / (0.9 - share) * (sum(usual) - usual[1]), *usual[2:]]
    false_alarms = 0
    for _ in range(20):
        before, again, after = (
            save(tmp_path / name, {key: n * unit for key, n in draw(chance, *how).items()})
            for name, how in (("a", (usual, 2000)), ("b", (usual, 3000)), ("c", (grown, 3000))))
        done = unspool("diff", "--fail-above", 0, before, again, status=None)
        false_alarms += done.returncode != 0
        assert changes("--fail-above", 2, before, after, status=3)[0]["Function"] == "f1"
    assert false_alarms <= 1


def weighted(folder, samples, event=PAGE_FAULTS):
    """`samples` are pairs of a function's index and a period."""
    folder.mkdir()
    recording = write_recording(folder, [b"usual", b"odd"], {(7, 7): b"game"},
                                [(7, 7, (function,)) for function, _ in samples], event,
                                [period for _, period in samples])
    unspool("report", "-o", folder / "x.pb.gz", *recording)
    return folder / "x.pb.gz"


def test_a_few_heavy_samples_are_noise_and_many_light_ones_are_not(tmp_path):
    before = weighted(tmp_path / "a", [(0, 100)] * 2000 + [(1, 20_000)])
    heavy = weighted(tmp_path / "b", [(0, 100)] * 2000 + [(1, 20_000)] * 3)
    assert changes("--fail-above", 2, before, heavy) == []
    before = weighted(tmp_path / "c", [(0, 100)] * 2000 + [(1, 100)] * 200)
    light = weighted(tmp_path / "d", [(0, 100)] * 2000 + [(1, 50)] * 1200)
    assert changes("--fail-above", 2, before, light, status=3)[0]["Change"] == "+14.0"


def heap(path, leaked, samples):
    """`cache` has leaked blocks of 1,000 bytes, of which some were sampled."""
    columns = [("samples", "count"), ("alloc_objects", "count"), ("alloc_space", "bytes"),
               ("inuse_objects", "count"), ("inuse_space", "bytes")]
    stacks = {("main", "cache"): (samples, leaked, leaked * 1000, leaked, leaked * 1000),
              ("main", "table"): (3, 3, 3 << 20, 1, 1 << 20)}
    path.write_bytes(made_pprof(stacks, columns))
    return path


def test_exact_allocations_have_no_noise(tmp_path):
    options = ["--value", "in-use", "--fail-above", 2]
    sampled = heap(tmp_path / "a", 130, 2), heap(tmp_path / "b", 260, 4)
    assert changes(*options, *sampled) == []
    exact = heap(tmp_path / "a", 130, 130), heap(tmp_path / "b", 260, 260)
    assert list(changes(*options, *exact, status=3)[0].values()) == [
        "+8.8", "11.0%", "19.9%", "127 KiB", "254 KiB", "cache"]


def go_heap(path, cached, parsed):
    """The arguments are numbers of samples, which Go scales up and does not save."""
    interval = 1 << 19
    stacks = {("main", name): (count * interval // size, count * (interval + size // 2))
              for name, count, size in (("cache", cached, 48), ("parse", parsed, 96))}
    path.write_bytes(made_pprof(stacks, [("inuse_objects", "count"), ("inuse_space", "bytes")],
                                period=("space", "bytes", interval)))
    return path


@pytest.mark.parametrize("value", ["in-use", "inuse_objects"])
def test_go_heap_profiles_are_as_noisy_as_their_interval_makes_them(tmp_path, value):
    options = ["--value", value, "--fail-above", 2]
    few = go_heap(tmp_path / "a", 9, 11), go_heap(tmp_path / "b", 12, 8)
    assert changes(*options, *few) == []
    unspool("report", "-o", tmp_path / "a.html", few[0], few[0])
    unspool("report", "-o", tmp_path / "b.pb.gz", few[1])
    assert changes(*options, tmp_path / "a.html", tmp_path / "b.pb.gz") == []
    many = go_heap(tmp_path / "a", 900, 1100), go_heap(tmp_path / "b", 1200, 800)
    assert changes(*options, *many, status=3)[0]["Function"] == "cache"


def test_a_few_of_go_s_waits_prove_nothing(tmp_path):
    for count, status in ((3, 0), (3000, 3)):
        for name, delay in (("a", 10_000_001), ("b", 15_000_003)):
            stacks = {("main", "save"): (count, delay), ("main", "load"): (count, 10_000_000)}
            (tmp_path / name).write_bytes(
                made_pprof(stacks, [("contentions", "count"), ("delay", "nanoseconds")]))
        unspool("diff", "--fail-above", 2, tmp_path / "a", tmp_path / "b", status=status)


def test_a_name_in_two_modules_is_two_functions(tmp_path):
    for name, version, weights in (("a", "1.2", (5000, 5000)), ("b", "1.3", (7000, 3000))):
        data = first_version_data() | {
            "text": ["", "game", "init", f"libx-{version}.so", f"liby.so.{version}"],
            "modules": [3, 4], "threads": [7, 7, 1],
            "frames": [0, 1, 0, 0, 0, 2, 2, 0, 0, 0, 2, 2, 1, 0, 0],
            "nodes": [0, 0, 0, 1, 1, weights[0], 2, 2, weights[1]]}
        (tmp_path / name).write_bytes(page_around(data))
    rows = unspool("diff", tmp_path / "a", tmp_path / "b").stdout.splitlines()[1:3]
    assert [(row.split()[0], row.split()[-1]) for row in rows] == [
        ("+20.0", "(libx-1.3.so)"), ("-20.0", "(liby.so.1.3)")]


@pytest.mark.parametrize("before, after", [
    ("scan.isra.0", "scan.constprop.3.isra.1"),
    ("scan", "scan.part.0.cold"),
    ("scan.llvm.1234567", "scan.lto_priv.0"),
    ("ns::scan(int) [clone .isra.0]", "ns::scan(int) (.constprop.1)"),
    ("ns::scan(int) const", "ns::scan"),
    ("memcpy@GLIBC_2.2.5", "memcpy@@GLIBC_2.14"),
    ("app::scan::h0123456789abcdef", "app::scan::hfedcba9876543210"),
    ("app[3c1c0a5b9d8e7f60]::scan", "app[a81e55ff01234567]::scan"),
    ("App$$Lambda$14/0x0000000800c01234.run", "App$$Lambda/0x00007f3a10005678.run"),
    ("App$$Lambda$1/1175962212.run", "App$$Lambda$7/918221580.run"),
    ("JS:~scan app.js:3:9", "JS:*scan app.js:3:9"),
    ("scan (app.py:9)", "scan (app.py:12)"),
    ("0x7f287d51a915 (libc.so.6)", "0x7f9c0451a915 (libc.so.6)"),
    ('process 25579:"python job.py"', 'process 31:"python job.py"'),
    ("thread (25634): worker", "thread (0x7F287D51A740): worker"),
    ("libz.so.1.2.13+0x5da0", "libz.so.1.3+0x6120"),
    ("0x7f3a10001234", "0x7f5b20004321"),
])
def test_one_function_under_two_names(tmp_path, before, after):
    inputs = pair(tmp_path, {before: 5000, "other": 5000}, {after: 7000, "other": 3000})
    assert [row["Change"] for row in changes(*inputs)] == ["+20.0", "-20.0"]


@pytest.mark.parametrize("one, other", [
    ("sha256", "sha512"), ("main.init.0", "main.init.1"), ("run (a.py)", "run (b.py)"),
    ("scan(int)", "scan(long)"), ("App.part", "App.cold_start"), ("read@plt", "read"),
    ("libz.so.1+0x10", "libz.so.1+0x20"), ("main.(*A).Run", "main.(*B).Run"),
])
def test_two_functions_stay_apart(tmp_path, one, other):
    inputs = pair(tmp_path, {one: 5000, other: 5000}, {one: 7000, other: 3000})
    assert [row["Function"] for row in changes(*inputs)] == [one, other]


def record(output, program, steps, parse):
    unspool("record", "-F", 4000, "-o", output, "--", program, steps, parse)
    return output


@pytest.fixture(scope="module")
def runs(tmp_path_factory, compared):
    """Real runs of two lengths. In the second, the share of parse is 45% in place of 20%."""
    folder = tmp_path_factory.mktemp("runs")
    return (record(folder / "before.pb.gz", compared, 20_000, 200),
            record(folder / "after.pb.gz", compared, 30_000, 655))


@needs_perf_events
def test_a_real_growth_fails_and_comes_first(runs):
    first = changes("--fail-above", 2, *runs, status=3)[0]
    assert first["Function"] == "parse" and number(first["Change"]) == pytest.approx(25, abs=10)


@needs_perf_events
def test_pprof_agrees(runs, tmp_path):
    saved = tmp_path / "diff.pb.gz"
    for ours, theirs, value in (([], ["-noinlines"], 0),
                                (["--inline-rows", "--sort", "total"], [], 1)):
        rows = changes(*ours, "-o", saved, *runs)
        differences = pprof_top(*theirs, "-diff_base", *runs)
        assert rows
        for row in rows:  # pprof has no row for a function whose count is the same in both
            difference = differences.get(row["Function"], (0, 0))[value]
            assert difference == number(row["Is"]) - number(row["Was"])
        assert pprof_top(*theirs, saved) == differences
    assert "pprof::base" in run("go", "tool", "pprof", "-raw", "-symbolize=none", saved).stdout


@needs_perf_events
def test_builds_that_differ_in_all_but_their_work(tmp_path):
    def build(program, library, *flags):
        compile_program("compared.c", tmp_path / library, "-shared", "-fPIC", *flags)
        run("gcc", "-o", tmp_path / program, tmp_path / library)
        return record(tmp_path / f"{program}.pb.gz", tmp_path / program, 20_000, 200)

    for name, flags in (("named", ["-g"]), ("stripped", ["-s"])):
        before = build(f"old-{name}", f"lib{name}.so.1.2", *flags)
        after = build(f"new-{name}", f"lib{name}-2.so.10", *flags, "-DCALLS_HELPER", "-O1")
        folded = unspool("diff", "--fail-above", 12, "-o", "-", before, after).stdout
        counts = [[int(word) for word in line.split()[-2:]] for line in folded.splitlines()]
        assert all(line.startswith(f"new-{name}") for line in folded.splitlines())
        if name == "named":
            assert sum(min(both) for both in counts) > 0.8 * min(map(sum, zip(*counts)))


def test_folded_stacks_and_the_picture(tmp_path):
    inputs = pair(tmp_path, {"a;grew": 2000, "a;fell": 3000, "gone": 1000, "same": 4000},
                  {"a;grew": 8000, "a;fell": 4000, "same": 8000})
    done = unspool("diff", "-o", "-", "-o", tmp_path / "x.svg", *inputs)
    assert sorted(done.stdout.splitlines()) == [
        "main;a;fell 3000 4000", "main;a;grew 2000 8000", "main;gone 1000 0", "main;same 4000 8000"]
    drawn = {box.title.split()[0]: box for box in boxes(tmp_path / "x.svg")}
    redness = {name: box.colour[0] - box.colour[2] for name, box in drawn.items()}
    assert redness["grew"] > redness["a"] > 20 > abs(redness["same"])
    assert redness["fell"] == redness["gone"] < -20
    assert drawn["gone"].title == "gone (10.00% before, 0.00% after, -10.00 points)"
    assert drawn["gone"].width / drawn["main"].width == pytest.approx(0.05, abs=0.001)


def test_what_cannot_be_compared(tmp_path):
    time = weighted(tmp_path / "time", [(0, 1000), (1, 2000)], CPU_CLOCK)
    faults = weighted(tmp_path / "faults", [(0, 1), (1, 1)])
    error = unspool("diff", time, faults, status=1).stderr
    assert f"{time} counts nanoseconds (cpu), and {faults} counts page-faults" in error
    assert "the filters keep none" in unspool("diff", "--focus", "z", time, time, status=1).stderr
    assert "absent" in unspool("diff", time, tmp_path / "absent", status=1).stderr
    for wrong in ([time], ["--fail-above", "much", time, time], ["--fail-above=-1", time, time],
                  ["-o", tmp_path / "x.json", time, time], ["--value", "peak", time, time]):
        assert "diff --help" in unspool("diff", *wrong, status=2).stderr
