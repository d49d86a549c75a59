"""dump-syms on published binaries: a .sym file alone gives the stacks that its binary gives."""

import json
from pathlib import Path

import pytest

from support import dump_syms
from support.run import ROOT, run, unspool

TRUTH = ROOT.parent / "shared" / "truth" / "truth"
CASES = ["linux-x86_64/leveldb", "linux-aarch64/leveldb", "android-arm/leveldb",
         "macos-x86_64/leveldb", "macos-aarch64/leveldb", "windows-x86/leveldb"]


def stacks(folder, symbols):
    done = unspool("stack", "--json", "--symbols", symbols, folder / "threads.dmp")
    report = json.loads(done.stdout)
    return [until_host(thread["frames"]) for thread in report["threads"]]


def until_host(frames):
    kept = []
    for frame in frames:
        kept.append((frame["offset"], frame["trust"] == "scan"))
        if frame["module"] == "host":
            break
    return kept


@pytest.mark.parametrize("case", CASES)
def test_same_stacks_and_names(tmp_path, case):
    folder = Path(run(TRUTH, "make", case, timeout=900).stdout.split()[-1])
    (binary,) = (folder / "bin").iterdir()
    unspool("dump-syms", "--store", tmp_path, binary)
    expected, found = stacks(folder, folder / "bin"), stacks(folder, tmp_path)
    same = sum(a == b for a, b in zip(expected, found, strict=True))
    assert same >= 0.995 * len(expected)
    sym = tmp_path / "first.sym"
    unspool("dump-syms", "-o", sym, binary)
    dump_syms.check_names(binary, sym, 0, binary.stat().st_size, 3000)
