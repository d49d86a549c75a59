"""The JSON's analysis of the faulting instruction, on real faults and on dumps that are made up."""

import struct

import pytest

from support import lesser_streams as streams
from support import minidump as md
from support.made_dump import CODE, STACK, context, one_thread
from support.stacks import build, crash, report

HEAP = 0x7000_0000_0000
ACCESS_VIOLATION, READ, WRITE, EXECUTE = 0xC0000005, 0, 1, 8
LOAD, STORE, NOP = "488b03", "488903", "90"  # mov rax, [rbx]; mov [rbx], rax


def address(value):
    return f"{value:#018x}"


def real_crash(how, folder):
    """Its crash_info, and the value of rax."""
    result = report(crash(build("faulting_instructions.c"), how, folder))
    assert result["crash_info"]["crash_inconsistencies"] == []
    return result["crash_info"], result["crashing_thread"]["frames"][0]["registers"]["rax"]


def test_an_offset_from_a_null_pointer(tmp_path):
    info, _ = real_crash("null", tmp_path)
    assert info["instruction"] == "inc dword ptr [rax + 0x18]"
    assert info["memory_accesses"] == [
        {"address": info["address"], "size": 4, "access_type": "readwrite"}
    ]
    assert info["adjusted_address"] == {"kind": "null-pointer", "offset": address(24)}
    assert info["possible_bit_flips"] is None and info["instruction_pointer_update"] is None


@pytest.mark.parametrize("how", ["non-canonical", "call"])
def test_the_address_that_the_cpu_does_not_report(how, tmp_path):
    info, rax = real_crash(how, tmp_path)
    assert info["address"] == address(0)
    assert info["adjusted_address"] == {"kind": "non-canonical", "address": rax}
    assert info["instruction_pointer_update"] == ({"address": rax} if how == "call" else None)


@pytest.mark.parametrize("how, mnemonic", [("unaligned", "movaps"), ("division", "div")])
def test_other_real_faults_are_consistent(how, mnemonic, tmp_path):
    info, _ = real_crash(how, tmp_path)
    assert info["instruction"].split()[0] == mnemonic and info["adjusted_address"] is None


@pytest.mark.parametrize("cpu", ["x86", "aarch64", "arm"])
def test_the_access_is_the_one_that_faulted_on_each_cpu(cpu, tmp_path):
    program = build("crashes.c", cpu)
    info = report("--symbols", program, crash(program, "", tmp_path, cpu))["crash_info"]
    (access,) = info["memory_accesses"]
    assert (int(access["address"], 16), access["size"], access["access_type"]) == (16, 4, "write")


@pytest.fixture
def made(tmp_path):
    """The crash_info of a dump of x86_64 whose thread stands at `code`."""
    def crash_info(system, exception, code, ranges=(), maps=None, **registers):
        saved = context("amd64", **{"rip": CODE, "rsp": STACK, **registers})
        dump = one_thread(system, "amd64", saved, struct.pack("<Q", CODE + 9))
        dump.set_exception(1, *exception, context=dump.add(saved))
        dump.set_entries(md.MEMORY, md.RANGE, [(CODE, *dump.add(bytes.fromhex(code)))])
        streams.set_memory_map(dump, ranges)
        if maps:
            dump.streams[md.LINUX_MAPS] = maps.encode()
        return report(dump.write(tmp_path / "dump"))["crash_info"]
    return crash_info


def violation(access, at):
    return ACCESS_VIOLATION, 0, (access, at)


NO_DIVISION = "int_div_by_zero_not_possible"
NO_PRIVILEGE = "priv_instruction_crash_without_priv_instruction"
CANONICAL = "non_canonical_address_falsely_reported"
ALLOWED = "access_violation_when_access_allowed"
NOT_MADE = "crashing_access_not_found_in_memory_accesses"
INCONSISTENCIES = [
    ("windows", (0xC0000094,), NOP, [NO_DIVISION]),
    ("linux", (8, 1), NOP, [NO_DIVISION]),
    ("macos", (3, 1), NOP, [NO_DIVISION]),
    ("windows", (0xC0000094,), "f7f9", []),  # idiv
    ("windows", (0xC0000094,), "", []),
    ("windows", (0xC0000096,), NOP, [NO_PRIVILEGE]),
    ("windows", (0xC0000096,), "f4", []),  # hlt
    ("windows", violation(READ, 2**64 - 1), LOAD, [CANONICAL]),
    ("linux", (11, 0x80), LOAD, [CANONICAL]),
    ("macos", (1, 13), LOAD, [CANONICAL]),
    ("linux", (11, 0x80), "ff13", []),  # call [rbx], which leads nobody knows where
    ("windows", violation(READ, HEAP), LOAD, [ALLOWED]),
    ("windows", violation(WRITE, HEAP + 7), STORE, []),
    ("windows", violation(WRITE, HEAP + 8), STORE, [NOT_MADE]),
    ("windows", violation(WRITE, HEAP), LOAD, [NOT_MADE]),
    ("windows", violation(READ, HEAP), STORE, [ALLOWED, NOT_MADE]),
    ("windows", violation(WRITE, STACK - 8), "50", []),  # push
    ("windows", violation(WRITE, 8), "65488903", []),  # mov gs:[rbx], rax
    ("windows", violation(EXECUTE, HEAP), NOP, []),
    ("windows", (0xC00000FD,), "4889d8", [NOT_MADE]),  # mov rax, rbx
]


