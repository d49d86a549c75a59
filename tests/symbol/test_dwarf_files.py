"""DWARF that is kept outside the binary gives what the same DWARF gives within it."""

import lzma
import os
import shutil

import pytest
from support.run import build_id_of, run
from support.symbols import (
    INLINED_SOURCES, UNKNOWN, assert_agreement, build_inlined, code_addresses, functions_of,
    symbolize, symbolize_by_llvm,
)


def moved(folder, *paths):
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        shutil.move(path, folder)
    return folder


def places(answers):
    """Without the outer name, which comes from a symbol table where there is one."""
    return [[*calls[:-1], calls[-1]._replace(function="")] for calls in answers if calls[0].line]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(tmp_path, compiler, version):
    flags = [f"-gdwarf-{version}", "-ffunction-sections"]
    whole = build_inlined(tmp_path, *flags, compiler=compiler, name="whole")
    addresses = code_addresses(whole)
    expected = symbolize_by_llvm(whole, addresses)
    program = build_inlined(tmp_path, *flags, "-gsplit-dwarf", compiler=compiler)
    assert_agreement(addresses, symbolize(program, addresses), expected)

    # LLVM's packager does not end on GCC's version 5, and GNU's does not read version 5.
    if version == 4 or compiler != "gcc":
        packager = "dwp" if compiler == "gcc" else "llvm-dwp-19"
        run(packager, "-e", program, "-o", tmp_path / "package", cwd=tmp_path)
    store = moved(tmp_path / "store", *tmp_path.glob("*.dwo"))
    assert_agreement(addresses, symbolize(program, addresses, "--symbols", store), expected)

    answers = symbolize(program, addresses, warning=r"\.dwo: was not found")
    for calls, whole_calls in zip(answers, expected):
        if whole_calls[0].line:
            assert calls == [whole_calls[0]._replace(function=whole_calls[-1].function)]

    if (tmp_path / "package").exists():
        (tmp_path / "package").rename(tmp_path / "program.dwp")
        assert_agreement(addresses, symbolize(program, addresses), expected)


@pytest.mark.parametrize("command", ["gcc", "gcc -gz", "clang-19 -xc++"])
@pytest.mark.parametrize("split", [[], ["-gsplit-dwarf"]])
def test_type_units_in_sections_of_their_own(tmp_path, command, split):
    (tmp_path / "a.c").write_text("""
        struct point { int x, y; }; struct size { long x; };
        volatile struct point sink; volatile struct size other;
        static inline void inner(int n) { sink.x = n * 7; }
        int main(int argc, char **argv) { inner(argc); other.x = 1; }
    """)
    flags = ["-O2", "-gdwarf-5", "-fdebug-types-section", *split]
    run(*command.split(), *flags, "-c", "a.c", cwd=tmp_path)
    run("gcc", "a.o", "-o", "program", cwd=tmp_path)
    for path in (tmp_path / "a.o", tmp_path / "program"):
        [calls] = symbolize(path, functions_of(path)["main"][:1])
        assert [(call.function[:5], call.line) for call in calls] == [("inner", 4), ("main", 5)]


@pytest.mark.parametrize("kind", ["split units", "supplement"])
def test_recorded_paths_are_tried_under_the_sysroot_first(tmp_path, kind):
    built = moved(tmp_path / "built")
    program = build_inlined(built, *["-gsplit-dwarf"] * (kind == "split units"))
    addresses = code_addresses(program)
    expected = symbolize(program, addresses)
    if kind == "supplement":
        shutil.copy(program, built / "twin")
        run("dwz", "-m", built / "common.dwz", program, built / "twin")
    program = moved(tmp_path / "installed", program) / program.name
    parts = list(built.glob("*.dw?"))
    root = tmp_path / "root"
    moved(root / built.relative_to("/"), *parts)
    assert symbolize(program, addresses, "--sysroot", root) == expected

    # This machine's own copy has the right identity, and other names.
    for part in parts:
        contents = (root / part.relative_to("/")).read_bytes()
        part.write_bytes(contents.replace(b"middle", b"muddle"))
    assert symbolize(program, addresses) != expected
    assert symbolize(program, addresses, "--sysroot", root) == expected


def test_split_unit_of_another_build_is_refused(tmp_path):
    program = build_inlined(tmp_path, "-gsplit-dwarf")
    program = program.rename(tmp_path / "earlier")
    build_inlined(tmp_path, "-gsplit-dwarf", "-O1")
    answers = symbolize(program, functions_of(program)["second_unit"],
                        warning=r"has id \w{16}, not \w{16}: the file is of another build")
    assert all(len(calls) == 1 and calls[0].line for calls in answers)


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz_supplement(tmp_path, flags):
    program = build_inlined(tmp_path)
    addresses = code_addresses(program)
    expected = symbolize(program, addresses)
    shutil.copy(program, tmp_path / "twin")
    run("dwz", *flags, "-m", "common.debug", "-M", "/absent/common.debug", program, "twin",
        cwd=tmp_path)
    assert symbolize(program, addresses) == expected
    store = moved(tmp_path / "store", tmp_path / "common.debug")
    assert symbolize(program, addresses, "--symbols", store) == expected

    without = symbolize(program, addresses, warning="common.debug: was not found")
    assert without != expected
    assert [calls[0].line for calls in without] == [calls[0].line for calls in expected]
    shutil.copy(tmp_path / "twin", tmp_path / "common.debug")
    assert symbolize(program, addresses, warning="has id .*another build") == without


