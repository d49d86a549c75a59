"""`stack` and `report` on inputs of a usual size and of ten times that.

Each figure is the growth of a cost over the growth of the input, so 1 is linear and 10 quadratic.
"""

import random
import struct
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from harness import ROOT, Bench, Command, measure

sys.path.append(str(ROOT / "tests"))
from support import cores, made_dump, stacks, stepping  # noqa: E402
from support import minidump as md  # noqa: E402
from support.made_recording import CONTEXT_USER, PIPE_START, record, write_recording  # noqa: E402
from support.pt_recording import Recording  # noqa: E402

GROWTH = 10
ALLOWANCE = 1.3  # for noise, and for the larger input outgrowing the CPU's caches
PAGE, BASE = 4096, 1 << 32
HOLE_OFFSET, HOLE_SIZE = 1 << 24, 1 << 31
RSP_OFFSET = 152
MMAP, EXIT, FORK, SAMPLE = 1, 4, 7, 9

# Writes an input with so many of something into a folder, and returns the command that reads it.
Maker = Callable[[Path, int], Command]


def shuffled(count: int) -> list[int]:
    return random.Random(count).sample(range(count), count)


def stack_command(folder: Path, contents: bytes) -> Command:
    (folder / "input").write_bytes(contents)
    return ["stack", "--json", folder / "input"]


def dump_command(folder: Path, dump: md.Minidump) -> Command:
    return ["stack", "--json", dump.write(folder / "input")]


def threads_in_minidump(folder: Path, count: int) -> Command:
    """Copies of a real thread, each with a stack of its own."""
    program = stacks.build("crashes.c", "x86_64", "-static")
    dump = md.Minidump(stacks.lldb_minidump(program, "abort", folder).read_bytes())
    ((_, _, address, size, offset, *context),) = dump.entries(md.THREADS, md.THREAD)
    stack, registers = dump.at(size, offset)[:2048], bytearray(dump.at(*context))
    (sp,) = struct.unpack_from("<Q", registers, RSP_OFFSET)
    threads = []
    for index in shuffled(count):
        start = BASE + index * (1 << 20)
        struct.pack_into("<Q", registers, RSP_OFFSET, start + sp - address)
        threads.append((index, 0, start, *dump.add(stack), *dump.add(registers)))
    dump.set_entries(md.THREADS, md.THREAD, threads)
    del dump.streams[md.EXCEPTION]
    return dump_command(folder, dump)


def modules_in_minidump(folder: Path, count: int) -> Command:
    """One stack runs through all of them, and none of their files is found."""
    code, stack = made_dump.CODE, made_dump.STACK
    chain = b"".join(struct.pack("<QQ", stack + 16 * (depth + 1), code * (index + 1) + 8)
                     for depth, index in enumerate(shuffled(count)))
    registers = made_dump.context("arm64", pc=code, sp=stack, fp=stack)
    names = [f"/absent/lib{index}.dylib" for index in range(count)]
    return dump_command(folder, made_dump.one_thread("macos", "arm64", registers, chain, names))


def mappings_in_minidump(folder: Path, count: int) -> Command:
    dump = made_dump.one_thread("linux", "amd64", made_dump.context("amd64"))
    starts = [BASE + index * PAGE for index in range(count)]
    dump.streams[md.LINUX_MAPS] = "".join(
        f"{start:x}-{start + PAGE:x} {'r-xp' if start // PAGE % 2 else 'rw-p'} 0 00:00 0\n"
        for start in starts).encode()
    ranges = [(starts[index], *dump.add(bytes(8))) for index in shuffled(count)]
    dump.set_entries(md.MEMORY, md.RANGE, ranges)
    return dump_command(folder, dump)


def mappings_in_core(folder: Path, count: int) -> Command:
    """Five for each module, of which one is code."""
    starts = [BASE + index * PAGE for index in range(count)]
    files = [(start, start + PAGE, f"/absent/lib{i // 5}.so") for i, start in enumerate(starts)]
    loads = [(cores.CODE_FLAGS if i % 5 == 1 else cores.DATA_FLAGS, start, PAGE, b"")
             for i, start in enumerate(starts)]
    notes = [cores.thread_note(1, BASE + PAGE, 0), cores.files_note(files)]
    return stack_command(folder, cores.made_core(notes, loads))


def threads_in_core(folder: Path, count: int) -> Command:
    starts = [BASE + index * PAGE for index in range(count)]
    notes = [cores.thread_note(tid, PAGE, start, start) for tid, start in enumerate(starts)]
    loads = [(cores.DATA_FLAGS, start, PAGE, struct.pack("<QQ", 0, PAGE + 8)) for start in starts]
    code = (cores.CODE_FLAGS, PAGE, PAGE, b"")
    return stack_command(folder, cores.made_core(notes, [code, *loads]))


def report_command(folder: Path, *arguments: str | Path) -> Command:
    outputs = [f"--output={folder}/out.{kind}" for kind in ("folded", "html", "pb.gz", "json")]
    return ["report", *outputs, *arguments]