@pytest.mark.parametrize("system, exception, code, expected", INCONSISTENCIES)
def test_inconsistencies(system, exception, code, expected, made):
    info = made(system, exception, code, [(HEAP, 0x1000, streams.READ_ONLY)], rbx=HEAP)
    assert info["crash_inconsistencies"] == expected


def test_a_return_and_an_address_relative_to_the_pc(made):
    info = made("linux", (11,), "c3")
    assert info["instruction_pointer_update"] == {"address": address(CODE + 9)}
    info = made("linux", (11,), "8b0510000000")  # mov eax, [rip + 16]
    assert info["memory_accesses"][0]["address"] == address(CODE + 6 + 16)
    assert made("linux", (11,), "648b03")["memory_accesses"] is None  # mov eax, fs:[rbx]


@pytest.mark.parametrize("size, neighbour, is_guard", [
    (0x8000, streams.READ_WRITE, True), (0x9000, streams.READ_WRITE, False),
    (0x1000, streams.NO_ACCESS, False),
])
def test_guard_pages(size, neighbour, is_guard, made):
    ranges = [(HEAP + size, 0x1000, neighbour), (HEAP, size, streams.NO_ACCESS)]
    (access,) = made("windows", violation(READ, HEAP), LOAD, ranges, rbx=HEAP)["memory_accesses"]
    assert access.get("is_likely_guard_page", False) == is_guard


def flips(info):
    found = info["possible_bit_flips"] or []
    return [(int(f["address"], 16), f["source_register"], round(f["confidence"], 6)) for f in found]


def test_a_flipped_bit_that_made_an_address_non_canonical(made):
    maps = f"{HEAP:x}-{HEAP + 0x1000:x} rw-p 0 00:00 0\n"
    info = made("linux", (11, 0x80), "488b4308", maps=maps, rbx=HEAP | 1 << 60, rcx=HEAP + 64)
    confidence = 1 - 0.75 * 0.1 * 0.5
    assert flips(info) == [(HEAP + 8, None, confidence), (HEAP, "rbx", confidence)]
    assert info["possible_bit_flips"][0]["details"] == {
        "was_non_canonical": True, "is_null": False, "was_low": False, "nearby_registers": 1,
        "poison_registers": False,
    }


def test_a_flip_must_lead_to_memory_that_allows_the_access(made):
    wild = HEAP | 1 << 30 | 1 << 20
    ranges = [(HEAP | 1 << 20, 4096, streams.READ_ONLY), (HEAP | 1 << 30, 4096, streams.READ_WRITE)]
    info = made("windows", violation(WRITE, wild), "", ranges, rdx=0xE5E5_E5E5_E5E5_E5E5)
    assert flips(info) == [(HEAP | 1 << 30, None, 0.125)]
    assert info["possible_bit_flips"][0]["details"]["poison_registers"]


@pytest.mark.parametrize("at, confidence", [(0x2000, 0.4375), (0x4000, 0.625)])
def test_a_flip_away_from_null(at, confidence, made):
    assert flips(made("windows", violation(READ, at), "")) == [(0, None, confidence)]


def test_the_handlers_instruction_is_not_blamed(tmp_path):
    dump = one_thread("windows", "amd64", context("amd64", rip=CODE, rsp=STACK))
    dump.set_entries(md.MEMORY, md.RANGE, [(CODE, *dump.add(bytes.fromhex(NOP)))])
    dump.set_exception(1, 0xC0000094)
    info = report(dump.write(tmp_path / "dump"))["crash_info"]
    assert info["instruction"] is None and info["crash_inconsistencies"] == []
