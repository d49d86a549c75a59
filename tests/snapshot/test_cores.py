"""Cores of real crashes, from the kernel, gdb and qemu-user."""

import re
import shutil
import struct

import pytest

from support import cores
from support.cores import PT_LOAD, PT_NOTE, segments, with_segments
from support.run import build_id_of, compile_program, peak_mb, run, unspool
from support.stacks import (
    TARGETS,
    build,
    crash,
    functions,
    gdb_core,
    is_exact,
    kernel_writes_cores,
    outline,
    report,
)

ROOT_FRAMES = ["outer", "main", "_start"]
CRASHES = {
    "sort": ("SIGSEGV", ["fault", "compare", "sort"]),
    "copy": ("SIGSEGV", ["copy"]),
    "abort": ("SIGABRT", ["give_up"]),
    "null": ("SIGSEGV", ["call_null"]),
    "handler": ("SIGABRT", ["handler", "fault"]),
    "null handler": ("SIGABRT", ["handler", "call_null"]),
    "nested handler alternate": ("SIGABRT", ["handler", "fault", "outer_handler"]),
}
LLD = ["-fuse-ld=lld", "-B/usr/lib/llvm-19/bin"]


def places(program, cpu):
    sysroot = TARGETS[cpu].sysroot
    return ["--symbols", program, "--sysroot", sysroot] if sysroot else []


@pytest.mark.parametrize("how", CRASHES)
@pytest.mark.parametrize("cpu", TARGETS)
def test_a_crash_unwinds_to_its_root(cpu, how, tmp_path):
    program = build("crashes.c", cpu)
    result = report(*places(program, cpu), crash(program, how, tmp_path, cpu))
    signal, inner = CRASHES[how]
    thread = result["crashing_thread"]
    assert result["crash_info"]["type"].split(" / ")[0] == signal
    assert functions(thread, "crashes") == inner + ROOT_FRAMES, outline(thread)
    assert is_exact(thread), outline(thread)
    assert result["modules"][result["main_module"]]["filename"] == "crashes"


@pytest.mark.parametrize("cpu", TARGETS)
def test_nothing_is_invented_past_the_root_of_a_second_thread(cpu, tmp_path):
    program = build("crashes.c", cpu)
    _, idle = report(*places(program, cpu), crash(program, "thread", tmp_path, cpu))["threads"]
    assert functions(idle, "crashes") == ["idle"], outline(idle)
    assert all(frame["trust"] != "scan" for frame in idle["frames"]), outline(idle)
    assert idle["frames"][-1]["module"] == "libc.so.6"


@pytest.mark.parametrize("flags", [["-no-pie"], ["-static"], LLD])
def test_addresses_agree_with_elfutils(flags, tmp_path):
    program = build("crashes.c", "x86_64", *flags)
    core = crash(program, "sort thread", tmp_path)
    listing = run("eu-stack", "-q", "--core", core, "-e", program).stdout
    expected = {
        int(part.split(":")[0]): [int(pc, 16) for pc in re.findall(r"0x\w+", part)]
        for part in listing.split("TID ")[1:]
    }
    assert len(expected) == 2
    assert expected == {
        thread["thread_id"]: [int(f["offset"], 16) + (f["frame"] > 0) for f in thread["frames"]]
        for thread in report(core)["threads"]
    }


@pytest.mark.parametrize("has_headers", [True, False])
def test_segments_that_share_a_page_of_their_file_with_gaps_between(has_headers, tmp_path):
    program = build("crashes.c", "x86_64", *LLD, "-Wl,-z,max-page-size=65536")
    core = crash("/lib64/ld-linux-x86-64.so.2", str(program), tmp_path)
    if not has_headers:
        contents = core.read_bytes()
        table = [
            (*entry[:5], 0, *entry[6:]) if contents.startswith(b"\x7fELF", entry[2]) else entry
            for entry in segments(contents)
        ]
        core.write_bytes(with_segments(contents, table))
    result = report(core)
    assert functions(result["crashing_thread"], "crashes") == ["fault", *ROOT_FRAMES]
    assert [module["filename"] for module in result["modules"]].count("crashes") == 1


