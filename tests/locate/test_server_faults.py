"""A server that is slow, refuses or lies costs only its own files, and leaves none in the cache."""

import signal
import struct
import subprocess

import pytest

from support.findable import Request, cabinet_of, environment, put, search, sym_text
from support.run import UNSPOOL, build_id_of, compile_program, run
from support.symbol_server import Stuck, cached_files, chunked, unmarked

FORBIDDEN = 403, b"<Error><Code>AccessDenied</Code></Error>", {}


def image(pe, number):
    """A request, and the path that it asks a server for."""
    name = f"{number}.dll"
    return Request("code", pe.binary, f"C:\\{name}"), f"/{name}/{pe.code_id}/{name}"


def sym_of(pe):
    return (Request("sym", pe.binary, "C:\\App.exe", "App.pdb"), f"/App.pdb/{pe.debug_id}/App.sym")


def test_store_that_forbids_what_it_lacks(server, pe, tmp_path, cache):
    requests, keys = zip(*(image(pe, number) for number in range(6)))
    server.otherwise = FORBIDDEN
    server.replies[keys[-1][:-1] + "_"] = cabinet_of(pe.binary, tmp_path / "cabinet").read_bytes()
    *_, last, warnings = search(cache, [server.url], *requests)
    assert last.endswith(keys[-1]) and warnings == ""


def test_server_that_forbids_all_is_mentioned_once_and_not_remembered(server, pe, cache):
    requests, keys = zip(*(image(pe, number) for number in range(4)))
    server.otherwise = FORBIDDEN
    (warning,) = search(cache, [server.url], *requests)[-1].splitlines()
    assert "403" in warning and "DEBUGINFOD_HEADERS_FILE" in warning
    server.replies[keys[0]] = pe.binary.read_bytes()
    assert search(cache, [server.url], requests[0]) == (f"{cache}/unspool{keys[0]}", "")


@pytest.mark.parametrize("failure", [
    (429, b"", {"Retry-After": 1}),
    (503, b"down for a moment", {}),
    (502, bytes(200_000), {}),
    (200, b"MZ", {"Content-Length": 5000}),
], ids=["429", "503", "502 with a long page", "lost connection"])
def test_passing_failure_is_retried(server, pe, cache, failure):
    request, key = image(pe, 0)
    server.replies[key] = [failure, pe.binary.read_bytes()]
    assert search(cache, [server.url], request) == (f"{cache}/unspool{key}", "")
    assert (cache / f"unspool{key}").read_bytes() == pe.binary.read_bytes()
    assert server.asked == [key] * 2


@pytest.mark.parametrize("status", [429, 503])
def test_busy_store_that_was_first_asked_by_build_id(server, libraries, cache, status):
    library = libraries[0]
    key = f"/{library.binary.name}/{library.debug_id}/{library.binary.name}.sym"
    server.replies[key] = [(status, b"", {}), library.sym.read_bytes()]
    request = Request("sym", library.binary, library.binary)
    assert search(cache, [server.url], request) == (f"{cache}/unspool{key}", "")
    assert server.asked[0].startswith("/buildid/")


@pytest.mark.parametrize("status, limit, count", [(500, "", 3), (500, 0, 1), (500, 4, 5),
                                                  (401, 4, 1)])
def test_retry_limit(server, pe, cache, status, limit, count):
    server.otherwise = status, b"", {}
    _, warnings = search(cache, [server.url, "environment"], image(pe, 0)[0],
                         DEBUGINFOD_RETRY_LIMIT=limit)
    assert len(server.asked) == count and warnings.count(f"HTTP status {status}") == 1