def test_debug_link_and_build_id_folder(tmp_path):
    program = build_inlined(tmp_path)
    addresses = code_addresses(program)
    expected = symbolize(program, addresses)
    debug = tmp_path / "linked.dbg"
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    assert places(symbolize(program, addresses)) == places(expected)
    assert places(symbolize(debug, addresses)) == places(expected)

    identity = build_id_of(program)
    folder = moved(tmp_path / "store" / ".build-id" / identity[:2], debug)
    (folder / debug.name).rename(folder / f"{identity[2:]}.debug")
    assert symbolize(program, addresses) == [UNKNOWN] * len(addresses)
    answers = symbolize(program, addresses, "--symbols", tmp_path / "store")
    assert places(answers) == places(expected)

    other = build_inlined(tmp_path, "-O1", name=debug.name)
    answers = symbolize(program, addresses, warning=f"has id {build_id_of(other)}, not {identity}")
    assert answers == [UNKNOWN] * len(addresses)


def test_debug_link_that_names_its_own_file(tmp_path):
    program = build_inlined(tmp_path)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={program}", program)
    [[call]] = symbolize(program, functions_of(program)["main"][:1])
    assert (call.function, call.line) == ("main", 0)


def test_mini_debug_info(tmp_path):
    program = build_inlined(tmp_path)
    functions = functions_of(program)
    run("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    run("objcopy", "--strip-debug", tmp_path / "mini")
    (tmp_path / "mini.xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    sized = {name: addresses for name, addresses in functions.items() if addresses}
    answers = symbolize(program, [addresses[-1] for addresses in sized.values()])
    assert [calls[0].function for calls in answers] == list(sized)


def build_macho(folder, cpu, *flags):
    """With its second unit in an archive. Returns the program, and what its dSYM says."""
    folder.mkdir(exist_ok=True)
    run("clang-19", f"--target={cpu}-apple-macos11", "-O2", "-g", *flags, "-c", *INLINED_SOURCES,
        cwd=folder)
    run("llvm-ar-19", "rcsU", "--format=darwin", "second.a", "inlined_second.o", cwd=folder)
    (folder / "inlined_second.o").unlink()
    run("ld64.lld-19", "-arch", cpu, "-platform_version", "macos", "11.0", "11.0", "-e", "_main",
        "inlined_first.o", "second.a", "-o", "program", cwd=folder,
        env=os.environ | {"ZERO_AR_DATE": "0"})
    run("dsymutil-19", folder / "program")
    addresses = code_addresses(folder / "program")
    return folder / "program", addresses, symbolize_by_llvm(folder / "program", addresses)


@pytest.mark.parametrize("cpu, version", [("x86_64", 4), ("arm64", 5)])
def test_dsym_and_debug_map(tmp_path, cpu, version):
    program, addresses, expected = build_macho(tmp_path, cpu, f"-gdwarf-{version}")
    assert_agreement(addresses, symbolize(program, addresses), expected)
    assert_agreement(addresses, symbolize(tmp_path / "program.dSYM", addresses), expected)
    shutil.rmtree(tmp_path / "program.dSYM")
    assert_agreement(addresses, symbolize(program, addresses), expected)

    store = moved(tmp_path / "store", tmp_path / "inlined_first.o", tmp_path / "second.a")
    assert_agreement(addresses, symbolize(program, addresses, "--symbols", store), expected)
    os.utime(store / "inlined_first.o", (1, 1))
    answers = symbolize(program, addresses, "--symbols", store, warning="has the time stamp 1, not")
    assert {calls[-1].function for calls in answers if calls[0].line} == {"second_unit"}


def test_fat_file_and_dsym_of_another_build(tmp_path):
    builds = {cpu: build_macho(tmp_path / cpu, cpu) for cpu in ("x86_64", "arm64")}
    fat = tmp_path / "fat"
    run("llvm-lipo-19", "-create", *(program for program, _, _ in builds.values()), "-output", fat)
    (tmp_path / "lipo").symlink_to(shutil.which("llvm-lipo-19"))
    run("dsymutil-19", fat, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    for cpu, (program, addresses, expected) in builds.items():
        (program.parent / "inlined_first.o").unlink()
        (program.parent / "second.a").unlink()
        assert_agreement(addresses, symbolize(fat, addresses, "--arch", cpu), expected)

    program, addresses, _ = builds["arm64"]
    build_macho(tmp_path / "other", "arm64", "-O1")
    shutil.rmtree(program.with_suffix(".dSYM"))
    moved(program.parent, tmp_path / "other" / "program.dSYM")
    answers = symbolize(program, addresses, warning=r"has id \w+, not \w+")
    assert not any(calls[0].line for calls in answers)
