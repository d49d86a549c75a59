"""The minidumps that the Windows handler writes under Wine. They are read without Wine's DLLs."""

import re
import shutil
import stat
import subprocess
import time

import pytest
from support import wine
from support.hosts import HOSTS, IS_SANITIZED, build_for, library_flags
from support.run import PROGRAMS, compile_program, run
from support.stacks import are_among, functions, is_exact, lldb_addresses, outline, report
from support.windows_programs import ABORT_STATUS, CPUS, FILTER_STATUS, Built, compile_with_pdb

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="Windows builds have no sanitizers")
on_both = pytest.mark.parametrize("host", CPUS)

X64 = "windows-x64"
SOURCE = PROGRAMS / "windows_crashes.c"
ABORTS = {"abort", "assert", "loader", "throw", "throw_in_thread"}


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"/* {mark} */"))


def build_crashes(host, folder):
    """The program has DWARF, and the library a PDB and a version."""
    flags = ["-g", *library_flags(host)]
    if host == X64:
        flags += ["-DHAS_EXCEPTIONS", PROGRAMS / "windows_throws.cpp", "-static", "-lstdc++"]
    compile_program(SOURCE, folder / "app.exe", *flags, compiler=HOSTS[host].compiler)
    (folder / "version.rc").write_text("1 VERSIONINFO FILEVERSION 4,3,2,1 BEGIN END\n")
    run(f"{CPUS[host]}-w64-mingw32-windres", "version.rc", "version.o", cwd=folder)
    compile_with_pdb(SOURCE, folder / "crashes.dll", host, "-shared", "-DLIBRARY",
                     folder / "version.o")
    return Built(host, folder)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    for host in CPUS:  # before others are kept out of the prefix
        build_for(host, "unspool_static")
    built = {host: build_crashes(host, tmp_path_factory.mktemp(host)) for host in CPUS}
    with wine.running_server():
        yield built


def crash(built, way, *arguments, **variables):
    """Returns the printed report. A keyword such as DIR sets UNSPOOL_CRASH_DIR."""
    variables = {f"UNSPOOL_CRASH_{name}": str(value) for name, value in variables.items()}
    status = ABORT_STATUS if way in ABORTS else FILTER_STATUS
    return built.run("app.exe", way, *arguments, status=status, variables=variables)[1]


def dump_of(built, way, folder):
    crash(built, way, f"Z:{folder}")
    (dump,) = folder.iterdir()
    return dump


def own_functions(thread):
    return [name.removeprefix("_").partition("@")[0] for name in functions(thread, "app.exe")]


@on_both
def test_what_a_dump_holds(programs, host, tmp_path):
    folder, start = tmp_path / "Größe" / "例", int(time.time())
    printed = crash(programs[host], "fault", DIR=f"Z:{folder}")
    (dump,) = folder.iterdir()
    result = report(dump)
    stamp, pid = map(int, re.fullmatch(r"app\.exe-(\d+)-(\d+)\.dmp", dump.name).groups())
    assert start <= stamp <= time.time() and pid == result["pid"]
    assert f"\nDump: Z:{dump}\n".replace("/", "\\") in printed
    assert stat.S_IMODE(dump.stat().st_mode) == 0o600

    assert result["crash_info"]["type"] == "EXCEPTION_ACCESS_VIOLATION_WRITE"
    assert result["cause"].startswith("null pointer write")
    assert result["annotations"] == {"version": "1.2.3", "user": "Jürgen"}
    crashed, worker = result["threads"]
    assert own_functions(crashed)[:2] == ["fault", "main"] and is_exact(crashed), outline(crashed)
    assert [frame["line"] for frame in crashed["frames"][:2]] == [line_of("fault"), line_of("main")]
    assert crashed["last_error_value"] == "ERROR_SHARING_VIOLATION"
    assert (worker["thread_name"], own_functions(worker)) == ("wörker", ["wait_for_work"])
    assert is_exact(worker), outline(worker)

    described = run("obj2yaml-19", dump).stdout
    assert "Exception Code:  0xC0000005" in described and "Platform ID:     Win32NT" in described
    theirs = lldb_addresses(dump, programs[host].folder / "app.exe")
    assert set(theirs) == {crashed["thread_id"], worker["thread_id"]}
    assert are_among(crashed["frames"][:3], theirs[crashed["thread_id"]]), theirs