@pytest.mark.parametrize("when", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_long_pause_is_left_to_the_next_server(server, other_server, pe, cache, when):
    requests, keys = zip(image(pe, 0), image(pe, 1))
    server.otherwise = 429, b"", {"Retry-After": when}
    other_server.otherwise = pe.binary.read_bytes()
    *answers, warnings = search(cache, [server.url, other_server.url], *requests)
    assert answers == [f"{cache}/unspool{key}" for key in keys]
    assert len(server.asked) == 1 and "HTTP status 429" in warnings


@pytest.mark.parametrize("fault", ["large", "other build", "slow", "silent"])
def test_bad_files_do_not_cost_the_good_ones(server, pe_builds, cache, fault):
    pe, other = pe_builds
    good = pe.binary.read_bytes()
    reply, count = {"large": (good + bytes(100_000), 4), "slow": (Stuck(good), 1),
                    "other build": (other.binary.read_bytes(), 4), "silent": ("stall", 1)}[fault]
    requests, keys = zip(*(image(pe, number) for number in range(count + 2)))
    server.otherwise = reply
    server.replies = {keys[0]: good, keys[-1]: good}
    *_, last, warnings = search(cache, [server.url, "environment"], *requests,
                                DEBUGINFOD_MAXSIZE=50_000, DEBUGINFOD_MAXTIME=1)
    assert last.endswith(keys[-1]) and len(warnings.splitlines()) == count
    assert len(cached_files(cache)) == 2


@pytest.mark.parametrize("form", [bytes, chunked])
def test_whole_text_is_kept(server, pe, cache, form):
    request, key = sym_of(pe)
    server.replies[key] = form(sym_text(pe).encode())
    assert search(cache, [server.url], request) == (f"{cache}/unspool{key}", "")


def test_text_that_may_be_cut_short_is_never_kept(server, pe, cache):
    request, key = sym_of(pe)
    whole = sym_text(pe).encode()
    server.replies[key] = unmarked(whole[:-5])
    answer, warnings = search(cache, [server.url], request)
    assert answer.startswith("none:") and "cut short" in warnings
    for reply in unmarked(whole[:whole.index(b"PUBLIC")]), unmarked(whole), whole.rstrip():
        server.replies[key] = reply
        assert search(cache, [server.url], request) == (server.url + key, "")
    assert cached_files(cache) == []


def test_text_that_is_not_kept_still_names(server, libraries, tmp_path, cache):
    library = libraries[0]
    server.otherwise = unmarked(library.sym.read_bytes())
    address = run("nm", "-D", library.binary).stdout.split(" T add_build")[0].split()[-1]
    done = run(UNSPOOL, "symbolize", "--symbols", server.url, "-e", library.binary, address,
               env=environment(cache))
    assert "findable.c" in done.stdout and cached_files(cache) == []


def test_half_a_text_in_the_cache_is_a_last_resort(server, pe, cache):
    request, key = sym_of(pe)
    path = put(sym_text(pe)[:-5], cache / f"unspool{key}")
    server.replies[key] = [FORBIDDEN, sym_text(pe).encode()]
    assert search(cache, [server.url], request)[0] == str(path)
    assert search(cache, [server.url], request)[0] == str(path)
    assert path.read_text() == sym_text(pe)


def with_section_table_first(elf):
    """The layout of Go's linker: what is cut off the end is then a section, not their table."""
    (table_at,), (count, names_index) = (struct.unpack_from("<Q", elf, 40),
                                         struct.unpack_from("<HH", elf, 60))
    entry = table_at + 64 * names_index + 24
    names_at, names_size = struct.unpack_from("<QQ", elf, entry)
    moved = bytearray(elf) + elf[names_at:names_at + names_size] + bytes(8)
    struct.pack_into("<QQ", moved, entry, len(elf), names_size + 8)
    assert table_at + 64 * count <= len(elf)
    return bytes(moved)


@pytest.mark.parametrize("kind", ["ELF", "ELF with its table first", "PE with COFF symbols"])
def test_binary_shows_by_itself_that_it_is_cut_short(server, elf, tmp_path, cache, kind):
    request, whole = Request("code", elf.binary, "/gone/app"), elf.binary.read_bytes()
    if kind == "ELF with its table first":
        whole = with_section_table_first(whole)
    elif kind == "PE with COFF symbols":
        binary = compile_program("empty_main.c", tmp_path / "a.exe", "-g",
                                 compiler="x86_64-w64-mingw32-gcc")
        request, whole = Request("code", binary, "C:\\a.exe"), binary.read_bytes()
    for size in (len(whole) // 2, len(whole) - 4):
        server.otherwise = unmarked(whole[:size])
        assert search(cache, [server.url], request)[0].startswith("none:")
        assert cached_files(cache) == []
    server.otherwise = unmarked(whole)
    assert search(cache, [server.url], request)[1] == ""
    assert [path.read_bytes() for path in cached_files(cache)] == [whole]


@pytest.fixture(scope="module")
def stripped_spinner(tmp_path_factory):
    """Prints "ready", and spins for as many tenths of a second as it is told. With a debug file."""
    folder = tmp_path_factory.mktemp("spinner")
    program = compile_program("moves_code.c", folder / "spinner", "-g", "-Wl,--build-id")
    run("eu-strip", "-f", folder / "debug", program)
    return program, (folder / "debug").rename(tmp_path_factory.mktemp("served") / "debug")


def start_recording(server, cache, output, *command):
    return subprocess.Popen([UNSPOOL, "record", "-o", output, "--", *command], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            env=environment(cache, DEBUGINFOD_URLS=server.url))


@pytest.mark.parametrize("reply, number", [
    ("stall", signal.SIGINT), (Stuck(bytes(1000)), signal.SIGTERM),
    ((429, b"", {"Retry-After": 80}), signal.SIGINT),
], ids=["silent", "stuck", "busy"])
def test_record_can_be_interrupted_while_it_downloads(server, stripped_spinner, tmp_path, cache,
                                                      reply, number):
    server.otherwise = reply
    output = tmp_path / "out.folded"
    with start_recording(server, cache, output, stripped_spinner[0], "stay", "1") as recorder:
        try:
            assert server.is_asked.wait(60)
            recorder.send_signal(number)
            said = recorder.communicate(timeout=60)[1]
        finally:
            recorder.kill()
    assert recorder.returncode == 0 and said.count("downloads were interrupted") == 1
    assert "spinner+0x" in output.read_text()
    assert len(server.asked) == 1 and cached_files(cache) == []


def test_interruption_that_ends_a_recording_cancels_no_download(server, stripped_spinner, tmp_path,
                                                                cache):
    program, debug = stripped_spinner
    server.otherwise = debug.read_bytes()
    output = tmp_path / "out.folded"
    with start_recording(server, cache, output, program, "stay", "600") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGINT)
        said = recorder.communicate(timeout=60)[1]
    assert "interrupted" not in said and ";spin " in output.read_text()


def test_record_asks_for_the_debug_file_of_the_vdso(server, tmp_path, cache):
    """Its symbols are opened while the program runs, when no server may be asked."""
    (tmp_path / "clock.c").write_text("""
        #include <sys/auxv.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 10)
                for (int i = 0; i < 1000; i++)
                    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
            return write(1, (void *)getauxval(AT_SYSINFO_EHDR), 8192) < 0;
        }""")
    run("gcc", "-o", tmp_path / "clock", tmp_path / "clock.c")
    with (tmp_path / "vdso").open("wb") as image_of_vdso:
        subprocess.run([UNSPOOL, "record", "--jobs=8", "-o", tmp_path / "out.folded", "--",
                        tmp_path / "clock"], stdout=image_of_vdso, check=True, timeout=60,
                       env=environment(cache, DEBUGINFOD_URLS=server.url))
    assert f"/buildid/{build_id_of(tmp_path / 'vdso')}/debuginfo" in server.asked
