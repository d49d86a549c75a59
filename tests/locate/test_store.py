"""`unspool store`, and the tools that read what it makes."""

import contextlib
import functools
import os
import re
import resource
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from support.findable import (
    SOURCE,
    Request,
    build_elf,
    build_library,
    build_macho,
    build_pe,
    environment,
    put,
    search,
)
from support.run import UNSPOOL, build_id_of, run, unspool

MINGW = "x86_64-w64-mingw32-"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    made = SimpleNamespace(
        folder=folder,
        elves=[build_elf(folder / "deep" / f"elf{build}", build) for build in (1, 2)],
        pe=build_pe(folder / "windows", 1),
        macho=build_macho(folder / "mac", 1),
        library=build_library(folder / "library", 1),
    )
    put("not a binary\n", folder / "notes.txt")
    put("", folder / "empty")
    run("gcc", "-g", "-DBUILD=1", "-c", SOURCE, "-o", folder / "object")
    os.mkfifo(folder / "pipe")
    (folder / "deep" / "circle").symlink_to(folder)
    return made


@pytest.fixture(scope="module")
def store(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores") / "new" / "store"
    assert "warning" not in unspool("store", folder, built.folder).stderr
    return folder


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def plain_web_server(folder):
    handler = functools.partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def uuid_of(path):
    return run("llvm-dwarfdump-19", "--uuid", path).stdout.split()[1].replace("-", "").lower()


def test_each_file_is_where_its_platforms_tools_look(built, store):
    pe, library, uuid = built.pe, built.library, uuid_of(built.macho.binary)
    library_id = build_id_of(library.binary)
    expected = {
        f"App.exe/{pe.code_id}/App.exe": pe.binary,
        f"App.pdb/{pe.debug_id}/App.pdb": pe.pdb,
        f"buildid/{uuid}/executable": built.macho.binary,
        f"buildid/{uuid}/debuginfo": built.macho.bundle / "Contents/Resources/DWARF/App",
        f"buildid/{library_id}/executable": library.binary,
        f"libgame.so.1.2.3/{library.debug_id}/libgame.so.1.2.3.sym": library.sym,
    }
    for elf in built.elves:
        expected[f"buildid/{elf.build_id}/executable"] = elf.binary
        expected[f"buildid/{elf.build_id}/debuginfo"] = elf.debug
    assert contents(store) == {key: path.read_bytes() for key, path in expected.items()}


def test_a_web_server_serves_it_to_debuginfods_client(built, store, tmp_path):
    elf = built.elves[1]
    with plain_web_server(store) as url:
        variables = environment(tmp_path, DEBUGINFOD_URLS=url, DEBUGINFOD_CACHE_PATH=tmp_path)
        for kind, original in ("debuginfo", elf.debug), ("executable", elf.binary):
            fetched = run("debuginfod-find", kind, elf.build_id, env=variables).stdout.strip()
            assert (tmp_path / fetched).read_bytes() == original.read_bytes()


def test_unspool_finds_every_file_in_the_folder_and_on_a_server(built, store, tmp_path):
    elf, pe = built.elves[0], built.pe
    requests = [
        Request("code", elf.binary, "/gone/app"),
        Request("dwarf", elf.binary, "/gone/app"),
        Request("code", pe.binary, "C:\\gone\\App.exe"),
        Request("pdb", pe.binary, "C:\\gone\\App.exe", "C:\\build\\App.pdb"),
        Request("dwarf", built.macho.binary, "/gone/App"),
    ]
    with plain_web_server(store) as url:
        for place, root in (store, store), (url, tmp_path):
            *answers, warnings = search(tmp_path, [place], *requests)
            assert all(str(root) in answer for answer in answers) and not warnings, answers


@pytest.mark.parametrize(
    "has_build_id, link_to", [(False, "whole"), (False, "part"), (True, "part"), (True, None)]
)
def test_a_stripped_mingw_program_gets_its_lines(has_build_id, link_to, tmp_path):
    (build := tmp_path / "build").mkdir()
    whole, shipped = build / "game.exe", tmp_path / "game.exe"
    run(MINGW + "gcc", "-g", "-DBUILD=1", "-nostdlib", "-Wl,-e,start", SOURCE, "-o", whole,
        *["-Wl,--build-id"] * has_build_id)
    address = re.search(r"(\w+) T start", run(MINGW + "nm", whole).stdout)[1]
    expected = run("llvm-symbolizer-19", "-e", whole, f"0x{address}").stdout.split()[1]
    run(MINGW + "strip", whole, "-o", shipped)
    if link_to:
        debug = whole
        if link_to == "part":
            run(MINGW + "objcopy", "--only-keep-debug", whole, debug := build / "game.debug")
            whole.unlink()
        run(MINGW + "objcopy", f"--add-gnu-debuglink={debug}", shipped)
    unspool("store", tmp_path / "store", build)
    shutil.rmtree(build)
    with plain_web_server(tmp_path / "store") as url:
        for place in tmp_path / "store", url:
            done = unspool("symbolize", "--symbols", place, "-e", shipped, address,
                           env=environment(tmp_path / "cache"))
            assert expected.rsplit(":", 1)[0] in done.stdout


def test_each_image_of_a_universal_file_has_its_own_key(built, tmp_path):
    run("clang-19", "--target=x86_64-apple-macos11", "-DBUILD=2", "-c", SOURCE, "-o", "o",
        cwd=tmp_path)
    run("ld64.lld-19", "-arch", "x86_64", "-platform_version", "macos", "11.0", "11.0", "-e",
        "_start", "o", "-o", "thin", cwd=tmp_path)
    images = [tmp_path / "thin", built.macho.binary]
    run("llvm-lipo-19", "-create", *images, "-output", tmp_path / "fat")
    unspool("store", tmp_path / "store", tmp_path / "fat")
    expected = {f"buildid/{uuid_of(image)}/executable": image.read_bytes() for image in images}
    assert contents(tmp_path / "store") == expected


def test_a_package_of_split_dwarf_goes_with_its_binary(tmp_path):
    (build := tmp_path / "build").mkdir()
    run("clang-19", "-O2", "-g", "-gsplit-dwarf", "-DBUILD=1", "-c", SOURCE, "-o", "app.o",
        cwd=build)
    run("clang-19", "-nostdlib", "-Wl,-e,start,--build-id", "app.o", "-o", "app", cwd=build)
    run("llvm-dwp-19", "-e", "app", "-o", "app.dwp", cwd=build)
    address = re.search(r"(\w+) T start", run("nm", build / "app").stdout)[1]
    expected = unspool("symbolize", "-e", build / "app", address).stdout
    run("strip", build / "app", "-o", tmp_path / "app")
    unspool("store", tmp_path / "store", build)
    shutil.rmtree(build)
    done = unspool("symbolize", "--symbols", tmp_path / "store", "-e", tmp_path / "app", address)
    assert (done.stdout, done.stderr) == (expected, "")


def test_adding_again_touches_nothing(built, store):
    def stamps():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in store.rglob("*")}

    before = stamps()
    done = unspool("store", store, built.folder)
    assert done.stdout == "" and "0 added, 10 there already" in done.stderr
    assert stamps() == before


