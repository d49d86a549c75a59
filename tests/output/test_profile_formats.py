"""Every format tells the same story as the folded one, to its usual reader."""

import gzip
import json
import os
import re
from collections import Counter
from pathlib import Path

from support.profiles import needs_perf_events, own_part, read_folded
from support.run import run, unspool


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
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert f"File: program\nBuild ID: {build_id}\n" in top

    raw = pprof(stem, "-raw")
    place = r"[^\n]*\n[^\n]*\.c"
    location = re.search(rf"(0x\w+) M=1 inner {place}:102\b.*\n +outer {place}:108\b", raw)
    start, _, file_offset = re.search(r"^1: (0x\w+)/(0x\w+)/(0x\w+)", raw, re.MULTILINE).groups()
    offset = int(location[1], 16) - int(start, 16) + int(file_offset, 16)
    assert run("addr2line", "-f", "-e", program, hex(offset)).stdout.startswith("inner\n")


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
