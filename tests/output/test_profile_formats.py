"""Every format tells the same story as the folded one, to its usual reader."""

import gzip
import json
import os
import re
from collections import Counter
from datetime import datetime
from pathlib import Path

from support.profiles import needs_perf_events, own_part, read_folded
from support.run import build_id_of, compile_program, run, unspool


def pprof(stem, *options):
    return run("go", "tool", "pprof", *options, f"{stem}.pb.gz").stdout


def self_counts(stem):
    counts = Counter()
    for stack, count in read_folded(f"{stem}.folded").items():
        counts[stack[-1]] += count
    return counts


def firefox_stacks(stem):
    """As folded stacks, by thread name."""
    stacks = {}
    for thread in json.loads(Path(f"{stem}.json").read_bytes())["threads"]:
        table, counts = thread["stackTable"], stacks.setdefault(thread["name"], Counter())
        for row in thread["samples"]["stack"]:
            names = []
            while row is not None:
                function = thread["frameTable"]["func"][table["frame"][row]]
                names.append(thread["stringArray"][thread["funcTable"]["name"][function]])
                row = table["prefix"][row]
            counts[(thread["processName"], *reversed(names))] += 1
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
    return stacks


@needs_perf_events
def test_pprof_has_the_counts_lines_inlines_and_build_id(recorded):
    stem, program = recorded
    counts = self_counts(stem)
    top = pprof(stem, "-top")
    assert f"Total samples = {sum(counts.values())}" in top
    assert re.search(rf"cum%\n +{counts['inner']} .* inner \(inline\)\n", top)
    build_id = build_id_of(program)
    assert f"File: program\nBuild ID: {build_id}\n" in top

    raw = pprof(stem, "-raw")
    place = r"[^\n]*\n[^\n]*\.c"
    location = re.search(rf"(0x\w+) M=1 inner {place}:102\b.*\n +outer {place}:108\b", raw)
    start, _, file_offset = re.search(r"^1: (0x\w+)/(0x\w+)/(0x\w+)", raw, re.MULTILINE).groups()
    offset = int(location[1], 16) - int(start, 16) + int(file_offset, 16)
    assert run("addr2line", "-f", "-e", program, hex(offset)).stdout.startswith("inner\n")


def pprof_mappings(stem):
    """Each is its range, its file's name and its flags, before pprof looks for any symbols."""
    raw = pprof(stem, "-raw", "-symbolize=none")
    rows = re.findall(r"^\d+: (\w+)/(\w+)/\w+ (\S+) \w* (\S*)$", raw.split("Mappings")[1], re.M)
    mappings = [(range(int(start, 16), int(end, 16)), Path(path).name, flags)
                for start, end, path, flags in rows]
    for address, number in re.findall(r"(0x\w+) M=(\d+)", raw):
        assert int(address, 16) in mappings[int(number) - 1][0]
    return [mapping[1:] for mapping in mappings]


def seconds_before_writing(stem, start):
    return Path(f"{stem}.folded").stat().st_mtime - start


@needs_perf_events
def test_pprof_has_the_start_of_the_recording_and_of_functions(recorded):
    stem, _ = recorded
    raw = pprof(stem, "-raw")
    start = "".join(re.search(r"^Time: (\S+ [\d:]+)\S* (\S+)", raw, re.MULTILINE).groups())
    start = datetime.strptime(start, "%Y-%m-%d %H:%M:%S%z").timestamp()
    assert 0.2 < seconds_before_writing(stem, start) < 30
    assert "PeriodType: cpu nanoseconds\nPeriod: 1000000\n" in raw or "cycles" in raw
    assert set(re.findall(r" outer [^\n]*\n[^\n]* s=(\d+)", raw)) == {"106"}
    assert pprof_mappings(stem)[0] == ("program", "[FN][FL][LN][IN]")


@needs_perf_events
def test_pprof_starts_with_a_stripped_program_that_works_in_a_thread(tmp_path):
    source = """#include <pthread.h>
        static void *work(void *none) { for (volatile int i = 0; i < 1e8; i++); return none; }
        int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); }"""
    run("gcc", "-s", "-xc", "-", "-o", tmp_path / "stripped", input=source)
    unspool("record", "-o", tmp_path / "out.pb.gz", "--", tmp_path / "stripped")
    mappings = pprof_mappings(tmp_path / "out")
    assert mappings[0] == ("stripped", "") and "[FN]" in dict(mappings)["libc.so.6"]


@needs_perf_events
def test_pprof_has_the_lines_and_addresses_of_generated_code(tmp_path):
    jit = compile_program("small_jit.c", tmp_path / "jit")
    unspool("record", "-o", "out.pb.gz", "--", jit, "dump", "once", cwd=tmp_path)
    assert "[FN][FL][LN]" in dict(pprof_mappings(tmp_path / "out"))["[anon]"]
    assert "only script.toy:12" in pprof(tmp_path / "out", "-raw")


