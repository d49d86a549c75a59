"""`record --alloc`, against programs that allocate known amounts, and against heaptrack."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.profiles import read_folded, samples_in, started
from support.run import PROGRAMS, UNSPOOL, compile_program, run, unspool

MB = 1 << 20
EXACT = ["--alloc-interval", "1"]
JEMALLOC = "libjemalloc.so.2"
PYTHON = "/usr/bin/python3"
NOBODY = 65534


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("allocations")


@pytest.fixture(scope="module")
def known(folder):
    return compile_program("alloc/known.c", folder / "known", "-g", "-D_GNU_SOURCE")


class Memory:
    """The columns of a saved profile, each as values by stack."""

    def __init__(self, path, done=None):
        self.path, self.done, self.columns = path, done, {}

    def __getitem__(self, column):
        if column not in self.columns:
            folded = self.path.with_suffix(".folded")
            unspool("report", "--value", column, "-o", folded, self.path)
            self.columns[column] = read_folded(folded)
        return self.columns[column]

    def of(self, function, columns=("allocated", "in-use")):
        return tuple(samples_in(self[column], function) for column in columns)


def record(folder, *command, options=EXACT, preload=None, **run_options):
    """A sanitized unspool cannot have an allocator preloaded, so the command preloads it."""
    path = Path(tempfile.mkdtemp(dir=folder)) / "memory.pb.gz"
    if preload:
        command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{preload}" exec "$@"', "sh", *command]
    done = unspool("record", "--alloc", *options, "-o", path, "--", *command, **run_options)
    return Memory(path, done)


@pytest.mark.parametrize("preload", [None, JEMALLOC])
def test_known_blocks_are_exact(folder, known, preload):
    memory = record(folder, known, "blocks", preload=preload)
    family = 1000 + 128 + 30 + 4 + 300_000 + 5
    expected = {
        "churn": (24_000, 0, 0, 1000),
        "use_family": (family + 20_000, family, family, 8),
        "first_size": (100, 0, 0, 1),
        "grow": (75_000, 70_000, 70_000, 2),
        "fail": (77, 77, 77, 1),
        "hold_at_peak": (8 * MB, 0, 8 * MB, 8),
        "leak": (10_000, 10_000, 0, 10),
    }
    columns = ("allocated", "in-use", "peak", "alloc_objects")
    assert {function: memory.of(function, columns) for function in expected} == expected
    assert memory.of("hold_at_peak", ["peak_objects", "inuse_objects", "samples"]) == (8, 0, 8)
    assert memory.of("main", ["allocated"]) == (sum(row[0] for row in expected.values()),)
    assert "warning" not in memory.done.stderr and "differ in weight" not in memory.done.stderr
    if not preload:
        assert "100.0% complete" in memory.done.stderr
        assert {stack[-1] for stack in memory["allocated"]} == {*expected, "strdup"}


def test_anonymous_mappings(folder, known):
    memory = record(folder, known, "ranges", options=[])
    assert memory.of("map_and_cut") == (8 * MB, 6 * MB)
    assert memory.of("commit") == (3 * MB, 2 * MB)
    assert memory.of("move") == (5 * MB, 5 * MB)
    assert memory.of("map_until_exit") == (MB, 0)
    assert memory.of("main") == (18 * MB, 13 * MB)


def test_the_default_interval_is_unbiased(folder, known):
    memory = record(folder, known, "much", options=[])
    for function, count, size in [("in_small_blocks", 25_000 * 64, 64), ("leak", 25_000, 4000),
                                  ("in_pages", 75_000, 4096), ("in_large_blocks", 25_000, 49_152)]:
        assert memory.of(function, ["allocated", "alloc_objects"]) == pytest.approx(
            (count * size, count), rel=0.1)
    assert memory.of("in_huge_blocks") == (100_000_100, 0)
    assert memory.of("main")[1] == memory.of("leak")[0]
    assert "estimates" in memory.done.stderr


def test_threads_with_the_smallest_stacks_free_each_others_blocks(folder, known):
    memory = record(folder, known, "threads")
    assert memory.of("hand_on") == (4 * (20_000 * 240 + 333), 4 * 333)
    workers = unspool("report", "--thread", "^worker$", "-o", "-", memory.path).stdout
    assert "hand_on" in workers and ";main;" not in workers


def test_a_coroutine_with_a_small_stack(folder, known):
    assert record(folder, known, "coroutine").of("on_coroutine") == (1500, 1500)


def test_fork_and_exec(folder, known):
    memory = record(folder, known, "fork")
    assert memory.of("before_fork") == (1111, 1111)
    assert memory.of("in_child") == (2222, 2222)
    assert memory.of("after_exec") == (3333, 3333)
    assert "warning" not in memory.done.stderr


def test_a_child_whose_first_allocation_follows_a_vfork(folder, known):
    memory = record(folder, known, "vfork")
    assert (memory.of("in_child"), memory.of("after_exec")) == ((2222, 2222), (3333, 3333))


def test_a_signal_handler_that_forks_within_malloc(folder, known):
    assert record(folder, known, "handler").of("churn")[0] >= 1_000_000


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_that_takes_anothers_place(folder, known, build_id):
    libraries = [compile_program("alloc/plugin.c", folder / f"lib{name}.so", "-shared", "-fPIC",
                                 f"-DNAME={name}", f"-DSIZE={size}", f"-Wl,--build-id={build_id}")
                 for name, size in [("in_one", 1001), ("in_two", 2002)]]
    memory = record(folder, known, "libraries", *libraries, *libraries)
    assert (memory.of("in_one"), memory.of("in_two")) == ((2002, 2002), (4004, 4004))


@pytest.mark.parametrize("linked", [[], ["-Wl,--no-as-needed", f"-l:{JEMALLOC}"],
                                    ["-Wl,--no-as-needed,-z,now", f"-l:{JEMALLOC}"]],
                         ids=["libstdc++", "jemalloc", "jemalloc bound at once"])
def test_cpp(folder, tmp_path, linked):
    program = compile_program("alloc/known.cpp", tmp_path / "known", *linked, compiler="g++")
    memory = record(folder, program, *linked[:1])
    assert memory.done.stdout == "caught\n"
    assert memory.of("deleted") == (100 * (48 + 1000 + 256 + 48), 0)
    assert memory.of("leaked") == (1816, 1816)
    assert not [stack for stack in memory["allocated"] if stack[-1].startswith("operator new")]
    if linked:
        assert memory.of("by_mallocx") == (9_000_750, 9_000_000)


def test_rust(folder):
    run("rustc", "-O", PROGRAMS / "alloc/known.rs", "-o", folder / "rusty")
    memory = record(folder, folder / "rusty")
    assert (memory.of("dropped"), memory.of("forgotten")) == ((100_000, 0), (8000, 8000))


def test_agrees_with_heaptrack(folder, known):
    command = ["objdump", "--disassemble", "--line-numbers", "--dwarf=info", known]
    environment = {**os.environ, "LC_ALL": "C"}
    run("heaptrack", "-o", folder / "peer", *command, env=environment)
    (data,) = folder.glob("peer.*")
    memory = record(folder, *command, options=[*EXACT, "--no-inline"], env=environment)
    for cost, column in [("allocations", "alloc_objects"), ("peak", "peak")]:
        run("heaptrack_print", "--flamegraph-cost-type", cost, "-F", folder / "stacks", data)
        lines = (folder / "stacks").read_text().splitlines()
        # heaptrack brings the C++ library along, which allocates as it starts.
        theirs = sum(int(line.split()[-1]) for line in lines if "__libc_start_" in line)
        assert theirs > 100
        assert sum(count for stack, count in memory[column].items()
                   if "__libc_start_main" in stack) == theirs


def test_native_frames_of_python(folder):
    memory = record(folder, PYTHON, PROGRAMS / "alloc/known.py", options=["--frames", "native"])
    assert memory.of("_PyEval_EvalFrameDefault")[0] > 800e6
    assert not [stack for stack in memory["allocated"] if ".py)" in "".join(stack)]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV], ids=["killed", "crashed"])
def test_a_program_that_dies(folder, known, number):
    memory = record(folder, known, "signal", int(number), status=128 + number, cwd=folder)
    assert memory.of("leak") == (5000, 5000)


@pytest.mark.parametrize("options", [[], EXACT], ids=["sampled", "exact"])
def test_the_program_notices_nothing(folder, known, options):
    alone = run(known, "state", status=7)
    assert record(folder, known, "state", options=options, status=7).done.stdout == alone.stdout


def test_the_program_outlives_unspool(folder, known):
    with started(UNSPOOL, "record", "--alloc", *EXACT, "-o", folder / "lost.folded", "--", known,
                 "outlive", stdin=subprocess.PIPE) as recorder:
        recorder.kill()
        recorder.stdin.close()
        assert (recorder.stdout.read(), recorder.stderr.read()) == ("done\n", "")


def test_the_program_outlives_the_duration(folder, known):
    with started(UNSPOOL, "record", "--alloc", *EXACT, "--duration", "0.2", "-o",
                 folder / "early.folded", "--", known, "outlive",
                 stdin=subprocess.PIPE) as recorder:
        assert any(line.startswith(("Wrote", "unspool:")) for line in recorder.stderr)
        recorder.stdin.close()
        assert recorder.stdout.read() == "done\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_server_that_drops_its_privileges(folder, known):
    assert record(folder, known, "setuid").of("churn") == (1_000_000, 0)


def test_a_process_that_is_killed_as_it_starts_leaves_no_shared_memory(folder):
    program = compile_program("alloc/killed_joining.c", folder / "killed", "-D_GNU_SOURCE")
    child = record(folder, program).done.stdout.strip()
    creators = [line.split()[4] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    assert creators[0] == "cpid" and child not in creators


def test_overwritten_records_cost_only_what_follows(folder, known):
    memory = record(folder, known, "overwrite")
    assert memory.done.stdout == "done\n"
    assert "has overwritten its records" in memory.done.stderr
    assert memory.of("leak") == (5000, 5000)


def test_a_copied_unspool_serves_a_user_without_a_home(known):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as place:
        os.chmod(place, 0o777)
        for path in (UNSPOOL, known):
            shutil.copy(path, place)
        run("./unspool", "record", "--alloc", *EXACT, "-o", "out.folded", "./known", "blocks",
            cwd=place, env={"HOME": "/dev/null"}, **user)
        assert samples_in(read_folded(Path(place) / "out.folded"), "leak") == 10_000


def test_a_program_of_another_c_library(folder):
    # musl lacks the functions for coroutines, which this run does not call.
    program = compile_program("alloc/known.c", folder / "musl", "-D_GNU_SOURCE",
                              "-Wl,--unresolved-symbols=ignore-all", compiler="musl-gcc")
    assert record(folder, program, "blocks").of("grow") == (75_000, 70_000)
    assert record(folder, program, "cancel").of("leak") == (444, 444)


def test_a_static_program_is_told_so(folder):
    static = compile_program("alloc/own_allocator.c", folder / "lonely", "-static",
                             compiler="musl-gcc")
    memory = record(folder, static)
    assert "lonely: its allocations cannot be seen: it is statically" in memory.done.stderr
    assert "no profile is written" in memory.done.stderr and not memory.path.exists()
    record(folder, static, "one", "two", status=2)
    said = record(folder, "sh", "-c", f"{static}; /bin/true; {static}").done.stderr
    assert re.findall(r"allocations of (\S+) cannot be seen: it is statically", said) == ["lonely"]


def test_a_program_with_its_own_allocator_is_told_so(folder):
    program = compile_program("alloc/own_allocator.c", folder / "thrifty", "-s", "-fno-builtin")
    said = record(folder, program).done.stderr
    assert "thrifty has its own allocator" in said and "No allocation was sampled" in said


@pytest.mark.parametrize("line", ["env ./script", "/lib64/ld-linux-x86-64.so.2 ./known blocks"],
                         ids=["script that names no shell", "loader"])
def test_no_false_warning_however_a_program_is_started(folder, known, line):
    (folder / "script").write_text("./known blocks\n")
    (folder / "script").chmod(0o755)
    memory = record(folder, "sh", "-c", line, cwd=folder)
    assert memory.of("leak") == (10_000, 10_000) and "warning" not in memory.done.stderr


@pytest.mark.parametrize("words, said", [
    (["--alloc", "--pid", str(os.getpid())], "--alloc needs a command"),
    (["--alloc", "--wall", "true"], "--alloc goes with none of"),
    (["--alloc-interval", "1", "true"], "--alloc-interval needs --alloc"),
    (["--alloc", "--alloc-interval", "0", "true"], "--alloc-interval takes a number"),
    (["--alloc", "--alloc-interval", "2000000000", "true"], "--alloc-interval takes a number"),
], ids=["pid", "wall", "no alloc", "zero", "too long"])
def test_wrong_usage(words, said):
    assert said in unspool("record", *words, status=2).stderr
