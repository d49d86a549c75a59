"""Recordings from other machines and other versions of perf give their recorded sample counts, and
the weights that perf gives them."""

import json
import struct

import pytest
from support.perf_records import HEADER_ATTR, record
from support.profiles import SAMPLE, join_records, read_folded, split_records, summarised_count
from support.run import ROOT, run, unspool

CORPUS = ROOT.parent / "shared" / "corpus" / "perf"
CASES = sorted(CORPUS.iterdir())
COMPRESSED, COMPRESSED2, OLD_ATTRIBUTES_SIZE = 81, 83, 128


def expected_of(case):
    return json.loads((case / "expected.json").read_text())


def for_older_perf(data):
    """The samples of a compressed recording of one event, in a form that perf 6.1 can read."""
    if struct.unpack_from("<Q", data, 8)[0] == 16:
        records = split_records(data)
        attributes = next(body[8:] for kind, body in records if kind == HEADER_ATTR)
    else:
        attributes_at, _, start, size = struct.unpack_from("<4Q", data, 24)
        records, attributes = split_records(data[start - 16: start + size]), data[attributes_at:]
    stream = b"".join(
        body[8:] if kind == COMPRESSED else body[16: 16 + struct.unpack_from("<Q", body, 8)[0]]
        for kind, body in records if kind in (COMPRESSED, COMPRESSED2))
    # perf never ends its frame, which zstd takes for an error.
    expanded = run("zstd", "-dc", input=stream, text=False, status=None).stdout
    samples = [found for found in split_records(bytes(16) + expanded) if found[0] == SAMPLE]
    size = struct.pack("<I", OLD_ATTRIBUTES_SIZE)
    header = record(HEADER_ATTR, attributes[:4] + size + attributes[8:OLD_ATTRIBUTES_SIZE])
    return join_records([(HEADER_ATTR, header), *samples])


def periods_by_perf(case, folder):
    path = case / "perf.data"
    if "zstd" in case.name:
        path = folder / "older.data"
        path.write_bytes(for_older_perf((case / "perf.data").read_bytes()))
    script = run("perf", "script", "-f", "-G", "-F", "period", "-i", path).stdout
    return [int(word) for word in script.split()]


@pytest.mark.parametrize("through_pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_samples_and_their_weights(tmp_path, case, through_pipe):
    data = case / "perf.data"
    source = {"input": data.read_bytes()} if through_pipe else {}
    folded = tmp_path / "out.folded"
    done = unspool("report", "-o", folded, "-" if through_pipe else data, text=False, **source)
    assert summarised_count(done.stdout.decode()) == expected_of(case)["sample_count"]
    periods = periods_by_perf(case, tmp_path)
    assert len(periods) == expected_of(case)["sample_count"]
    assert read_folded(folded).total() == sum(periods)
    assert done.stderr == b""
