"""What unspool writes, it reads again, and what it then writes is the same."""

import gzip
import json
import re
import sys
from collections import Counter

import pytest
from support.browser import chromium
from support.made_recording import CPU_CLOCK, PAGE_FAULTS, write_recording
from support.profiles import needs_perf_events, read_folded
from support.run import UNSPOOL, compile_program, run, tool, unspool
from support.saved_profiles import (assert_same_shares, first_version_data, made_pprof, our_shares,
                                    page_around, pprof_shares, pprof_traces, stacks_of)

READABLE = (".pb.gz", ".html", ".folded")
AWKWARD = b'<script id="profile">x</script> "q" \xc3\xa9'
SCRIPT = "import json\nfor _ in range(8): json.dumps([{'a': 1}] * 50000)"


def outputs(stem, extensions=READABLE):
    return [word for extension in extensions for word in ("-o", f"{stem}{extension}")]


def table_in(summary):
    return re.findall(r"^ *[\d.]+% .*$", summary, re.M)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Three processes by the wall clock, with inlined calls, Python's frames and states."""
    folder = tmp_path_factory.mktemp("recorded")
    program = compile_program("inlined_spin.c", folder / "program", "-g", "-Wl,--build-id")
    done = unspool("record", "--wall", "--top", "1000", *outputs(folder / "out"), "--", "sh", "-c",
                   '"$0"; "$1" -c "$2"; true', program, sys.executable, SCRIPT)
    return folder / "out", done.stderr


def make(folder, event=CPU_CLOCK, periods=None):
    """Ten samples in two threads, a millisecond apart. Returns the arguments for `report`."""
    folder.mkdir(exist_ok=True)
    samples = [(7, 7, (0, 1))] * 6 + [(7, 8, (0, 2))] * 3 + [(7, 8, (0,))]
    arguments = write_recording(folder, [b"start", b"parse", AWKWARD],
                                {(7, 7): b"game", (7, 8): b"loader"}, samples, event, periods)
    unspool("report", *outputs(folder / "out"), *arguments)
    return arguments


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    return folder / "out", make(folder)


def times(factor, stacks):
    return Counter({stack: factor * weight for stack, weight in stacks.items()})


@pytest.mark.parametrize("extension", READABLE)
def test_every_format_gives_the_stacks_and_can_be_written_as_any(recorded, extension, tmp_path):
    stem, _ = recorded
    expected = read_folded(f"{stem}.folded")
    every_format = outputs(tmp_path / "again", (*READABLE, ".json", ".svg"))
    unspool("report", *every_format, f"{stem}{extension}")
    for again in READABLE:
        assert stacks_of(tmp_path / f"again{again}") == expected
    threads = json.loads((tmp_path / "again.json").read_bytes())["threads"]
    assert {thread["processName"] for thread in threads} == {stack[0] for stack in expected}
    assert "outer" in (tmp_path / "again.svg").read_text()


@pytest.mark.parametrize("extension", [".pb.gz", ".html"])
def test_labels_lines_inlined_calls_and_the_summary_survive(recorded, extension, tmp_path):
    stem, summary = recorded
    done = unspool("report", "--top", "1000", "-o", tmp_path / "again.pb.gz", f"{stem}{extension}")
    assert sorted(table_in(done.stdout)) == sorted(table_in(summary))
    remarks = [line for line in done.stdout.splitlines() if " incomplete: " not in line]
    assert "complete (wall-clock)" in done.stdout and set(remarks) <= set(summary.splitlines())
    assert "([Python])" in unspool("report", "--top", "1000", "--sort", "total",
                                   tmp_path / "again.pb.gz").stdout
    traces = pprof_traces(f"{stem}.pb.gz")
    assert any("state:  waiting" in trace for trace in traces)
    assert any(re.search(r"inner .*\.c:102 \(inline\)", trace, re.S) for trace in traces)
    assert pprof_traces(tmp_path / "again.pb.gz") == traces


def test_pprof_keeps_its_addresses_and_build_ids(recorded, tmp_path):
    unspool("report", "-o", tmp_path / "again.pb.gz", f"{recorded[0]}.pb.gz")
    first, again = (run("go", "tool", "pprof", "-raw", "-symbolize=none", path).stdout
                    for path in (f"{recorded[0]}.pb.gz", tmp_path / "again.pb.gz"))
    assert again.split("Mappings")[1] == first.split("Mappings")[1]
    assert set(re.findall(r"0x\w+ M=.*", again)) == set(re.findall(r"0x\w+ M=.*", first))


@needs_perf_events
def test_go_tool_pprof_agrees_with_the_table(tmp_path):
    program = compile_program("inlined_spin.c", tmp_path / "program", "-g")
    unspool("record", "-e", "cpu-clock:u", "-o", tmp_path / "out.pb.gz", "--", program)
    shares = our_shares(tmp_path / "out.pb.gz")
    assert "outer" in shares and "inner" not in shares
    assert_same_shares(shares, pprof_shares(tmp_path / "out.pb.gz"))


def test_no_inline_takes_inlined_calls_out_of_a_saved_profile(recorded):
    whole, without = (stacks_of(*flags, f"{recorded[0]}.pb.gz") for flags in ([], ["--no-inline"]))
    assert any(stack[-2:] == ("outer", "inner") for stack in whole)
    assert not any("inner" in stack for stack in without)
    assert sum(without.values()) == sum(whole.values())


