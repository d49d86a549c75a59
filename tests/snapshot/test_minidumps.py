"""Minidumps that LLDB and Wine wrote, as they are and with the traits of other writers."""

import json
import os
import random
import re
import shutil
import struct

import pytest

from support import minidump as md
from support import wine
from support.made_dump import as_microdump
from support.run import compile_program, run, tool, unspool
from support.stacks import build, crash, functions, is_exact, lldb_minidump, outline, report

SORTING = ["fault", "compare", "sort", "outer", "main", "_start"]
RSP_OFFSET, RIP_OFFSET = 152, 248


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """LLDB lists threads in any order; here the crashed one is first."""
    path = lldb_minidump(build("crashes.c"), "sort thread", tmp_path_factory.mktemp("lldb"))
    dump = md.Minidump(path.read_bytes())
    dump.set_entries(md.THREADS, md.THREAD, sorted(dump.entries(md.THREADS, md.THREAD)))
    return dump.write(path)


@pytest.fixture(scope="module")
def expected(original):
    return report(original)


@pytest.fixture
def dump(original):
    return md.Minidump(original.read_bytes())


@pytest.fixture
def rewritten(dump, tmp_path):
    return lambda *options: report(*options, dump.write(tmp_path / "changed"))


def set_register(dump, offset, value):
    """Of the crashed thread."""
    context = md.EXCEPTION_RECORD.unpack(dump.streams[md.EXCEPTION])[-1]
    struct.pack_into("<Q", dump.data, context + offset, value)


def clear_below(dump, sp):
    """LLDB saves a little below sp, where earlier calls have left their return addresses."""
    _, _, address, _, offset, _, _ = dump.entries(md.THREADS, md.THREAD)[0]
    dump.data[offset:offset + sp - address] = bytes(sp - address)


def register(result, name):
    return int(result["crashing_thread"]["frames"][0]["registers"][name], 16)


def offsets(thread):
    return [frame["offset"] for frame in thread["frames"]]


def test_a_dump_from_lldb(original, expected):
    system = expected["system_info"]
    assert (system["os"], system["cpu_arch"]) == ("Linux", "amd64")
    assert expected["crash_info"]["type"] == "SIGSEGV"
    crashed, idle = expected["threads"]
    assert functions(crashed, "crashes") == SORTING and is_exact(crashed), outline(crashed)
    assert functions(idle, "crashes") == ["idle"] and is_exact(idle), outline(idle)
    assert expected["pid"] == crashed["thread_id"]

    top = crashed["frames"][0]
    source = open(top["file"]).read().splitlines()
    assert source[top["line"] - 1].strip() == "*nowhere = 1;"
    assert re.fullmatch(r"mov dword ptr \[\w+\], 1", expected["crash_info"]["instruction"])
    assert expected["linux_memory_map_count"] > 10
    text = unspool("stack", original).stdout
    assert re.search(rf"\(crashed\)\n +0  {top['offset']}  fault at \S+c:{top['line']} in cr", text)


def test_a_dump_from_wine(tmp_path):
    compiler = "x86_64-w64-mingw32-gcc"
    program = tmp_path / "app.exe"
    compile_program("windows_dump.c", program, "-g", "-ldbghelp", compiler=compiler)
    ids = wine.run_in_wine(program, "crash.dmp", cwd=tmp_path).split()
    result = report("--symbols", wine.LIBRARIES, tmp_path / "crash.dmp")
    assert result["system_info"]["os"] == "Windows NT"
    assert result["crash_info"]["type"] == "EXCEPTION_ACCESS_VIOLATION_WRITE"
    assert int(result["crash_info"]["address"], 16) == 16
    write = {"address": f"{16:#018x}", "size": 4, "access_type": "write"}
    assert result["crash_info"]["memory_accesses"] == [write]
    assert result["crash_info"]["crash_inconsistencies"] == []

    threads = {str(thread["thread_id"]): thread for thread in result["threads"]}
    crashed, idle = (threads[number] for number in ids)
    assert result["crashing_thread"]["thread_id"] == crashed["thread_id"]
    assert functions(crashed)[:3] == ["fault", "outer", "main"], outline(crashed)
    assert functions(idle, "app.exe") == ["idle"], outline(idle)
    for thread in (crashed, idle):
        assert functions(thread)[-1] == "RtlUserThreadStart" and is_exact(thread), outline(thread)


