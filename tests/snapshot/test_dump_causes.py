"""The causes and annotations in minidumps: Wine's, and those of writers that cannot run here."""

import shutil
import struct

import pytest

from support import made_dump, wine
from support.causes import CRASHPAD, annotate, cause, check, crashed_dump, heading, specimens
from support.run import PROGRAMS, compile_program, run, unspool
from support.stacks import report

SPECIMENS = specimens()
UNDER_WINE = {
    "non_canonical_read": "wild pointer read at the non-canonical address 0xdeadbeefdeadbee0, *",
    "null_call": "call through a null pointer, to 0x0",
    "overflow": "stack overflow",
    "missing_library":
        "delay loading failed: absent.dll could not be loaded for absent_function: ERROR_MOD_*",
    "missing_function": "delay loading failed: NoSuchFunction was not found in version.dll",
    "throw_standard": "uncaught exception std::runtime_error: no level castle",
    "throw_overriding": "uncaught exception Overriding<int>: a literal",
    "throw_pointer": "uncaught exception char *: only text",
}


@pytest.fixture(scope="module")
def wine_dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wine")
    parts = [folder / "throws.obj"]
    run("clang++-19", "--target=x86_64-pc-windows-msvc", "-O2", "-c", PROGRAMS / "msvc_throws.cpp",
        "-o", parts[0])
    for library, function in [("absent", "absent_function"), ("version", "NoSuchFunction")]:
        (folder / "late.def").write_text(f"LIBRARY {library}.dll\nEXPORTS\n{function}\n")
        parts.append(folder / f"{library}.lib")
        run("llvm-dlltool-19", "-m", "i386:x86-64", "-d", folder / "late.def", "-l", parts[-1])
    for name, address in [("elsewhere.exe", 0x150000000), ("app.exe", 0x140000000)]:
        program = compile_program(
            "windows_causes.c", folder / name, *parts, "--target=x86_64-w64-mingw32", "-s",
            "-fuse-ld=lld", "-L/usr/lib/gcc/x86_64-w64-mingw32/12-win32", "-ldbghelp",
            f"-Wl,--image-base={address:#x},--no-insert-timestamp",
            "-Wl,--delayload=absent.dll,--delayload=version.dll", compiler="clang-19")
    wine.run_in_wine(program, cwd=folder)
    return folder


@pytest.mark.parametrize("way", UNDER_WINE)
def test_a_crash_under_wine(wine_dumps, way):
    check(cause("--symbols", wine_dumps / "app.exe", wine_dumps / f"{way}.dmp"), UNDER_WINE[way])


def test_a_throw_in_an_image_that_was_relocated(wine_dumps, tmp_path):
    program = shutil.copy(wine_dumps / "elsewhere.exe", tmp_path / "app.exe")
    check(cause("--symbols", program, wine_dumps / "throw_overriding.dmp"),
          UNDER_WINE["throw_overriding"])


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_made_dump(tmp_path, name):
    dump, expected = SPECIMENS[name]
    check(cause(dump.write(tmp_path / "crash.dmp")), expected)


def test_every_kind_of_crashpads_annotations(tmp_path):
    dump = annotate(crashed_dump("linux", 6), [("prod", "game"), ("ver", "1.2")], ["a note"],
                    [("ptype", "gpu")], [("url", 1, "a\x1b[2Jb"), ("binary", 0x8001, "\1\2")])
    assert heading(dump.write(tmp_path / "crash.dmp"))[2:] == [
        "  prod: game", "  ver: 1.2", "  note: a note", "  ptype: gpu", "  url: a\ufffd[2Jb",
        "  version: 1.2"]


def test_a_damaged_annotation_costs_only_its_list(tmp_path):
    dump = annotate(crashed_dump("linux", 6), [("lost", "value")], module_pairs=[("kept", "yes")])
    pairs = struct.unpack_from("<I", dump.streams[CRASHPAD], 40)[0]
    struct.pack_into("<I", dump.data, pairs + 4, 0xFFFFFF00)
    result = report(dump.write(tmp_path / "crash.dmp"))
    assert result["annotations"] == {"kept": "yes"}
    assert any("Crashpad's annotations" in warning for warning in result["warnings"])


def test_modules_that_share_one_long_list(tmp_path):
    dump = annotate(crashed_dump("linux", 6), notes=["x"] * 20000, module_count=20000)
    warnings = report(dump.write(tmp_path / "crash.dmp"))["warnings"]
    assert any("more than 65536" in warning for warning in warnings)


@pytest.mark.parametrize("cpu, offset", [("x86", 0x34), ("amd64", 0x68)])
@pytest.mark.parametrize("code, name", [(5, "ERROR_ACCESS_DENIED"), (77777, "unknown 0x00012fd1")])
def test_a_threads_last_error(tmp_path, cpu, offset, code, name):
    block = bytes(offset) + struct.pack("<I", code)
    dump = crashed_dump("windows", 0x80000003, cpu=cpu, memory=[(made_dump.TEB, block)])
    assert report(dump.write(tmp_path / "crash.dmp"))["threads"][0]["last_error_value"] == name


def test_a_dump_that_is_cut_short(wine_dumps, tmp_path):
    whole = (wine_dumps / "null_call.dmp").read_bytes()
    assert report(wine_dumps / "null_call.dmp")["status"] == "OK"
    (tmp_path / "short.dmp").write_bytes(whole[:-100])
    result = report(tmp_path / "short.dmp")
    assert (result["status"], result["missing_bytes"]) == ("TRUNCATED", 100)
    (tmp_path / "short.dmp").write_bytes(whole[:40])
    assert "cut short" in unspool("stack", tmp_path / "short.dmp", status=1).stderr
