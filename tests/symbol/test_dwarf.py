"""DWARF within one file, from real compilers, against llvm-symbolizer and the sources."""

import random
import re

import pytest
from support.run import BUILD, PROGRAMS, compile_program, run, unspool
from support.symbols import (
    INLINED_SOURCES, UNKNOWN, as_input, assert_agreement, assert_same_as_llvm, build_inlined,
    code_addresses, functions_of, parse, symbolize, symbolize_by_llvm,
)

BARE = "-nostdlib -fuse-ld=lld -Wl,-e,main"


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-2 -gstrict-dwarf -fno-reorder-blocks-and-partition",
    "gcc -gdwarf-3",
    "gcc -gdwarf-4 -no-pie",
    "gcc -gdwarf-5",
    "gcc -gdwarf-5 -gdwarf64",
    "gcc -flto",
    "gcc -gz=zlib",
    "gcc -gz=zlib-gnu",
    "gcc -Wl,--compress-debug-sections=zstd",
    "clang-19 -gdwarf-2",
    "clang-19 -gdwarf-4 -ffunction-sections",
    "clang-19 -gdwarf-5 -ffunction-sections",
    "clang-19 -gdwarf-5 -gdwarf64",
    "clang-19 -gdwarf-5 -mllvm -minimize-addr-in-v5=Form",
    "clang-19 -gline-tables-only",
    "clang-19 -flto -fuse-ld=lld",
    "clang-19 -fbasic-block-sections=all",
    f"clang-19 --target=powerpc64-linux-gnu {BARE}",
    f"clang-19 --target=thumbv7-linux-gnueabihf {BARE}",
    "i686-linux-gnu-gcc",
    "aarch64-linux-gnu-gcc",
    ])
def test_each_producer(tmp_path, command):
    compiler, *flags = command.split()
    program = build_inlined(tmp_path, *flags, compiler=compiler)
    # LLVM no longer reads the old kind of compression.
    reference = tmp_path / "plain"
    if "zlib-gnu" in command:
        run("objcopy", "--decompress-debug-sections", program, reference)
    addresses = code_addresses(program)
    theirs = symbolize_by_llvm(reference if reference.exists() else program, addresses)
    assert_agreement(addresses, symbolize(program, addresses), theirs)


@pytest.mark.parametrize("cpu", ["x86_64", "i686"])
def test_pe(tmp_path, cpu):
    """In the program's own units: the runtime's has padding, which LLVM gives a name."""
    program = build_inlined(tmp_path, compiler=f"{cpu}-w64-mingw32-gcc", name="program.exe")
    addresses = code_addresses(program, 10_000)
    theirs = [calls if "inlined" in calls[0].file else UNKNOWN
              for calls in symbolize_by_llvm(program, addresses)]
    assert_agreement(addresses, symbolize(program, addresses), theirs)