def test_the_exception_gives_the_crashed_threads_registers(dump, expected, rewritten):
    crashed, idle = dump.entries(md.THREADS, md.THREAD)
    dump.set_entries(md.THREADS, md.THREAD, [idle, (crashed[0], *idle[1:])])
    result = rewritten()
    assert result["crash_info"]["crashing_thread"] == 1
    assert result["threads"] == expected["threads"][::-1]


@pytest.mark.parametrize("kind", [md.MEMORY, md.MEMORY_64])
def test_stacks_may_be_only_in_a_memory_list(kind, dump, expected, rewritten):
    threads = dump.entries(md.THREADS, md.THREAD)
    dump.set_entries(md.THREADS, md.THREAD, [(*t[:4], 0, *t[5:]) for t in threads], bytes(4))
    if kind == md.MEMORY_64:
        del dump.streams[md.MEMORY]
        start = dump.add(b"".join(dump.at(*thread[3:5]) for thread in threads))[1]
        ranges = b"".join(struct.pack("<QQ", *thread[2:4]) for thread in threads)
        dump.streams[kind] = struct.pack("<QQ", len(threads), start) + ranges
    assert rewritten()["threads"] == expected["threads"]


def test_a_stack_may_be_in_pieces_that_overlap(dump, expected, rewritten):
    threads = dump.entries(md.THREADS, md.THREAD)
    pieces = [
        (address + at, min(size - at, 21), offset + at)
        for _, _, address, size, offset, _, _ in threads
        for at in range(0, size, 13)
    ]
    dump.set_entries(md.THREADS, md.THREAD, [(*t[:3], 0, 0, *t[5:]) for t in threads])
    dump.set_entries(md.MEMORY, md.RANGE, pieces[::-1])
    assert rewritten()["threads"] == expected["threads"]


def test_without_the_maps_the_files_give_the_modules_sizes(dump, expected, rewritten):
    del dump.streams[md.LINUX_MAPS]
    assert rewritten()["threads"] == expected["threads"]


def test_bad_modules_cost_only_themselves(dump, expected, tmp_path):
    font = dump.add_string("/fonts/\ud800\U0001f600\n.ttf")
    bad = [(0x1000, 0, 0, font, 0, 0), (2**64 - 16, 4096, 0, dump.add_string("last"), 0, 0)]
    enclosing = (int(expected["modules"][0]["base_addr"], 16) - 4096, 1 << 30, 0, font, 0, 0)
    odd = [enclosing, (0x1000, 8192, 0, font, 0, 0), (0x2000, 8192, 0, 2**32 - 1, 99, 2**32 - 1)]
    dump.set_entries(md.MODULES, md.MODULE, bad + dump.entries(md.MODULES, md.MODULE) + odd)
    done = unspool("stack", "--json", dump.write(tmp_path / "changed"))
    result = json.loads(done.stdout)
    assert result["threads"] == expected["threads"]
    assert [m["filename"] for m in result["modules"][-2:]] == ["\ufffd\U0001f600\n.ttf", ""]
    assert done.stderr.count("impossible size") == done.stderr.count("\n") == 2


@pytest.mark.parametrize("kind", [md.SYSTEM, md.EXCEPTION, md.MEMORY, md.THREAD_NAMES])
def test_a_cut_stream_costs_only_itself(kind, dump, expected, tmp_path):
    dump.streams[kind] = dump.streams.get(kind, b"\1" * 8)[:7]
    done = unspool("stack", "--json", dump.write(tmp_path / "changed"))
    assert "data ends early" in done.stderr
    assert json.loads(done.stdout)["threads"] == expected["threads"]


def test_thread_names(dump, expected, rewritten):
    names = [(expected["threads"][1]["thread_id"], dump.add_string("Größe \U0001f600")), (7, 0)]
    dump.set_entries(md.THREAD_NAMES, struct.Struct("<IQ"), names)
    assert [t["thread_name"] for t in rewritten()["threads"]] == [None, "Größe \U0001f600"]


def test_a_frame_in_unloaded_modules_names_them_all(dump, rewritten, tmp_path):
    former = [(0x50000, "first.so"), (0x90000, "elsewhere.so"), (0x50800, "second.so")]
    entries = [struct.pack("<QI8xI", at, 0x1000, dump.add_string(name)) for at, name in former]
    dump.streams[md.UNLOADED_MODULES] = struct.pack("<III", 12, 24, 3) + b"".join(entries)
    set_register(dump, RIP_OFFSET, 0x50900)
    result = rewritten()
    assert len(result["unloaded_modules"]) == 3
    assert result["crashing_thread"]["frames"][0]["unloaded_modules"] == [
        {"module": "first.so", "offsets": [f"{0x900:#018x}"]},
        {"module": "second.so", "offsets": [f"{0x100:#018x}"]},
    ]
    assert "unloaded first.so+0x900" in unspool("stack", tmp_path / "changed").stdout


