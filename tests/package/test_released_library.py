"""A program that was built against the headers of a release runs with later libraries."""

import os
import re
import shutil

import pytest

from support import stacks, wasm
from support.package import FLAGS
from support.run import BUILD, PROGRAMS, ROOT, run

RELEASE = ROOT / "abi" / "0.1.0"
MAY_GROW = ("usp_context_options", "usp_walker_options", "usp_symbolizer_options", "usp_walk",
            "usp_frame", "usp_guest_state", "usp_symbol", "usp_snapshot_thread", "usp_crash")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Runs the client with the library in a folder, and compares with what the tool says."""
    folder = tmp_path_factory.mktemp("client")
    run("gcc", *FLAGS, "-fno-optimize-sibling-calls", f"-I{RELEASE}",
        PROGRAMS / "released_client.c", "-o", folder / "client", f"-L{BUILD}", "-lunspool")
    assert "[libunspool.so.0]" in run("readelf", "-d", folder / "client").stdout
    core = stacks.crash(stacks.build("crashes.c"), "sort", folder)
    module = wasm.build_c(folder / "guest.wasm")
    trap = wasm.trap_of(wasm.NODE, module, folder)
    offset = re.search(r"\]:(0x\w+)", trap.read_text())[1]

    expected = ["own: print_own_stack main"]
    for title, arguments in (("core", [core]), ("trap", ["--symbols", module, trap])):
        names = stacks.functions(stacks.report(*arguments)["threads"][0])
        expected += [f"{title}: {' '.join(names[:3])}"] * 2 + ["depth limit"]
    expected.append(f"guest: {names[0]}")

    def check(libraries):
        done = run(folder / "client", core, module, trap, offset,
                   env={**os.environ, "LD_LIBRARY_PATH": str(libraries)})
        assert re.sub(r"\.\S+", "", done.stdout).splitlines() == expected  # less clones' suffixes
    return check


def test_with_todays_library(client):
    client(BUILD)


def test_with_a_later_version_whose_structs_have_grown(client, tmp_path):
    for name in ("cmake", "include", "src"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    grown = 0
    for header in (tmp_path / "include" / "unspool").iterdir():
        text, count = re.subn(rf"^(\}} (?:{'|'.join(MAY_GROW)});)", r"    uint64_t added[2];\n\1",
                              header.read_text(), flags=re.MULTILINE)
        header.write_text(re.sub(r'(USP_VERSION) "[^"]*"', r'\1 "7.0.0"', text))
        grown += count
    assert grown == len(MAY_GROW)
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build", "-DCMAKE_BUILD_TYPE=None",
        "-DUNSPOOL_DEPENDENCIES=OFF")
    run("cmake", "--build", tmp_path / "build", "--target", "unspool_shared", timeout=900)
    client(tmp_path / "build")