@pytest.mark.parametrize("compiler", ["gcc", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc"])
def test_object_file_whose_code_is_at_zero(tmp_path, compiler):
    run(compiler, "-O2", "-g", "-fno-pic", "-c", INLINED_SOURCES[1], "-o", tmp_path / "second.o")
    assert_same_as_llvm(tmp_path / "second.o")
    assert symbolize(tmp_path / "second.o", [0])[0][-1].line > 0


@pytest.mark.parametrize("command", ["g++ -O1", "clang++-19 -O2 -fdebug-types-section"])
def test_cpp(tmp_path, command):
    run(*command.split(), "-g", PROGRAMS / "templates.cpp", "-o", tmp_path / "program")
    assert_same_as_llvm(tmp_path / "program")


def test_rust(tmp_path):
    """Mangled names are compared, since LLVM leaves the hash and escapes in a readable one."""
    program = tmp_path / "program"
    run("rustc", "-g", "-O", PROGRAMS / "word_count.rs", "-o", program)
    addresses = code_addresses(program)
    ours = run(BUILD / "drop-in" / "llvm-symbolizer", "--output-style=JSON", "--no-demangle",
               "-e", program, input=as_input(addresses))
    assert_agreement(addresses, parse(ours.stdout),
                     symbolize_by_llvm(program, addresses, "--no-demangle"))


@pytest.mark.parametrize("path", ["/usr/bin/python3.11d", "/lib/x86_64-linux-gnu/libc.so.6"])
def test_debian_binaries(path):
    assert_same_as_llvm(path)


def line_of(source, text):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -fuse-ld=gold", "clang-19 -gdwarf-4 -fuse-ld=lld",
    "clang-19 -gdwarf-5", "i686-linux-gnu-gcc",
    "clang-19 -fuse-ld=lld -Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff",
])
def test_discarded_code_does_not_hide_live_code(tmp_path, command):
    compiler, *flags = command.split()
    program = compile_program("discarded.c", tmp_path / "program", "-g", "-O1", "-fPIE", "-pie",
                              "-ffunction-sections", "-Wl,--gc-sections", *flags, compiler=compiler)
    functions = functions_of(program)
    assert "discarded" not in functions
    for name in ("kept", "main"):
        line = line_of("discarded.c", f"the line of {name}")
        for calls in symbolize(program, functions[name]):
            assert [call.function for call in calls] == [name]
            assert abs(calls[0].line - line) <= 1
    for calls in symbolize(program, range(0, functions["main"].stop, 7)):
        assert not any("discarded" in call.function for call in calls)
        assert calls[0].line == 0 or calls[0].line >= line_of("discarded.c", "int kept")


def build_edited(folder, edit):
    """The program, after `edit` has changed the annotated assembly of its second unit."""
    assembly = run("gcc", "-O2", "-g", "-dA", "-S", INLINED_SOURCES[1], "-o-", cwd=folder).stdout
    (folder / "second.s").write_text(edit(assembly))
    assert edit(assembly) != assembly
    run("gcc", "-O2", "-g", INLINED_SOURCES[0], "second.s", "-o", "edited", cwd=folder)
    run("objcopy", "--remove-section=.debug_aranges", folder / "edited")
    return folder / "edited"


def test_unit_that_gives_no_ranges(tmp_path):
    def hide_unit_range(assembly):
        return re.sub(r"(TAG: DW_TAG_compile_unit\).*?)0x12(\s+# \(DW_AT_high_pc)", r"\g<1>0x7f\2",
                      assembly, count=1, flags=re.S)

    program = build_inlined(tmp_path)
    addresses = functions_of(program)["second_unit"]
    edited = build_edited(tmp_path, hide_unit_range)
    assert symbolize(edited, addresses) == symbolize(program, addresses)


def test_unit_that_claims_the_code_of_another(tmp_path):
    def widen(assembly):
        assembly = re.sub(r"\.Ltext0(\s+# DW_AT_low_pc)", r"main\1", assembly, count=1)
        return re.sub(r"\S+(\s+# DW_AT_high_pc)", r"0x10000\1", assembly, count=1)

    program = build_inlined(tmp_path)
    addresses = functions_of(program)["main"]
    assert symbolize(build_edited(tmp_path, widen), addresses) == symbolize(program, addresses)


def test_origins_that_form_a_cycle(tmp_path):
    def point_at_self(assembly):
        return re.sub(r"(DIE \((\w+)\) DW_TAG_inlined_subroutine\)\s+\.long\s+)\w+", r"\1\2",
                      assembly)

    edited = build_edited(tmp_path, point_at_self)
    answers = symbolize(edited, functions_of(edited)["second_unit"])
    assert {call.function for calls in answers for call in calls[:-1]} == {""}
    assert {calls[-1].function for calls in answers} == {"second_unit"}


def test_line_zero_keeps_the_function(tmp_path):
    program = build_inlined(tmp_path, compiler="clang-19")
    answers = symbolize(program, functions_of(program)["second_unit"])
    without_line = [calls for calls in answers if calls[0].line == 0]
    assert without_line and {calls[-1].function for calls in without_line} == {"second_unit"}


