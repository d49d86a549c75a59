"""What counts as one function in a profile, and what becomes of a binary that is missing or that
changes before the profile is named."""

import re
import shutil

import pytest
from support import stacks as snapshots
from support.profiles import needs_perf_events, perf_record, read_folded, report, samples_in
from support.run import run, unspool

pytestmark = needs_perf_events

SPIN = "for (volatile long i = 0; i < 60000000; i++);"


def build(path, source, *flags, language="c"):
    compiler = "g++" if language == "c++" else "gcc"
    run(compiler, "-O1", *flags, "-x", language, "-", "-o", path, input=source)
    return path


def record(folder, *command):
    done = unspool("record", "-o", folder / "out.folded", "--", *command, cwd=folder)
    return read_folded(folder / "out.folded"), done.stderr


def names_in(stacks):
    return {name for stack in stacks for name in stack}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_only_overloads_show_their_parameters(tmp_path, debug):
    source = f"""
        #define SEPARATE __attribute__((noinline))
        SEPARATE void parse(int) {{ {SPIN} }}
        SEPARATE void parse(double) {{ {SPIN} }}
        SEPARATE void single(int) {{ {SPIN} }}
        struct box {{ void get(); void get() const; }};
        SEPARATE void box::get() {{ {SPIN} }}
        SEPARATE void box::get() const {{ {SPIN} }}
        int main() {{ parse(1); parse(1.0); single(1); box b; b.get(); ((const box &)b).get(); }}
    """
    stacks, summary = record(tmp_path, build(tmp_path / "app", source, debug, language="c++"))
    expected = {"parse(int)", "parse(double)", "single", "box::get()", "box::get() const"}
    own = {name for name in names_in(stacks) if re.match(r"(parse|single|box)\b", name)}
    assert own == expected
    assert all(f"%  {name} " in summary for name in expected)


def test_a_function_without_a_name_is_one_row(tmp_path):
    steps = "".join(f"sink = sink * {2 * i + 3} + 1;" for i in range(100))
    body = f"{{ for (long i = 0; i < 500000; i++) {{ {steps} }} }}"
    source = f"""volatile long sink;
        __attribute__((noipa)) static void left(void) {body}
        __attribute__((noipa)) static void right(void) {body}
        int main(void) {{ left(); right(); }}"""
    program = build(tmp_path / "app", source)
    listed = re.findall(r"0*(\w+) t (?:left|right)$", run("nm", program).stdout, re.MULTILINE)
    run("strip", program)
    stacks, _ = record(tmp_path, program)
    counts = [samples_in(stacks, f"app+0x{start}") for start in listed]
    assert len(counts) == 2 and min(counts) > 0 and sum(counts) > 0.9 * sum(stacks.values())


@pytest.mark.parametrize("change, is_in_place", [
    ("cp new app", True), (": > app", True), ("mv new app", False), ("rm app", False)])
def test_a_binary_that_changes_never_lends_its_new_names(tmp_path, change, is_in_place):
    for name, path in (("old", "app"), ("new", "new")):
        build(tmp_path / path, f"""__attribute__((noinline)) void {name}_hot(void) {{ {SPIN * 5} }}
                                   int main(void) {{ {name}_hot(); }}""", "-g")
    stacks, summary = record(tmp_path, "sh", "-c", f"./app; {change}")
    in_app = sum(count for stack, count in stacks.items() if stack[0] == "app")
    assert in_app > 20 and "new_hot" not in names_in(stacks)
    if is_in_place:
        assert f"{tmp_path}/app" in summary
    else:
        assert samples_in(stacks, "old_hot") > 0.9 * in_app


def remove_binary(folder):
    (folder / "app").unlink()


def replace_binary(folder):
    shutil.copy("/bin/true", folder / "app")


def remove_split_dwarf(folder):
    next(folder.glob("*.dwo")).unlink()


@pytest.mark.parametrize("spoil", [remove_binary, replace_binary, remove_split_dwarf])
def test_stack_and_report_give_the_same_warning(tmp_path, spoil):
    source = f"int main(int count, char **_) {{ {SPIN} if (count > 1) __builtin_trap(); }}"
    program = build(tmp_path / "app", source, "-g", "-gsplit-dwarf")
    perf_record(tmp_path / "perf.data", program)
    core = snapshots.crash(program, "crash", tmp_path)
    spoil(tmp_path)
    modules = unspool("stack", core).stdout.split("\nModules with")[1]
    warnings = [line.strip() for line in modules.splitlines() if str(tmp_path) in line]
    summary = report(tmp_path / "perf.data")[1].stdout
    assert warnings and warnings == [
        line.strip() for line in summary.splitlines()
        if str(tmp_path) in line and "perf.folded" not in line]
