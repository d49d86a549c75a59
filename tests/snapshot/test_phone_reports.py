"""Android's tombstones and Apple's reports, named as llvm-symbolizer names their addresses."""

import json
import re
import zipfile

import pytest

from support import reports
from support.reports import (apple_crash, apple_ips, calls_in, module_named, phone, read,
                             tombstone, tombstone_frames)
from support.run import unspool

ANDROID = "android-aarch64"
APPLE = "macos-aarch64"
LOGCAT_FORMATS = {
    "threadtime": "03-01 01:29:58.{n:03}  {pid}  {pid} F {tag}   : {text}",
    "brief": "F/{tag}   ( {pid}): {text}",
    "time": "03-01 01:29:58.{n:03} F/{tag}   ( {pid}): {text}",
    "tag": "F/{tag}   : {text}",
    "process": "F( {pid}) {text}  ({tag})",
    "long": "[ 03-01 01:29:58.{n:03}  {pid}: {pid} F/{tag}    ]\n{text}\n",
    "studio": "2024-03-01 01:29:58.{n:03} {pid}-{pid}/? A/{tag}: {text}",
    "new studio": "2024-03-01 01:29:58.{n:03}  {pid}-{pid}  {tag}      pid-{pid}      A  {text}",
}


def symbols(app):
    return "--symbols", app.binary.parent


def logged(text, layout="threadtime", pid=5000, tag="DEBUG"):
    return [LOGCAT_FORMATS[layout].format(n=n, pid=pid, tag=tag, text=line)
            for n, line in enumerate(text.splitlines())]


def time_of(text, folder):
    (folder / "report").write_text(text)
    return json.loads(unspool("triage", "--json", folder / "report").stdout)["first_time"]


