"""Files, folders, stores and the system's own places."""

import zipfile

import pytest

from support.findable import Request, build_elf, build_pe, cabinet_of, put, search, sym_text
from support.run import run, unspool

WINDOWS_PATH = "C:\\Program Files\\App.exe"


def pdb_of(pe):
    return Request("pdb", pe.binary, WINDOWS_PATH, "C:\\build\\App.pdb")


@pytest.mark.parametrize("role, layout", [
    ("code", "app"),
    ("code", ".build-id/{head}/{tail}"),
    ("code", ".build-id/{head}/{tail}/elf"),
    ("dwarf", "app.debug"),
    ("dwarf", "{head}/{tail}.debug"),
    ("dwarf", ".build-id/{head}/{tail}.debug"),
    ("dwarf", ".build-id/{head}/{tail}/debug"),
])
def test_elf_layouts(elf, tmp_path, cache, role, layout):
    relative = layout.format(head=elf.build_id[:2], tail=elf.build_id[2:])
    path = put(elf.binary if role == "code" else elf.debug, tmp_path / relative)
    assert search(cache, [tmp_path], Request(role, elf.binary, "/gone/app")) == (str(path), "")


@pytest.mark.parametrize("layout", ["app.dbg", ".debug/app.dbg"])
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debug_link_beside_the_binary(tmp_path, cache, layout, flags):
    wanted, other = (build_elf(tmp_path / str(build), build, *flags) for build in (1, 2))
    binary = put(wanted.binary, tmp_path / "bin/app")
    request = Request("dwarf", binary, binary)
    path = put(other.debug, tmp_path / "bin" / layout)
    assert search(cache, [], request)[0].startswith(f"none: {path}")
    put(wanted.debug, path)
    assert search(cache, [], request) == (str(path), "")
    renamed = path.rename(tmp_path / "renamed")
    assert search(cache, [renamed], request) == (str(renamed), "")


def test_named_archive(elf_builds, tmp_path, cache):
    wanted, other = elf_builds
    with zipfile.ZipFile(tmp_path / "app.apk", "w") as archive:
        archive.write(other.binary, "lib/x86/libapp.so")
        archive.write(wanted.binary, "lib/x86_64/libapp.so")
    request = Request("code", wanted.binary, "/data/app/libapp.so")
    assert search(cache, [tmp_path / "app.apk"], request) == (
        f"{tmp_path}/app.apk!/lib/x86_64/libapp.so", "")


def test_sysroot(elf, tmp_path, cache):
    binary = put(elf.binary, tmp_path / "usr/bin/app")
    debug = put(elf.debug, tmp_path / "usr/lib/debug/usr/bin/app.dbg")
    requests = [Request(role, elf.binary, "/usr/lib/../bin/app") for role in ("code", "dwarf")]
    assert search(cache, [], *requests, SYSROOT=tmp_path) == (str(binary), str(debug), "")


@pytest.mark.parametrize("layout", [
    "App.pdb", "app.PDB", "App.pdb/{id}/App.pdb", "app.pdb/{lower_id}/app.pdb",
    "Ap/App.pdb/{id}/App.pdb",
])
def test_pdb_layouts(pe, tmp_path, cache, layout):
    path = put(pe.pdb, tmp_path / layout.format(id=pe.debug_id, lower_id=pe.debug_id.lower()))
    if layout.startswith("Ap/"):
        put("", tmp_path / "index2.txt")
    assert search(cache, [tmp_path], pdb_of(pe)) == (str(path), "")


def test_image_leads_to_its_pdb(pe, tmp_path, cache):
    put(pe.binary, tmp_path / f"App.exe/{pe.code_id}/App.exe")
    path = put(pe.pdb, tmp_path / f"App.pdb/{pe.debug_id}/App.pdb")
    request = Request("pdb", pe.binary, "C:\\APP.EXE", known="code_id")
    assert search(cache, [tmp_path], request) == (str(path), "")


def test_pdb_beside_its_binary_or_at_its_recorded_path(tmp_path, cache):
    recorded = tmp_path / "recorded/App.pdb"
    pe = build_pe(tmp_path / "build", 1, pdb_path=recorded)
    request = Request("pdb", pe.binary, "Z:" + str(pe.binary).replace("/", "\\"))
    assert search(cache, [], request) == (str(pe.pdb), "")
    put(pe.pdb, recorded)
    pe.pdb.unlink()
    assert search(cache, [], request) == (str(recorded), "")


@pytest.mark.parametrize("known", ["all", "code_id"])
def test_breakpad_store(pe_builds, tmp_path, cache, known):
    paths = [put(sym_text(pe), tmp_path / f"App.pdb/{pe.debug_id}/App.sym") for pe in pe_builds]
    debug_name = "C:\\build\\App.pdb" if known == "all" else ""
    for pe, path in zip(pe_builds, paths):
        request = Request("sym", pe.binary, WINDOWS_PATH, debug_name, known)
        assert search(cache, [tmp_path], request) == (str(path), "")


