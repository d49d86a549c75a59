"""The variables of elfutils' debuginfod client, file URLs, and the keys that servers are asked."""

import pytest

from support.findable import Request, environment, put, search, sym_text
from support.run import run, unspool
from support.symbol_server import cached_files

HEADERS = "Authorization: Bearer s3cret\n \t\nX-Team:  a: b; 100%\n"


def debug_file_of(elf):
    return Request("dwarf", elf.binary, "/gone/app")


def binary_of(elf):
    return Request("code", elf.binary, "/gone/app")


def sent(headers):
    return headers["Authorization"], headers["X-Team"]


def test_headers_are_those_that_elfutils_sends(server, elf, tmp_path, cache):
    variables = {"DEBUGINFOD_URLS": server.url,
                 "DEBUGINFOD_HEADERS_FILE": put(HEADERS, tmp_path / "headers")}
    run("debuginfod-find", "debuginfo", elf.build_id, status=1, env=environment(cache, **variables))
    search(cache, ["environment"], binary_of(elf), **variables)
    theirs, ours = server.headers
    assert sent(ours) == sent(theirs) == ("Bearer s3cret", "a: b; 100%")


@pytest.mark.parametrize("text", [HEADERS.replace("\n", "\r\n"), "\ufeff" + HEADERS,
                                  HEADERS.rstrip(), f"\n{HEADERS}\n\n"])
def test_headers_file_as_editors_save_it(server, elf, tmp_path, cache, text):
    _, warnings = search(cache, [server.url, "environment"], debug_file_of(elf),
                         DEBUGINFOD_HEADERS_FILE=put(text, tmp_path / "headers"))
    assert sent(server.headers[0]) == ("Bearer s3cret", "a: b; 100%") and warnings == ""


def test_headers_from_a_pipe(server, elf, tmp_path, cache):
    unspool("symbolize", "--symbols", server.url, "-e", put(elf.binary, tmp_path / "app"), "0",
            input=HEADERS, env=environment(cache, DEBUGINFOD_HEADERS_FILE="/dev/stdin"))
    assert sent(server.headers[0]) == ("Bearer s3cret", "a: b; 100%")


def test_bad_headers_are_explained_and_not_sent(server, elf, tmp_path, cache):
    def warnings_for(path):
        return search(cache, [server.url, "environment"], binary_of(elf),
                      DEBUGINFOD_HEADERS_FILE=path)[1]

    said = warnings_for(put("s3cret\nA: s3cret\rB: 2\nHost:\nX-Team: c\n", tmp_path / "headers"))
    assert all(f"line {number}:" in said for number in (1, 2, 3)) and "s3cret" not in said
    (headers,) = server.headers
    assert (headers["A"], headers["B"], headers["X-Team"]) == (None, None, "c") and headers["Host"]
    assert f"DEBUGINFOD_HEADERS_FILE: {tmp_path}/absent" in warnings_for(tmp_path / "absent")
    assert "larger than 64 KiB" in warnings_for(put("A: b\n" * 20_000, tmp_path / "headers"))


def test_headers_go_only_to_the_servers_they_are_meant_for(server, other_server, elf, pe, tmp_path,
                                                           cache):
    server.otherwise = 302, b"", {"Location": other_server.url + "/redirected"}
    search(cache, [other_server.url + "/named", "environment"], binary_of(elf),
           Request("code", pe.binary, "C:\\App.exe"), DEBUGINFOD_URLS=server.url,
           _NT_SYMBOL_PATH=f"srv*{other_server.url}/microsoft",
           DEBUGINFOD_HEADERS_FILE=put(HEADERS, tmp_path / "headers"))
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer s3cret"]
    assert {path.split("/")[1] for path in other_server.asked} == {
        "named", "microsoft", "redirected"}
    assert not any(headers["Authorization"] for headers in other_server.headers)


def test_miss_without_credentials_is_not_held_against_them(server, elf, tmp_path, cache):
    search(cache, [server.url], debug_file_of(elf))
    server.otherwise = elf.debug.read_bytes()
    answer, _ = search(cache, [server.url, "environment"], debug_file_of(elf),
                       DEBUGINFOD_HEADERS_FILE=put(HEADERS, tmp_path / "headers"))
    assert answer.endswith(".debug")