def command_for_records(folder: Path, records: list[bytes]) -> Command:
    (folder / "input").write_bytes(PIPE_START + b"".join(records))
    return report_command(folder, folder / "input")


def mapping(pid: int, index: int, path: str) -> bytes:
    fields = struct.pack("<IIQQQ", pid, pid, BASE + 2 * index * PAGE, PAGE, PAGE)
    return record(MMAP, fields + f"{path}\0".encode())


def sample(pid: int, index: int, time: int) -> bytes:
    pc = BASE + 2 * index * PAGE
    return record(SAMPLE, struct.pack("<QIIQQQQ", pc, pid, pid, time, 2, CONTEXT_USER, pc))


def samples_in_recording(folder: Path, count: int) -> Command:
    """Most have a stack that no other has."""
    chance = random.Random(count)
    names = [b"function%d" % index for index in range(1000)]
    samples = [(1, 1, [*range(12), *chance.choices(range(1000), k=3)]) for _ in range(count)]
    return report_command(folder, *write_recording(folder, names, {(1, 1): b"app"}, samples))


def mappings_in_recording(folder: Path, count: int) -> Command:
    return command_for_records(folder, [mapping(1, index, "//anon") + sample(1, index, time)
                                        for time, index in enumerate(shuffled(count))])


def modules_in_recording(folder: Path, count: int) -> Command:
    return command_for_records(folder, [
        mapping(1, index, f"/absent/lib{index}.so") + sample(1, index, time)
        for time, index in enumerate(shuffled(count))])


def processes_in_recording(folder: Path, count: int) -> Command:
    """Each is forked from one with 500 mappings, and adds its own."""
    records = [mapping(1, index, "/absent/lib.so") for index in range(500)]
    for pid in range(2, count + 2):
        task = struct.pack("<4IQ", pid, 1, pid, 1, 0)
        records += [record(FORK, task), mapping(pid, 500, "//anon"), sample(pid, 0, pid),
                    record(EXIT, task)]
    return command_for_records(folder, records)


@cache
def brief_run(folder: Path) -> list:
    return stepping.step_through_brief_run(folder)


def threads_in_trace(folder: Path, count: int) -> Command:
    """Each has a trace of its own, and they take turns."""
    events = brief_run(folder.parent)
    steps = [event for event in events if isinstance(event, stepping.Step)][:8]
    recording = Recording(per_cpu=False)
    recording.name(steps[0].tid, "traced")
    recording.play(event for event in events if isinstance(event, stepping.Mapped))
    recording.pid_of |= dict.fromkeys(range(1, count + 1), steps[0].tid)
    for step in steps:
        for tid in range(1, count + 1):
            recording.run(stepping.Step(tid, step.pc, 0, 0, None, 0, 0))
    return report_command(folder, recording.write(folder / "input"))


CASES: list[tuple[Maker, int]] = [
    (threads_in_minidump, 3000),
    (modules_in_minidump, 1600),
    (mappings_in_minidump, 6500),
    (threads_in_core, 3000),
    (mappings_in_core, 6500),
    (samples_in_recording, 20_000),
    (mappings_in_recording, 6500),
    (modules_in_recording, 1600),
    (processes_in_recording, 3000),
    (threads_in_trace, 800),
]


def compare_sizes(bench: Bench, make: Maker, usual: int) -> None:
    costs = []
    for count in (usual, usual * GROWTH):
        folder = bench.scratch / f"{make.__name__}-{count}"
        folder.mkdir()
        costs.append(measure([bench.unspool, *make(folder, count)]))
    small, large = costs
    what = f"{usual * GROWTH:,} {make.__name__.replace('_', ' ')}"
    bench.at_most(f"{what}: {large.cpu:.3f} s of CPU", large.cpu / small.cpu / GROWTH, ALLOWANCE)
    bench.at_most(f"{what}: {large.peak_mb:.0f} MB", large.peak_mb / small.peak_mb / GROWTH, 1)


def open_sparse_core(bench: Bench) -> None:
    core = stacks.crash(stacks.build("crashes.c"), "sort", bench.scratch)
    contents = core.read_bytes()
    hole = (cores.PT_LOAD, cores.DATA_FLAGS, HOLE_OFFSET, BASE, 0, HOLE_SIZE, HOLE_SIZE, PAGE)
    with core.open("wb") as file:
        file.write(cores.with_segments(contents, [*cores.segments(contents), hole]))
        file.truncate(HOLE_OFFSET + HOLE_SIZE)
    cost = measure([bench.unspool, "stack", core])
    bench.at_most(f"a sparse core of {core.stat().st_size / 1e9:.1f} GB, MB", cost.peak_mb, 100)


def run(bench: Bench) -> None:
    for make, usual in CASES:
        compare_sizes(bench, make, usual)
    open_sparse_core(bench)
