"""Contexts and exceptions of systems that cannot run here, laid out as their headers say."""

import json
import struct

import pytest

from support import minidump as md
from support.made_dump import CODE, CONTEXTS, STACK, TEB, context, one_thread
from support.run import unspool
from support.stacks import report


def addresses(thread):
    return [int(frame["offset"], 16) for frame in thread["frames"]]


@pytest.mark.parametrize("cpu", CONTEXTS)
def test_every_register_is_read(cpu, tmp_path):
    values = {name: 0x1000 + 8 * i for i, name in enumerate(CONTEXTS[cpu][2]) if name != "cs"}
    dump = one_thread("linux", cpu, b"")
    dump.set_exception(1, 11, context=dump.add(context(cpu, **values)))
    result = report(dump.write(tmp_path / "dump"))
    found = result["crashing_thread"]["frames"][0]["registers"]
    assert {name: int(value, 16) for name, value in found.items()} == values
    assert result["system_info"]["cpu_arch"] == cpu.split()[-1]


def test_another_cpu_is_refused(tmp_path):
    done = unspool("stack", one_thread("linux", "ppc", b"").write(tmp_path / "dump"), status=1)
    assert "its CPU is none of" in done.stderr


@pytest.mark.parametrize("cpu", ["arm64", "old arm64"])
def test_signatures_are_stripped_without_a_mask(cpu, tmp_path):
    stack = struct.pack("<4Q", STACK + 16, 0x5A7F_8000_0000_0000 | CODE + 0x2004, 0, 0)
    dump = one_thread("macos", cpu, context(cpu, pc=CODE + 0x1000, sp=STACK, fp=STACK), stack)
    (thread,) = report(dump.write(tmp_path / "dump"))["threads"]
    assert addresses(thread) == [CODE + 0x1000, CODE + 0x2000] and thread["end"] == "root reached"


@pytest.mark.parametrize("state", ["running", "in a system call", "not saved"])
def test_a_32_bit_process_that_a_64_bit_tool_dumped(state, tmp_path):
    stack = struct.pack("<4I", STACK + 8, CODE + 0x2001, 0, 0)
    wide = bytearray(context("amd64", rip=CODE + 0x1000, rsp=STACK, rbp=STACK))
    wide[56] = 0x23
    if state != "running":
        wide = context("amd64", rip=2 * CODE + 0x1000, rsp=0x30000)
    dump = one_thread("windows", "amd64", wide, stack, ("app.exe", r"C:\Windows\wow64.dll"))
    if state == "in a system call":
        block = bytes(4) + context("x86", eip=CODE + 0x1000, esp=STACK, ebp=STACK)
        slot = (TEB + 0x1488, *dump.add(struct.pack("<Q", 0x40000)))
        dump.set_entries(md.MEMORY, md.RANGE, [slot, (0x40000, *dump.add(block))])
    done = unspool("stack", "--json", dump.write(tmp_path / "dump"))
    found = addresses(json.loads(done.stdout)["threads"][0])
    if state == "not saved":
        assert found == [2 * CODE + 0x1000] and "use a 32-bit tool" in done.stderr
    else:
        assert found == [CODE + 0x1000, CODE + 0x2000] and not done.stderr


REASONS = [
    ("linux", "x86", 11, 2, (), "SIGSEGV / SEGV_ACCERR"),
    ("linux", "x86", 11, 0x80, (), "SIGSEGV / SI_KERNEL"),
    ("linux", "x86", 6, 2**32 - 6, (), "SIGABRT / SI_TKILL"),
    ("linux", "x86", 7, 77, (), "SIGBUS / 0x0000004d"),
    ("linux", "x86", 2**32 - 1, 0, (), "DUMP_REQUESTED"),
    ("linux", "x86", 99, 1, (), "unknown 0x00000063 / 0x00000001"),
    ("macos", "amd64", 1, 13, (), "EXC_BAD_ACCESS / EXC_I386_GPFLT"),
    ("macos", "arm64", 1, 13, (), "EXC_BAD_ACCESS / 0x0000000d"),
    ("macos", "arm64", 6, 1, (), "EXC_BREAKPOINT / EXC_ARM_BREAKPOINT"),
    ("macos", "arm64", 5, 0x10002, (), "EXC_SOFTWARE / SIGABRT"),
    ("macos", "arm64", 12, 2 << 29 | 1, (), "EXC_GUARD / GUARD_TYPE_FD"),
    ("windows", "x86", 0xC0000005, 0, (8, 0), "EXCEPTION_ACCESS_VIOLATION_EXEC"),
    ("windows", "x86", 0xC0000005, 0, (), "EXCEPTION_ACCESS_VIOLATION"),
    ("windows", "x86", 0xC0000006, 0, (0, 0, 0xC000007F),
     "EXCEPTION_IN_PAGE_ERROR_READ / STATUS_DISK_FULL"),
    ("windows", "x86", 0xC0000409, 0, (57,),
     "EXCEPTION_STACK_BUFFER_OVERRUN / FAST_FAIL_CONTROL_INVALID_RETURN_ADDRESS"),
    ("windows", "x86", 0xC0000374, 0, (), "STATUS_HEAP_CORRUPTION"),
    ("windows", "x86", 0xE06D7363, 0, (), "Unhandled C++ Exception"),
    ("windows", "x86", 0xE1234567, 0, (), "unknown 0xe1234567"),
]


@pytest.mark.parametrize("system, cpu, code, flags, parameters, reason", REASONS)
def test_crash_reasons(system, cpu, code, flags, parameters, reason, tmp_path):
    dump = one_thread(system, cpu, context(cpu))
    dump.set_exception(1, code, flags, parameters)
    assert report(dump.write(tmp_path / "dump"))["crash_info"]["type"] == reason