def test_the_unstripped_binary_wins_in_either_order_and_is_kept_once(tmp_path):
    whole, stripped = tmp_path / "whole", tmp_path / "stripped"
    run("gcc", "-g", "-DBUILD=1", "-nostdlib", "-Wl,-e,start,--build-id", SOURCE, "-o", whole)
    run("strip", whole, "-o", stripped)
    for store, files in (tmp_path / "a", [whole, stripped]), (tmp_path / "b", [stripped, whole]):
        unspool("store", store, *files)
        assert list(contents(store).values()) == [whole.read_bytes()] * 2
        inodes = {path.stat().st_ino for path in store.glob("buildid/*/*")}
        assert len(inodes) == 1 and whole.stat().st_ino not in inodes


def test_several_at_once_make_the_same_store(built, store, tmp_path):
    command = [UNSPOOL, "store", tmp_path / "store", built.folder]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    adders = [subprocess.Popen(command, **quiet) for _ in range(6)]
    assert [adder.wait() for adder in adders] == [0] * 6
    assert contents(tmp_path / "store") == contents(store)


def test_a_write_that_fails_leaves_no_part_and_a_damaged_copy_is_replaced(built, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    pdb = built.pe.pdb
    done = unspool("store", tmp_path, pdb, status=1, preexec_fn=limit_files)
    assert "cannot be written" in done.stderr and contents(tmp_path) == {}
    key = f"App.pdb/{built.pe.debug_id}/App.pdb"
    (tmp_path / key).write_bytes(pdb.read_bytes()[:5000])
    unspool("store", tmp_path, pdb)
    assert contents(tmp_path) == {key: pdb.read_bytes()}


def test_two_builds_with_one_key_are_refused(tmp_path):
    for build in "12":
        (tmp_path / build).mkdir()
        run(MINGW + "gcc", f"-DBUILD={build}", "-nostdlib", "-Wl,-e,start,--no-insert-timestamp",
            SOURCE, "-o", tmp_path / build / "game.exe")
    done = unspool("store", tmp_path / "store", tmp_path / "1", tmp_path / "2", status=1)
    assert "another build has the same name, timestamp and size" in done.stderr
    assert list(contents(tmp_path / "store").values()) == [(tmp_path / "1/game.exe").read_bytes()]


def test_bad_files_are_named_and_cost_nothing_else(built, tmp_path):
    elf = built.elves[0]
    build_elf(tmp_path / "build" / "anonymous", 1, "-Wl,--build-id=none")
    put(elf.debug, tmp_path / "build" / "good")
    (tmp_path / "build" / "cut").write_bytes(elf.binary.read_bytes()[:4200])
    store = tmp_path / "build" / "store"
    for _ in range(2):
        warnings = unspool("store", store, tmp_path / "build").stderr
        assert "anonymous/app: has no build ID" in warnings and "build/cut" in warnings
        assert "store/" not in warnings
    assert list(contents(store)) == [f"buildid/{elf.build_id}/debuginfo"]

    for path in "notes.txt", "absent", "pipe":
        assert path in unspool("store", store, built.folder / path, status=1).stderr
    (tmp_path / "bare").mkdir()
    assert "no binary" in unspool("store", store, tmp_path / "bare", status=1).stderr
    assert "the store comes first" in unspool("store", elf.binary, store, status=2).stderr


@pytest.mark.parametrize("name", ["../../out", "/tmp/out", "..\\..\\out", "..", "..out", "a/.."])
@pytest.mark.parametrize("has_two_tiers", [False, True])
def test_no_name_leads_outside_the_store(name, has_two_tiers, tmp_path):
    store = tmp_path / "a" / "b" / "store"
    put("", store / ("index2.txt" if has_two_tiers else "pingme.txt"))
    put(f"MODULE Linux x86_64 {'A' * 33} {name}\nPUBLIC 10 0 f\n", tmp_path / "in.sym")
    unspool("store", store, tmp_path / "in.sym", status=1 if name.endswith("..") else 0)
    outside = [path for path in tmp_path.rglob("*") if store not in path.parents]
    assert sorted(outside) == [tmp_path / "a", store.parent, store, tmp_path / "in.sym"]


def test_a_store_of_two_tiers_stays_one(built, tmp_path):
    put("", tmp_path / "index2.txt")
    unspool("store", tmp_path, built.pe.pdb)
    assert (tmp_path / "Ap" / "App.pdb" / built.pe.debug_id / "App.pdb").is_file()
