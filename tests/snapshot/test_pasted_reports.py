"""Reports of every kind as people paste them, text that is no report, and the limits."""

import functools
import json

import pytest

from support import reports
from support.limits import unspool_bounded
from support.reports import build, calls_in, failure_of, phone, read, sanitizer_report
from support.run import PROGRAMS, unspool

KINDS = ["own", "sanitizer", "backtrace", "tombstone", "crash", "ips"]


@functools.cache
def sample(kind):
    """A report, and the options that name its frames. The C library is slow to read."""
    if kind in ("own", "sanitizer", "backtrace"):
        program = build("-fsanitize=address") if kind == "sanitizer" else build()
        text = {
            "own": lambda: reports.handlers_report(program.shipped, "use"),
            "sanitizer": lambda: sanitizer_report(program.shipped, "allocate free use"),
            "backtrace": lambda: failure_of(program.shipped, "handled use"),
        }[kind]()
        folder = program.kept.parent
    else:
        app = phone("android-aarch64" if kind == "tombstone" else "macos-aarch64")
        text = {"tombstone": reports.tombstone, "crash": reports.apple_crash,
                "ips": reports.apple_ips}[kind](app)
        folder = app.binary.parent
    return text, ("--symbols", folder, "--sysroot", reports.new_folder())


def each_line(layout):
    return lambda text: "".join(layout.format(line=line, n=n) + "\n"
                                for n, line in enumerate(text.splitlines()))


def interleave(text):
    lines = each_line("Dec 31 09:43:{n:02} host app[77]: {line}")(text).splitlines()
    return "\nDec 31 09:43:19 host cron[8]: job done\n".join(lines)


PASTES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "colours": each_line("\x1b[1m\x1b[31m{line}\x1b[0m"),
    "journal": each_line("Dec 31 09:43:{n:02} host app[77]: {line}"),
    "compose": each_line("web-1  | {line}"),
    "CI": each_line("2024-03-01T01:29:58.{n:07}Z {line}"),
    "image build": each_line("#12 3.{n:03} {line}"),
    "quoted": each_line("> {line}"),
    "quoted without a space": each_line(">>{line}"),
    "Visual Studio": each_line("1>{line}"),
    "fenced": lambda text: f"It crashed again:\n\n```\n{text}```\n\nAny ideas?\n",
    "indented": each_line("\t  {line}  "),
    "collapsed": lambda text: "\n".join(" ".join(line.split()) for line in text.splitlines()),
    "non-breaking": lambda text: text.replace("  ", "\xa0\xa0"),
    "interleaved": interleave,
}


@pytest.mark.parametrize("kind", KINDS)
def test_pasting_changes_nothing(kind):
    text, options = sample(kind)
    expected = read(text, *options)
    assert any(line for _, line in calls_in(expected["crashing_thread"]))
    for name, paste in PASTES.items():
        result = read(paste(text), *options)
        assert {**result, "input": None} == {**expected, "input": None}, name


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_report_gives_no_wrong_frame(kind, tmp_path):
    text, options = sample(kind)
    whole = read(text, *options)
    known = {call for thread in whole["threads"] for call in calls_in(thread)}
    ends = range(0, min(len(text), 2400), 13)
    starts = [at + 1 for at, character in enumerate(text[:2400]) if character == "\n"]
    for number, part in enumerate([*(text[:end] for end in ends), *(text[at:] for at in starts)]):
        (tmp_path / f"{number:03}").write_text(part)
    done = unspool("stack", "--json", *options, *sorted(tmp_path.iterdir()), status=1)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    named = [{call for thread in result.get("threads", []) for call in calls_in(thread) if call[1]}
             for result in results]
    for result, calls in zip(results, named):
        assert calls <= known, result["input"]
    assert named[len(ends) - 1] and named[len(ends) + 1]


@pytest.mark.parametrize("ending", ["", "\n[truncated], sorry\n", "\n...\n}\n"])
def test_what_a_cut_ips_holds(ending):
    text, options = sample("ips")
    cut = text[:text.index("[", text.index('"usedImages"')) + 1] + ending
    result = read(cut, *options, warning="cut short|damaged")
    assert calls_in(result["crashing_thread"])[-1] == ("start", None)
    assert result["crash_info"]["type"] == "EXC_BAD_ACCESS / KERN_INVALID_ADDRESS"


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_first_of_two_reports_is_read(kind):
    text, options = sample(kind)
    result = read(f"{text}\nstarted again\n{text}", *options, warning="holds 2 reports")
    assert result["threads"] == read(text, *options)["threads"]


@pytest.mark.parametrize("text", [
    "Crash: the build failed\nThread 1: waiting\nsignal 11 was seen\n",
    "#0  0x00007f0a in raise (sig=6) at raise.c:50\n#1  0x000055aa in main () at app.c:3\n",
    "panic: runtime error: index out of range [5]\n\t/src/main.go:12 +0x1d\n",
    "int table[0x10000]\nint other[0x20000]\nint third[0x30000]\n",
    '{"pid": 1, "threads": [], "exception": {}}\n',
    "==1==WARNING: AddressSanitizer: failed to allocate 0x100 bytes\n",
    (PROGRAMS / "reported.c").read_text(),
], ids=["words", "gdb", "go", "arrays", "json", "warning", "source"])
def test_other_text_is_refused(text, tmp_path):
    (tmp_path / "text").write_text(text)
    assert "known snapshot" in unspool("stack", tmp_path / "text", status=1).stderr


def test_a_binary_that_quotes_a_report_is_refused(tmp_path):
    (tmp_path / "app").write_bytes(b"OggS\0\2\n" + sample("tombstone")[0].encode())
    assert "known snapshot" in unspool("stack", tmp_path / "app", status=1).stderr


def test_long_lines_cost_no_more_than_their_size(tmp_path):
    pieces = ["#1 ", "(", " ", "0x1 ", "1 ", '"pid" ', "Thread ", "at ", ")"]
    for kind in KINDS:
        text = sample(kind)[0].splitlines()
        lines = [*text[:3], *(piece * 100_000 + "x" for piece in pieces), *text[3:]]
        (tmp_path / kind).write_text("\n".join(lines))
    done = unspool_bounded("stack", "--sysroot", tmp_path, *tmp_path.iterdir(), status=None)
    assert done.returncode in (0, 1) and "(crashed)" in done.stdout


def test_limits_on_frames_and_modules(tmp_path):
    frames = (f"#{n} pc {n:08x}  /none/lib{min(n, 4100)}.so\n" for n in range(66_000))
    (tmp_path / "report").write_text("".join(frames))
    done = unspool_bounded("stack", "--max-frames", 2, tmp_path / "report")
    assert "first 65536 frames" in done.stderr and "first 4096 modules" in done.stderr
    assert "[incomplete: depth limit]" in done.stdout
