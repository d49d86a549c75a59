"""Recordings from other machines and other versions of perf give their recorded sample counts."""

import json

import pytest
from support.profiles import read_folded, summarised_count
from support.run import ROOT, unspool

CORPUS = ROOT.parent / "shared" / "corpus" / "perf"
CASES = sorted(CORPUS.iterdir())


@pytest.mark.parametrize("through_pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_sample_count(tmp_path, case, through_pipe):
    expected = json.loads((case / "expected.json").read_text())["sample_count"]
    data = case / "perf.data"
    source = {"input": data.read_bytes()} if through_pipe else {}
    folded = tmp_path / "out.folded"
    done = unspool("report", "-o", folded, "-" if through_pipe else data, text=False, **source)
    assert summarised_count(done.stdout.decode()) == expected
    assert sum(read_folded(folded).values()) == expected
    assert done.stderr == b""
