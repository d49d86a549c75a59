"""One bug has one signature, whatever the build, the input and the symbols; two bugs have two."""

import json
import os
import re
import shutil

import pytest
from support import failures, made_dump, stacks
from support.failures import SIGNATURES, SIX_WAYS, groups, signatures_by_folder, symbols_of
from support.run import PROGRAMS, run, unspool

BUILDS = [("g++", "-O0"), ("g++", "-O2"), ("clang++-19", "-O2")]
EXPECTED = {way: {signature} for way, signature in SIGNATURES.items()}


@pytest.fixture(scope="module")
def programs():
    return [failures.build(*build) for build in BUILDS]


@pytest.fixture(scope="module")
def crashes(programs, tmp_path_factory):
    """dumps/BUILD/WAY/ holds a dump, and reports/BUILD/WAY/ what the handler printed."""
    folder = tmp_path_factory.mktemp("crashes")
    for number, program in enumerate(programs):
        for way in SIGNATURES:
            done = failures.crash(program, way, folder / f"dumps/{number}/{way}",
                                  UNSPOOL_PROGRAM=shutil.which("false"))
            (folder / f"reports/{number}/{way}").mkdir(parents=True)
            (folder / f"reports/{number}/{way}/log").write_text(done.stderr)
    return folder


def with_dwarf(programs):
    return [word for program in programs for word in ("--symbols", symbols_of(program))]


@pytest.mark.parametrize("kind", ["dumps", "reports"])
def test_builds_and_kinds_of_input_agree(programs, crashes, kind):
    assert signatures_by_folder(groups(*with_dwarf(programs), crashes / kind)) == EXPECTED


def test_symbol_tables_agree(programs, crashes, tmp_path):
    for number, program in enumerate(programs):
        run("objcopy", "--strip-debug", symbols_of(program) / "app", tmp_path / f"app{number}")
    unspool("store", tmp_path / "store", *tmp_path.glob("app?"))
    found = groups("--symbols", tmp_path / "store", crashes / "dumps")
    assert signatures_by_folder(found) == EXPECTED
    assert not any(group["example"]["blamed"]["line"] for group in found)


def test_breakpad_files_agree(programs, crashes, tmp_path):
    for number, program in enumerate(programs):
        unspool("dump-syms", "-o", tmp_path / f"{number}.sym", symbols_of(program) / "app")
    unspool("store", tmp_path / "store", *tmp_path.glob("*.sym"))
    found = groups("--symbols", tmp_path / "store", crashes / "dumps")
    assert signatures_by_folder(found) == EXPECTED


def test_the_systems_libraries_need_no_files(programs, crashes, tmp_path):
    found = groups(*with_dwarf(programs), "--sysroot", tmp_path, crashes / "dumps")
    assert signatures_by_folder(found) == EXPECTED
    aborted = next(group for group in found if group["signature"] == SIGNATURES["abort"])
    assert aborted["example"]["frames"][0]["function"] is None
    assert aborted["missing_symbols"][0]["module"] == "libc.so.6"


def test_offsets_group_one_builds_crashes(programs, crashes):
    by_way = signatures_by_folder(groups(crashes / "dumps/1"))
    assert all(re.search(r" in app\+0x", signature) for (signature,) in by_way.values())
    assert by_way["overflow"] == by_way["overflow-in-leaf"] == by_way["overflow-shifted"]
    assert len(set.union(*by_way.values())) == len(set(SIGNATURES.values()))


def test_stack_gives_the_same_signature(programs, crashes):
    dumps = sorted((crashes / "dumps/1").glob("*/*.dmp"))
    lines = unspool("stack", "--json", "--max-frames=4", *with_dwarf(programs), *dumps).stdout
    assert [json.loads(line)["signature"] for line in lines.splitlines()] == [
        SIGNATURES[dump.parent.name] for dump in dumps]


def test_a_crash_that_is_cut_short_never_counts_as_a_stopped_process(programs, crashes, tmp_path):
    way = next(way for way, signature in SIGNATURES.items() if signature.startswith("bad access"))
    whole = next((crashes / "dumps/0" / way).glob("*.dmp")).read_bytes()
    for size in range(0, len(whole), 256):
        (tmp_path / f"{size}.dmp").write_bytes(whole[:size])
    found = {group["signature"] for group in groups(*with_dwarf(programs), tmp_path)}
    assert {"crash", SIGNATURES[way]} <= found
    assert all(each == "crash" or each.startswith("bad access") for each in found), found


def test_a_c_library_in_the_program_is_passed_over(tmp_path):
    program = symbols_of(failures.build("g++", "-O2", "-static")) / "app"
    expected = {way: EXPECTED[way] for way in ("assert", "throw", "free", "name")}
    expected["handled"] = {"abort in shop::basket::add"}
    for way in expected:
        (tmp_path / way).mkdir()
        stacks.crash(program, way, tmp_path / way)
    assert signatures_by_folder(groups(tmp_path)) == expected


def test_a_sanitizers_reports_agree(tmp_path):
    program = symbols_of(failures.build("g++", "-O1", "-fsanitize=address")) / "app"
    ways = [*SIX_WAYS, "name"]
    for way in ways:
        environment = {**os.environ, "ASAN_OPTIONS": "symbolize=0:handle_abort=1"}
        (tmp_path / way).mkdir()
        (tmp_path / way / "log").write_text(run(program, way, status=1, env=environment).stderr)
    assert signatures_by_folder(groups(tmp_path)) == {way: EXPECTED[way] for way in ways}


def test_rust_panics_agree(tmp_path):
    for level in "0", "2":
        program = tmp_path / f"app{level}"
        run("rustc", "-g", f"-Copt-level={level}", "-Cpanic=abort", "-o", program,
            PROGRAMS / "failures.rs")
        for way in "index", "unwrap":
            failures.crash(program, way, tmp_path / "dumps" / way,
                           UNSPOOL_PROGRAM=shutil.which("false"))
    assert signatures_by_folder(groups(tmp_path / "dumps")) == {
        "index": {"abort in failures::Basket::price"}, "unwrap": {"abort in failures::change"}}


@pytest.mark.parametrize("system, code, signature", [
    ("linux", 11, "bad access"), ("linux", 7, "bad access"), ("macos", 1, "bad access"),
    ("windows", 0xC0000005, "bad access"), ("linux", 4, "trap"), ("windows", 0x80000003, "trap"),
    ("windows", 0xC0000374, "abort"), ("linux", 15, "SIGTERM"), ("linux", 0xFFFFFFFF, "stopped"),
    ("linux", None, "stopped"),
])
def test_systems_agree_on_the_failure(tmp_path, system, code, signature):
    registers = made_dump.context("amd64", rip=made_dump.CODE + 0x1234, rsp=made_dump.STACK)
    dump = made_dump.one_thread(system, "amd64", registers)
    if code:
        dump.set_exception(1, code, flags=1, context=dump.add(registers))
    assert stacks.report(dump.write(tmp_path / "dump"))["signature"] == f"{signature} in app+0x1234"
