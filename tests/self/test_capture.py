"""A program's own stacks on each Linux host, against the return addresses that it notes itself and
against glibc's backtrace."""

import functools

import pytest
from support.hosts import HOSTS, build_for, capture_flags, library_flags, marked_lines, run_on
from support.run import compile_program, run, unspool

LINUX = ["glibc", "musl", "x86", "aarch64", "arm"]
OWN_FLAGS = {"aarch64": ["-mbranch-protection=pac-ret"], "arm": ["-funwind-tables"]}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build(host, source, *flags, link=capture_flags):
        output = tmp_path_factory.mktemp(host) / "program"
        flags = (*flags, "-g", "-D_GNU_SOURCE", "-pthread", *OWN_FLAGS.get(host, []))
        flags += tuple(link(host)) if link else ()
        return compile_program(source, output, *flags, compiler=HOSTS[host].compiler)

    return build


def two_libraries(build, host, *flags):
    return [
        build(host, "calls_back.c", "-shared", "-fPIC", f"-DROOM={room}", *flags, link=None)
        for room in (400, 800)
    ]


@pytest.mark.parametrize("check", ["plain", "wild"])
@pytest.mark.parametrize("host", LINUX)
def test_threads_handlers_and_wild_registers(build, host, check):
    run_on(host, build(host, "own_stacks.c"), check)


@pytest.mark.parametrize("check", ["plain", "corrupt"])
@pytest.mark.parametrize("host", ["glibc", "x86"])
def test_frames_that_are_based_on_the_frame_pointer(build, host, check):
    run_on(host, build(host, "own_stacks.c", "-fno-omit-frame-pointer"), check)


@pytest.mark.parametrize("host", ["glibc", "musl"])
def test_static_program(build, host):
    run_on(host, build(host, "own_stacks.c", "-static", "-DSTATIC"), "plain")


def test_coroutine_stack(build):
    run_on("glibc", build("glibc", "own_stacks.c"), "coroutine")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_library_replaced_at_the_same_address(build, build_id):
    libraries = two_libraries(build, "glibc", f"-Wl,--build-id={build_id}")
    done = run_on("glibc", build("glibc", "own_stacks.c"), "reloading", *libraries)
    assert len(set(done.stdout.split())) < 4


@pytest.mark.parametrize("host", ["musl", "arm"])
def test_library_opened_late(build, host):
    run_on(host, build(host, "own_stacks.c"), "reloading", *two_libraries(build, host))


@pytest.mark.parametrize("host, count, period_ns", [("glibc", 20_000, 100_000),
                                                    ("x86", 500, 4_000_000)])
def test_timer_signals_during_malloc_dlopen_and_dlclose(build, host, count, period_ns):
    program = build(host, "own_stacks.c")
    done = run_on(host, program, "stress", *two_libraries(build, host), count, period_ns)
    whole, incomplete, wrong = map(int, done.stdout.split())
    assert wrong == 0
    assert whole > 20 * incomplete


@pytest.mark.parametrize("host, flags", [("glibc", ()), ("musl", ("-static",))])
def test_printed_trace(build, host, flags):
    output = run_on(host, build(host, "prints_trace.c", *flags, link=library_flags)).stdout
    current, stored = output.split("\n   0  0x")[-2:]
    assert marked_lines(output[: output.index(stored)].rsplit("\n", 1)[0]) == [
        "inner", "outer", "main"]
    assert " remember at " in stored.splitlines()[0]
    assert "incomplete" not in output and "usp_print_trace at" not in output


def test_tool_on_musl(build):
    program = build("musl", "own_stacks.c")
    question = ["symbolize", "--json", "-e", program, *map(hex, range(0x1000, 0x3000, 0x41))]
    answer = run(build_for("musl", "unspool") / "unspool", *question).stdout
    assert "check_here" in answer and answer == unspool(*question).stdout
