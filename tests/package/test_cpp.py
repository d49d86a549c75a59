"""The C++ header: owning types, the current trace, and where exceptions were thrown."""

import re

import pytest

from support.package import SANITIZERS, compile_against
from support.run import PROGRAMS, run

SOURCE = PROGRAMS / "traced_throws.cpp"
LINES = {name: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         for name in re.findall(r"; /\* (\w+) \*/$", line)}
FROM_WORK = [f"fail:{LINES['fail']}", f"work:{LINES['work']}"]


@pytest.fixture(scope="module")
def build(libraries, tmp_path_factory):
    def build(*flags, **options):
        output = tmp_path_factory.mktemp("throws") / "throws"
        return compile_against(libraries, SOURCE, output, *flags, **options)
    return build


@pytest.fixture(scope="module")
def program(build):
    return build("-DUNSPOOL_TRACE_THROWS")


def lines_of(program, way):
    """The program's status is the number of exceptions that were not destroyed."""
    return re.sub(r"\.cold|\.part\.\d+", "", run(program, way).stdout).splitlines()


@pytest.mark.parametrize("way", ["caught", "rethrown", "from_thread", "uncaught"])
def test_the_trace_starts_at_the_first_throw(program, way):
    lines = lines_of(program, way)
    assert lines[:2] == FROM_WORK and lines[-1] == "whole"
    assert any(line.startswith("main:") for line in lines) == (way != "from_thread")


def test_each_exception_keeps_its_own_trace(program):
    lines = lines_of(program, "nested")
    assert lines[0] == f"fail_with_number:{LINES['number']}"
    assert lines[lines.index("whole") + 1:][:2] == FROM_WORK


def test_throws_within_the_runtime_are_traced(program):
    lines = lines_of(program, "from_runtime")
    assert "from_runtime:%d" % LINES["at"] in lines[1:5] and lines[-1] == "whole"


def test_what_was_not_thrown_has_an_empty_trace(program):
    assert lines_of(program, "never_thrown") == ["not whole"] * 2


def test_the_current_trace_starts_at_the_caller(program):
    lines = lines_of(program, "current")
    assert lines[0] == f"current:{LINES['current']}" and lines[-1] == "whole"


def test_exceptions_beyond_the_limit_have_no_trace_rather_than_a_wrong_one(program):
    lines = lines_of(program, "many")
    samples = {line for line in lines if line.startswith(("odd", "even"))}
    assert samples == {"odd fail", "even fail_with_number", "odd none", "even none"}
    assert [line for line in lines if ":" in line][:2] == FROM_WORK


def test_threads_throw_and_name_at_once(program):
    assert lines_of(program, "in_threads") == []


def test_a_deep_stack_has_both_ends_and_says_that_its_middle_is_missing(program):
    *lines, deep, empty = lines_of(program, "deep")
    assert lines[48] == "?:0" and lines[47] == lines[49] and lines[-1].startswith("_start:")
    assert (deep, empty) == ("not whole", "whole")


@pytest.mark.skipif(bool(SANITIZERS), reason="the sanitizer's own allocator is not safe for fork")
def test_a_child_of_fork_takes_traces(program):
    assert lines_of(program, "forks") == ["0"] * 10


def test_the_hook_leaves_the_loaders_error_alone(program):
    assert lines_of(program, "after_dlopen") == ["the error is kept"]


def test_owning_types(program):
    name, message = lines_of(program, "owning")
    assert name == "exe" and message.startswith("/absent.dmp: ")


def test_with_a_static_runtime_without_optimising_and_without_memory(build):
    program = build("-O0", "-std=c++11", "-DUNSPOOL_WRAP_THROWS", "-DSTARVES", "-static-libstdc++",
                    "-Wl,--wrap=__cxa_throw,--wrap=realloc", static=True)
    assert lines_of(program, "caught")[:2] == FROM_WORK
    assert lines_of(program, "starved") == ["errno is kept", "not whole"]


def test_without_the_hook_throws_are_left_alone(build):
    assert lines_of(build("-O0"), "caught") == ["not whole"]
