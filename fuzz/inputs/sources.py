"""Dumps, cores, perf recordings and processor traces. Their programs are in bin/."""

import json
import shutil
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input
from support import causes, cores, lesser_streams, made_dump, perf_records, stacks
from support import minidump as md
from support.arm_recording import recording_of_core
from support.made_recording import PIPE_START, record, write_recording
from support.profiles import MAY_SAMPLE, perf_record
from support.pt_recording import record_run
from support.run import compile_program, run
from support.stepping import step_through_brief_run

MISCELLANY, BREAKPAD_THREADS, BREAKPAD_ASSERTION = 15, 0x47670001, 0x47670002
MMAP, LOST, COMM, SAMPLE = 1, 2, 3, 9
KALLSYMS = "ffffffff81000000 T _text\nffffffff81001000 T do_syscall_64\n"


def places(folder: Path) -> list[str | Path]:
    """The C library is left out, since reading its debug file would take most of each run."""
    return ["--symbols", folder / "bin", "--sysroot", folder]


def dump_input(path: Path, name: str, target: str) -> Input:
    commands = [["stack", *style, *places(path.parent), "{}"] for style in ([], ["--json"])]
    return Input(path, name, [target], commands)


def recording_input(path: Path, name: str, target: str) -> Input:
    options = [*places(path.parent), "--kallsyms", path.parent / "kallsyms"]
    commands = [["report", *options, "-o", f"{{folder}}/profile.{extension}", "{}"]
                for extension in ("folded", "html", "pb.gz", "json")]
    return Input(path, name, [target], commands)


def write(path: Path, contents: bytes) -> Path:
    path.write_bytes(contents)
    return path


def made_minidump(system: str, cpu: str) -> md.Minidump:
    """With every stream that is read, and a chain of frame pointers."""
    code, stack = made_dump.CODE, made_dump.STACK
    names = dict.fromkeys(["pc", "eip", "rip"], code + 0x1000)
    names |= dict.fromkeys(["sp", "esp", "rsp", "fp", "ebp", "rbp"], stack)
    registers = made_dump.context(cpu, **names)[:1232]
    words = struct.pack("<4Q" if "64" in cpu else "<4I", stack + 16, 2 * code + 0x2004, 0, 0x50010)
    dump = made_dump.one_thread(system, cpu, registers, words, ("app", "wow64.dll"))
    codeview = dump.add(b"RSDS" + bytes(range(20)) + b"app.pdb\0")
    modules = [(*entry[:4], *codeview) for entry in dump.entries(md.MODULES, md.MODULE)]
    dump.set_entries(md.MODULES, md.MODULE, modules)
    number = 0xC0000005 if system == "windows" else 11
    dump.set_exception(1, number, 1, (1, 16), context=dump.add(registers))
    dump.set_entries(md.THREAD_NAMES, struct.Struct("<IQ"), [(1, dump.add_string("\U0001f600"))])
    dump.streams |= {
        md.MEMORY_64: struct.pack("<4Q", 1, dump.add(words)[1], made_dump.TEB + 0x1488, 16),
        md.UNLOADED_MODULES: struct.pack("<3IQI8xI", 12, 24, 1, 0x50000, 99, dump.add_string("x")),
        MISCELLANY: struct.pack("<6I", 24, 1, 77, 0, 0, 0),
        BREAKPAD_THREADS: struct.pack("<3I", 3, 2, 1),
        BREAKPAD_ASSERTION: "size > 0".encode("utf-16-le").ljust(776, b"\0"),
    }
    walk = [(code + 0x1000, stack, 0, 1), (code + 0x1100, stack + 8, 1, 0),
            (code, stack + 24, 3, 4)]
    frames = dump.add(b"".join(struct.pack("<2Q2H", *frame) for frame in walk))
    dump.streams |= {md.WALKS: struct.pack("<5I", 1, 1, 1, *frames), md.RUNTIME_MEMORY: bytes(4)}
    lesser_streams.add_all(dump)
    code_range = (code + 0x1000, *dump.add(bytes.fromhex("ff54c808 000040f9")))
    dump.set_entries(md.MEMORY, md.RANGE, [code_range])
    return dump


