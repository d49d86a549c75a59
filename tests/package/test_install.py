"""The installed package serves an embedder by each of its routes."""

import os
import re

import pytest
from support.package import FLAGS, compile_example
from support.run import ROOT, run

EXAMPLE = ROOT / "examples" / "unwind_registers.c"


def assert_prints_its_stack(program, libraries):
    lines = run(program, env={**os.environ, "LD_LIBRARY_PATH": str(libraries)}).stdout.splitlines()
    assert re.fullmatch(r"print_stack at .*unwind_registers\.c:\d+ \(registers\)", lines[0])
    assert re.fullmatch(r"main at .*unwind_registers\.c:\d+ \(table\)", lines[1])
    assert lines[-2].startswith("_start") and lines[-1] == "root reached"


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_pkg_config(tmp_path, libraries, static):
    compile_example("unwind_registers", tmp_path / "example", libraries, static)
    assert ("libunspool" in run("readelf", "-d", tmp_path / "example").stdout) != static
    assert_prints_its_stack(tmp_path / "example", libraries)


def test_cmake_package(tmp_path, prefix, libraries):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(example C)
        find_package(unspool REQUIRED)
        foreach(kind unspool static)
          add_executable(with_${{kind}} {EXAMPLE})
          target_link_libraries(with_${{kind}} unspool::${{kind}})
        endforeach()
    """)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(FLAGS)}"]
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build", *options)
    run("cmake", "--build", tmp_path / "build")
    for name in ("with_unspool", "with_static"):
        assert_prints_its_stack(tmp_path / "build" / name, libraries)


@pytest.mark.parametrize("inclusion", [
    f"add_subdirectory({ROOT} unspool)",
    f"include(FetchContent)\nFetchContent_Declare(unspool SOURCE_DIR {ROOT})\n"
    "FetchContent_MakeAvailable(unspool)",
], ids=["add_subdirectory", "FetchContent"])
def test_a_project_that_includes_the_source_keeps_its_settings(tmp_path, inclusion):
    def configure(name, *lines):
        """Returns the flags of the project's own program, and the names in its cache."""
        folder = tmp_path / name
        folder.mkdir()
        (folder / "CMakeLists.txt").write_text("\n".join([
            "cmake_minimum_required(VERSION 3.20)", "project(parent C CXX)",
            "include(GNUInstallDirs)", f"add_executable(own {EXAMPLE})", *lines]))
        run("cmake", "-GUnix Makefiles", "-S", folder, "-B", folder / "build")
        assert not (folder / "build" / "compile_commands.json").exists()
        cache = (folder / "build" / "CMakeCache.txt").read_text()
        return ((folder / "build" / "CMakeFiles" / "own.dir" / "flags.make").read_text(),
                set(re.findall(r"^(\w+):(?!INTERNAL|STATIC)", cache, re.MULTILINE)))

    flags, names = configure("alone")
    flags_with_us, names_with_us = configure(
        "with", inclusion, f"add_executable(user {EXAMPLE})",
        "target_link_libraries(user unspool::static unspool::unspool)")
    assert flags_with_us == flags
    assert {name.split("_")[0] for name in names_with_us - names} <= {"UNSPOOL", "FETCHCONTENT"}


def test_the_shared_library_exports_what_the_headers_declare(prefix, libraries):
    headers = "".join(path.read_text() for path in (prefix / "include" / "unspool").iterdir())
    declared = set(re.findall(r"^USP_API [^;(]*?(\w+)\(", headers, re.MULTILINE))
    symbols = run("nm", "-D", "--defined-only", libraries / "libunspool.so").stdout
    assert set(re.findall(r" [^A] (\w+)", symbols)) == declared


@pytest.mark.parametrize("language", [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]])
def test_each_header_stands_alone(prefix, language):
    pattern = "*.h*" if "-xc++" in language else "*.h"
    headers = sorted((prefix / "include" / "unspool").glob(pattern))
    warnings = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    run("gcc", *language, *warnings, "-fsyntax-only", f"-I{prefix}/include", *headers)
