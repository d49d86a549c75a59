"""aarch64 as a host: `record`, `--wall`, `--off-cpu`, `stack --pid` and the crash handler, in a
whole machine, for 64-bit and 32-bit programs, static and dynamic."""

import json
import shutil

import pytest
from arm_machine import make_root, outcome, run_scripts
from support.hosts import handler_folder
from support.profiles import own_part, read_folded, samples_in
from support.run import compile_program, run
from support.stacks import TARGETS, build
from support.waits import CALLS_OF_WAYS, assert_measured, build_waits, waits_of

CPUS = ["aarch64", "arm"]
KINDS = [f"{cpu}-{linking}" for cpu in CPUS for linking in ("dynamic", "static")]
SAMPLERS = {"perf": "", "wall": "--wall"}
GROUPS = ["pipes", "sockets", "terminals", "devices", "sleeps", "signals"]
# An emulated machine is slow, so fewer bytes give as many stops within transfers.
FEWER_CALLS = ["-D_GNU_SOURCE", "-DROUNDS=2"]
WATCH_A_WAIT = """
rm -f /tmp/input; mkfifo /tmp/input
{program} waits </tmp/input &
exec 3>/tmp/input
until grep -q poll /proc/$!/wchan; do sleep 0.1; done
unspool stack --pid $! >&2 3>&- && unspool record --wall --duration 0.5 --pid $! -o - >&2 3>&-
exec 3>&-
wait $!
"""


def install_programs(root):
    for kind in KINDS:
        cpu, linking = kind.split("-")
        (root / kind).mkdir()
        flags = ["-static", "-DSTATIC"] * (linking == "static")
        for source in ("library_calls.c", "own_crashes.c"):
            shutil.copy(build(source, cpu, "-D_GNU_SOURCE", *flags), root / kind)
    for cpu in CPUS:
        folder = root / f"{cpu}-dynamic"
        shutil.copy(handler_folder(cpu) / "libunspool-crash.so", folder)
        shutil.copy(build_waits(cpu), folder)
        compile_program("everyday_calls.c", folder / "everyday_calls", *FEWER_CALLS,
                        compiler=TARGETS[cpu].compiler)


def write_scripts():
    scripts = {}
    for kind in KINDS:
        program = f"/{kind}/library_calls"
        for name, option in SAMPLERS.items():
            scripts[f"{name}-{kind}"] = (f"unspool record {option} -F400 -o {name}-{kind}.folded "
                                         f"-- {program} 3")
        scripts[f"stack-{kind}"] = (f"{program} 60 | (read pid; unspool stack --json --pid $pid; "
                                    "kill $pid)")
    for cpu in CPUS:
        folder = f"/{cpu}-dynamic"
        scripts[f"crash-{cpu}"] = (f"LD_PRELOAD={folder}/libunspool-crash.so "
                                   f"{folder}/own_crashes fault")
        scripts[f"waits-{cpu}"] = WATCH_A_WAIT.format(program=f"{folder}/everyday_calls")
        scripts[f"off-cpu-{cpu}"] = (f"unspool record --off-cpu -F200 -o off-cpu-{cpu}.folded "
                                     f"{folder}/waits split 8 200000")
    everyday_calls = "/arm-dynamic/everyday_calls"
    for group in GROUPS:
        scripts[group] = f"unspool record --wall -o /tmp/x.folded {everyday_calls} {group}"
    return scripts


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = make_root(tmp_path_factory.mktemp("machine") / "root")
    install_programs(root)
    return run_scripts(root, write_scripts())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_nearly_all_samples_are_whole(results, sampler, kind):
    _, summary = outcome(results, f"{sampler}-{kind}")
    stacks = read_folded(results / f"{sampler}-{kind}.folded")
    whole = sum(count for stack, count in stacks.items() if "[incomplete" not in stack[1])
    print(f"{sampler} {kind}: {whole} of {stacks.total()} whole")
    assert stacks.total() > 300 and whole >= 0.99 * stacks.total(), summary
    complete = {stack: count for stack, count in stacks.items() if "[incomplete" not in stack[1]}
    for function in ("copy_text", "sort_numbers", "format_numbers", "call_kernel"):
        assert own_part(type(stacks)(complete), function) == ["main", "work", function]
    assert samples_in(stacks, "compare")


@pytest.mark.parametrize("kind", KINDS)
def test_stack_of_a_running_process(results, kind):
    (thread,) = json.loads(outcome(results, f"stack-{kind}")[0])["threads"]
    assert thread["end"] == "root reached"
    assert "main" in [frame["function"] for frame in thread["frames"]]


@pytest.mark.parametrize("cpu", CPUS)
def test_crash_handler(results, cpu):
    _, report = outcome(results, f"crash-{cpu}", status=139)
    assert "SIGSEGV" in report and "incomplete" not in report
    assert report.index(" store at ") < report.index(" fault at ") < report.index(" main at ")


@pytest.mark.parametrize("cpu", CPUS)
def test_a_wait_goes_on_after_its_thread_was_stopped(results, cpu):
    printed, seen = outcome(results, f"waits-{cpu}", status=7)
    assert printed == "1\n" and ";main;waits;" in seen


@pytest.mark.parametrize("cpu", CPUS)
def test_waits_are_measured_and_named(results, cpu):
    printed, summary = outcome(results, f"off-cpu-{cpu}")
    stacks = read_folded(results / f"off-cpu-{cpu}.folded")
    truths = [line.split() for line in printed.splitlines()]
    assert len(truths) == 3
    for way, long_us, short_us in truths:
        for caller, truth_us in (("long_caller", long_us), ("short_caller", short_us)):
            measured = waits_of(stacks, caller, way)[CALLS_OF_WAYS[way]]
            assert_measured(measured, int(truth_us) / 5000, summary)


@pytest.mark.parametrize("group", GROUPS)
def test_stops_cut_no_call_of_a_32_bit_program_short(results, group):
    alone = run(build("everyday_calls.c", "x86_64", *FEWER_CALLS), group, status=7).stdout
    assert outcome(results, group, status=7)[0] == alone
