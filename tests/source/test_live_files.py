"""Processes whose files are hard to reach: in a container, without a main thread, or whose code has
been moved onto anonymous pages."""

import os
import shutil

import pytest

from support.findable import put
from support.profiles import needs_perf_events, read_folded, samples_in, started, through
from support.run import build_id_of, compile_program, run, unspool
from support.stacks import build, functions, is_exact, outline, report

FOREVER = "600"
UNSHARE = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--mount"]
LAYOUTS = {
    "GNU ld": [],
    "headers with the code": ["-Wl,-z,noseparate-code"],
    "lld": ["-fuse-ld=lld", "-B/usr/lib/llvm-19/bin"],
    "huge gaps": ["-no-pie", "-Wl,-z,max-page-size=0x200000"],
}
both_samplers = pytest.mark.parametrize(
    "sampler", [pytest.param([], marks=needs_perf_events), ["--wall"]], ids=["perf", "wall"])


@pytest.fixture(scope="module", params=[*LAYOUTS, "library"])
def mover(request, tmp_path_factory):
    if request.param in LAYOUTS:
        return build("moves_code.c", "x86_64", *LAYOUTS[request.param])
    library = build("moves_code.c", "x86_64", "-DLIBRARY", "-shared", "-fPIC")
    program = tmp_path_factory.mktemp("mover") / "program"
    run("gcc", "-xc", "-", "-xnone", library, "-o", program,
        input="int enter(char **); int main(int count, char **words) { return enter(words); }")
    return program


def record(tmp_path, *arguments):
    unspool("record", "-o", tmp_path / "out.folded", *arguments)
    return read_folded(tmp_path / "out.folded")


def assert_spins(stacks):
    assert samples_in(stacks, "spin") > stacks.total() / 2, stacks.most_common(3)
    assert not any(stack[1].startswith("[incomplete") for stack in through(stacks, "spin"))


def assert_is_in_work(thread):
    assert "work" in functions(thread) and is_exact(thread), outline(thread)


def test_moved_code_in_a_running_process(mover, tmp_path):
    with started(mover, "remap", FOREVER) as process:
        assert_is_in_work(report("--pid", process.pid)["threads"][0])
        assert_spins(record(tmp_path, "--pid", process.pid, "--duration", "0.1"))


@needs_perf_events
def test_code_that_moves_while_it_is_recorded(mover, tmp_path):
    assert_spins(record(tmp_path, "--", mover, "overwrite", "2"))


def test_moved_code_in_a_core(mover, tmp_path):
    run("gdb", "-nx", "-batch", "--readnever", "-ex=run", "-ex=gcore core", "--args", mover,
        "remap", "0", cwd=tmp_path)
    (thread,) = report(tmp_path / "core")["threads"]
    assert functions(thread)[:3] == ["spin", "work", "enter"] and is_exact(thread), outline(thread)


@needs_perf_events
def test_generated_code_in_an_unloaded_librarys_place_is_not_that_library(tmp_path):
    library = build("moves_code.c", "x86_64", "-DLIBRARY", "-shared", "-fPIC")
    program = compile_program("reuses_addresses.c", tmp_path / "program")
    stacks = record(tmp_path, "--", program, library)
    leaves = {stack[-1] for stack in stacks}
    assert any(leaf.startswith("[anon]") for leaf in leaves) and "enter" not in leaves


@both_samplers
def test_main_thread_has_ended_and_the_file_is_gone(tmp_path, sampler):
    program = shutil.copy(build("moves_code.c"), tmp_path / "orphan")
    with started(program, "orphan", FOREVER) as process:
        os.unlink(program)
        stacks = record(tmp_path, *sampler, "--pid", process.pid, "--duration", "0.1")
    assert_spins(stacks)
    assert {stack[0] for stack in stacks} == {"orphan"}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A stripped program, its debug file, and the supplement that dwz has taken out of that."""
    folder = tmp_path_factory.mktemp("package")
    program = shutil.copy(build("moves_code.c", "x86_64", "-Wl,--build-id"), folder / "app")
    twin = shutil.copy(program, folder / "twin")
    run("dwz", "-m", folder / "shared", "-M", "/usr/lib/debug/.dwz/shared", program, twin)
    run("eu-strip", "-f", folder / "app.debug", program)
    return folder, build_id_of(program)


def in_container(package, tmp_path, place, debug_file=None):
    """The command that runs the program where only it can see its files, which end with it."""
    folder, build_id = package
    inside = tmp_path / "inside"
    inside.mkdir()
    target = place.format(app=inside, head=build_id[:2], tail=build_id[2:])
    script = """mount -t tmpfs none /usr/lib/debug; mount -t tmpfs none "$1"
                install -D "$2/shared" /usr/lib/debug/.dwz/shared
                install -D "$3" "$4"; cp "$2/app" "$1"; exec "$1/app" stay "$5" """
    return [*UNSHARE, "sh", "-ec", script, "sh", inside, folder, debug_file or folder / "app.debug",
            target]


@pytest.mark.parametrize("place", [
    "{app}/app.debug", "{app}/.debug/app.debug", "/usr/lib/debug{app}/app.debug",
    "/usr/lib/debug/.build-id/{head}/{tail}.debug",
])
def test_debug_files_in_a_container(package, tmp_path, place):
    with started(*in_container(package, tmp_path, place), FOREVER) as process:
        done = unspool("stack", "--pid", process.pid)
    assert " work at " in done.stdout and "moves_code.c" in done.stdout
    assert "shared" not in done.stdout + done.stderr


def test_debug_file_of_another_build_in_a_container(package, tmp_path):
    other = put(build("lingers.c"), tmp_path / "other")
    with started(*in_container(package, tmp_path, "{app}/app.debug", other), FOREVER) as process:
        done = unspool("stack", "--pid", process.pid)
    assert "app+0x" in done.stdout and "another build" in done.stdout


@both_samplers
def test_debug_file_outlasts_its_container(package, tmp_path, sampler):
    """With a folder of symbols, the searches that were put off are made again after the end."""
    (tmp_path / "symbols").mkdir()
    command = in_container(package, tmp_path, "{app}/app.debug")
    stacks = record(tmp_path, *sampler, "--symbols", tmp_path / "symbols", "--", *command, "2")
    assert samples_in(stacks, "spin") > 0