def test_cabinet_is_unpacked_into_the_cache(pe, tmp_path, cache):
    cabinet = cabinet_of(pe.pdb, tmp_path / f"store/App.pdb/{pe.debug_id}/App.pd_")
    whole = cabinet.read_bytes()
    for size in (0, 30, len(whole) // 2, len(whole) - 1):
        cabinet.write_bytes(whole[:size])
        assert search(cache, [tmp_path / "store"], pdb_of(pe))[0].startswith(f"none: {cabinet}")
    cabinet.write_bytes(whole)
    unpacked = cache / f"unspool/App.pdb/{pe.debug_id}/App.pdb"
    assert search(cache, [tmp_path / "store"], pdb_of(pe)) == (str(unpacked), "")
    assert unpacked.read_bytes() == pe.pdb.read_bytes()


def test_pointer_stays_within_the_named_folders(pe, tmp_path, cache):
    store, target = tmp_path / "store", put(pe.pdb, tmp_path / "builds/7/App.pdb")
    put(f"PATH:{store}/../builds/7/App.pdb\r\n", store / f"App.pdb/{pe.debug_id}/file.ptr")
    assert "followed only within the symbol places" in search(cache, [store], pdb_of(pe))[0]
    assert search(cache, [store, tmp_path / "builds"], pdb_of(pe)) == (str(target), "")


@pytest.mark.parametrize("binary, bundle, place", [
    ("App", "App.dSYM", None),
    ("Renamed", "Renamed.dSYM", None),
    ("My.app/Contents/MacOS/App", "My.app.dSYM", None),
    ("App", "symbols/My.app.dSYM", "symbols"),
    ("Renamed", "symbols/Any.dSYM", "symbols/Any.dSYM/"),
])
def test_dsym_bundles(macho_builds, tmp_path, cache, binary, bundle, place):
    wanted, other = macho_builds
    path = put(wanted.binary, tmp_path / binary)
    put(other.bundle, tmp_path / "symbols/Another.dSYM")
    found = put(wanted.bundle, tmp_path / bundle) / "Contents/Resources/DWARF/App"
    places = [f"{tmp_path}/{place}"] if place else []
    assert search(cache, places, Request("dwarf", path, path)) == (str(found), "")


@pytest.mark.parametrize("strays", [[".DS_Store", "._App"], ["A note.txt", "App copy", "zz"]])
def test_dsym_with_stray_files(macho_builds, tmp_path, cache, strays):
    wanted, other = macho_builds
    folder = put(wanted.bundle, tmp_path / "My.dSYM") / "Contents/Resources/DWARF"
    for name in strays:
        put("not a binary", folder / name)
    put(other.binary, folder / "Another")
    (folder / "A folder").mkdir()
    address = run("llvm-nm-19", wanted.binary).stdout.split(" T _add_build")[0].split()[-1]
    done = unspool("symbolize", "-e", tmp_path / "My.dSYM", address)
    assert "add_build" in done.stdout and "findable.c" in done.stdout and done.stderr == ""
    binary = put(wanted.binary, tmp_path / "bin/Renamed")
    assert search(cache, [tmp_path / "My.dSYM"], Request("dwarf", binary, binary)) == (
        str(folder / "App"), "")


@pytest.mark.parametrize("age", ["1a", "1A"])
def test_age_in_either_case(old_pe, tmp_path, cache, age):
    shelf, guid = tmp_path / "App.pdb", old_pe.debug_id[:32]
    sym = put(sym_text(old_pe), shelf / (guid + age) / "App.sym")
    pdb = put(old_pe.pdb, shelf / (guid + age.swapcase()) / "App.pdb")
    requests = pdb_of(old_pe)._replace(role="sym"), pdb_of(old_pe)
    assert search(cache, [tmp_path], *requests) == (str(sym), str(pdb), "")


@pytest.mark.parametrize("recorded, filed", [
    ("libgame.so.1.2.3", "libgame.so.1"), ("libgame.so.1", "libgame.so.1.2.3"),
    ("libgame-1.2.so", "libgame.so.1"),
])
@pytest.mark.parametrize("role, layout", [
    ("sym", "{name}/{id}/{name}.sym"), ("sym", "{name}.sym"), ("code", "{name}"),
])
def test_library_under_another_of_its_names(libraries, tmp_path, cache, recorded, filed, role,
                                            layout):
    wanted, other = libraries
    path = tmp_path / layout.format(name=filed, id=wanted.debug_id)
    request = Request(role, wanted.binary, f"/gone/{recorded}")
    put(other.sym if role == "sym" else other.binary, path)
    assert search(cache, [tmp_path], request)[0].startswith("none:")
    put(wanted.sym if role == "sym" else wanted.binary, path)
    assert search(cache, [tmp_path], request) == (str(path), "")


def test_binary_gives_its_soname(libraries, tmp_path, cache):
    library = libraries[0]
    binary = put(library.binary, tmp_path / "bin/plugin")
    path = put(library.sym, tmp_path / f"store/libgame.so.1/{library.debug_id}/libgame.so.1.sym")
    assert search(cache, [tmp_path / "store"], Request("sym", binary, binary)) == (str(path), "")


@pytest.mark.parametrize("role, layout", [
    ("code", "bin/app"),
    ("code", "src/.libs/deep/er/app"),
    ("dwarf", "debug/app.debug"),
    ("dwarf", "unstripped/app"),
    ("dwarf", "usr/lib/debug/.build-id/{head}/{tail}.debug"),
])
def test_subfolders_are_searched_by_identity(elf_builds, tmp_path, cache, role, layout):
    wanted, other = elf_builds
    build = tmp_path / "build"
    relative = layout.format(head=wanted.build_id[:2], tail=wanted.build_id[2:])
    for decoy in ("a", "z"):
        put(other.binary if role == "code" else other.debug, build / decoy / relative)
    (build / "a/loop").symlink_to(build)
    request = Request(role, wanted.binary, "/gone/app")
    assert "another build" in search(cache, [build], request)[0]
    path = put(wanted.binary if role == "code" else wanted.debug, build / "m" / relative)
    assert search(cache, [build], request) == (str(path), "")


def test_windows_and_apple_files_in_subfolders(pe, macho_builds, tmp_path, cache):
    macho = macho_builds[0]
    pdb = put(pe.pdb, tmp_path / "x64/Release/APP.PDB")
    sym = put(sym_text(pe), tmp_path / f"out/symbols/App.pdb/{pe.debug_id}/App.sym")
    dwarf = put(macho.bundle, tmp_path / "Products/My.app.dSYM") / "Contents/Resources/DWARF/App"
    requests = (pdb_of(pe), pdb_of(pe)._replace(role="sym"),
                Request("dwarf", macho.binary, "/gone/App"))
    assert search(cache, [tmp_path], *requests) == (str(pdb), str(sym), str(dwarf), "")


def test_name_alone_is_not_enough_in_a_subfolder(elf, tmp_path, cache):
    """A PE file's timestamp and size say nothing of an ELF file."""
    pe = build_pe(tmp_path / "pe", 1)
    put(elf.binary, tmp_path / "build/bin/App.exe")
    request = Request("code", pe.binary, WINDOWS_PATH, known="code_id")
    assert search(cache, [tmp_path / "build"], request)[0].startswith("none:")


@pytest.mark.parametrize("name", ["../App.pdb", "..\\App.pdb", "x/../../App.pdb", "..", "a/.."])
def test_names_stay_inside_their_folder(pe, tmp_path, cache, name):
    put(pe.pdb, tmp_path / "App.pdb")
    put(pe.pdb, tmp_path / f"{pe.debug_id}/App.pdb")
    put(pe.binary, tmp_path / "App.exe")
    store = put("", tmp_path / "store/index2.txt").parent
    answers = search(cache, [store], Request("pdb", pe.binary, "C:\\x.exe", name),
                     Request("pdb", pe.binary, "C:\\y.exe", "/" + name),
                     Request("code", pe.binary, "/" + name.replace("pdb", "exe")), SYSROOT=store)
    assert [answer[:5] for answer in answers] == ["none:"] * 3 + [""]


@pytest.mark.parametrize("name", ["app.dbg", "anything"])
def test_file_of_another_build_is_explained(elf_builds, tmp_path, name):
    wanted, other = elf_builds
    binary = put(wanted.binary, tmp_path / "bin/app")
    given = put(other.debug, tmp_path / name)
    said = unspool("symbolize", "-e", binary, "--symbols", given, "0x401000").stderr
    assert str(given) in said and f"has id {other.build_id}, not {wanted.build_id}" in said
    put(wanted.debug, given)
    done = unspool("symbolize", "-e", binary, "--symbols", given, "0x401000")
    assert "add_build" in done.stdout and done.stderr == ""


def test_useless_places_are_explained(elf, tmp_path):
    def said(place, status):
        return unspool("symbolize", "-e", elf.binary, "--symbols", place, "0", status=status).stderr

    assert "no such file or folder" in said(tmp_path / "absent", 1)
    assert "must be http or https" in said("ftp://127.0.0.1/symbols", 1)
    assert "no such file or folder" in said((tmp_path / "absent").as_uri(), 1)
    assert "or file:///PATH" in said("file://another-host/symbols", 1)
    run("mkfifo", tmp_path / "pipe")
    assert "not a regular file" in said(tmp_path / "pipe", 1)
    assert "notes: is not a binary or debug file" in said(put("text", tmp_path / "notes"), 0)
