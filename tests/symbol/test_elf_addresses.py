"""ELF files whose addresses are not those of their DWARF: objects, and binaries changed later."""

import lzma
import re

import pytest
from support.run import BUILD, run, unspool
from support.symbols import (
    INLINED_SOURCES, UNKNOWN, as_input, build_inlined, functions_of, symbolize,
)

ADDR2LINE = BUILD / "drop-in" / "addr2line"


def by_addr2line(program, *arguments, **options):
    output = run(program, "-afise", *arguments, **options).stdout
    return re.sub(r" \(discriminator \d+\)", "", output)


def code_sections(path):
    found = re.findall(r"(\.text\S*) +(\w+) \w+ TEXT", run("llvm-objdump-19", "-h", path).stdout)
    return {name: int(size, 16) for name, size in found if int(size, 16)}


@pytest.mark.parametrize("compiler", [
    "gcc", "gcc -gdwarf-4", "i686-linux-gnu-gcc -fno-pic", "aarch64-linux-gnu-gcc",
])
def test_each_section_of_a_module_has_its_own_lines(tmp_path, compiler):
    """The module is compared with the program that is linked from it."""
    module, program, debug = tmp_path / "module.ko", tmp_path / "program", tmp_path / "debug"
    run(*compiler.split(), "-O2", "-g", "-ffunction-sections", "-fno-reorder-functions",
        "-fno-reorder-blocks-and-partition", "-r", "-nostdlib", *INLINED_SOURCES, "-o", module)
    run(compiler.split()[0], "-static", "-nostdlib", "-Wl,-e,main", module, "-o", program)
    run("llvm-objcopy-19", "--only-keep-debug", module, debug)
    sections = code_sections(module)
    assert len(sections) > 1
    linked = functions_of(program)
    first_large_enough = []
    for section, size in sections.items():
        expected = symbolize(program, linked[section.removeprefix(".text.")])
        assert symbolize(module, range(size + 1), "--section", section) == [*expected, UNKNOWN]
        assert symbolize(debug, range(size), "--section", section) == expected
        first_large_enough += expected[len(first_large_enough):]
    plain = range(len(first_large_enough) + 1)
    assert symbolize(module, plain) == [*first_large_enough, UNKNOWN]


def test_addr2line_takes_sections(tmp_path):
    module = tmp_path / "module.ko"
    run("gcc", "-O1", "-g", "-gdwarf-4", "-ffunction-sections", "-c", INLINED_SOURCES[0],
        "-o", module)
    for section, size in code_sections(module).items():
        words = "0", f"{size - 1:#x}", f"{size:x}"
        assert (by_addr2line(ADDR2LINE, module, "-j", section, *words) ==
                by_addr2line("addr2line", module, "-j", section, *words))
    assert "\nmain\n" in by_addr2line(ADDR2LINE, module, "main+1")
    assert ".absent" in unspool("symbolize", "-e", module, "-j", ".absent", "0", status=1).stderr


def test_address_as_backtrace_symbols_prints_it(tmp_path):
    program = build_inlined(tmp_path)
    address = functions_of(program)["second_unit"][5]
    expected = by_addr2line("addr2line", program, f"{address:#x}")
    assert by_addr2line(ADDR2LINE, program, f"+{address:#x}") == expected
    assert "second_unit" in unspool("symbolize", "-e", program, f"+{address:#x}").stdout


def test_object_with_more_sections_than_a_symbol_can_name(tmp_path):
    count = 66000
    (tmp_path / "a.s").write_text("".join(
        f'.section .text.{i},"ax"; .type f{i},@function; f{i}: ret; .size f{i},1\n'
        for i in range(count)))
    run("as", "a.s", "-o", "a.o", cwd=tmp_path)
    for i in (7, count - 1):
        [[call]] = symbolize(tmp_path / "a.o", [0], "--section", f".text.{i}")
        assert call.function == f"f{i}"


def split_off(program):
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", program, debug)
    return debug


def answers_for(program, addresses):
    return by_addr2line(ADDR2LINE, program, input=as_input(addresses))


@pytest.mark.parametrize("strip", [[], ["--strip-sections"]])
def test_program_that_patchelf_has_extended(tmp_path, strip):
    program = build_inlined(tmp_path, "-no-pie")
    addresses = functions_of(program)["second_unit"]
    expected = answers_for(program, addresses)
    debug = split_off(program)
    run("strip", program)
    run("patchelf", "--set-rpath", "/opt/product/lib", program)
    assert re.search(r"LOAD +0x0+ 0x0+3f", run("readelf", "-lW", program).stdout)
    if strip:
        run("llvm-objcopy-19", *strip, program)
    calls = symbolize(program, addresses, "--symbols", debug)
    assert [f"{c.function} {c.line}" for answer in calls for c in answer] == [
        " ".join(pair) for pair in re.findall(r"^(\w+)\n.*:(\d+)$", expected, re.M)]


@pytest.mark.parametrize("before, after", [
    ("-shared -fPIC", "-Wl,-Ttext-segment=0x3000000"),
    ("-no-pie -Wl,-Ttext=0x408000", "-Wl,-Ttext-segment=0x3f0000"),
], ids=["a library is moved", "a program grows downwards"])
def test_prelinked_file(tmp_path, before, after):
    """Linking a second time under the same build ID moves what prelink would move."""
    flags = [*before.split(), "-Wl,--build-id=0x0123456789abcdef"]
    debug = split_off(build_inlined(tmp_path, *flags, name="original"))
    prelinked = build_inlined(tmp_path, *flags, after)
    functions = {name: code for name, code in functions_of(prelinked).items() if code}
    addresses = functions["second_unit"]
    expected = answers_for(prelinked, addresses)
    linked = tmp_path / "linked"
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", prelinked, linked)
    assert answers_for(linked, addresses) == expected

    run("objcopy", "--strip-debug", debug)
    debug.write_bytes(lzma.compress(debug.read_bytes(), preset=0))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={debug}", prelinked)
    answers = symbolize(prelinked, [code[-1] for code in functions.values()])
    assert [calls[0].function for calls in answers] == list(functions)