def dumps(folder: Path, program: Path) -> Iterator[Input]:
    original = stacks.lldb_minidump(program, "sort thread", folder)
    yield dump_input(original, "minidump", "minidump")
    for system, cpu in [("windows", "x86"), ("windows", "amd64"), ("macos", "arm64"),
                        ("linux", "arm"), ("linux", "old arm64")]:
        path = made_minidump(system, cpu).write(folder / f"{system}-{cpu.replace(' ', '-')}.dmp")
        yield dump_input(path, "minidump", "minidump")
    extra = {"ModuleSignatureInfo": '{"Example": ["app", "x"]}', "CPUMicrocodeVersion": "0x2f",
             "ThreadIdNameMapping": '1:"main",2:"worker",'}
    yield Input(write(folder / "dump.extra", json.dumps(extra).encode()), "extra", ["extra_file"])

    dump = md.Minidump(original.read_bytes())
    dump.set_entries(md.THREADS, md.THREAD, sorted(dump.entries(md.THREADS, md.THREAD)))
    lines = made_dump.as_microdump(dump, stacks.report(*places(folder), original))
    for name, prefix in [("plain.log", ""), ("android.log", "F google-breakpad: ")]:
        text = "".join(f"{prefix}{line}\n" for line in lines)
        yield dump_input(write(folder / name, text.encode()), "microdump", "microdump")


def crashes(folder: Path) -> Iterator[Input]:
    for cpu, how in [("x86_64", "sort thread"), ("x86", "handler"), ("aarch64", ""), ("arm", "")]:
        program = shutil.copy(stacks.build("crashes.c", cpu), folder / "bin" / f"crashes-{cpu}")
        (folder / cpu).mkdir()
        original = stacks.crash(program, how, folder / cpu, cpu)
        core = cores.trimmed(original.read_bytes())
        yield dump_input(write(folder / f"{cpu}.core", core), "ELF-core", "core")
        if cpu == "x86_64":
            path = write(folder / "without-files.core", core.replace(b"ELIFCORE", b"NONECORE"))
            yield dump_input(path, "ELF-core", "core")
            for compressor in ("zstd", "lz4", "xz", "gzip"):
                packed = run(compressor, "-c", input=core, text=False).stdout
                path = write(folder / f"core.{compressor}", packed)
                yield dump_input(path, "compressed-core", "spool")
            yield from dumps(folder, program)
        elif cpu != "x86":
            recording = recording_of_core(original, program, cpu, b"aarch64")
            yield recording_input(write(folder / f"{cpu}.data", recording), "perf.data", "perf")


def crashes_with_causes(folder: Path) -> Iterator[Input]:
    """The programs are static, so that their libraries' code and names are at hand."""
    for number, (dump, _) in enumerate(causes.specimens().values()):
        yield dump_input(dump.write(folder / f"cause-{number}.dmp"), "minidump", "minidump")
    for source, compiler, ways in [
        ("causes.c", "musl-gcc", ["assertion", "handled_write", "division", "forbidden_call"]),
        ("throws.cpp", "g++", ["member", "rethrown"]),
    ]:
        program = compile_program(source, folder / "bin" / Path(source).stem, "-static", "-s", "-w",
                                  "-Wl,--build-id", compiler=compiler)
        for way in ways:
            (folder / way).mkdir()
            core = cores.trimmed(stacks.crash(program, way, folder / way).read_bytes())
            yield dump_input(write(folder / f"{way}.core", core), "ELF-core", "core")


