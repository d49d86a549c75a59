"""A look-up of a single address takes shortcuts, which must lead to the answer of the plain way."""

import re
import shutil

import pytest
from support.run import PROGRAMS, run, tool, unspool
from support.symbols import (
    as_input, build_inlined, code_addresses, debug_file_of_libc, symbolize, symbolize_by_llvm,
)

BARE = "-nostdlib -fuse-ld=lld -Wl,-e,main"


def shares_of_shortcuts(binary, count, *cache):
    """Of the addresses, those that had the DWARF's shortcut and those that had the symbols'."""
    addresses = code_addresses(binary, count)
    output = run(tool("compare_glances"), binary, *cache, input=as_input(addresses)).stdout
    asked, by_dwarf, by_excerpt = map(int, output.split())
    assert asked == len(addresses)
    return by_dwarf / asked, by_excerpt / asked


@pytest.mark.parametrize("command, least_share", [
    ("gcc -gdwarf-4 -no-pie", 0.3),
    ("gcc -gsplit-dwarf", 0.3),
    ("gcc -flto", 0),  # its entries refer to other units
    ("clang-19", 0),  # it writes no .debug_aranges
    ("clang-19 -gdwarf-aranges -ffunction-sections -fuse-ld=lld -Wl,--icf=all", 0.3),
    (f"clang-19 -gdwarf-aranges --target=thumbv7-linux-gnueabihf {BARE}", 0.3),
    (f"clang-19 -gdwarf-aranges --target=powerpc64-linux-gnu -mabi=elfv2 {BARE}", 0.3),
    ("x86_64-w64-mingw32-gcc", 0.3),
])
def test_each_producer(tmp_path, command, least_share):
    compiler, *flags = command.split()
    program = build_inlined(tmp_path, *flags, compiler=compiler, name="program.exe")
    by_dwarf, by_excerpt = shares_of_shortcuts(program, 600)
    assert by_dwarf >= least_share and by_excerpt > 0.3


@pytest.fixture(scope="module")
def cpp_objects(tmp_path_factory):
    """Two units that both claim the one copy of each template that the linker keeps."""
    folder = tmp_path_factory.mktemp("cpp")
    run("g++", "-O1", "-g", "-c", PROGRAMS / "templates.cpp", "-o", "first.o", cwd=folder)
    run("objcopy", "--redefine-sym", "main=other", "first.o", "second.o", cwd=folder)
    return [folder / "first.o", folder / "second.o"]


@pytest.mark.parametrize("is_kept", [False, True])
def test_units_that_claim_the_same_code(cpp_objects, tmp_path, is_kept):
    program, cache = tmp_path / "program", tmp_path / "cache"
    run("g++", *cpp_objects, "-gz", "-Wl,--allow-multiple-definition", "-o", program)
    assert min(shares_of_shortcuts(program, 300, *[cache] * is_kept)) > 0.5
    assert len(list(cache.glob("*.usp-entry"))) == is_kept


def test_large_program():
    assert min(shares_of_shortcuts("/usr/bin/python3.11d", 200)) > 0.9


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_debug_info_that_is_decompressed_in_part(tmp_path, compression):
    copy = debug_file_of_libc()
    if compression == "zstd":
        copy = tmp_path / "libc.debug"
        run("llvm-objcopy-19", "--decompress-debug-sections", debug_file_of_libc(), copy)
        run("llvm-objcopy-19", "--compress-debug-sections=zstd", copy)
    assert min(shares_of_shortcuts(copy, 16)) > 0.7


def test_link_time_optimisation_in_a_compressed_file():
    """Its functions have their names in units that come after all those with code."""
    assert min(shares_of_shortcuts("/usr/bin/python3.11", 4)) > 0.7


@pytest.mark.parametrize("binary", ["/lib/x86_64-linux-gnu/libc.so.6", "/usr/bin/python3.11"])
def test_index_from_the_disk_cache(tmp_path, binary):
    assert min(shares_of_shortcuts(binary, 500, tmp_path)) > 0.9


def test_the_command_cold_and_warm(tmp_path, monkeypatch):
    """The first run leaves a mark, the second makes the entry, and the others use it."""
    monkeypatch.setenv("UNSPOOL_CACHE_DIR", str(tmp_path))
    binary = debug_file_of_libc()
    addresses = code_addresses(binary, 6)
    answers = symbolize_by_llvm(binary, addresses)
    for runs, (address, expected) in enumerate(zip(addresses, answers)):
        (ours,) = symbolize(binary, [address])
        assert [call[1:] for call in ours] == [call[1:] for call in expected]
        assert len(list(tmp_path.glob("*.usp-entry"))) == (runs > 0)


def debug_info_span(path):
    found = re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return int(found[1], 16), int(found[1], 16) + int(found[2], 16)


def with_a_wrong_checksum(path):
    shutil.copyfile(debug_file_of_libc(), path)
    contents = bytearray(path.read_bytes())
    contents[debug_info_span(path)[1] - 1] ^= 1
    path.write_bytes(contents)


def with_a_damaged_first_unit(path):
    run("llvm-objcopy-19", "--decompress-debug-sections", debug_file_of_libc(), path)
    with open(path, "r+b") as file:
        file.seek(debug_info_span(path)[0] + 4)
        file.write(b"\xff")  # its version
    run("llvm-objcopy-19", "--compress-debug-sections=zstd", path)


@pytest.mark.parametrize("write", [with_a_wrong_checksum, with_a_damaged_first_unit])
def test_a_damaged_file_is_the_same_cold_and_warm(tmp_path, monkeypatch, write):
    monkeypatch.setenv("UNSPOOL_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "libc.debug"
    write(path)
    address = re.search(r"^(\w+) . malloc$", run("nm", path).stdout, re.MULTILINE)[1]
    runs = [unspool("symbolize", "-e", path, address, *flags)
            for flags in (["--no-cache"], [], [], [])]
    assert "malloc.c" in runs[0].stdout
    assert len({(done.stdout, done.stderr) for done in runs}) == 1
    assert unspool("symbolize", "-e", path, address, address).stderr