def test_pprof_weighs_by_period(weighed_by_faults):
    raw = pprof(weighed_by_faults, "-raw")
    assert "PeriodType: page-faults count\nPeriod: 1000\n" in raw
    assert "samples/count page-faults/count[dflt]" in raw
    assert re.search(r"cum%\n +3600 90.00% .* seldom\n", pprof(weighed_by_faults, "-top"))
    assert re.search(r"cum%\n +3 75.00% .* often\n",
                     pprof(weighed_by_faults, "-top", "-sample_index=samples"))
    assert pprof_mappings(weighed_by_faults) == [("game", ""), ("[anon]", "[FN]")]


def test_pprof_filters_by_the_labels_of_samples(waited):
    assert " inner" in pprof(waited, "-top", "-tagfocus=state=running")
    waiting = pprof(waited, "-top", "-tagfocus=state=waiting")
    assert "nanosleep" in waiting and " inner" not in waiting


def read_firefox(stem):
    profile = json.loads(Path(f"{stem}.json").read_bytes())
    return profile["meta"], {thread["name"]: thread["samples"] for thread in profile["threads"]}


def test_firefox_weighs_by_period(weighed_by_faults, weighed_by_time):
    meta, threads = read_firefox(weighed_by_faults)
    assert threads["game"]["weight"] == [100, 100, 200, 3600]
    assert "sampleUnits" not in meta and "threadCPUDelta" not in threads["game"]
    meta, threads = read_firefox(weighed_by_time)
    assert threads["game"]["weight"] == [0.5, 0.5, 0.5, 4.5]
    assert threads["game"]["weightType"] == "tracing-ms"
    assert threads["game"]["threadCPUDelta"] == [500, 500, 500, 4500]
    assert meta["sampleUnits"] == {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "\u00b5s"}


def test_firefox_has_the_start_and_tells_running_from_waiting(waited):
    meta, threads = read_firefox(waited)
    assert 0.3 < seconds_before_writing(waited, meta["startTime"] / 1000) < 30
    for name, is_busy in (("program", True), ("sleep", False)):
        times, cpu = threads[name]["time"], threads[name]["threadCPUDelta"]
        assert (sum(cpu) / 1000 > (times[-1] - times[0]) / 2) == is_busy


@needs_perf_events
def test_firefox_has_the_same_stacks_with_inlines(recorded):
    stem, _ = recorded
    folded = read_folded(f"{stem}.folded")
    assert own_part(folded, "inner") == ["main", "outer", "inner"]
    assert firefox_stacks(stem) == {"program": folded}
    plain = Path(f"{stem}.json").read_bytes()
    assert gzip.decompress(Path(f"{stem}.json.gz").read_bytes()) == plain
    frames = json.loads(plain)["threads"][0]["frameTable"]
    assert (1, 102) in zip(frames["inlineDepth"], frames["line"])


@needs_perf_events
def test_inlined_calls_can_be_left_out(tmp_path, recorded):
    unspool("record", "--no-inline", "-o", tmp_path / "out.folded", "--", recorded[1])
    assert self_counts(tmp_path / "out").most_common(1)[0][0] == "outer"


@needs_perf_events
def test_record_writes_a_page_by_default(tmp_path):
    unspool("record", "--", "true", cwd=tmp_path)
    assert os.listdir(tmp_path) == ["profile.html"]


def test_names_are_text_in_every_format(made):
    stem, summary = made
    cleaned = "</script><img src=x onerror=alert(1)>\"'_ \\ \ufffd[2J\ufffd\ufffd <!--"
    assert self_counts(stem) == {"copy": 65, "render": 15, cleaned: 12, "parse": 8}
    assert "\x1b" not in summary and cleaned.replace("_", ";") in summary

    kept = "</script><img src=x onerror=alert(1)>\"'; \\ \x1b[2J\ufffd\u2028 <!--"
    (stack,) = firefox_stacks(stem)["a\n;</script>\ufffd"]
    assert stack == ("game", "[incomplete: frame pointers ran out]", "start", kept)
    assert kept in pprof(stem, "-top")
    assert re.search(r"12(\.0)? .*: a\n;</script>\ufffd", pprof(stem, "-tags"))


def test_a_full_disk_is_an_error(tmp_path, made):
    (tmp_path / "full.html").symlink_to("/dev/full")
    done = unspool("report", "-o", tmp_path / "full.html", made[0].parent / "made.data", status=1)
    assert "full.html: cannot be written: No space left" in done.stderr