@pytest.mark.parametrize("depth", [256, 6000])
def test_scanning_passes_over_pointers_and_then_tables_resume(depth, dump, expected, rewritten):
    """The crashed thread is given a frame of unknown code, with decoys in it."""
    top, caller, *_ = expected["crashing_thread"]["frames"]
    function = int(caller["offset"], 16) - int(caller["function_offset"], 16)
    image = int(caller["offset"], 16) - int(caller["module_offset"], 16)
    stale = int(caller["offset"], 16) + 1
    decoys = struct.pack("<4Q", function, image + 64, function + 1, stale).ljust(depth, b"\0")
    clear_below(dump, register(expected, "rsp"))
    sp = register(expected, "rsp") - depth
    ranges = dump.entries(md.MEMORY, md.RANGE)
    dump.set_entries(md.MEMORY, md.RANGE, [(sp, *dump.add(decoys)), *ranges])
    set_register(dump, RIP_OFFSET, 0x123456)
    set_register(dump, RSP_OFFSET, sp)
    set_register(dump, RSP_OFFSET + 8, 0)
    thread = rewritten()["crashing_thread"]
    assert offsets(thread)[1:] == offsets(expected["crashing_thread"])[1:], outline(thread)
    assert [frame["trust"] for frame in thread["frames"][:3]] == ["context", "scan", "cfi"]
    assert ["doubtful" in frame for frame in thread["frames"][:3]] == [False, True, True]
    assert thread["end"] == "root reached"


@pytest.mark.parametrize("lies_in", ["nothing", "the stack", "an image's headers"])
def test_a_return_address_that_is_in_no_code_is_marked(lies_in, dump, expected, tmp_path):
    assert not any("doubtful" in frame for frame in expected["crashing_thread"]["frames"])
    sp = register(expected, "rsp")
    image = int(expected["modules"][0]["base_addr"], 16)
    word = {"nothing": 0x4141414141, "the stack": sp}.get(lies_in, image + 64)
    clear_below(dump, sp)
    _, _, address, _, offset, _, _ = dump.entries(md.THREADS, md.THREAD)[0]
    struct.pack_into("<Q", dump.data, offset + sp - address, word)
    path = dump.write(tmp_path / "smashed")
    frame = report(path)["crashing_thread"]["frames"][1]
    assert int(frame["offset"], 16) == word - 1 and frame["doubtful"]
    assert re.search(f"{word:016x} .*not known to be code", unspool("stack", path).stdout)


def test_sp_in_the_guard_page_is_reported(dump, expected, tmp_path):
    clear_below(dump, register(expected, "rsp"))
    set_register(dump, RIP_OFFSET, 0x123456)
    set_register(dump, RSP_OFFSET, register(expected, "rsp") - 4096)
    set_register(dump, RSP_OFFSET + 8, 0)
    done = unspool("stack", dump.write(tmp_path / "changed"))
    assert "overflowed" in done.stderr
    assert re.search(r"compare .* \(a guess, by scanning\)", done.stdout)


def test_a_missing_binary_is_reported_and_crossed(tmp_path):
    with_chain = build("crashes.c", "x86_64", "-fno-omit-frame-pointer")
    program = shutil.copy(with_chain, tmp_path / "gone")
    path = lldb_minidump(program, "abort", tmp_path)
    whole = report(path)["crashing_thread"]
    program.unlink()
    result = report(path)
    assert offsets(result["crashing_thread"])[:7] == offsets(whole)[:7]
    assert result["modules"][0]["missing_symbols"]
    text = unspool("stack", path).stdout
    assert "gone+0x" in text and "no binary or symbols were found" in text


def test_one_bad_file_costs_only_itself(original, expected, tmp_path):
    (tmp_path / "empty").touch()
    inputs = [tmp_path / "absent", original, tmp_path / "empty", build("crashes.c"), original]
    done = unspool("stack", "--json", *inputs, status=1)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["status"] for result in results] == ["ERROR", "OK", "ERROR", "ERROR", "OK"]
    assert results[1] == results[4] == expected
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [
        str(inputs[index]) for index in (0, 2, 3)
    ]


