"""`report` writes the same bytes however many threads share its work."""

import os
import random
import resource

import pytest
from support.perf_records import CONTEXT_KERNEL, CONTEXT_USER, KERNEL, KERNEL_CODE, Recording
from support.profiles import needs_perf_events, read_folded
from support.run import PERF_RECORD, UNSPOOL, run, unspool

OUTPUTS = ["x.folded", "x.html", "x.json", "x.pb.gz", "x.svg"]
MANY_JOBS = 2 * os.cpu_count() + 1
NODES_OF_A_TALLY, BYTES_OF_A_BLOCK, BYTES_FOR_A_PAGER = 32_000, 256 << 10, 16 << 20


def forbid_threads():
    """A thread's stack is as large as this limit, which is more than the kernel will commit."""
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 39, 1 << 39))


def written(folder, recording, outputs, *options, **run_options):
    """The summary, the warnings and the outputs."""
    arguments = [word for name in outputs for word in ("-o", folder / name)]
    done = unspool("report", *options, *arguments, recording, **run_options)
    return [done.stdout, done.stderr, *((folder / name).read_bytes() for name in outputs)]


@pytest.fixture(scope="module")
def compiling(tmp_path_factory):
    """A compiler has many distinct stacks."""
    folder = tmp_path_factory.mktemp("compiling")
    (folder / "a.cpp").write_text("#include <map>\n#include <string>\n"
                                  "int f(std::map<std::string, int> m) { return m[\"a\"]; }\n")
    run(*PERF_RECORD, "-qN", "--no-bpf-event", "-ecpu-clock:u", "-F8000",
        "--call-graph=dwarf,8192", "-o", folder / "perf.data", "--",
        "g++", "-O2", "-c", folder / "a.cpp", "-o", folder / "a.o")
    return folder / "perf.data"


@needs_perf_events
@pytest.mark.parametrize("outputs, options", [(OUTPUTS, []), (["x.folded"], ["--no-inline"])])
def test_a_compiler_s_recording(tmp_path, compiling, outputs, options):
    alone = written(tmp_path, compiling, outputs, *options, "--jobs=1")
    assert len(alone[2]) > BYTES_OF_A_BLOCK
    assert written(tmp_path, compiling, outputs, *options, f"--jobs={MANY_JOBS}") == alone


@needs_perf_events
def test_a_program_with_lines_and_inlines(tmp_path):
    """Two threads then share the look-ups."""
    run(*PERF_RECORD, "-qN", "--no-bpf-event", "-ecpu-clock:u", "-F20000",
        "--call-graph=dwarf,4096", "-o", tmp_path / "perf.data", "--",
        UNSPOOL, "dump-syms", UNSPOOL, "-o", tmp_path / "unspool.sym")
    alone, shared = (written(tmp_path, tmp_path / "perf.data", ["x.json", "x.pb.gz"], jobs)
                     for jobs in ("--jobs=1", f"--jobs={MANY_JOBS}"))
    assert b"line_machine.h" in alone[2]
    assert shared == alone


def test_many_tallies_among_which_the_kernel_changes(tmp_path):
    """A tally that is named on another thread must not see a kernel module that came after it."""
    chance, recording = random.Random(1), Recording()
    recording.map(0x10000, 0x1000, 0, "/nowhere/program")
    sample_count, depth = 8 * NODES_OF_A_TALLY // 100, 100
    for index in range(sample_count):
        if index % 300 == 0:
            recording.map(KERNEL_CODE, 0x1000, 0, f"/nowhere/module{index}.ko", KERNEL)
        chain = [0x10001 + place for place in chance.choices(range(50), k=depth)]
        recording.sample(KERNEL_CODE, [CONTEXT_KERNEL, KERNEL_CODE, CONTEXT_USER, *chain])
        recording.records[-1] = padded(recording.records[-1], BYTES_FOR_A_PAGER // 2000)
    path = recording.write(tmp_path)
    assert path.stat().st_size > BYTES_FOR_A_PAGER

    outputs = ["x.folded", "x.json"]
    alone = written(tmp_path, path, outputs, "--jobs=1")
    stacks = read_folded(tmp_path / "x.folded")
    assert len(stacks) == sample_count and len({stack[-1] for stack in stacks}) > 4
    assert written(tmp_path, path, outputs, f"--jobs={MANY_JOBS}") == alone
    assert written(tmp_path, path, outputs, f"--jobs={MANY_JOBS}",
                   preexec_fn=forbid_threads) == alone


def padded(record, size):
    """A reader passes over what follows the fields that it knows."""
    size -= size % 8
    return record[:6] + size.to_bytes(2, "little") + record[8:].ljust(size - 8, b"\0")


def test_a_full_disk_is_reported_from_any_thread(tmp_path):
    recording = Recording()
    for index in range(2000):
        recording.sample(0x10000, [CONTEXT_USER, *range(index, index + 50)])
    path = recording.write(tmp_path)
    assert len(written(tmp_path, path, ["x.folded"])[2]) > 3 * BYTES_OF_A_BLOCK
    (tmp_path / "full.folded").symlink_to("/dev/full")
    for jobs in (1, MANY_JOBS):
        done = unspool("report", f"--jobs={jobs}", "-o", tmp_path / "full.folded", "-o",
                       tmp_path / "x.json", path, status=1)
        assert "full.folded" in done.stderr and "No space left" in done.stderr
        assert "x.json" not in done.stderr
        done = run("sh", "-c", '"$@" >/dev/full', "sh", UNSPOOL, "report", f"--jobs={jobs}", "-o",
                   "-", path, status=1)
        assert done.stderr.count("standard output cannot be written") == 1
        assert "No space left" in done.stderr
