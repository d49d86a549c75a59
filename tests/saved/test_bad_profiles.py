"""Saved profiles that are damaged, of another kind, or past a limit."""

import gzip
import struct

import pytest
from support.limits import unspool_bounded
from support.run import unspool
from support.saved_profiles import (FUNCTION, LOCATION, SAMPLE, field, first_version_data,
                                    made_pprof, message, page_around, stacks_of)

GOOD = made_pprof({("main", "work"): [3, 30]})
GPERFTOOLS_HEAD = struct.pack("<5Q", 0, 3, 0, 10000, 0)


def page_with(**fields):
    return page_around(first_version_data() | fields)


def chain_of_weighed_nodes(depth):
    return page_with(nodes=[0, 0, 0] + [1, 1, 1] * depth)


def location_of(lines):
    return field(LOCATION, message(99) + field(4, message(5, 1)) * lines)


CASES = {
    "empty": (lambda: b"", "is empty"),
    "prose": (lambda: b"Dear reader,\nthis is no profile.\n", "not a perf recording, a pprof"),
    "JSON": (lambda: b'{"meta": {"version": 24}}', "is JSON"),
    "picture": (lambda: b'<?xml version="1.0"?>\n<svg></svg>', "holds no profile"),
    "perf in gzip": (lambda: gzip.compress(b"PERFILE2" + bytes(99)), "zcat"),
    "gzip cut short": (lambda: gzip.compress(GOOD)[:-20], "damaged or cut short"),
    "gzip bomb": (lambda: gzip.compress(bytes(1 << 20)) * 300, "expands to more than 64 MiB"),
    "through PowerShell": (lambda: GOOD.decode("latin-1").encode("utf-16"), "PowerShell"),
    "pprof cut short": (lambda: GOOD[:-3], "pprof data at offset"),
    "pprof cut before its strings": (
        lambda: field(SAMPLE, message(5, 1)) * 9 + b"\x12\x04", "pprof data at offset"),
    "two pprof files": (lambda: GOOD * 2, "an id is used twice"),
    "missing location": (lambda: GOOD + field(SAMPLE, message(77, b"\1\1")), "location is missing"),
    "missing string": (lambda: GOOD + field(FUNCTION, message(77, 500)), "a string is missing"),
    "too few values": (lambda: GOOD + field(SAMPLE, message(5, 1)), "one value for each"),
    "no columns": (lambda: made_pprof({("a",): []}, []), "no sample types"),
    "many columns": (lambda: made_pprof({}, [("a", "count")] * 33), "more than 32 kinds"),
    "many labels": (lambda: GOOD + field(SAMPLE, field(3, message(1, 1)) * 257), "256 labels"),
    "many inlined calls": (lambda: GOOD + location_of(2049), "2048 functions at one address"),
    "deep by inlining": (
        lambda: GOOD + location_of(2048) + field(SAMPLE, message(bytes([99] * 999), b"\1\1")),
        "more than 262144 frames"),
    "deep line": (lambda: b"p" + b";f" * 262_145 + b" 1\n", "more than 262144 frames"),
    "long name": (lambda: b"p;" + b"f" * (1 << 20) + b"f 1\n", "more than 1 MiB"),
    "huge counts": (lambda: b"p;f 9223372036854775807\np;g 1\n", "2^63"),
    "other page": (lambda: b"<!doctype html><script>let a</script>", "no profile in it"),
    "page cut short": (lambda: page_with()[:200], "cut short"),
    "broken JSON": (lambda: page_with().replace(b'"nodes":', b'"nodes"'), "the JSON is damaged"),
    "later page": (lambda: page_with(version=99), "a later version"),
    "comparison": (lambda: page_with(comparison={}), "unspool diff"),
    "parent before the start": (lambda: page_with(nodes=[0, 0, 0, 2, 1, 1]), "nodes: this part"),
    "function as a root": (lambda: page_with(nodes=[0, 1, 1]), "nodes: this part"),
    "missing text": (lambda: page_with(modules=[7]), "modules: this part"),
    "many values": (lambda: page_with(x=0).replace(b'"x": 0', b"[]," * 6_800_000), "33554432"),
    "frames by the square": (lambda: chain_of_weighed_nodes(50_000), "frames in all its stacks"),
    "gperftools cut short": (lambda: GPERFTOOLS_HEAD + struct.pack("<3Q", 1, 9, 64), "ends early"),
    "sampled heap": (lambda: b"heap profile: 1: 2 [3: 4] @ heap/1048576\n", "go tool pprof -proto"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_error_names_the_file_and_the_cause(name, tmp_path):
    make, cause = CASES[name]
    (tmp_path / "input").write_bytes(make())
    done = unspool_bounded("report", "-o", tmp_path / "out.html", tmp_path / "input", status=1)
    assert done.stderr.startswith(f"unspool: {tmp_path / 'input'}: ") and cause in done.stderr
    assert not (tmp_path / "out.html").exists()


def test_values_that_overflow_only_together_are_refused(tmp_path):
    (tmp_path / "half").write_text(f"main {1 << 62}\n")
    assert "2^63" in unspool("report", tmp_path / "half", tmp_path / "half", status=1).stderr


def test_a_file_of_more_than_a_gigabyte_is_not_read(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate((1 << 30) + 1)
    assert "larger than 1 GiB" in unspool("report", tmp_path / "large", status=1).stderr


def test_the_deepest_stack_goes_through_every_format(tmp_path):
    line = "f" + ";f" * 262_143 + " 1\n"
    names = [tmp_path / f"out.{extension}" for extension in ("pb.gz", "html", "json", "svg")]
    unspool_bounded("report", *(f"--output={name}" for name in names), "-", input=line)
    assert [unspool_bounded("report", "-o", "-", name).stdout for name in names[:2]] == [line] * 2


def test_a_long_name_costs_no_more_for_being_used_often(tmp_path):
    locations = b"".join(field(LOCATION, message(i, 0, i, message(5))) for i in range(9, 100_000))
    (tmp_path / "input").write_bytes(made_pprof({("f" * (1 << 20),): [1, 1]}) + locations)
    assert "1 sample" in unspool_bounded("report", tmp_path / "input").stdout


def test_negative_values_count_for_nothing_and_get_a_warning(tmp_path):
    (tmp_path / "delta").write_bytes(made_pprof({("a",): [64], ("b",): [-8]}, [("space", "bytes")]))
    assert stacks_of(tmp_path / "delta") == {("[unknown]", "a"): 64}
    assert "negative values" in unspool("report", tmp_path / "delta").stderr
