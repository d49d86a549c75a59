"""Cores and dumps that are compressed, or that come through a pipe."""

import json
import os
import random
import resource

import pytest

from support.run import UNSPOOL, peak_mb, run, unspool
from support.stacks import build, crash, report

COMPRESSORS = ["zstd", "lz4", "xz", "gzip"]
MIB = 1 << 20


def compressed(compressor, data):
    blocks = ["-B5"] if compressor == "lz4" else []  # of 256 KiB, as systemd makes them
    return run(compressor, "-1", "-c", *blocks, input=data, text=False).stdout


def without_input(result):
    return {key: value for key, value in result.items() if key != "input"}


def from_pipe(data, **options):
    return unspool("stack", "--json", "-", input=data, text=False, **options)


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return crash(build("crashes.c"), "sort", tmp_path_factory.mktemp("core"))


@pytest.fixture(scope="module")
def expected(core):
    return without_input(report(core))


@pytest.mark.parametrize("compressor", [*COMPRESSORS, "pzstd"])
def test_a_compressed_core_gives_the_same_as_a_plain_one(core, expected, compressor, tmp_path):
    (tmp_path / "core.bin").write_bytes(compressed(compressor, core.read_bytes()))
    done = unspool("stack", "--json", tmp_path / "core.bin")
    assert without_input(json.loads(done.stdout)) == expected and done.stderr == ""


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_several_compressed_parts_from_a_pipe_are_one_core(core, expected, compressor):
    data = core.read_bytes()
    done = from_pipe(compressed(compressor, data[:5000]) + compressed(compressor, data[5000:]))
    assert without_input(json.loads(done.stdout)) == expected and done.stderr == b""


def test_a_plain_core_comes_from_a_pipe_a_redirection_or_a_descriptor(core, expected):
    assert without_input(json.loads(from_pipe(core.read_bytes()).stdout)) == expected
    with core.open("rb") as file:
        assert unspool("stack", "-", stdin=file).stdout.startswith("standard input: Linux")
    done = run("bash", "-c", '"$0" stack --json <(cat "$1")', UNSPOOL, core)
    assert without_input(json.loads(done.stdout)) == expected


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_what_precedes_a_cut_or_damage_is_read(core, expected, compressor):
    whole = compressed(compressor, core.read_bytes() + random.Random(1).randbytes(300_000))
    for data, words in [(whole[:-9], b"is cut short"), (whole + b"\x01" * 64, b"is damaged")]:
        done = from_pipe(data)
        assert b"standard input: compressed data " + words in done.stderr
        assert json.loads(done.stdout)["threads"] == expected["threads"]
    assert b"compressed data is cut short" in from_pipe(whole[:8], status=1).stderr


def test_a_large_core_is_not_expanded_into_memory(core, expected, tmp_path):
    packed = tmp_path / "core.zst"
    padding = compressed("zstd", b"\x55" * (8 * MIB) + bytes(24 * MIB))
    packed.write_bytes(compressed("zstd", core.read_bytes()) + padding * 12)
    plain_peak, _ = peak_mb("stack", "--json", core)
    peak, done = peak_mb("stack", "--json", packed, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert json.loads(done.stdout)["threads"] == expected["threads"]
    assert peak < plain_peak + 24
    assert list(tmp_path.iterdir()) == [packed]


def test_what_expands_without_end_and_is_no_snapshot_is_refused():
    bomb = compressed("zstd", bytes(64 * MIB)) * 1000
    assert b"is too large to be read" in from_pipe(bomb, status=1).stderr


def test_no_room_for_the_copy_is_an_error_that_says_so(core, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path / "absent")}
    assert b"set TMPDIR" in from_pipe(core.read_bytes(), status=1, env=environment).stderr

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    assert b"set TMPDIR" in from_pipe(core.read_bytes(), status=1, preexec_fn=limit_files).stderr
