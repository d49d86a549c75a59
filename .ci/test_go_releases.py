"""Go's pclntab as conda-forge's releases of Go write it. Each case compiles a runtime, so only the
first runs by default; set UNSPOOL_ALL_GO=1 for the other layouts and file formats."""

import os

import pytest

from support import golang
from support.run import CACHE, run

CURRENT = "1.26"
CASES = [
    (CURRENT, "darwin/arm64", []),
    (CURRENT, "linux/amd64", ["-buildmode=pie"]),
    (CURRENT, "windows/386", []),
    ("1.17", "linux/amd64", []),
    ("1.15", "linux/amd64", []),
]
CHOSEN = CASES if os.getenv("UNSPOOL_ALL_GO") else CASES[:1]


def release(version):
    prefix = CACHE / f"go-{version}"
    if not (prefix / "bin/go").exists():
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
            f"go-nocgo={version}", timeout=900)
    return prefix / "bin/go"


@pytest.mark.parametrize("version, target, flags", CHOSEN)
def test_against_dwarf(tmp_path, version, target, flags):
    go = release(version)
    builds = golang.build(go, tmp_path, target, *flags)
    golang.check_against_dwarf(go, *builds, has_inlines=version != "1.15")


def test_pdata_is_not_believed_where_a_function_calls_morestack(tmp_path):
    go = release(CURRENT)
    golang.check_calls_to_morestack(go, *golang.build(go, tmp_path, "windows/amd64"))
