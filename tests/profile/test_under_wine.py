"""Profiles, stacks and dumps of Windows programs under Wine, built without frame pointers."""

import json
import random
import shutil
import struct
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from support import wine
from support.profiles import needs_perf_events, own_part, report, samples_in, through
from support.run import PERF_RECORD, PROGRAMS, compile_program, run, unspool
from support.stacks import functions, is_exact, outline, report_of_dump
from support.stacks import report as stack_report

EXIT_STATUS = 7
PE_SIGNATURE_POINTER, SIZE_OF_IMAGE = 0x3C, 80
BUILDS = ["gcc-x86_64", "gcc-i686", "clang-x86_64", "clang-i686"]
EITHER_WIDTH = ["gcc-x86_64", "gcc-i686"]
WAITING = ["BaseThreadInitThunk", "waiter", "WaitForSingleObject"]


@pytest.fixture(scope="module", autouse=True)
def server():
    with wine.running_server():
        yield


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Their names are longer than the kernel keeps."""
    folder = tmp_path_factory.mktemp("windows")
    built = {name: folder / f"busy-built-by-{name}.exe" for name in BUILDS}
    for name, output in built.items():
        compiler, cpu = name.split("-")
        target = f"{cpu}-w64-mingw32"
        flags = [f"--target={target}", f"-L/usr/lib/gcc/{target}/12-win32", "-fuse-ld=lld"]
        flags += ["-gcodeview", f"-Wl,--pdb={output.with_suffix('.pdb')}"]
        flags += [f"-Wl,-Xlink=/pdbaltpath:D:\\build\\{output.stem}.pdb"]
        compiler, flags = (f"{target}-gcc", []) if compiler == "gcc" else ("clang-19", flags)
        compile_program("windows_busy.c", output, "-g", "-ldbghelp", *flags, compiler=compiler)
    return built


@contextmanager
def started(program):
    """These loaders keep their process id."""
    loader = wine.WINE_64 if "x86_64" in program.name else "wine"
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen([loader, program, "100000"], env=wine.environment(), **streams) as child:
        try:
            assert child.stdout.readline().strip() == b"ready"
            yield child.pid
        finally:
            child.kill()


def check_work(stacks, program):
    assert {stack[0] for stack in through(stacks, "sort_numbers")} == {program.name}
    sorting = Counter({stack: count for stack, count in stacks.items() if "sort_numbers" in stack})
    assert own_part(sorting, "qsort") == ["main", "sort_numbers", "qsort"]
    assert {stack[-2:] for stack in through(stacks, "worker")} == {
        ("BaseThreadInitThunk", "worker")
    }


@needs_perf_events
@pytest.mark.parametrize("build", BUILDS)
def test_samples_reach_the_root_and_have_names(tmp_path, programs, build):
    program = programs[build]
    # The program outlasts the recorder's first reading of Wine's libraries, even from a busy disk.
    stacks = wine.record(tmp_path, "-F2000", "wine", program, 2500, status=EXIT_STATUS)
    check_work(stacks, program)
    assert min(wine.windows_side_figures(stacks, program.name)) >= 0.99
    served = {stack[2] for stack in stacks if stack[1] == "[incomplete: Wine system call]"}
    assert {"NtAllocateVirtualMemory", "NtFreeVirtualMemory"} & served


@pytest.mark.parametrize("build", BUILDS)
def test_sampling_by_the_clock_crosses_system_calls(tmp_path, programs, build):
    program = programs[build]
    stacks = wine.record(tmp_path, "--wall", "wine", program, 500, status=EXIT_STATUS)
    check_work(stacks, program)
    print(f"{build}: {stacks.total()} samples, {wine.share(stacks, wine.is_complete):.2%} rooted")
    assert wine.share(stacks, wine.is_complete) >= 0.99
    waiting = max((stack for stack in stacks if "waiter" in stack), key=stacks.get)
    assert waiting[waiting.index(WAITING[0]):][:3] == tuple(WAITING) and "read" in waiting


def test_a_window_procedure_leads_back_through_the_unix_side(tmp_path):
    program = tmp_path / "callback.exe"
    compile_program("windows_callback.c", program, compiler="x86_64-w64-mingw32-gcc")
    stacks = wine.record(tmp_path, "--wall", "-F200", wine.WINE_64, program)
    stack = max((stack for stack in stacks if "on_message" in stack), key=stacks.get)
    expected = ["RtlUserThreadStart", "create_window", "KeUserModeCallback", "on_message"]
    assert [frame for frame in stack if frame in expected] == expected


@pytest.mark.parametrize("cpu", ["x86_64", "i686"])
def test_a_call_into_a_unix_library(tmp_path, cpu):
    program = tmp_path / "asks.exe"
    compile_program("windows_unix_call.c", program, "-lws2_32", compiler=f"{cpu}-w64-mingw32-gcc")
    stacks = wine.record(tmp_path, "--wall", "wine", program)
    inside = Counter({s: n for s, n in stacks.items() if s[0] == "asks.exe" and "uname" in s[-2:]})
    assert own_part(inside, "ask_for_name") == ["main", "ask_for_name"]
    assert wine.share(inside, lambda stack: "ask_for_name" in stack) > 0.9


@needs_perf_events
@pytest.mark.parametrize("options", [(), ("-d",)], ids=["plain", "with data mappings"])
@pytest.mark.parametrize("build", EITHER_WIDTH)
def test_a_recording_by_perf(tmp_path, programs, build, options):
    program = shutil.copy(programs[build], tmp_path / "renamed-and-then-moved.exe")
    data = tmp_path / "perf.data"
    flags = ["-qN", "--no-bpf-event", "-F1000", "-ecpu-clock:u", "--call-graph=dwarf", "-m2M"]
    command = [*PERF_RECORD, *flags, *options, "-o", data, "wine", program, 400]
    wine.run_in_prefix(*command, status=EXIT_STATUS)
    check_work(report(data)[0], program)
    if options:
        return
    (tmp_path / "elsewhere").mkdir()
    program.rename(tmp_path / "elsewhere" / program.name)
    check_work(report(data, "--symbols", tmp_path / "elsewhere")[0], program)
    stacks, done = report(data)
    assert f"{program.name}: the file was not found" in done.stdout
    assert any(stack[-1].startswith(f"{program.name}+0x") for stack in stacks)


@needs_perf_events
def test_an_image_with_false_sizes_or_damaged_headers(tmp_path, programs):
    program = shutil.copy(programs["gcc-x86_64"], tmp_path / "odd.exe")
    data = tmp_path / "perf.data"
    flags = ["-qN", "--no-bpf-event", "-F500", "-ecpu-clock:u", "--call-graph=dwarf", "-m2M"]
    command = [*PERF_RECORD, *flags, "-o", data, wine.WINE_64, program, 300]
    wine.run_in_prefix(*command, status=EXIT_STATUS)
    image = bytearray(program.read_bytes())
    sizes = struct.unpack_from("<I", image, PE_SIGNATURE_POINTER)[0] + SIZE_OF_IMAGE
    struct.pack_into("<II", image, sizes, 0x1000, 0x7FFFFFFF)  # SizeOfHeaders follows
    program.write_bytes(image)
    check_work(report(data)[0], program)
    generator = random.Random(1)
    for _ in range(8):
        damaged = image[: generator.choice([0x200, len(image)])]
        for _ in range(20):
            damaged[generator.randrange(2, 0x200)] = generator.choice([0, 0x7F, 0xFF])
        program.write_bytes(damaged)
        assert report(data)[0]


def check_threads(result):
    by_function = {name: thread for thread in result["threads"] for name in functions(thread)}
    for name in ("main", "worker", "waiter"):
        thread = by_function[name]
        assert is_exact(thread) and functions(thread)[-1] in wine.THREAD_ROOTS, outline(thread)
    modules = {frame["module"] for frame in by_function["waiter"]["frames"]}
    assert {"libc.so.6", "ntdll.so", "ntdll.dll"} < modules
    return by_function


@pytest.mark.parametrize("build", EITHER_WIDTH)
def test_a_running_program(tmp_path, programs, build):
    program = programs[build]
    with started(program) as pid:
        check_work(wine.record(tmp_path, "--pid", pid, "--duration", 0.3), program)
        result = stack_report("--pid", pid)
        check_threads(report_of_dump(pid, tmp_path))
    threads = check_threads(result)
    names = [threads[name]["thread_name"] for name in ("main", "worker")]
    assert names == [program.name, "worker"]
    assert result["modules"][result["main_module"]]["filename"] == program.name


def test_a_core(tmp_path, programs):
    with started(programs["gcc-x86_64"]) as pid:
        run("gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex", f"gcore {tmp_path}/core")
    result = stack_report(tmp_path / "core")
    (tmp_path / "core").unlink()
    check_threads(result)


@pytest.mark.parametrize("build", BUILDS)
def test_a_programs_own_minidump(tmp_path, programs, build):
    program = programs[build]
    wine.run_in_prefix("wine", program, 0, "crash.dmp", cwd=tmp_path, status=EXIT_STATUS)
    libraries = wine.LIBRARIES if "x86_64" in build else wine.LIBRARIES_32
    done = unspool("stack", "--json", "--symbols", libraries, tmp_path / "crash.dmp")
    crashed = json.loads(done.stdout)["crashing_thread"]
    assert is_exact(crashed) and functions(crashed)[-1] in wine.THREAD_ROOTS, outline(crashed)
    source = (PROGRAMS / "windows_busy.c").read_text().splitlines()
    own = [frame for frame in crashed["frames"] if frame["module"] == program.name][:3]
    assert [(frame["function"], source[frame["line"] - 1].strip()) for frame in own] == [
        ("compare", "*target = 1;"),
        ("sort_numbers", "qsort(numbers, NUMBER_COUNT, sizeof *numbers, compare);"),
        ("main", "sort_numbers();"),
    ]
    assert source[own[2]["line"] - 2].strip() == "target = NULL;"


@pytest.mark.parametrize("options", [(), ("--wall",)], ids=["by default", "by the clock"])
def test_a_program_that_outlives_its_command_is_followed_to_its_end(tmp_path, programs, options):
    """The server and Wine's services are started by the command, and stay for good."""
    program = programs["gcc-x86_64"]
    wine.end_server()
    began = time.monotonic()
    script = f"wineserver -p && wine start /b /unix {program} 1500"
    stacks = wine.record(tmp_path, *options, "-F500", "sh", "-c", script)
    check_work(stacks, program)
    assert samples_in(stacks, "services.exe")
    assert time.monotonic() - began > 1.5 and samples_in(stacks, "worker") > 20
