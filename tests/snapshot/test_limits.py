"""Dumps and cores with more in them than any real one has."""

import re
import struct

import pytest
from support import cores
from support import minidump as md
from support.made_dump import CODE, STACK, context, one_thread
from support.run import unspool
from support.stacks import report

AT_IGNORE, AT_ENTRY = 1, 9


def test_past_the_most_threads_the_crashed_one_is_still_read(tmp_path):
    dump = one_thread("linux", "amd64", b"")
    dump.set_entries(md.THREADS, md.THREAD, [(tid, *[0] * 6) for tid in range(270_000)])
    dump.set_exception(269_999, 11, context=dump.add(context("amd64", rip=CODE + 16, rsp=STACK)))
    done = unspool("stack", dump.write(tmp_path / "dump"))
    assert done.stderr.count("only the first 262144 threads are read") == 1
    assert "\nThread 0, and 262,143 more with the same stack\n" in done.stdout
    assert re.search(r"Thread 269999 \(crashed\)\n.* app\+0x10\n", done.stdout)


def test_past_the_most_modules_one_warning_leaves_room_for_others(tmp_path):
    dump = one_thread("linux", "amd64", b"", modules=[f"lib{i}.so" for i in range(16_500)])
    dump.set_exception(5, 11)
    done = unspool("stack", "--json", dump.write(tmp_path / "dump"))
    assert done.stdout.count('"filename"') == 16_384
    assert done.stderr.count("only the first 16384 modules are read") == 1
    assert "the crashed thread, 5, is not in the thread list" in done.stderr


def test_a_module_name_in_a_microdump_is_no_longer_than_a_path(tmp_path):
    lines = ["-----BEGIN BREAKPAD MICRODUMP-----", "O L x86_64 01 x86_64 6.1",
             f"M 1000 0 1000 {'0' * 33} {'n' * 100_000}", "-----END BREAKPAD MICRODUMP-----"]
    (tmp_path / "log").write_text("\n".join(lines))
    assert report(tmp_path / "log")["modules"][0]["filename"] == "n" * 4095


@pytest.mark.parametrize("filler, executable", [(255, "second"), (256, "first")])
def test_only_the_start_of_an_auxiliary_vector_is_searched(filler, executable, tmp_path):
    vector = struct.pack("<QQ", AT_IGNORE, 0) * filler + struct.pack("<QQ", AT_ENTRY, 0x2000)
    files = [(0x1000, 0x2000, "/first"), (0x2000, 0x3000, "/second")]
    notes = [cores.thread_note(1, 0, 0), cores.note(cores.NT_AUXV, vector), cores.files_note(files)]
    (tmp_path / "core").write_bytes(cores.made_core(notes, []))
    assert report(tmp_path / "core")["modules"][0]["filename"] == executable