def test_paths_are_joined_as_the_producer_would(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    for version in (4, 5):
        run("gcc", f"-gdwarf-{version}", f"-fdebug-prefix-map={tmp_path}=C:\\work", "main.c",
            cwd=tmp_path)
        [[call]] = symbolize(tmp_path / "a.out", functions_of(tmp_path / "a.out")["main"][:1])
        assert call.file == "C:\\work\\main.c"


def test_address_beyond_a_symbol_has_no_name(tmp_path):
    library = build_inlined(tmp_path, "-shared", "-fPIC")
    functions = functions_of(library)
    local = next(at for name, at in functions.items() if name.startswith("first_unit.c"))
    run("strip", library)
    assert symbolize(library, local) == [UNKNOWN] * len(local)
    assert symbolize(library, functions["main"][-1:])[0][0].function == "main"


def test_export_with_no_size_ends_with_its_code(tmp_path):
    (tmp_path / "a.s").write_text("""
        .globl exported
        .type exported, @function
        exported: test %edi, %edi; jz 1f; ret
        1: ret
        hidden: nop; ret
    """)
    run("gcc", "-shared", "-nostdlib", "a.s", "-o", "a.so", "-s", cwd=tmp_path)
    answers = symbolize(tmp_path / "a.so", code_addresses(tmp_path / "a.so"))
    assert [calls[0].function for calls in answers] == ["exported"] * 6 + [""] * 2


@pytest.mark.parametrize("command", [
    "gcc", "gcc -fcf-protection -Wl,-z,ibtplt", "clang-19 -fuse-ld=lld", "i686-linux-gnu-gcc",
    "i686-linux-gnu-gcc -no-pie", "aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc",
])
def test_plt_stubs_are_named_as_objdump_names_them(tmp_path, command):
    compiler, *flags = command.split()
    program = compile_program("overflows.c", tmp_path / "program", *flags, compiler=compiler)
    objdump = compiler.replace("gcc", "objdump") if "-gnu" in compiler else "objdump"
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run(objdump, "-d", program).stdout, re.M)
    assert "calloc@plt" in [name for _, name in stubs]
    answers = symbolize(program, [int(address, 16) + 5 for address, _ in stubs])
    assert [calls[0].function for calls in answers] == [name for _, name in stubs]


def sections_of(binary):
    rows = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+) (\w+)", run("readelf", "-SW", binary).stdout)
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("at, damage", [(0, b"\xf0\xff\xff\x7f"), (0, b"\x20\0"), (4, b"\x63")])
def test_damaged_unit_costs_only_itself(tmp_path, compiler, at, damage):
    program = build_inlined(tmp_path, compiler=compiler)
    addresses = functions_of(program)["second_unit"]
    expected = symbolize(program, addresses)
    data = bytearray(program.read_bytes())
    at += sections_of(program)[".debug_info"][0]
    data[at:at + len(damage)] = damage
    program.write_bytes(data)
    assert symbolize(program, addresses, warning=r"program: \.debug_info.*damaged") == expected


@pytest.mark.parametrize("command, victim", [
    ("gcc -gdwarf-4", "program"), ("clang-19 -ffunction-sections", "program"),
    ("gcc -gz", "program"), ("clang-19 -gsplit-dwarf", "program.dwp"),
])
def test_damaged_files_never_crash(tmp_path, command, victim):
    compiler, *flags = command.split()
    program = build_inlined(tmp_path, *flags, compiler=compiler)
    victim = tmp_path / victim
    if victim.suffix == ".dwp":
        run("llvm-dwp-19", "-e", program, "-o", victim)
    addresses = code_addresses(program, 200)
    sound = victim.read_bytes()
    targets = [place for name, place in sections_of(victim).items()
               if place[1] and re.match(r"\.(debug|rela|plt|symtab)", name)]
    generator = random.Random(1)
    for _ in range(60):
        data = bytearray(sound)
        for offset, size in generator.choices(targets, k=generator.randint(1, 12)):
            data[offset + generator.randrange(size)] = generator.choice(
                [0, 0x7f, 0x80, 0xff, generator.randrange(256)])
        victim.write_bytes(data[:generator.randrange(len(data))] if generator.random() < 0.1
                           else data)
        done = unspool("symbolize", "--json", "-e", program, input=as_input(addresses), status=None)
        assert (done.returncode, done.stdout.count("\n")) in [(0, len(addresses)), (1, 0)], done