@pytest.mark.parametrize("extension", READABLE)
def test_content_decides_from_a_pipe_and_with_or_without_gzip(made, extension, tmp_path):
    contents = made[0].with_suffix(extension).read_bytes()
    other = gzip.decompress(contents) if extension == ".pb.gz" else gzip.compress(contents)
    (tmp_path / "perf.data").write_bytes(other)
    expected = made[0].with_suffix(".folded").read_bytes()
    assert unspool("report", "-o", "-", tmp_path / "perf.data", text=False).stdout == expected
    assert unspool("report", "-o", "-", "-", input=contents, text=False).stdout == expected


@pytest.mark.parametrize("extension", READABLE)
def test_incomplete_stacks_are_counted_again(made, extension):
    summary = unspool("report", made[0].with_suffix(extension)).stdout
    assert "10 samples, 0.0% complete" in summary
    assert "10 incomplete: frame pointers ran out" in summary


@pytest.mark.parametrize("extension", READABLE)
def test_any_allocation_may_fail(made, extension, tmp_path):
    assert int(run(tool("starve"), "saved", made[0].with_suffix(extension), tmp_path).stdout) > 100


def test_a_page_keeps_its_times_and_threads(made):
    page = made[0].with_suffix(".html")
    for view, count in ((["--since", "+4.5ms"], 5), (["--thread", "loader"], 4)):
        assert stacks_of(*view, page) == stacks_of(*view, *made[1])
        assert sum(stacks_of(*view, page).values()) == count


def test_a_page_that_a_browser_has_saved_reads_alike(made, tmp_path):
    page = made[0].with_suffix(".html")
    with chromium() as driver:
        driver.get(page.as_uri())
        saved = driver.execute_script("return document.documentElement.outerHTML")
        single_file = driver.execute_cdp_cmd("Page.captureSnapshot", {})["data"]
    assert '&lt;script id="profile"&gt;' in saved
    head = "<!DOCTYPE html>\n<!-- saved from url=(0021)file:///tmp/out.html -->\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "saved.html").write_text(head + saved, encoding=encoding, newline="\r\n")
        assert stacks_of(tmp_path / "saved.html") == stacks_of(page)
    assert "MHTML" in unspool("report", "-", input=single_file, status=1).stderr


def test_the_first_version_of_the_page_opens_whole(tmp_path):
    page = tmp_path / "old.html"
    page.write_bytes(page_around(first_version_data()))
    assert stacks_of(page) == {("game", "main"): 2, ("game", "main", "helper"): 7,
                               ("game", "[incomplete: no rule]", "main"): 1}
    summary = unspool("report", "-o", tmp_path / "new.pb.gz", page).stdout
    assert "100.0%  100.0%  main  (game)" in summary
    assert "10 samples, 90.0% complete (cpu-clock)" in summary and "2 more were lost" in summary
    traces = "".join(pprof_traces(tmp_path / "new.pb.gz"))
    assert "helper game.c:3 (inline)" in traces and "thread:  loader" in traces


def test_inputs_of_every_kind_add_up(made, tmp_path):
    stem, arguments = made
    saved = [stem.with_suffix(extension) for extension in READABLE]
    once = read_folded(saved[2])
    assert stacks_of(*arguments, *saved) == stacks_of(*arguments[:2], *saved, arguments[2])
    assert stacks_of(*arguments, *saved) == times(4, once)
    piped = run("sh", "-c", 'cat "$1" | "$0" report -o - --sysroot "$2" "$3" -', UNSPOOL,
                arguments[2], arguments[1], saved[0])
    assert "20 incomplete" in piped.stderr
    unspool("report", "-o", tmp_path / "sum.pb.gz", saved[0], saved[1])
    assert pprof_traces(tmp_path / "sum.pb.gz") == times(2, pprof_traces(saved[0]))


def test_merged_recordings_follow_each_other_in_time(made):
    twice = [*made[1], made[1][2]]
    assert sum(stacks_of("--since", "+4.5ms", *twice).values()) == 15


def test_samples_of_different_rates_are_merged_by_their_time(made, tmp_path):
    fast, slow = tmp_path / "fast", tmp_path / "slow"
    fast.write_bytes(made_pprof({("a",): [10, 10_000_000]}))
    slow.write_bytes(made_pprof({("b",): [3, 30_000_000]}))
    assert stacks_of(fast, fast) == {("[unknown]", "a"): 20}
    assert stacks_of(fast, slow) == {("[unknown]", "a"): 10_000_000, ("[unknown]", "b"): 30_000_000}
    done = unspool("report", made[0].with_suffix(".folded"), fast, slow, status=1)
    assert "slow: was sampled at another rate" in done.stderr


def test_different_units_are_refused_by_name(made, recorded, tmp_path):
    make(tmp_path / "faults", PAGE_FAULTS, [100] * 9 + [900])
    (tmp_path / "heap").write_bytes(made_pprof({("a",): [64]}, [("inuse_space", "bytes")]))
    for other, words in [(tmp_path / "faults" / "out.pb.gz", "page-faults"),
                         (tmp_path / "heap", "bytes (inuse_space)"),
                         (f"{recorded[0]}.pb.gz", "nanoseconds (wall)")]:
        done = unspool("report", "-o", tmp_path / "sum.html", made[0].with_suffix(".pb.gz"), other,
                       status=1)
        assert f"{other}: it counts {words}" in done.stderr and "nanoseconds (cpu)" in done.stderr
        assert not (tmp_path / "sum.html").exists()
