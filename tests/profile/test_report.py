"""`unspool report` on what perf itself records."""

import random
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from support.profiles import (
    FINISHED_ROUND,
    MMAP2,
    SAMPLE,
    join_records,
    needs_perf_events,
    own_part,
    perf_record,
    read_folded,
    report,
    samples_in,
    split_records,
    summarised_count,
    through,
    weights,
)
from support.run import compile_program, run, unspool

pytestmark = needs_perf_events

COMPRESSED, COMPRESSED2 = 81, 83


@pytest.fixture(scope="module")
def recording(tmp_path_factory, profiled):
    path = tmp_path_factory.mktemp("recording") / "perf.data"
    perf_record(path, profiled, "split")
    return path


@pytest.fixture(scope="module")
def piped(profiled):
    """Of threads, a fork and an exec."""
    return perf_record("-", profiled, "family", profiled).stdout


def report_bytes(tmp_path, data, *options, **run_options):
    (tmp_path / "made.data").write_bytes(data)
    return report(tmp_path / "made.data", *options, **run_options)


def perf_count(path):
    return len(run("perf", "script", "-G", "-F", "tid", "-i", path).stdout.splitlines())


def test_the_same_stacks_as_perf_script(recording):
    stacks, done = report(recording, "--no-inline")
    script = run("perf", "script", "--no-inline", "-F", "ip,sym", "-i", recording).stdout
    theirs = [[line.split()[1] for line in sample.strip().splitlines()][::-1]
              for sample in script.strip().split("\n\n")]

    def own(stack):
        return tuple(name for name in stack if name in ("main", "split", "heavy", "light", "spin"))

    # perf fails to unwind a few samples, such as those in a prologue or in the vDSO.
    ours = Counter(own(stack) for stack in stacks.elements() if "split" in stack)
    whole = Counter(own(stack) for stack in theirs if "split" in stack and "_start" in stack)
    given_up = sum("_start" not in stack for stack in theirs)
    assert not whole - ours and (ours - whole).total() <= given_up < len(theirs) / 20
    assert sum(stacks.values()) == perf_count(recording)
    assert re.search(r"^[\d,]+ samples, (100|99)\.\d% complete", done.stdout, re.MULTILINE)
    assert done.stderr == ""


def test_a_32_bit_program(tmp_path, profiled_32):
    perf_record(tmp_path / "perf.data", profiled_32, "split")
    assert own_part(report(tmp_path / "perf.data")[0], "heavy") == ["main", "split", "heavy"]


def test_standard_input_reads_as_a_file_does(tmp_path, recording, piped):
    for data in (recording.read_bytes(), piped):
        unspool("report", "-o", tmp_path / "pipe.folded", "-", input=data, text=False)
        assert read_folded(tmp_path / "pipe.folded") == report_bytes(tmp_path, data)[0]


def test_fork_and_exec(tmp_path, piped):
    stacks, _ = report_bytes(tmp_path, piped)
    assert own_part(stacks, "in_child") == ["main", "family", "in_child"]
    assert own_part(stacks, "after_exec") == ["main", "after_exec"]


def test_records_out_of_order_and_without_rounds(tmp_path, piped):
    records = [record for record in split_records(piped) if record[0] != FINISHED_ROUND]
    first = next(i for i, (kind, _) in enumerate(records) if kind == MMAP2)
    shuffled = records[:first] + random.Random(1).sample(records[first:], len(records) - first)
    assert report_bytes(tmp_path, join_records(shuffled))[0] == report_bytes(tmp_path, piped)[0]


def test_ids_that_are_used_again(tmp_path, profiled):
    """A second run, at other addresses, is given the pid of the first."""
    first, second = (split_records(perf_record("-", profiled, mode).stdout)
                     for mode in ("handler", "after_exec"))
    old, new = (next(data[8:16] for kind, data in records if kind == MMAP2)
                for records in (second, first))
    renamed = [(kind, data.replace(old, new)) for kind, data in second if kind < 64]
    stacks, _ = report_bytes(tmp_path, join_records(first + renamed))
    assert own_part(stacks, "called_back")[:2] == ["main", "in_handler"]
    assert own_part(stacks, "after_exec") == ["main", "after_exec"]