def recordings(folder: Path) -> Iterator[Input]:
    samples = [(7, 7, [0, 1]), (7, 8, [0, 1, 1])]
    path = write_recording(folder, [b"outer", b"inner"], {(7, 7): b"a", (7, 8): b"b"}, samples)[-1]
    yield recording_input(path, "perf.data", "perf")
    for name, contents in perf_records.specimens().items():
        yield recording_input(write(folder / f"{name}.data", contents), "perf.data", "perf")
    if not MAY_SAMPLE:
        print("perf events are forbidden, so no input is one that perf wrote", file=sys.stderr)
        return
    program = compile_program("profiled.c", folder / "bin" / "profiled", "-g")
    copies = ["-F120", "--call-graph=dwarf,1024"]
    for name, event, options in [
        ("copies", "cpu-clock:u", copies),
        ("compressed", "cpu-clock:u", [*copies, "-z", "--buildid-mmap"]),
        ("chains", "{cpu-clock,task-clock}:S", ["-F50", "-g", "-d", "--sample-cpu"]),
    ]:
        mode = "split" if name == "chains" else "family"  # a group does not follow children
        perf_record(folder / f"{name}.data", program, mode, options=options, event=event)
        yield recording_input(folder / f"{name}.data", "perf.data", "perf")
    for name, options in [("piped", copies), ("piped-compressed", [*copies, "-z"])]:
        piped = perf_record("-", program, "family", options=options).stdout
        yield recording_input(write(folder / f"{name}.data", piped), "perf.data", "perf")


def under_wine(folder: Path) -> Iterator[Input]:
    """A Windows program as Wine maps it: a header from the file, then anonymous sections."""
    program = folder / "bin" / "app.exe"
    compile_program("empty_main.c", program, "-s", compiler="x86_64-w64-mingw32-gcc")
    image, other, stack, page = 0x140000000, 0x150000000, 0x10000, cores.PAGE
    files = [(image, image + page, "/app.exe"), (other, other + page, "/copy/app.exe")]
    loads = [(cores.DATA_FLAGS, stack, page, struct.pack("<Q", other + 0x1100) * 32),
             (cores.DATA_FLAGS, image, page, program.read_bytes()[:1024])]
    core = cores.made_core([cores.thread_note(1, image + 0x1200, stack), cores.files_note(files)],
                           loads)
    yield dump_input(write(folder / "wine.core", core), "ELF-core", "core")

    records = [
        record(MMAP, struct.pack("<IIQQQ", 1, 1, start, size, 0) + path)
        for start, size, path in [(image, 16 * page, b"//anon\0"), (image, page, b"/app.exe\0"),
                                  (image + page, page, b"//anon\0")]
    ]
    records.append(record(COMM, struct.pack("<II", 1, 1) + b"app.exe\0"))
    records.append(record(LOST, struct.pack("<QQ", 0, 3)))
    records.append(record(SAMPLE, struct.pack("<QIIQQQ", 0, 1, 1, 1, 1, image + 0x1200)))
    path = write(folder / "wine.data", PIPE_START + b"".join(records))
    yield recording_input(path, "perf.data", "perf")


def traces(folder: Path) -> Iterator[Input]:
    events = step_through_brief_run(folder / "bin")
    per_cpu = record_run(events, psb_period=64, quantum=300)
    per_thread = record_run(events, per_cpu=False, has_times=False, psb_period=64)
    per_thread.lose_trace_here(events[0].tid)
    for path in (
        per_cpu.write(folder / "per-cpu.data", per_cpu.chunks(101)),
        per_cpu.write(folder / "snapshots.data", per_cpu.chunks(201), is_snapshot=True),
        record_run(events, psb_period=64, traces_kernel=True).write(folder / "with-kernel.data"),
        write(folder / "per-thread.data", per_thread.piped()),
    ):
        yield recording_input(path, "processor-trace", "processor_trace")


def build(folder: Path) -> Iterator[Input]:
    (folder / "bin").mkdir()
    (folder / "kallsyms").write_text(KALLSYMS)
    yield from crashes(folder)
    yield from crashes_with_causes(folder)
    yield from recordings(folder)
    yield from under_wine(folder)
    yield from traces(folder)
