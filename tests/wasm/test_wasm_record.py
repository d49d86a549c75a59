"""`wasm record` on node, with C, C++ and Rust guests whose profiles are known."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from support import wasm
from support.run import UNSPOOL, run, unspool


@contextlib.contextmanager
def running(*arguments):
    """Yields the profiler once its guest has started."""
    words = [str(word) for word in (UNSPOOL, "wasm", "record", *arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          start_new_session=True) as profiler:
        try:
            assert profiler.stdout.readline() == "started\n"
            yield profiler
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(profiler.pid, signal.SIGKILL)


def test_time_is_split_three_to_one(guest, tmp_path):
    others = [tmp_path / name for name in ("p.folded", "p.html", "p.json")]
    samples, done = wasm.record(tmp_path, guest, [*wasm.NODE, *wasm.C_SPLIT],
                                *[f"--output={path}" for path in others])
    heavy = wasm.check_split(samples, "guest.c")
    assert heavy.names[0].startswith("_start")
    assert heavy.names[-4:] == ["main", "split", "heavy", "churn"]
    assert heavy.frames[-1] == ("churn", "guest.c", wasm.line_of("guest.c", "churn"))
    assert "100.0% complete" in done.stderr
    assert re.search(r"^guest\.wasm;_start.*;split;heavy;churn \d+$", others[0].read_text(), re.M)
    assert "heavy" in others[1].read_text() and json.loads(others[2].read_text())["threads"]


@pytest.mark.parametrize("share, is_busy", [(150_000, False), (500_000, False), (500_000, True)])
def test_samples_do_not_fall_into_step_with_a_short_period(guest, tmp_path, share, is_busy):
    """A round lasts about as long as the sampling interval, or as a tick of the scheduler."""
    with wasm.busy_machine() if is_busy else contextlib.nullcontext():
        samples, _ = wasm.record(tmp_path, guest,
                                 [*wasm.NODE, "split", 400_000_000 // share, share])
    light, both = (wasm.total(samples, "samples", name) for name in ("light", "split"))
    assert 0.21 <= light / both <= 0.29


def test_host_that_loads_the_module_itself_under_a_shell(guest, tmp_path):
    copy = tmp_path / "copy.wasm"
    unspool("wasm", "instrument", guest, "-o", copy)
    words = ["sh", "-c", '"$@"; exit $?', "sh", *wasm.command(wasm.NODE, copy, "descend", "500")]
    samples, done = wasm.record(tmp_path, guest, words, "--no-inline")
    assert done.stdout == run(*wasm.command(wasm.NODE, guest, "descend", "500"), status=7).stdout
    heavy = [sample for sample in samples if "heavy" in sample.names]
    assert heavy and all(s.names.count("descend") == 501 and "churn" not in s.names for s in heavy)


def test_calls_beyond_the_mailbox_are_marked(guest, tmp_path):
    samples, done = wasm.record(tmp_path, guest, [*wasm.NODE, "descend", "3000"])
    heavy = next(sample for sample in samples if "heavy" in sample.names)
    assert heavy.names[-4:] == ["descend", "[incomplete: depth limit]", "heavy", "churn"]
    assert "main" in heavy.names and "incomplete: depth limit" in done.stderr


def test_sleep_is_not_cpu_time(guest, tmp_path):
    samples, _ = wasm.record(tmp_path, guest, [*wasm.NODE, "serve", "40"])
    assert wasm.total(samples, "samples", "doze") < 0.25 * wasm.total(samples, "samples", "split")


def test_every_allocation(guest, tmp_path):
    samples, _ = wasm.record(tmp_path, guest, [*wasm.NODE, "allocate", "101"], "--alloc",
                             "--alloc-interval", "1", "-o", tmp_path / "p.folded")
    wasm.check_c_allocations(samples, 101)
    assert ";keep_small;malloc 10100\n" in (tmp_path / "p.folded").read_text()
    before_main = [sample for sample in samples if "main" not in sample.names]
    assert sum(sample.values["alloc_objects"] for sample in before_main) == 2  # argv and its text


def test_the_view_options_apply(guest, tmp_path):
    samples, done = wasm.record(tmp_path, guest, [*wasm.NODE, *wasm.C_SPLIT], "--focus", "^heavy$")
    assert samples and all("heavy" in sample.names for sample in samples)
    assert "The filters keep" in done.stderr


def test_sampled_allocations(guest, tmp_path):
    samples, _ = wasm.record(tmp_path, guest, [*wasm.NODE, "allocate", "30000"], "--alloc",
                             "--alloc-interval", "32768")
    allocated = sum(sample.values["alloc_space"] for sample in samples)
    assert allocated == pytest.approx(30000 * 3938, rel=0.01)
    assert wasm.total(samples, "alloc_objects", "drop_large") == pytest.approx(30000, rel=0.1)
    assert wasm.total(samples, "inuse_space", "drop_large") == 0
    assert sum(s.values["inuse_space"] for s in samples) == pytest.approx(30000 * 728, rel=0.15)


def test_cpp(tmp_path):
    module = wasm.build_c(tmp_path / "guest.wasm", "-fno-exceptions", "-fno-sized-deallocation",
                          source="guest.cpp")
    samples, _ = wasm.record(tmp_path, module, wasm.NODE, "--alloc", "--alloc-interval=1")
    for size, expected in ((100, [10, 1000, 10, 1000]), (3000, [10, 30000, 0, 0])):
        place = (f"shapes::Box<{size}>::make", "guest.cpp", wasm.line_of("guest.cpp", "makes"))
        made = [sample for sample in samples if place in sample.frames]
        assert [wasm.total(made, c, "operator new") for c in wasm.COLUMNS] == expected


def test_rust(tmp_path):
    module = tmp_path / "guest.wasm"
    run("/usr/bin/rustc", "--target=wasm32-wasi", "-O", "-g", wasm.SOURCES / "guest.rs", "-o",
        module)
    wasm.check_same_behaviour(wasm.NODE, module, tmp_path)
    samples, _ = wasm.record(tmp_path, module, wasm.NODE, "--alloc", "--alloc-interval=1", status=0)
    for function, expected in (("keep_boxes", [50, 50000, 50, 50000]),
                               ("drop_vector", [1, 50000, 0, 0])):
        assert [wasm.total(samples, c, f"guest::{function}") for c in wasm.COLUMNS] == expected
    samples, _ = wasm.record(tmp_path, module, wasm.NODE, status=0)
    hottest = max(samples, key=lambda sample: sample.values["samples"])
    assert {"_start", "guest::main", "guest::churn"} <= set(hottest.names)


def test_guest_outlives_its_profiler(guest, tmp_path):
    expected = run(*wasm.command(wasm.NODE, guest, "allocate", "20000"), status=7).stdout
    copy = tmp_path / "copy.wasm"
    unspool("wasm", "instrument", guest, "-o", copy)
    with running("--alloc", "--alloc-interval=1", "-o", tmp_path / "p.folded", guest, "--",
                 *wasm.command(wasm.NODE, copy, "allocate", "20000")) as profiler:
        profiler.kill()
        assert "started\n" + profiler.stdout.read() == expected


def test_http(guest):
    with running("--http", ":0", "--alloc-interval=4096", guest, "--", *wasm.NODE, "serve",
                 "100000") as profiler:
        url = re.fullmatch(r"Serving (http://127\.0\.0\.1:(\d+)/\S+)\n", profiler.stderr.readline())
        with socket.create_connection(("127.0.0.1", int(url[2]))) as silent:
            silent.send(b"GET /debug")  # must hold up nobody
            assert wasm.total(wasm.read_pprof(url[1] + "profile?seconds=1"), "samples", "heavy")
        assert wasm.total(wasm.read_pprof(url[1] + "allocs"), "alloc_space", "drop_large")
        assert wasm.total(wasm.read_pprof(url[1] + "heap"), "inuse_space", "regrow")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path, code in (("nothing", 404), ("profile?seconds=x", 400)):
            with pytest.raises(urllib.error.HTTPError) as refusal:
                direct.open(url[1] + path)
            assert refusal.value.code == code


def test_mistakes(guest, tmp_path):
    output = ["-o", tmp_path / "p.folded"]
    done = unspool("wasm", "record", *output, guest, "--", "true", status=1)
    assert "put {} in the command" in done.stderr and not (tmp_path / "p.folded").exists()
    stripped = wasm.build_c(tmp_path / "stripped.wasm", "-Wl,--strip-all")
    done = unspool("wasm", "record", "--alloc", *output, stripped, "--", *wasm.NODE, status=1)
    assert "no allocator" in done.stderr
    assert "not an address" in unspool("wasm", "record", "--http=x", guest, "--", "true",
                                       status=1).stderr
    for words in ([], ["record", guest], ["instrument", guest],
                  ["record", "-F0", guest, "--", "true"]):
        unspool("wasm", *words, status=2)