def test_zstd_records(tmp_path, profiled):
    perf_record(tmp_path / "z.data", profiled, "split", options=["-z", "--call-graph=dwarf"])
    stacks, _ = report(tmp_path / "z.data")
    assert own_part(stacks, "heavy") == ["main", "split", "heavy"]
    assert sum(stacks.values()) == perf_count(tmp_path / "z.data")


def test_several_events_with_different_fields(tmp_path, profiled):
    path = tmp_path / "perf.data"
    events = "major-faults/period=100000/u,cpu-clock/call-graph=dwarf/u,page-faults/period=1/u"
    perf_record(path, profiled, "split", event=events, options=["-d"])
    counts = Counter(run("perf", "script", "-G", "-F", "event", "-i", path).stdout.split())
    count_of = {name.split("/")[0]: count for name, count in counts.items()}

    stacks, done = report(path)
    assert sum(stacks.values()) == count_of["cpu-clock"]
    assert own_part(stacks, "heavy") == ["main", "split", "heavy"]
    assert f"{count_of['page-faults']} more belong to other events" in done.stdout
    assert sum(report(path, "--event", "page-faults")[0].values()) == count_of["page-faults"]
    assert "page-faults" in unspool("report", "--event", "cycles", path, status=1).stderr


def perf_report(path):
    """For each event, in the order of recording: its samples and their weight, by function."""
    text = run("perf", "report", "--stdio", "--no-children", "--no-group", "-g", "none", "-t", ";",
               "-F", "sample,period,sym", "-i", path).stdout
    row = re.compile(r"^ *(\d+) *; *(\d+) *;\[.\] (\S+)", re.MULTILINE)
    return [[(name, int(samples), int(period)) for samples, period, name in row.findall(part)]
            for part in text.split("# Samples:")[1:]]


def assert_weighed_as_by_perf(path, rows, *options):
    stacks, done = weights(path, "--no-inline", *options)
    assert summarised_count(done.stdout) == sum(samples for _, samples, _ in rows)
    assert stacks.total() == sum(period for _, _, period in rows)
    theirs = {name: period for name, _, period in rows}
    for name in ("burst", "trickle"):
        assert sum(weight for stack, weight in stacks.items() if stack[-1] == name) == theirs[name]
    return theirs


@pytest.fixture(scope="module")
def faulting(tmp_path_factory):
    return compile_program("faults_pages.c", tmp_path_factory.mktemp("faulting") / "faulting")


def test_samples_are_weighed_by_their_periods(tmp_path, faulting):
    perf_record(tmp_path / "perf.data", faulting, event="page-faults:u", options=["-g"])
    (rows,) = perf_report(tmp_path / "perf.data")
    theirs = assert_weighed_as_by_perf(tmp_path / "perf.data", rows)
    assert theirs["burst"] > 5 * theirs["trickle"]


def test_each_event_of_a_group_is_weighed_by_its_own_counter(tmp_path, faulting):
    path = tmp_path / "perf.data"
    perf_record(path, faulting, event="{cpu-clock,page-faults}:Su", options=["-g"])
    clock, faults = perf_report(path)
    assert_weighed_as_by_perf(path, clock)
    assert_weighed_as_by_perf(path, faults, "-e", "page-faults")


def test_chains_of_frame_pointers(tmp_path):
    program = compile_program("profiled.c", tmp_path / "profiled", "-fno-omit-frame-pointer")
    perf_record(tmp_path / "perf.data", program, "split", options=["-g"])
    stacks, _ = report(tmp_path / "perf.data")
    hottest = stacks.most_common(1)[0][0]
    assert hottest[1] == "[incomplete: frame pointers ran out]"
    assert hottest[-4:] == ("main", "split", "heavy", "spin")


def build_library(path, name, frame_size, *flags):
    defines = [f"-DINNER={name}", f"-DFRAME_SIZE={frame_size}"]
    return compile_program("profiled_library.c", path, "-shared", "-fPIC", *defines, *flags)


