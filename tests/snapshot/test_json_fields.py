"""The JSON's fields for the input, the process and its system."""

import json
import platform
import resource
import struct
from pathlib import Path

import pytest

from support import lesser_streams as streams
from support import minidump as md
from support.made_dump import CODE, STACK, TEB, context, one_thread
from support.run import run, unspool
from support.stacks import report, stackwalk


@pytest.fixture
def dump():
    return one_thread("windows", "amd64", context("amd64", rip=CODE, rsp=STACK))


@pytest.fixture
def written(dump, tmp_path):
    return lambda: report(dump.write(tmp_path / "dump"))


def from_yaml(folder, *listed):
    """LLVM lays these streams out. JSON is a form of YAML."""
    system = {"Type": "SystemInfo", "Processor Arch": "AMD64", "Platform ID": "Linux"}
    text = "--- !minidump\n" + json.dumps({"Streams": [system, *listed]})
    run("yaml2obj-19", "-o", folder / "dump", input=text)
    return folder / "dump"


def test_absent_streams_are_null(written):
    result = written()
    keys = ("handles linux_memory_map_count lsb_release mac_boot_args mac_crash_info proc_limits "
            "process_uptime soft_errors cause").split()
    assert {key: result[key] for key in keys} == dict.fromkeys(keys)
    assert set(result["crash_info"].values()) == {None}
    assert (result["status"], result["annotations"], result["warnings"]) == ("OK", {}, [])


def test_each_line_names_its_input(dump, tmp_path):
    dump.set_exception(1, 0xC0000005, 0, (1, 16), context=dump.add(context("amd64", rip=CODE)))
    paths = [dump.write(tmp_path / 'a "dump"\n'), tmp_path / "absent"]
    good, bad = map(json.loads, unspool("stack", "--json", *paths, status=1).stdout.splitlines())
    assert [good["input"], bad["input"]] == list(map(str, paths)) and bad["status"] == "ERROR"
    assert good["signature"] and "null" in good["cause"]


def test_a_file_that_is_cut_short_says_so(dump, tmp_path):
    dump.set_entries(md.MEMORY, md.RANGE, [(0x90000, 1 << 20, 64)])
    path = dump.write(tmp_path / "dump")
    result = report(path)
    assert result["status"] == "TRUNCATED" and "cut short" in result["warnings"][0]
    assert result["missing_bytes"] == 64 + (1 << 20) - path.stat().st_size
    assert json.loads(stackwalk(path).stdout)["status"] == "OK"


def test_annotations_keep_the_first_value_of_a_key(dump, written):
    def string(text):
        return dump.add(struct.pack("<I", len(text)) + text + b"\0")[1]

    pairs = [(b'"\n', b"\xff"), (b"version", b"1"), (b"version", b"2")]
    entries = b"".join(struct.pack("<II", *map(string, pair)) for pair in pairs)
    dump.streams[0x43500001] = struct.pack("<I32xII8x", 1, *dump.add(b"\3\0\0\0" + entries))
    assert written()["annotations"] == {'"\n': "\ufffd", "version": "1"}


def test_this_machines_own_files(tmp_path):
    maps = Path("/proc/self/maps").read_text()
    limits = Path("/proc/self/limits").read_bytes()
    result = report(from_yaml(
        tmp_path,
        {"Type": "LinuxMaps", "Text": maps},
        {"Type": "LinuxLSBRelease", "Text": Path("/etc/os-release").read_text()},
        {"Type": "LinuxCPUInfo", "Text": "model\t: 7\nmicrocode\t: 0x0b00f0\nmicrocode\t: 0x1\n"},
        {"Type": streams.LINUX_LIMITS, "Content": limits.hex()},
    ))
    assert result["linux_memory_map_count"] == maps.count("\n")
    assert result["system_info"]["cpu_microcode_version"] == "0xb00f0"
    release = platform.freedesktop_os_release()
    keys = {"id": "ID", "release": "VERSION_ID", "codename": "VERSION_CODENAME",
            "description": "PRETTY_NAME"}
    assert result["lsb_release"] == {ours: release.get(key, "") for ours, key in keys.items()}

    found = {limit.pop("name"): limit for limit in result["proc_limits"]["limits"]}
    assert len(found) == limits.count(b"\n") - 1
    for name, number, unit in [("Max open files", resource.RLIMIT_NOFILE, "files"),
                               ("Max cpu time", resource.RLIMIT_CPU, "seconds"),
                               ("Max nice priority", resource.RLIMIT_NICE, "n/a")]:
        soft, hard = ("unlimited" if n < 0 else n for n in resource.getrlimit(number))
        assert found[name] == {"soft": soft, "hard": hard, "unit": unit}


