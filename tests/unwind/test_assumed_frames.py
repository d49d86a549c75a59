"""`stack` marks frames that the code does not prove, and bounds its analysis of a whole dump."""

import json
import struct

from support import made_dump
from support import minidump as md
from support.made_dump import CODE, STACK
from support.run import run, unspool

MARK = "(rests on an assumption)"
TEXT = 0x1000  # where the linker puts the code
CALLER = "call *%rax\nret\n.p2align 4\n"  # its return address is at TEXT + 2


def write_dump(folder, code, offsets):
    """With a thread at each offset into `code`, whose stack holds just a return address."""
    (folder / "app.s").write_text(f".text\n{CALLER}{code}\n")
    run("gcc", "-shared", "-nostdlib", "-s", "-Wl,--build-id=none", folder / "app.s", "-o",
        folder / "app")
    dump = made_dump.one_thread("linux", "amd64", made_dump.context("amd64"))
    stack = dump.add(struct.pack("<Q56x", CODE + TEXT + 2))
    threads = [
        (number, 0, STACK, *stack,
         *dump.add(made_dump.context("amd64", rip=CODE + TEXT + 16 + offset, rsp=STACK)))
        for number, offset in enumerate(offsets, 1)
    ]
    dump.set_entries(md.THREADS, md.THREAD, threads)
    return dump.write(folder / "app.dmp")


def test_only_the_frame_behind_an_unproved_tail_call_is_marked(tmp_path):
    dump = write_dump(tmp_path, "ret\njmp *0x100(%rip)", [0, 1])
    result = json.loads(unspool("stack", "--json", "--symbols", tmp_path, dump).stdout)
    proved, assumed = (thread["frames"][1] for thread in result["threads"])
    assert proved["offset"] == assumed["offset"] and proved["method"] == "analysis"
    assert "assumed" not in proved and assumed["assumed"] is True
    text = unspool("stack", "--symbols", tmp_path, dump).stdout
    assert MARK not in text.split("Thread 2")[0].split("\n   2 ")[0]
    assert MARK in text.split("Thread 2")[1].splitlines()[2]


def test_analysis_is_bounded_for_each_dump(tmp_path):
    """From each ud2 the analyser searches far for a start. The last thread needs little."""
    dump = write_dump(tmp_path, "ret\n.fill 20000, 2, 0x0b0f", [*range(20001, 28001, 2), 0])
    (tmp_path / "small").mkdir()
    small = write_dump(tmp_path / "small", "ret", [0])
    done = unspool("stack", "--json", "--symbols", tmp_path, dump, small)
    assert done.stderr.count("needs more instruction analysis") == 1
    large_result, small_result = map(json.loads, done.stdout.splitlines())
    assert len(large_result["threads"]) == 4001
    assert small_result["threads"][0]["frames"][1]["method"] == "analysis"