def test_a_library_that_takes_anothers_addresses(tmp_path, profiled):
    libraries = [build_library(tmp_path / f"{name}.so", name, size)
                 for name, size in (("one", 16), ("two", 80))]
    done = perf_record(tmp_path / "perf.data", profiled, "libraries", *libraries)
    assert len(set(done.stdout.split())) == 1
    stacks, _ = report(tmp_path / "perf.data")
    for name in ("one", "two"):
        assert own_part(stacks, name) == ["main", "libraries", "enter", name]


@pytest.mark.parametrize(
    "fate, cause",
    [
        ("missing", "the file was not found"),
        ("replaced", "another build"),
        ("replaced, with no build ID", "has been replaced"),
        ("cut short", "cut short"),
        ("garbage", "known format"),
    ],
)
def test_a_bad_binary_costs_only_its_own_frames(tmp_path, profiled, fate, cause):
    has_id = "no build ID" not in fate
    flags = ["-fno-omit-frame-pointer", f"-Wl,--build-id={'sha1' if has_id else 'none'}"]
    good = build_library(tmp_path / "good.so", "good", 16)
    bad = build_library(tmp_path / "bad.so", "bad", 16, *flags)
    options = ["--call-graph=dwarf"] + ["--buildid-all"] * has_id
    perf_record(tmp_path / "perf.data", profiled, "libraries", good, bad, options=options)
    (tmp_path / "kept").mkdir()
    shutil.copy(bad, tmp_path / "kept")
    if fate == "missing":
        bad.unlink()
    elif fate.startswith("replaced"):
        build_library(tmp_path / "new.so", "impostor", 80, *flags).rename(bad)
    else:
        bad.write_bytes(bad.read_bytes()[:3000] if fate == "cut short" else b"garbage")

    stacks, done = report(tmp_path / "perf.data")
    assert re.search(rf"bad\.so.*{cause}", done.stdout)
    assert own_part(stacks, "good") == ["main", "libraries", "enter", "good"]
    assert samples_in(stacks, "impostor") == 0
    (past_it,) = [stack for stack in through(stacks, "called_back") if "good" not in stack]
    assert past_it[-5:-3] == ("main", "libraries")
    assert re.fullmatch(r"bad\.so\+0x[0-9a-f]+", past_it[-2])

    stacks, done = report(tmp_path / "perf.data", "--symbols", tmp_path / "kept")
    assert own_part(stacks, "bad") == ["main", "libraries", "enter", "bad"]
    assert "missing, replaced or damaged" not in done.stdout


def test_a_sysroot_holds_the_binaries(tmp_path, profiled):
    program = Path(shutil.copy(profiled, tmp_path))
    perf_record(tmp_path / "perf.data", program, "after_exec")
    moved = tmp_path / "root" / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    stacks, _ = report(tmp_path / "perf.data", "--sysroot", tmp_path / "root")
    assert {stack[-2:] for stack in through(stacks, "after_exec")} == {("main", "after_exec")}