@pytest.mark.parametrize("platform, flags, abi", [
    (ANDROID, (), "arm64"),
    (ANDROID, ("-Wl,--image-base=0x20000",), "arm64"),
    ("android-arm", ("-mthumb",), "arm"),
    ("linux-x86_64", (), "x86_64"),
    ("linux-x86", (), "x86"),
])
def test_tombstone(platform, flags, abi):
    app = phone(platform, *flags)
    result = read(tombstone(app, abi), *symbols(app))
    crashed, other = result["threads"]
    assert calls_in(crashed) == [*app.expected, ("__pthread_start(void*)", None)]
    assert int(crashed["frames"][0]["module_offset"], 16) == app.stop - app.base
    assert (result["pid"], crashed["thread_id"]) == (4100, 4107)
    assert (crashed["thread_name"], other["thread_name"]) == ("Render Thread", "example.game")
    assert calls_in(other) == [("__epoll_pwait", None), ("android::Looper::pollInner(int)", None)]
    assert result["system_info"]["os"] == "Android"
    assert result["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert result["cause"].startswith("null pointer")
    assert result["signature"] == "bad access in load"


def test_old_thumb_frames_have_an_odd_pc():
    app = phone("android-arm", "-mthumb")
    odd = app._replace(calls=[(call + 1, after) for call, after in app.calls])
    result = read(tombstone(odd, "arm", has_id=False), *symbols(app))
    assert calls_in(result["crashing_thread"], "libapp.so") == app.expected
    assert module_named(result, "libapp.so")["unverified"]


def test_tombstone_of_another_build():
    app = phone(ANDROID)
    other = symbols(phone(ANDROID, step=3))
    in_map = ("memory map:\n    00000070'00000000-00000070'00000fff r-x  0  1000  "
              f"/data/app/lib/libapp.so (BuildId: {app.id})\n")
    for text in (tombstone(app), tombstone(app, has_id=False) + in_map):
        result = read(text, *other)
        assert calls_in(result["crashing_thread"], "libapp.so") == [(None, None)] * 3
        assert "another build" in module_named(result, "libapp.so")["problem"]


@pytest.mark.parametrize("spelling, has_id, has_archive", [
    ("base.apk!libapp.so", True, False),
    ("base.apk!libapp.so", False, False),
    ("base.apk", True, False),
    ("base.apk", False, True),
])
def test_library_in_an_apk(tmp_path, spelling, has_id, has_archive):
    app = phone(ANDROID)
    with zipfile.ZipFile(tmp_path / "base.apk", "w") as archive:
        archive.write(phone(ANDROID, step=3).binary, "lib/arm64-v8a/libother.so")
        archive.write(app.binary, "lib/arm64-v8a/libapp.so")
    offset = (tmp_path / "base.apk").read_bytes().index(app.binary.read_bytes())
    text = tombstone(app, place=f"/data/app/~~a==/{spelling} (offset {offset:#x})", has_id=has_id)
    result = read(text, "--symbols", tmp_path if has_archive else app.binary.parent)
    assert calls_in(result["crashing_thread"])[:4] == app.expected


@pytest.mark.parametrize("layout", LOGCAT_FORMATS)
def test_tombstone_in_logcat(layout):
    """The runtime logs frames of its own before it aborts."""
    app = phone(ANDROID)
    before = logged("  native: #00 pc 0000000000001234  /apex/lib64/libart.so (art::Dump()+4)\n"
                    "Fatal signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr 0x1 in tid 4107",
                    layout, 4100, "game")
    noise = logged("Start proc 77:org.example.other", layout, 900, "ActivityManager")
    lines = [line for own in logged(tombstone(app), layout) for line in (own, *noise)]
    result = read("\n".join(before + lines), *symbols(app))
    expected = read(tombstone(app), *symbols(app))
    for key in ("threads", "crash_info", "system_info", "pid", "cause"):
        assert result[key] == expected[key]


def test_android_studio_renames_the_writer_midway():
    app = phone(ANDROID)
    lines = logged(tombstone(app), "new studio")
    expected = read(tombstone(app), *symbols(app))["crashing_thread"]
    for start in (5, 16):
        renamed = [line.replace("pid-5000", "crash_dump64") for line in lines[start:]]
        result = read("\n".join(lines[:start] + renamed), *symbols(app))
        assert result["crashing_thread"] == expected


def test_play_console_numbers_every_frame_zero():
    app = phone(ANDROID)
    frames = re.sub(r"#\d+ pc ", "#00  pc 0x", tombstone_frames(app))
    text = f"*** *** *** ***\npid: 0, tid: 0 >>> org.example.game <<<\n\nbacktrace:\n{frames}\n"
    expected = [*app.expected, ("__pthread_start(void*)", None)]
    for ending in ("", f'"Binder" prio=5 tid=14 Native\n{frames}\n'):
        assert calls_in(read(text + ending, *symbols(app))["crashing_thread"]) == expected
    doubled = "".join(2 * line for line in f"{tombstone_frames(app)}\n".splitlines(True))
    assert calls_in(read(doubled, *symbols(app))["crashing_thread"]) == expected


def test_anonymous_memory_is_no_module():
    """Its name holds its address, which would differ in each crash's signature."""
    result = read("#00 pc 0000000000000120  <anonymous:7b8c000000>\n")
    frame, = result["crashing_thread"]["frames"]
    assert (frame["module"], int(frame["offset"], 16)) == (None, 0x7b_8c00_0120)


def test_several_tombstones_in_one_log():
    app = phone(ANDROID)
    first = logged(tombstone(app))
    second = logged(tombstone(app, pid=6100, place="/system/lib64/libother.so"), pid=5001)
    expected = read(tombstone(app), *symbols(app))["threads"]
    for lines in (first + second, [line for pair in zip(first, second) for line in pair]):
        assert read("\n".join(lines), *symbols(app), warning="2 reports")["threads"] == expected


def test_abort_message_histories_and_quoted_log(tmp_path):
    app = phone(ANDROID)
    text = tombstone(app).replace(
        "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0000000000000000",
        "signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------\n"
        "Abort message: 'JNI DETECTED ERROR\n  in call to Get'\n"
        "  native: #00 pc 0000000000001234  /apex/lib64/libart.so")
    quoted = "\n".join(["--------- tail end of log main", *logged(tombstone(app, pid=77))])
    text = text.replace("\n--- ---", f"\ndeallocated by thread 4109:\n{tombstone_frames(app)}\n"
                        f"{quoted}\n--- ---", 1)
    result = read(text, *symbols(app))
    assert "JNI DETECTED ERROR in call to Get" in result["cause"]
    assert result["crash_info"]["type"] == "SIGABRT / SI_QUEUE"
    assert [thread["thread_id"] for thread in result["threads"]] == [4107, 4100, 4109]
    assert calls_in(result["threads"][0])[:4] == calls_in(result["threads"][2])[:4] == app.expected
    assert time_of(text, tmp_path) == reports.TIME


@pytest.mark.parametrize("platform, write, system", [
    (APPLE, apple_crash, "Mac OS X"),
    (APPLE, lambda app: apple_crash(app, "iPhone OS 17.1 (21B74)"), "iOS"),
    ("macos-x86_64", lambda app: apple_crash(app, cpu="X86-64"), "Mac OS X"),
    (APPLE, apple_ips, "Mac OS X"),
    ("macos-x86_64", lambda app: apple_ips(app, cpu="X86-64", indent=2), "Mac OS X"),
    (APPLE, lambda app: f"{apple_crash(app)}\nFull Report\n\n{apple_ips(app)}", "Mac OS X"),
])
def test_apple(platform, write, system, tmp_path):
    app = phone(platform)
    result = read(write(app), *symbols(app))
    waiting, crashed = result["threads"]
    assert result["crashing_thread"]["threads_index"] == 1
    assert calls_in(crashed) == [*app.expected, ("start", None)]
    assert calls_in(waiting)[-1] == ("wait_for(int, char)", 31)
    assert (waiting["thread_name"], crashed["thread_name"]) == ("com.apple.main-thread", "worker")
    assert result["crash_info"]["type"] == "EXC_BAD_ACCESS / KERN_INVALID_ADDRESS"
    assert int(result["crash_info"]["address"], 16) == 0x10
    assert (result["pid"], result["system_info"]["os"]) == (812, system)
    assert result["modules"][0]["filename"] == "App"
    assert result["annotations"]["version"] == "1.4"
    assert result["cause"].startswith("null pointer")
    assert time_of(write(app), tmp_path) == reports.TIME


@pytest.mark.parametrize("access, syndrome", [("read", "0x92000006"), ("write", "0x92000046")])
def test_a_report_tells_a_read_from_a_write_without_the_binary(access, syndrome):
    address = "fault addr 0x0000000000000000"
    android = tombstone(phone(ANDROID), "arm64").replace(address, f"{address} ({access})")
    flags = "cpsr: 0x80001000"
    apple = apple_crash(phone(APPLE)).replace(flags, f"{flags}\n   esr: {syndrome} (Data Abort)")
    for text in android, apple:
        assert read(text)["cause"].startswith(f"null pointer {access} at")


@pytest.mark.parametrize("write", [apple_crash, apple_ips])
def test_apple_uncaught_exception(write):
    """The signature is of the place that threw, whose innermost frame is a return address too."""
    app = phone(APPLE)
    result = read(write(app, has_thrown=True), *symbols(app))
    thrown = result["threads"][-1]
    assert thrown["thread_name"] == "Last Exception Backtrace"
    assert calls_in(thrown) == app.expected[1:]
    assert result["crash_info"]["type"] == "EXC_CRASH / SIGABRT"
    assert "index 3" in result["cause"] and "abort()" not in result["cause"]
    assert "load" not in result["signature"]


@pytest.mark.parametrize("write", [apple_crash, apple_ips])
def test_apple_report_of_another_build(write):
    result = read(write(phone(APPLE)), *symbols(phone(APPLE, step=3)))
    assert calls_in(result["crashing_thread"], "App") == [(None, None)] * 3


def test_ips_keeps_inlined_calls_and_large_registers():
    result = read(apple_ips(phone(APPLE)))
    assert calls_in(result["threads"][0]) == [("pause", 9), ("wait_for(int, char)", 31)]
    assert result["crashing_thread"]["frames"][0]["registers"]["x1"] == "0xffffffffffffffff"


def test_backtrace_symbols_of_macos():
    app = phone(APPLE)
    frames = enumerate(zip(("parse", "start"), app.calls))
    text = "".join(f"{number}   App     0x{after + reports.SLIDE:016x} {name} + "
                   f"{after - app.starts[name]}\n" for number, (name, (_, after)) in frames)
    assert calls_in(read(text, *symbols(app))["crashing_thread"]) == app.expected[1:]


def test_apple_termination_reason():
    missing = "Library not loaded: libraw.dylib"
    reason = f"Termination Reason: Namespace DYLD, Code 1\n{missing}\n\n"
    text = apple_crash(phone(APPLE)).replace("Thread 0::", reason + "Thread 0::")
    assert missing in read(text)["cause"]
    reasons = f'"termination": {{"reasons": ["{missing}"]}}, "faultingThread"'
    assert missing in read(apple_ips(phone(APPLE)).replace('"faultingThread"', reasons))["cause"]


def test_apple_frames_of_unusual_shapes():
    """A call through null, a line that Xcode does not know, and recursion in generated code."""
    result = read("""\
Exception Type:  EXC_BAD_ACCESS (SIGSEGV)
Exception Message: Thread stack size exceeded

Dyld Error Message:
  Symbol not found: _draw

Thread 0 Crashed:
0   ???   \t000000000000000000 0 + 0
1   App   \t0x0000000100004010 draw + 16 (:-1)
2   App   \t0x0000000100004110 visit + 8 (tree.c:-1)
-------- RECURSION LEVEL 9
-------- ELIDED 5 LEVELS OF RECURSION THROUGH 0x100004110 visit + 8
8   ???   \t0x0000000200000040 ???
9   App   \t0x0000000100004210 main + 4

Binary Images:
0x100000000 - 0x100007fff App arm64 <5fd6c4ca55493855959fbe077158c600> /App
""", warning="lacks frames 3 to 7 ")
    frames = result["crashing_thread"]["frames"]
    assert [(frame["function"], frame["file"]) for frame in frames] == [
        (None, None), ("draw", None), ("visit", "tree.c"), (None, None), ("main", None)]
    assert "Symbol not found: _draw" in result["cause"]
    assert result["annotations"]["exception"] == "Thread stack size exceeded"


def test_ips_says_what_recursion_it_leaves_out():
    elided = '"recursionInfoArray": [{"hottestElided": 2, "coldestElided": 900}], "triggered"'
    read(apple_ips(phone(APPLE)).replace('"triggered"', elided), warning="lacks frames 2 to 900 ")


def test_sanitizers_report_as_the_abort_message():
    """Android Studio puts no prefix on a message's further lines, and logcat cuts it short."""
    app = phone(ANDROID)
    frames = [f"    #{number} {0x7000_0000 + pc:#x}  (/data/app/lib/libapp.so+{pc:#x})"
              for number, (pc, _) in enumerate(app.calls)]
    message = ["==4100==ERROR: AddressSanitizer: heap-use-after-free on address 0x4a10 at pc 0x1",
               "READ of size 4 at 0x4a10 thread T2", *frames, "freed by thread T0 here:", *frames]
    lines = logged(tombstone(app).replace("Cause: null pointer dereference", "Abort message: '==="))
    lines[10:10] = message
    result = read("\n".join(lines), *symbols(app))
    crashed, _, found, freed = result["threads"]
    assert calls_in(crashed)[:4] == app.expected
    assert calls_in(found) == calls_in(freed) == app.expected[1:]
    assert freed["thread_name"] == "freed by thread T0 here"
    assert result["signature"].startswith("heap-use-after-free in check")
