"""Real dumps from other projects, against what their own tools recorded."""

import json
from itertools import takewhile

import pytest

from support.run import ROOT, unspool
from support.stacks import outline, report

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


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case.name)
def test_the_whole_report_is_rust_minidumps(case):
    recorded = json.loads((case / "recorded.json").read_text())
    result = report(*arguments(case))
    assert result.keys() >= recorded.keys()
    same = ("pid", "main_module", "status", "system_info", "thread_count", "unloaded_modules")
    assert part(result, same) == part(recorded, same)
    assert result["crash_info"].keys() == recorded["crash_info"].keys()
    same = ("type", "address", "crashing_thread", "assertion")
    assert part(result["crash_info"], same) == part(recorded["crash_info"], same)
    assert (
        result["crashing_thread"]["frames"][0]["registers"]
        == recorded["crashing_thread"]["frames"][0]["registers"]
    )

    for found, module in zip(result["modules"], recorded["modules"], strict=True):
        same = module.keys() - {"missing_symbols"}
        assert part(found, same) == part(module, same)
    for found, thread in zip(result["threads"], recorded["threads"], strict=True):
        same = ("thread_id", "thread_name")
        assert part(found, same) == part(thread, same)
        frames = unguessed(thread["frames"])
        assert [part(a, b) for a, b in zip(found["frames"], frames)] == frames
        if len(frames) == len(thread["frames"]):
            assert found["frame_count"] == len(frames), outline(found)