def test_a_cut_recording_gives_the_samples_before_the_cut(tmp_path, recording, piped):
    records = split_records(piped)
    middle = len(records) // 2
    middle += next(i for i, (kind, _) in enumerate(records[middle:]) if kind == SAMPLE)
    stacks, done = report_bytes(tmp_path, join_records(records[: middle + 1])[:-100])
    assert sum(stacks.values()) == sum(kind == SAMPLE for kind, _ in records[:middle])
    assert re.search(r"warning: .*made\.data: record at offset 0x\w+: .*cut short", done.stderr)

    whole = recording.read_bytes()
    never_finished = whole[:48] + bytes(8) + whole[56: len(whole) // 2]
    for data in (whole[: len(whole) // 2], never_finished):
        stacks, done = report_bytes(tmp_path, data)
        assert own_part(stacks, "heavy") == ["main", "split", "heavy"]
        assert "cut short" in done.stderr


def test_samples_that_a_filter_dropped_are_not_lost(tmp_path, piped):
    records = [(kind, data) for kind, data in split_records(piped) if kind not in (2, 13)]
    lost, filtered = (struct.pack("<IHHQ", 13, misc, 16, 7) for misc in (0, 1 << 15))
    _, done = report_bytes(tmp_path, join_records(records) + lost + filtered)
    assert "  7 more were lost" in done.stdout


def test_a_damaged_sample_costs_only_itself(tmp_path, piped):
    records = split_records(piped)
    at = next(i for i, (kind, _) in enumerate(records) if kind == SAMPLE)
    records[at] = (SAMPLE, struct.pack("<IHH", SAMPLE, 2, 16) + bytes(8))
    stacks, done = report_bytes(tmp_path, join_records(records))
    assert sum(stacks.values()) == sum(kind == SAMPLE for kind, _ in records) - 1
    assert f"record at offset {len(join_records(records[:at])):#x}" in done.stderr


def with_size(record, size):
    return record[:6] + struct.pack("<H", size) + record[8:]


@pytest.mark.parametrize("size", [0, 7, 1001])
def test_reading_goes_on_after_records_of_a_wrong_size(tmp_path, piped, size):
    records = split_records(piped)
    samples = [i for i, (kind, _) in enumerate(records) if kind == SAMPLE]
    damaged = samples[5::20]
    without = [record for i, record in enumerate(records) if i not in damaged]
    expected, _ = report_bytes(tmp_path, join_records(without))
    for i in damaged:
        records[i] = (SAMPLE, with_size(records[i][1], size))
    stacks, done = report_bytes(tmp_path, join_records(records))
    assert stacks == expected
    assert re.search(r"[\d,]+ bytes of the recording are unreadable", done.stdout)
    unspool("report", "-o", tmp_path / "pipe.folded", "-", input=join_records(records), text=False)
    assert read_folded(tmp_path / "pipe.folded") == expected


def test_a_damaged_compressed_record_leaves_what_came_before(tmp_path, profiled):
    piped = perf_record("-", profiled, "split", options=["-z", "-m64", "--call-graph=dwarf"]).stdout
    records = split_records(piped)
    compressed = [i for i, (kind, _) in enumerate(records) if kind in (COMPRESSED, COMPRESSED2)]
    at = compressed[len(compressed) // 2]
    expected, _ = report_bytes(tmp_path, join_records(records[:at]))
    kind, data = records[at]
    records[at] = (kind, data[:8] + b"\xff" * (len(data) - 8))
    stacks, done = report_bytes(tmp_path, join_records(records))
    assert stacks == expected and stacks.total() > 0
    unreadable = sum(len(records[i][1]) for i in compressed if i >= at)
    assert f"{unreadable:,} bytes of the recording are unreadable" in done.stdout


def test_what_cannot_be_read_is_an_error_with_file_offset_and_cause(tmp_path, recording, piped):
    whole = recording.read_bytes()
    start = struct.unpack_from("<Q", whole, 40)[0]
    cases = [
        (b"", "is empty"),
        (b"some text, but no recording", "this is not a perf recording"),
        (b"2ELIFREP" + whole[8:200], "big-endian"),
        (whole[:60], "header at offset 0x"),
        (whole[:start] + bytes(len(whole) - start), f"offset {start:#x}: its size"),
        (piped[:20], "cut short before its first sample"),
    ]
    for data, message in cases:
        (tmp_path / "bad.data").write_bytes(data)
        done = unspool("report", "-o", tmp_path / "x.folded", tmp_path / "bad.data", status=1)
        assert "bad.data: " in done.stderr and message in done.stderr
        assert [path.name for path in tmp_path.iterdir()] == ["bad.data"]
    assert "no such file" in unspool("report", tmp_path / "absent", status=1).stderr
    assert "the folder holds no .pb.gz files" in unspool("report", tmp_path, status=1).stderr
    unspool("report", status=2)


@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "zstd"])
def test_damaged_copies_end_with_a_result_or_an_error(tmp_path, profiled, options):
    path = tmp_path / "perf.data"
    perf_record(path, profiled, "after_exec", options=[*options, "-F200", "--call-graph=dwarf,512"])
    whole, chance = path.read_bytes(), random.Random(2)
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(chance.choice((1, 8, 64))):
            data[chance.randrange(chance.choice((2000, len(data))))] = chance.randrange(256)
        path.write_bytes(data)
        done = unspool("report", "--no-inline", path, status=None, timeout=10)
        assert done.returncode == 0 or (done.returncode == 1 and "perf.data" in done.stderr)
