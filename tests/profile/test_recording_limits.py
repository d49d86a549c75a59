"""Recordings that ask for more than their size supports, and memory that runs out."""

import ctypes
import re
import struct

import pytest
from support import stepping
from support.made_recording import PIPE_START, record, write_recording
from support.profiles import needs_perf_events, perf_record, read_folded
from support.pt_recording import FORK, Recording, record_run
from support.run import peak_mb, run, tool, unspool

MMAP, COMM, THROTTLE, SAMPLE, MMAP2, BUILD_ID, COMPRESSED = 1, 3, 5, 9, 10, 67, 81


def compressed(records, times):
    """One record that expands to the records, so many times over."""
    zstd = ctypes.CDLL("libzstd.so.1")
    frame = ctypes.create_string_buffer(1 << 16)
    size = zstd.ZSTD_compress(frame, ctypes.c_size_t(len(frame)), records,
                              ctypes.c_size_t(len(records)), 3)
    return struct.pack("<IHH", COMPRESSED, 0, 8 + size * times) + frame.raw[:size] * times


def piped(folder, records):
    (folder / "made.data").write_bytes(PIPE_START + records)
    return folder / "made.data"


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brief")
    return folder, stepping.step_through_brief_run(folder)


def test_one_compressed_record_is_not_held_in_memory_whole(tmp_path):
    sample = record(SAMPLE, struct.pack("<QIIQQ", 0x1000, 1, 1, 1, 0).ljust(65_520, b"\0"))
    path = piped(tmp_path, compressed(sample * 256, 15))
    memory, done = peak_mb("report", path)
    assert "3,840 samples" in done.stdout and memory < 150  # of 250


def test_records_that_expand_without_end_are_refused(tmp_path):
    path = piped(tmp_path, compressed(record(THROTTLE, b"") * 2**21, 8) * 100)
    done = unspool("report", path, status=1)
    assert re.search(r"made\.data: record at offset 0x\w+: .*8192 times their size", done.stderr)


@pytest.mark.parametrize("has_build_id", [False, True])
def test_a_file_that_many_containers_lack_is_reported_once(tmp_path, has_build_id):
    records = [record(BUILD_ID, bytes(4) + b"i" * 20 + bytes(4) + b"/absent.so\0")] * has_build_id
    for pid in range(1, 31):
        device = pid % 3
        fields = struct.pack("<II3QIIQQII", pid, pid, 0x1000, 0x1000, 0x1000, 0, device, 7, 0, 5, 2)
        records.append(record(MMAP2, fields + b"/absent.so\0"))
        records.append(record(SAMPLE, struct.pack("<QIIQQ", 0x1000, pid, pid, pid, 0)))
    path = piped(tmp_path, b"".join(records))
    assert unspool("report", path).stdout.count("the file was not found") == 1


def test_more_binaries_than_any_machine_has_are_refused(tmp_path):
    mappings = b"".join(
        record(MMAP, struct.pack("<IIQQQ", 1, 1, number << 12, 0x1000, 0x1000) + b"/%x\0" % number)
        for number in range(1, 262_146))
    path = piped(tmp_path, mappings)
    assert "more than 262144 different binaries" in unspool("report", path, status=1).stderr


def test_a_trace_does_not_keep_all_that_its_records_expand_to(brief, tmp_path):
    name = record(COMM, struct.pack("<II", 1, 1) + b"name".ljust(65_000, b"\0"))
    (tmp_path / "trace").write_bytes(record_run(brief[1]).piped() + compressed(name * 256, 17))
    assert "more than 256 MiB" in unspool("report", tmp_path / "trace", status=1).stderr


def test_forks_of_a_deep_stack_copy_only_so_many_frames(brief, tmp_path):
    events = brief[1]
    steps = [event for event in events if isinstance(event, stepping.Step)]
    calls = [step for step in steps if step.kind == stepping.CALL]
    recursive = next(a for a, b in zip(calls, calls[1:]) if a.pc == b.pc)
    start = next(i for i, event in enumerate(events) if event is recursive)
    length = next(i for i, step in enumerate(events[start + 1:], 1) if step.pc == recursive.pc)
    recording = record_run(events[:start] + events[start:start + length] * 4000)
    parent = recursive.tid
    recording.switch_out(parent, recursive.pc)
    children = range(1, 401)
    for child in children:
        recording.pid_of[child] = child
        recording.task(FORK, child, parent)
    for child in (children[0], *children[-20:]):
        recording.run(stepping.Step(child, recursive.pc, 0, 0, stepping.CALL, 0, 0, recursive.next))
        recording.switch_out(child, recursive.next.pc)
    summary = unspool("report", recording.write(tmp_path / "forks")).stdout
    assert 18 <= int(re.search(r"(\d+) instructions incomplete: depth limit", summary)[1]) <= 20


def test_the_search_for_a_mapping_shortens_once_it_has_been_long_in_vain(brief, tmp_path):
    def instructions(stray_entries):
        events = [event for event in brief[1] if event.tid == brief[1][0].tid]
        tid = events[0].tid
        recording = Recording(per_cpu=False, has_times=False)
        recording.pid_of[tid] = tid
        for _ in range(20_000):
            recording.name(tid + 1, "other")
        for _ in range(stray_entries):
            recording.run(stepping.Step(tid, 0x1000, 0, 0, None, 0, 0))
        path = recording.play(events).write(tmp_path / "trace")
        unspool("report", "-o", tmp_path / "trace.folded", path)
        return read_folded(tmp_path / "trace.folded").total()

    assert instructions(100) > 1000 and instructions(2000) == 0


def starve(path, folder):
    """How many of the failures were reported. The folder has the binaries."""
    return int(run(tool("starve"), "report", path, path.parent, folder).stdout)


def test_any_allocation_may_fail_in_a_trace(brief, tmp_path):
    assert starve(record_run(brief[1]).write(tmp_path / "trace"), brief[0]) > 100


def test_any_allocation_may_fail_with_generated_code(tmp_path):
    samples = [(1, 1, [0, 1]), (1, 2, [1, 1, 0])]
    path = write_recording(tmp_path, [b"a", b"b"], {(1, 1): b"x", (1, 2): b"y"}, samples)[-1]
    assert starve(path, tmp_path) > 50


@needs_perf_events
def test_any_allocation_may_fail_in_what_perf_recorded(profiled, tmp_path):
    options = ["-z", "-F200", "--call-graph=dwarf,1024"]
    perf_record(tmp_path / "perf.data", profiled, "family", options=options)
    assert starve(tmp_path / "perf.data", profiled.parent) > 100