def test_a_core_from_gdb(tmp_path):
    result = report(gdb_core(build("crashes.c"), "sort", tmp_path))
    assert result["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert int(result["crash_info"]["address"], 16) == 16
    assert functions(result["crashing_thread"], "crashes") == CRASHES["sort"][1] + ROOT_FRAMES
    assert is_exact(result["crashing_thread"])


def test_an_overflowed_stack_is_whole_and_its_text_is_short(tmp_path):
    core = crash(build("crashes.c"), "overflow", tmp_path)
    thread = report(core)["crashing_thread"]
    names = functions(thread, "crashes")
    assert len(names) > 1000 and set(names[:-3]) == {"recurse"} and names[-3:] == ROOT_FRAMES
    assert is_exact(thread)
    text = unspool("stack", core).stdout
    assert "the frame above repeats" in text and " main " in text and text.count("\n") < 30


def test_a_static_program_under_qemu_needs_no_sysroot(tmp_path):
    program = build("crashes.c", "aarch64", "-static")
    thread = report("--symbols", program, crash(program, "sort", tmp_path, "aarch64"))["threads"][0]
    assert "main" in functions(thread) and is_exact(thread)


def test_a_core_without_a_list_of_files_says_what_it_needs(tmp_path):
    original = build("crashes.c", "aarch64")
    program = shutil.copy(original, tmp_path / "crashes")
    core = crash(program, "sort", tmp_path, "aarch64")
    renamed = program.rename(tmp_path / "renamed")
    assert "name it with --symbols" in unspool("stack", core).stderr
    other = build("crashes.c", "aarch64", "-static")
    assert "name it with --symbols" in unspool("stack", "--symbols", other, core).stderr

    done = unspool("stack", *places(renamed, "aarch64"), core)
    assert " main " in done.stdout and "unverified" in done.stdout

    wrong = tmp_path / "sysroot" / "lib" / "libc.so.6"
    wrong.parent.mkdir(parents=True)
    shutil.copy(f"{TARGETS['aarch64'].sysroot}/lib/libm.so.6", wrong)
    done = unspool("stack", "--symbols", renamed, "--sysroot", tmp_path / "sysroot", core)
    assert f"{wrong} is not the build that was loaded" in done.stderr


def test_another_build_is_refused_and_both_ids_are_shown(tmp_path):
    original, other = build("crashes.c"), build("crashes.c", "x86_64", "-no-pie")
    program = shutil.copy(original, tmp_path / "crashes")
    core = crash(program, "sort", tmp_path)
    shutil.copy(other, program)
    text = unspool("stack", core).stdout
    assert build_id_of(original) in text and build_id_of(other) in text and "compare" not in text
    assert "another build" in report(core)["modules"][0]["problem"]
    assert is_exact(report("--symbols", original, core)["crashing_thread"])


def test_a_module_without_a_build_id_is_marked(tmp_path):
    core = crash(build("crashes.c", "x86_64", "-Wl,--build-id=none"), "", tmp_path)
    marks = {module["filename"]: module["unverified"] for module in report(core)["modules"]}
    assert marks["crashes"] and not marks["libc.so.6"]


def test_without_the_list_of_files_the_loaders_list_serves(tmp_path):
    core = crash(build("crashes.c"), "sort", tmp_path)
    expected = report(core)["threads"]
    core.write_bytes(core.read_bytes().replace(b"ELIFCORE", b"NONECORE"))
    assert report(core)["threads"] == expected


def test_a_loop_in_the_loaders_list_ends_with_a_warning(tmp_path):
    core = crash(build("crashes.c"), "sort", tmp_path)
    libc = next(m for m in report(core)["modules"] if m["filename"] == "libc.so.6")
    start, end = int(libc["base_addr"], 16), int(libc["end_addr"], 16)
    contents = bytearray(core.read_bytes().replace(b"ELIFCORE", b"NONECORE"))
    for found in re.finditer(re.escape(struct.pack("<Q", start)), bytes(contents)):
        _, name, dynamic, _, previous = struct.unpack_from("<5Q", contents, found.start())
        if start < dynamic < end and name > end:  # a link_map
            struct.pack_into("<Q", contents, found.start() + 24, previous)
    core.write_bytes(contents)
    done = unspool("stack", core)
    assert "more than 4096 libraries" in done.stderr and " main " in done.stdout


def test_a_windows_program_is_recognised_under_a_sysroot(tmp_path):
    (tmp_path / "games").mkdir()
    compile_program("empty_main.c", tmp_path / "games/app.exe", compiler="x86_64-w64-mingw32-gcc")
    symbols = run("nm", tmp_path / "games/app.exe").stdout
    main = int(re.search(r"(\w+) T main$", symbols, re.MULTILINE)[1], 16)
    image = 0x140000000
    notes = [cores.thread_note(1, main, 0),
             cores.files_note([(image, image + cores.PAGE, "/games/app.exe (deleted)")])]
    (tmp_path / "core").write_bytes(cores.made_core(notes, [(4, image, cores.PAGE, b"")]))
    assert functions(report("--sysroot", tmp_path, tmp_path / "core")["threads"][0]) == ["main"]


def test_more_segments_than_the_header_can_count(tmp_path):
    core = crash(build("crashes.c"), "sort", tmp_path)
    expected = report(core)["threads"]
    contents = core.read_bytes()
    filler = [(PT_LOAD, 4, 0, (1 << 32) + i * 8192, 0, 0, 4096, 4096) for i in range(70_000)]
    core.write_bytes(with_segments(contents, filler + segments(contents)))
    assert report(core)["threads"] == expected


def test_bytes_that_were_not_saved_are_not_taken_for_zero(tmp_path):
    core = crash(build("crashes.c"), "sort", tmp_path)
    sp = int(report(core)["crashing_thread"]["frames"][0]["registers"]["rsp"], 16)
    contents = core.read_bytes()
    table = [
        (*entry[:5], sp + 16 - entry[3], *entry[6:]) if 0 <= sp - entry[3] < entry[6] else entry
        for entry in segments(contents)
    ]
    core.write_bytes(with_segments(contents, table))
    thread = report(core)["crashing_thread"]
    assert functions(thread)[:2] == ["fault", "compare"] and "main" not in functions(thread)
    assert thread["end"] == "stack bytes ran out"


def test_the_signature_mask_in_a_note_is_used(tmp_path):
    program = build("crashes.c", "aarch64")
    core = crash(program, "sort", tmp_path, "aarch64")
    contents = core.read_bytes()

    def reaches_root(mask):
        note = struct.pack("<III8sQQ", 6, 16, 0x406, b"LINUX", 0, mask)
        added = (PT_NOTE, 0, len(contents), 0, 0, len(note), 0, 4)
        core.write_bytes(with_segments(contents + note, segments(contents) + [added]))
        return is_exact(report(*places(program, "aarch64"), core)["crashing_thread"])

    assert reaches_root(0x007F_FF80_0000_0000) and not reaches_root(0)


def test_a_cut_core_keeps_its_threads(tmp_path):
    core = crash(build("crashes.c"), "sort", tmp_path)
    contents = core.read_bytes()
    notes = next(entry for entry in segments(contents) if entry[0] == PT_NOTE)
    kept = contents[:notes[2] + notes[5]]
    core.write_bytes(kept if kernel_writes_cores() else contents[:notes[2] + notes[5] - 1])
    done = unspool("stack", core)
    assert " fault " in done.stdout and "warning" in done.stderr


def test_gigabytes_of_core_need_little_memory(tmp_path):
    program = build("crashes.c")
    core = crash(program, "large" if kernel_writes_cores() else "", tmp_path)
    if not kernel_writes_cores():
        with core.open("ab") as file:
            file.truncate(4 << 30)
    assert core.stat().st_size > 3 << 30
    # Without the C library's debug file, which alone takes most of that under the sanitizers.
    places = ["--symbols", program, "--symbols", "/usr/lib/x86_64-linux-gnu"]
    memory, done = peak_mb("stack", *places, "--sysroot", tmp_path, core)
    core.unlink()
    assert " main " in done.stdout and "incomplete" not in done.stdout and memory < 100


@pytest.mark.parametrize("cpu", TARGETS)
def test_a_coroutine_ends_where_makecontext_started_it(cpu, tmp_path):
    program = build("crashes.c", cpu)
    core = crash(program, "coroutine", tmp_path, cpu)
    thread = report(*places(program, cpu), core)["crashing_thread"]
    *_, first, root = thread["frames"]
    assert first["function"] == "sort" and is_exact(thread), outline(thread)
    assert root["function"] in ("__start_context", "__startcontext", "makecontext", None)