def test_file_urls(elf, tmp_path, cache):
    folder = tmp_path / "a b%é#"
    path = put(elf.debug, folder / f"buildid/{elf.build_id}/debuginfo")
    url = folder.as_uri()
    run("debuginfod-find", "debuginfo", elf.build_id,
        env=environment(tmp_path / "its cache", DEBUGINFOD_URLS=url))
    for places, urls in ([url], ""), (["environment"], url.replace("//", "//localhost") + "/"):
        assert search(cache, places, debug_file_of(elf), DEBUGINFOD_URLS=urls) == (str(path), "")
    assert search(cache, [path.as_uri()], debug_file_of(elf)) == (str(path), "")
    assert not cache.exists()
    answer, warnings = search(cache, ["environment"], debug_file_of(elf),
                              DEBUGINFOD_URLS=f"{url}/absent {url}")
    assert answer == str(path) and "absent: no such folder" in warnings


def test_cache_path(server, elf_builds, tmp_path, cache):
    earlier = elf_builds[0]
    server.replies = {f"/buildid/{e.build_id}/executable": e.binary.read_bytes()
                      for e in elf_builds}
    before, _ = search(cache, [server.url], binary_of(earlier))
    first, second, _ = search(cache, [server.url, "environment"], *map(binary_of, elf_builds),
                              DEBUGINFOD_CACHE_PATH=tmp_path / "moved")
    assert first == before and len(server.asked) == 2
    assert [str(path) for path in cached_files(tmp_path / "moved")] == [second]


@pytest.mark.parametrize("variable, words", [("DEBUGINFOD_PROGRESS", "Fetching {url}"),
                                             ("DEBUGINFOD_VERBOSE", "unspool: {url}: received")])
def test_downloads_are_shown_on_request(server, elf, tmp_path, cache, variable, words):
    key = f"/buildid/{elf.build_id}/debuginfo"
    server.replies[key] = elf.debug.read_bytes()
    place = server.url.replace("//", "//user:secret@")
    done = unspool("symbolize", "--symbols", place, "-e", put(elf.binary, tmp_path / "app"),
                   "0x401000", env=environment(cache, **{variable: 1}))
    assert done.stderr.startswith(words.format(url=server.url + key)) and "\033" not in done.stderr


@pytest.mark.parametrize("value", ["0", "-1", " 5\r\n", "soon"])
def test_limits_that_limit_nothing(server, elf, cache, value):
    server.otherwise = elf.debug.read_bytes()
    size = value.replace("5", "500000")
    answer, _ = search(cache, [server.url, "environment"], debug_file_of(elf),
                       DEBUGINFOD_TIMEOUT=value, DEBUGINFOD_MAXTIME=value, DEBUGINFOD_MAXSIZE=size)
    assert answer.endswith(".debug")


@pytest.mark.parametrize("age", ["1a", "1A"])
@pytest.mark.parametrize("role", ["sym", "pdb"])
def test_age_in_either_case(server, old_pe, cache, role, age):
    contents = sym_text(old_pe).encode() if role == "sym" else old_pe.pdb.read_bytes()
    server.replies[f"/App.pdb/{old_pe.debug_id[:32]}{age}/App.{role}"] = contents
    request = Request(role, old_pe.binary, "C:\\App.exe", "App.pdb")
    assert search(cache, [server.url], request) == (
        f"{cache}/unspool/App.pdb/{old_pe.debug_id}/App.{role}", "")


@pytest.mark.parametrize("has_binary", [False, True])
def test_library_is_asked_for_by_its_soname(server, libraries, tmp_path, cache, has_binary):
    library = libraries[0]
    path = put(library.binary, tmp_path / "plugin") if has_binary else "/gone/libgame.so.1.2.3"
    server.replies[f"/libgame.so.1/{library.debug_id}/libgame.so.1.sym"] = library.sym.read_bytes()
    answer, warnings = search(cache, [server.url], Request("sym", library.binary, path))
    assert answer.startswith(str(cache)) and warnings == ""