@on_both
@pytest.mark.parametrize("way, callers, cause", [
    ("abort", ["give_up", "main"], "STATUS_FATAL_APP_EXIT"),
    ("assert", ["check", "main"],
     f"Assertion failed: steps == 77, file {SOURCE}, line {line_of('check')}"),
    ("overflow", ["recurse"] * 1000, "stack overflow"),
    ("heap", ["fault", "in_heap", "main"], "null pointer write"),
    ("import", ["miss_library", "main"], "absent.dll"),
], ids=["abort", "assert", "overflow", "heap", "import"])
def test_ways_to_crash(programs, host, tmp_path, way, callers, cause):
    result = report(dump_of(programs[host], way, tmp_path))
    crashed = result["crashing_thread"]
    assert own_functions(crashed)[:len(callers)] == callers, outline(crashed)
    assert "main" in own_functions(crashed)
    assert cause in (result["cause"] or result["crash_info"]["type"])
    assert not any(frame["trust"] == "scan" for frame in crashed["frames"][:1000])


@pytest.mark.parametrize("way", ["throw", "throw_in_thread"])
def test_uncaught_exception(programs, tmp_path, way):
    result = report(dump_of(programs[X64], way, tmp_path))
    assert result["cause"] == "uncaught exception std::out_of_range: no such shelf"
    assert "throw_error" in own_functions(result["crashing_thread"])


@on_both
def test_crash_with_the_loaders_lock(programs, host, tmp_path):
    result = report(dump_of(programs[host], "loader", tmp_path))
    (frame,) = [f for f in result["crashing_thread"]["frames"] if f["function"] == "DllMain"]
    assert frame["line"] == line_of("DllMain")
    (module,) = [m for m in result["modules"] if m["filename"] == "crashes.dll"]
    summary = run("llvm-pdbutil-19", "dump", "--summary", programs[host].folder / "crashes.pdb")
    guid = re.search(r"GUID: \{(.*)\}", summary.stdout)[1].replace("-", "")
    assert (module["debug_file"], module["debug_id"]) == ("crashes.pdb", f"{guid}1")
    assert module["version"] == "4.3.2.1" and not module["unverified"]


def test_four_threads_at_once(programs, tmp_path):
    result = report(dump_of(programs[X64], "four_threads", tmp_path))
    assert own_functions(result["crashing_thread"]) == ["fault", "race"]
    assert len(result["threads"]) == 6


def test_crash_loop(programs, tmp_path):
    first = dump_of(programs[X64], "fault", tmp_path)
    for stamp in (1, 2, 3):
        shutil.copy(first, tmp_path / f"app.exe-{stamp}-8.dmp")
    (tmp_path / "other.exe-0-8.dmp").write_text("MDMP, from another writer than ours")
    crash(programs[X64], "fault", f"Z:{tmp_path}", MAX_DUMPS=3)
    names = {path.name for path in tmp_path.iterdir()}
    assert len(names) == 4 and names > {"other.exe-0-8.dmp", "app.exe-3-8.dmp", first.name}

    printed = crash(programs[X64], "fault", f"Z:{tmp_path}", MAX_BYTES=1000)
    assert "exceeds the folder's limit" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["other.exe-0-8.dmp"]


def test_full_disk(programs, tmp_path):
    script = 'mount -t tmpfs -o size=4k none "$0" && echo && read end; ls -A "$0"'
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script, tmp_path], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == "\n"
        printed = crash(programs[X64], "fault", f"Z:/proc/{holder.pid}/root{tmp_path}")
        # Wine removes a file by its resolved path, and so cannot reach the part in there.
        assert ".dmp\n" not in holder.communicate("\n")[0]
    assert ": the disk is full\n" in printed and f"{SOURCE.name}:{line_of('fault')}" in printed
