"""Real dumps from other projects, against what their own tools recorded."""

import json
from itertools import takewhile

import pytest

from support.run import ROOT, unspool
from support.stacks import outline, report, stackwalk

CORPUS = ROOT.parent / "shared" / "corpus" / "dumps"
CASES = sorted(path.parent for path in CORPUS.glob("*/expected.json"))
REPORTED = [case for case in CASES if (case / "recorded.json").exists()]


def arguments(case):
    symbols = ["--symbols", case / "symbols"] if (case / "symbols").exists() else []
    return [*symbols, case / "core" if (case / "core").exists() else case / "crash.dmp"]


def unguessed(frames):
    return list(takewhile(lambda frame: frame.get("trust") != "scan", frames))


def part(record, keys):
    return {key: record[key] for key in keys}


def test_the_corpus_is_there():
    assert len(CASES) >= 9 and REPORTED


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recorded_facts_and_frames(case):
    expected = json.loads((case / "expected.json").read_text())
    result = report(*arguments(case))
    thread = result["crashing_thread"]
    facts = {
        "os": result["system_info"]["os"],
        "cpu": result["system_info"]["cpu_arch"],
        "thread_count": result["thread_count"],
        "module_count": len(result["modules"]),
        "crashing_thread": result["crash_info"]["crashing_thread"],
        "crashing_thread_id": thread["thread_id"],
    }
    known = facts.keys() & expected.keys()
    assert part(facts, known) == part(expected, known)
    # Breakpad and LLDB spell only one half of a reason.
    if reason := expected.get("crash_reason"):
        assert reason in (result["crash_info"]["type"], *result["crash_info"]["type"].split(" / "))

    frames = unguessed(expected.get("frames", []))
    assert len(thread["frames"]) >= max(len(frames), 1), outline(thread)
    for found, recorded in zip(thread["frames"], frames):
        assert part(found, recorded) == recorded
    assert "Thread" in unspool("stack", *arguments(case)).stdout


def assert_has(found, recorded, where):
    """Objects may have further members, at any depth."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            assert key in found, f"{where}.{key}"
            assert_has(found[key], value, f"{where}.{key}")
    elif isinstance(recorded, list) and isinstance(found, list):
        assert len(found) == len(recorded), where
        for index, (ours, theirs) in enumerate(zip(found, recorded)):
            assert_has(ours, theirs, f"{where}[{index}]")
    else:
        assert (type(found), found) == (type(recorded), recorded), where


def drop_scanned_frames(found, recorded):
    """A thread whose recorded stack has no scanned frame keeps all its frames and their count."""
    count = len(unguessed(recorded["frames"]))
    if count < len(recorded["frames"]):
        for thread in (found, recorded):
            thread["frames"] = thread["frames"][:count]
            thread["frame_count"] = len(thread["frames"])


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case.name)
def test_the_whole_report_is_rust_minidumps(case):
    recorded = json.loads((case / "recorded.json").read_text())
    symbols = [case / "symbols"] if (case / "symbols").exists() else []
    found = json.loads(stackwalk("--json", "--pretty", case / "crash.dmp", *symbols).stdout)
    drop_scanned_frames(found["crashing_thread"], recorded["crashing_thread"])
    for ours, theirs in zip(found["threads"], recorded["threads"], strict=True):
        drop_scanned_frames(ours, theirs)
    # The disassemblers spell operands differently, so only the mnemonic is compared.
    for crash in (found["crash_info"], recorded["crash_info"]):
        crash["instruction"] = crash["instruction"] and crash["instruction"].split()[0]
    assert_has(found, recorded, "report")