def test_a_memory_map_as_llvm_writes_it(tmp_path):
    pages = {"Base Address": 0x50000, "Allocation Protect": ["PAGE_NO_ACCESS"], "Region Size": 4096,
             "State": ["MEM_COMMIT"], "Protect": ["PAGE_READ_ONLY"], "Type": ["MEM_PRIVATE"]}
    record = {"Exception Code": 11, "Exception Address": 0x1050008}
    result = report(from_yaml(
        tmp_path,
        {"Type": "MemoryInfoList", "Memory Ranges": [pages]},
        {"Type": "Exception", "Thread ID": 1, "Exception Record": record, "Thread Context": ""},
    ))
    (flip,) = result["crash_info"]["possible_bit_flips"]
    assert int(flip["address"], 16) == 0x50008


@pytest.mark.parametrize("entry_size", [32, 40])
def test_handles(entry_size, dump, written):
    handles = [(4, "File", "\\Device\\Größe"), (2**40, "Event", None)]
    streams.set_handles(dump, handles, entry_size)
    assert [tuple(handle.values()) for handle in written()["handles"]] == handles
    dump.streams[streams.HANDLES] = dump.streams[streams.HANDLES][:-1]
    result = written()
    assert len(result["handles"]) == 1 and result["warnings"] == ["the list of handles ends early"]


def test_apples_streams(dump, written):
    dump.set_system("macos", "amd64")
    streams.set_boot_arguments(dump, "-v keepsyms=1")
    record = struct.pack("<5Q", streams.APPLE_CRASH_INFO, 5, 0, 1, 2) + b"libc\0abort()\0\0\0more\0"
    header = struct.pack("<5I", streams.APPLE_CRASH_INFO, 1, 40, *dump.add(record))
    dump.streams[streams.APPLE_CRASH_INFO] = header.ljust(172, b"\0")
    result = written()
    assert result["mac_boot_args"] == "-v keepsyms=1"
    assert result["mac_crash_info"] == {"num_records": 1, "records": [{
        "thread": None, "dialog_mode": f"{1:#018x}", "abort_cause": f"{2:#018x}", "module": "libc",
        "message": "abort()", "signature_string": None, "backtrace": None, "message2": "more",
    }]}


def test_uptime_and_last_error(dump, written):
    struct.pack_into("<I", dump.data, 20, 1_700_000_090)
    dump.streams[streams.MISCELLANY] = struct.pack("<6I", 24, 3, 77, 1_700_000_000, 0, 0)
    dump.set_entries(md.MEMORY, md.RANGE, [(TEB + 0x68, *dump.add(struct.pack("<I", 5)))])
    result = written()
    assert result["process_uptime"] == 90
    assert result["threads"][0]["last_error_value"] == "ERROR_ACCESS_DENIED"


def test_soft_errors_cannot_break_the_report(dump, written):
    errors = [{"Attach\n": [12, -1, 0.1, True, None, "\u2028é"]}, {}, []]
    dump.streams[streams.SOFT_ERRORS] = json.dumps(errors, indent=2).encode()
    assert written()["soft_errors"] == errors
    for text in (b'1,"status":"forged"', b"[" * 100_000, b"[" + b" " * 2**20 + b"]"):
        dump.streams[streams.SOFT_ERRORS] = text
        assert written()["soft_errors"] is None


@pytest.mark.parametrize("writer, requester, index", [(1, 2, 1), (2, 2, None), (1, 9, None)])
def test_the_thread_that_asked_for_the_dump(writer, requester, index, dump, written):
    (thread,) = dump.entries(md.THREADS, md.THREAD)
    dump.set_entries(md.THREADS, md.THREAD, [thread, (2, *thread[1:])])
    dump.streams[streams.BREAKPAD_THREADS] = struct.pack("<3I", 3, writer, requester)
    result = written()
    assert result["crash_info"]["crashing_thread"] == index and not result["crash_info"]["type"]
    assert result.get("crashing_thread", {}).get("threads_index") == index
    dump.set_exception(1, 0x80000003, context=thread[-2:])
    assert written()["crash_info"]["crashing_thread"] == 0


def test_a_frames_unloaded_modules_go_by_name_and_then_offset(dump, written):
    former = [(0x100, "solo.dll"), (0, "many.dll"), (0x300, "many.dll"), (0, "many.dll")]
    entries = [struct.pack("<QI8xI", CODE - at, 4096, dump.add_string(name)) for at, name in former]
    dump.streams[md.UNLOADED_MODULES] = struct.pack("<III", 12, 24, 4) + b"".join(entries)
    del dump.streams[md.MODULES]
    result = written()
    assert [module["filename"] for module in result["unloaded_modules"]] == [n for _, n in former]
    assert result["threads"][0]["frames"][0]["unloaded_modules"] == [
        {"module": "many.dll", "offsets": [f"{0:#018x}", f"{0x300:#018x}"]},
        {"module": "solo.dll", "offsets": [f"{0x100:#018x}"]},
    ]
