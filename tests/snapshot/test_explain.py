"""`stack --explain`, on crashes whose programs are known to have, or to lack, each kind of help."""

import shutil

import pytest

from support import made_dump
from support.run import run, unspool
from support.stacks import build, crash, outline, report


def attempts(frame):
    """Each method, and whether it was refused."""
    return [(attempt["method"], attempt["refusal"] is not None) for attempt in frame["explanation"]]


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    program = shutil.copy(build("other_stacks.c"), folder / "program")
    return program, crash(program, "switch", folder)


def explained_thread(*arguments):
    """Checks what holds for every walk: only a step's last attempt succeeds, and gives the next
    frame its method; and nothing else in the report changes."""
    result = report("--explain", *arguments)
    thread = report("--explain", *arguments)["threads"][0]
    for frame, caller in zip(thread["frames"], thread["frames"][1:]):
        *refused, last = attempts(frame)
        assert all(is_refused for _, is_refused in refused) and last == (caller["method"], False)
    assert attempts(thread["frames"][-1])[-1][1] == (thread["end"] != "root reached")
    for each in [*result["threads"], result.get("crashing_thread", {"frames": []})]:
        for frame in each["frames"]:
            del frame["explanation"]
    assert result == report(*arguments)
    return thread


def test_a_table_needs_no_other_attempt(crashed):
    thread = explained_thread(crashed[1])
    assert thread["frames"][1]["explanation"] == [
        {"method": "table", "source": "DWARF CFI", "refusal": None}], outline(thread)


def test_analysis_follows_a_missing_table(crashed, tmp_path):
    program, core = crashed
    bare = tmp_path / "program"
    run("objcopy", "--remove-section=.eh_frame", "--remove-section=.eh_frame_hdr", program, bare)
    frame = explained_thread("--symbols", bare, "--sysroot", tmp_path, core)["frames"][0]
    assert attempts(frame) == [("table", True), ("analysis", False)]
    assert "no unwind table" in frame["explanation"][0]["refusal"]


def test_every_method_is_listed_where_a_walk_ends(tmp_path):
    registers = made_dump.context("amd64", rip=made_dump.CODE + 0x100, rsp=made_dump.STACK)
    dump = tmp_path / "crash.dmp"
    made_dump.one_thread("linux", "amd64", registers).write(dump)
    (frame,) = explained_thread(dump)["frames"]
    assert [method for method, _ in attempts(frame)] == [
        "table", "analysis", "analysis", "frame_pointer", "scan"]
    assert "file is missing" in frame["explanation"][0]["refusal"]

    text = unspool("stack", "--explain", dump).stdout
    assert all(f"refused: {attempt['refusal']}\n" in text for attempt in frame["explanation"])
    assert "refused" not in unspool("stack", dump).stdout


def test_a_rule_that_leads_backwards_is_refused(tmp_path):
    thread = explained_thread(crash(build("other_stacks.c"), "circle", tmp_path))
    frame = next(frame for frame in thread["frames"] if frame["function"] == "damaged_outer")
    assert "impossible frame" in frame["explanation"][0]["refusal"]