def test_threads_that_share_one_stack_cannot_multiply_it(tmp_path):
    dump = md.Minidump(lldb_minidump(build("crashes.c"), "sort", tmp_path).read_bytes())
    (thread,) = dump.entries(md.THREADS, md.THREAD)
    returning = int(report(tmp_path / "crash.dmp")["threads"][0]["frames"][0]["offset"], 16) + 1
    stack = dump.add(struct.pack("<Q", returning) * 20_000)
    shared = (*thread[1:3], *stack, *thread[5:])
    dump.set_entries(md.THREADS, md.THREAD, [(7, *shared)] * 1000 + [(thread[0], *shared)])
    result = report(dump.write(tmp_path / "changed"))
    assert result["threads"][0]["frame_count"] > 19_000
    assert sum(thread["frame_count"] for thread in result["threads"]) < len(dump.data)
    assert result["threads"][-2]["end"] == "depth limit"
    assert result["crashing_thread"]["frame_count"] > 19_000


def test_a_hole_in_a_file_does_not_buy_frames(dump, expected, tmp_path):
    thread = dump.entries(md.THREADS, md.THREAD)[0]
    returning = int(expected["crashing_thread"]["frames"][0]["offset"], 16) + 1
    stack = dump.add(struct.pack("<Q", returning) * 60_000)
    dump.set_entries(md.THREADS, md.THREAD, [(*thread[:3], *stack, *thread[5:])] * 80)
    with dump.write(tmp_path / "changed").open("ab") as file:
        file.truncate(2 << 30)
    threads = report("--max-frames", 1, tmp_path / "changed")["threads"]
    counts = [thread["frame_count"] + thread.get("omitted_frames", 0) for thread in threads]
    assert counts[0] > 59_000 and 0 <= sum(counts) - 4_194_304 <= 2 * len(threads)
    assert threads[-1]["end"] == "depth limit"


@pytest.mark.parametrize(
    "form", ["{}\n", "01-02 03:04:05.678 9 9 F google-breakpad: {}\r\nI/other( 1): M 1 2 3\r\n"]
)
def test_a_microdump(form, dump, expected, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier lines\n" + "".join(map(form.format, as_microdump(dump, expected))))
    folders = [build("crashes.c").parent, "/usr/lib/x86_64-linux-gnu"]
    done = unspool("stack", "--json", *(f"--symbols={folder}" for folder in folders), log)
    result = json.loads(done.stdout)
    assert result["threads"][0]["frames"] == expected["threads"][0]["frames"] and not done.stderr
    assert (result["crash_info"]["type"], result["system_info"]["cpu_count"]) == ("SIGSEGV", 12)


@pytest.fixture(params=["minidump", "microdump", "core", "core without files"])
def contents(request, original, dump, expected, tmp_path):
    if request.param == "minidump":
        return original.read_bytes()
    if request.param == "microdump":
        return "\n".join(as_microdump(dump, expected)).encode()
    core = crash(build("crashes.c"), "sort", tmp_path).read_bytes()
    return core if request.param == "core" else core.replace(b"ELIFCORE", b"NONECORE")


def test_any_allocation_may_fail(contents, tmp_path):
    (tmp_path / "input").write_bytes(contents)
    done = run(tool("starve"), "stack", tmp_path / "input", tmp_path, build("crashes.c").parent)
    assert int(done.stdout) > 10


def damage(contents, chance):
    """Mostly where the structure is, at a file's two ends."""
    damaged = bytearray(contents)
    if chance.random() < 0.15:
        return damaged[:chance.randrange(len(damaged))]
    for _ in range(chance.randint(1, 24)):
        reach = min(len(damaged) - 8, chance.choice([256, 2048, 8192, len(damaged)]))
        at = chance.randrange(reach) if chance.random() < 0.7 else -9 - chance.randrange(reach)
        noise = chance.choice([chance.randbytes(1), b"\xff" * 4, b"\xff" * 8, bytes(4)])
        damaged[at:at + len(noise)] = noise
    return damaged


def test_damaged_inputs_never_crash_or_hang(contents, tmp_path):
    chance = random.Random(os.environ.get("UNSPOOL_SEED", "1"))
    paths = [tmp_path / f"damaged{number}" for number in range(100)]
    for path in paths:
        path.write_bytes(damage(contents, chance))
    done = unspool("stack", "--json", *paths, status=None)
    assert done.returncode in (0, 1), done.stderr[-4000:]
    statuses = [json.loads(line)["status"] for line in done.stdout.split("\n")[:-1]]
    assert len(statuses) == len(paths) and "OK" in statuses
    assert unspool("stack", *paths, status=None).returncode == done.returncode
    for path in paths:
        path.unlink()
