"""Symbol servers: elfutils' debuginfod, and a small server that misbehaves on request."""

import contextlib
import gzip
import os
import pty
import socket
import subprocess
import time

import pytest

from support.findable import Request, cabinet_of, environment, put, search, sym_text
from support.run import UNSPOOL, run, unspool
from support.symbol_server import Stuck, cached_files


@pytest.fixture
def debuginfod(elf, tmp_path):
    """It cannot be told to listen on loopback alone, but is only ever reached there."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["debuginfod", "-F", "-d", ":memory:", "-p", str(port), elf.binary.parent]
    with subprocess.Popen(command, env=environment(tmp_path / "its cache", DEBUGINFOD_URLS=""),
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_served(port, elf.build_id)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def wait_until_served(port, build_id):
    deadline = time.monotonic() + 60
    for kind in ("executable", "debuginfo"):
        while not is_served(port, f"/buildid/{build_id}/{kind}"):
            assert time.monotonic() < deadline, "debuginfod did not start"
            time.sleep(0.05)


def is_served(port, path):
    with socket.socket() as connection:
        if connection.connect_ex(("127.0.0.1", port)):
            return False
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return b" 200 " in connection.makefile("rb").readline()


def pdb_of(pe, name="App"):
    return Request("pdb", pe.binary, f"C:\\{name}.exe", f"C:\\build\\{name}.pdb")


def pdb_key(pe, file="App.pdb"):
    return f"/App.pdb/{pe.debug_id}/{file}"


def test_debuginfod(debuginfod, elf, tmp_path, cache):
    requests = [Request(role, elf.binary, "/gone/app") for role in ("code", "dwarf")]
    stem = cache / f"unspool/.build-id/{elf.build_id[:2]}/{elf.build_id[2:]}"
    assert search(cache, [debuginfod], *requests) == (str(stem), f"{stem}.debug", "")
    assert stem.read_bytes() == elf.binary.read_bytes()
    assert search(tmp_path / "unused", [cache / "unspool"], *requests)[1] == f"{stem}.debug"

    binary = put(elf.binary, tmp_path / "app")
    variables = environment(tmp_path / "second", DEBUGINFOD_URLS=f" {debuginfod}/ ")
    done = unspool("symbolize", "-e", binary, "0x401000", env=variables)
    assert "add_build" in done.stdout and done.stderr == ""


def test_library_reads_the_environment_only_on_request(server, elf, pe, cache):
    requests = Request("dwarf", elf.binary, "/gone/app"), pdb_of(pe)
    variables = {"DEBUGINFOD_URLS": server.url + "/elf",
                 "_NT_SYMBOL_PATH": f"C:\\gone;cache*C:\\cache;SRV*C:\\cache*{server.url}/ms/"}
    search(cache, [], *requests, **variables)
    assert server.asked == [] and not cache.exists()
    server.replies["/ms" + pdb_key(pe)] = pe.pdb.read_bytes()
    assert search(cache, ["environment"], *requests, **variables)[1].endswith(pdb_key(pe))
    assert all(path.startswith(("/elf/buildid/", "/ms/App.")) for path in server.asked)


@pytest.mark.parametrize("form", ["plain", "gzip", "cabinet", "pointer", "redirect"])
def test_microsoft_server(server, pe, tmp_path, cache, form):
    pdb = server.replies["/elsewhere"] = pe.pdb.read_bytes()
    file, reply = {
        "plain": ("App.pdb", pdb),
        "gzip": ("App.pdb", (200, gzip.compress(pdb), {"Content-Encoding": "gzip"})),
        "cabinet": ("App.pd_", cabinet_of(pe.pdb, tmp_path / "cabinet").read_bytes()),
        "pointer": ("file.ptr", f"PATH:{server.url}/elsewhere".encode()),
        "redirect": ("App.pdb", (302, b"moved", {"Location": "/elsewhere"})),
    }[form]
    server.replies[pdb_key(pe, file)] = reply
    kept = cache / f"unspool{pdb_key(pe)}"
    assert search(cache, [server.url + "//"], pdb_of(pe)) == (str(kept), "")
    assert kept.read_bytes() == pdb

    server.asked.clear()
    assert search(cache, [server.url], pdb_of(pe)) == (str(kept), "")
    assert server.asked == []


def test_image_is_fetched_to_learn_the_debug_id(server, pe, cache):
    server.replies[f"/App.exe/{pe.code_id}/App.exe"] = pe.binary.read_bytes()
    server.replies[pdb_key(pe)] = pe.pdb.read_bytes()
    request = Request("pdb", pe.binary, "C:\\x\\App.exe", known="code_id")
    assert search(cache, [server.url], request)[0].endswith(pdb_key(pe))
    assert server.asked == list(server.replies)


def test_breakpad_server_and_escaped_names(server, pe, cache):
    name = "a%20b%3F%23%25"
    server.replies[f"/{name}.pdb/{pe.debug_id}/{name}.sym"] = sym_text(pe).encode()
    request = Request("sym", pe.binary, "C:\\a.exe", "..\\..\\a b?#%.pdb")
    assert search(cache, [server.url], request)[0] == (
        f"{cache}/unspool/a b?#%.pdb/{pe.debug_id}/a b?#%.sym")


@pytest.mark.parametrize("fault, words", [
    ("empty", "is empty"),
    ("error page", "not a binary or debug file"),
    ("cut short", "artial file"),
    ("cut short in silence", "App.pdb"),
    ("other build", "another build"),
    ("busy", "HTTP status 503"),
    ("redirect loop", "redirects"),
    ("redirect to a file", "protocol"),
])
def test_bad_reply_is_neither_kept_nor_remembered(server, pe_builds, cache, fault, words):
    pe, other = pe_builds
    pdb = pe.pdb.read_bytes()
    server.otherwise = 500, b"", {}
    server.replies["/login"] = b"<html>Sign in</html>"
    server.replies[pdb_key(pe)] = {
        "empty": b"",
        "error page": (302, b"", {"Location": "/login"}),
        "cut short": (200, pdb[:-100], {"Content-Length": len(pdb)}),
        "cut short in silence": pdb[:-4096],
        "other build": other.pdb.read_bytes(),
        "busy": (503, pdb, {}),
        "redirect loop": (302, b"", {"Location": pdb_key(pe)}),
        "redirect to a file": (302, b"", {"Location": pe.pdb.as_uri()}),
    }[fault]
    answer, warnings = search(cache, [server.url, "environment"], pdb_of(pe),
                              DEBUGINFOD_RETRY_LIMIT=0)
    assert answer.startswith(f"none: {server.url}") and words in answer and words in warnings
    assert cached_files(cache) == []
    server.replies[pdb_key(pe)] = pdb
    assert search(cache, [server.url], pdb_of(pe))[0].endswith(pdb_key(pe))


def test_pointer_from_a_server_stays_on_it(server, pe, tmp_path, cache):
    local = put(pe.pdb, tmp_path / "named/builds/Build 7.pdb")
    server.replies["/private"] = pe.pdb.read_bytes()
    for target in (local, local.as_uri(), f"{server.url}/private", f"{server.url}/s/../private"):
        server.replies["/s" + pdb_key(pe, "file.ptr")] = f"PATH:{target}".encode()
        answer, _ = search(cache, [server.url + "/s", tmp_path / "named"], pdb_of(pe))
        assert "followed only within the symbol places" in answer
    assert "/private" not in server.asked


def test_miss_is_remembered_for_a_while(server, elf, cache):
    request = Request("code", elf.binary, "/gone/app")
    for _ in range(2):
        assert search(cache, [server.url], request)[1] == ""
        assert len(server.asked) == 1
    for path in cache.glob("unspool/.misses/*"):
        os.utime(path, (0, time.time() - 7200))
    search(cache, [server.url], request)
    assert len(server.asked) == 2


@pytest.mark.parametrize("reply, requests", [("stall", 1), ((500, b"", {}), 3)])
def test_failing_server_is_left_alone(server, pe, cache, reply, requests):
    server.otherwise = reply
    modules = [Request("code", pe.binary, f"C:\\{number}.dll") for number in range(10)]
    url = server.url.replace("//", "//user:secret@")
    *answers, warnings = search(cache, [url, "environment"], *modules, DEBUGINFOD_TIMEOUT=1,
                                DEBUGINFOD_RETRY_LIMIT=0)
    assert len(server.asked) == len(warnings.splitlines()) == requests
    assert "secret" not in warnings + "".join(answers)
    assert cached_files(cache) == []


@pytest.fixture
def fetching(server, elf, tmp_path):
    """A command that needs a download, and the path that it asks for."""
    binary = put(elf.binary, tmp_path / "app")
    command = [UNSPOOL, "symbolize", "--symbols", server.url, "-e", binary, "0x401000"]
    return command, f"/buildid/{elf.build_id}/debuginfo"


@pytest.mark.parametrize("limits", [{"DEBUGINFOD_TIMEOUT": 1},
                                    {"DEBUGINFOD_TIMEOUT": 0, "DEBUGINFOD_MAXTIME": 1}])
def test_stall_in_mid_file_leaves_nothing(server, fetching, elf, cache, limits):
    command, key = fetching
    server.replies[key] = Stuck(elf.debug.read_bytes()[:100])
    assert "Timeout" in run(*command, env=environment(cache, **limits)).stderr
    assert cached_files(cache) == []


def test_kill_in_mid_file_leaves_nothing(server, fetching, elf, cache):
    command, key = fetching
    server.replies[key] = Stuck(elf.debug.read_bytes())
    with subprocess.Popen(command, env=environment(cache)) as process:
        is_stuck = server.is_stuck.wait(60)
        process.kill()
    assert is_stuck and cached_files(cache) == []


def test_full_disk_is_explained(server, fetching, elf, cache):
    command, key = fetching
    server.replies[key] = elf.debug.read_bytes() + bytes(100_000)
    done = run("prlimit", "--fsize=100", *command, env=environment(cache))
    assert "File too large" in done.stderr
    assert not any(path.stat().st_size for path in cached_files(cache))


def test_size_limit(server, pe, cache):
    server.replies[pdb_key(pe)] = pe.pdb.read_bytes()
    answer, _ = search(cache, [server.url, "environment"], pdb_of(pe), DEBUGINFOD_MAXSIZE=1000)
    assert "too large" in answer


def test_unusable_cache_is_explained(server, pe, tmp_path):
    _, warnings = search(put("a file", tmp_path / "cache"), [server.url], pdb_of(pe))
    assert "the folder cannot be created" in warnings and server.asked == []


def test_nothing_needless_is_asked(server, elf, pe, tmp_path, cache):
    put(pe.binary, tmp_path / "App.exe")
    put(sym_text(pe), tmp_path / "App.sym")
    search(cache, [tmp_path, server.url], pdb_of(pe))
    search(cache, [server.url], Request("sym", elf.binary, elf.binary),
           Request("sym", pe.binary, pe.binary), Request("dwarf", pe.binary, pe.binary),
           Request("dwarf", elf.binary, "/gone/jitted-12-3.so"))
    assert server.asked == []


def test_progress_is_shown_on_a_terminal(server, fetching, elf, cache):
    command, key = fetching
    server.replies[key] = elf.debug.read_bytes()
    ours, theirs = pty.openpty()
    subprocess.run(command, env=environment(cache, TERM="xterm"), stdout=subprocess.DEVNULL,
                   stderr=theirs, check=True, timeout=60)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while part := terminal.read(4096):
            shown += part
    assert b"Fetching " in shown and shown.endswith(b"\r\x1b[K")
