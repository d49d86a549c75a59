"""PE files: identity, sections and symbols, against llvm-readobj and llvm-nm."""

import re
import struct

import pytest

from support import images
from support.inspection import addresses, inspect, names_at
from support.run import run

FUNCTIONS = ["exported_leaf", "hidden_leaf", "exported_caller", "start"]


def code_id(path):
    headers = run("llvm-readobj-19", "--file-headers", path).stdout
    timestamp = int(re.search(r"TimeDateStamp: .*\((0x\w+)\)", headers)[1], 16)
    return f"{timestamp:08X}{int(re.search(r'SizeOfImage: ([0-9]+)', headers)[1]):x}"


@pytest.mark.parametrize("cpu", ["x86", "x86_64", "aarch64"])
def test_identity_is_the_pdbs(tmp_path, cpu):
    path = images.build(f"windows-{cpu}", "exports.c", tmp_path / "a.exe", "-g", "-gcodeview")
    summary = run("llvm-pdbutil-19", "dump", "--summary", tmp_path / "a.pdb").stdout
    guid = re.search(r"GUID: \{(.*)\}", summary)[1].replace("-", "")
    fields = inspect(path)
    assert (fields["Format"], fields["CPU"]) == ("PE", cpu)
    assert (fields["Debug id"], fields["Code id"]) == (guid + "1", code_id(path))
    assert fields["Debug name"] == fields["PDB"] == str(tmp_path / "a.pdb")


@pytest.mark.parametrize(
    "build_id, debug_id",
    [("0x" + "ab" * 16, "AB" * 16 + "1"), ("0x" + "00" * 16, None), ("none", None)],
)
def test_mingw_has_a_short_record_or_none(tmp_path, build_id, debug_id):
    path = images.build(
        "windows-x86_64", "exports.c", tmp_path / "a.exe", f"-Wl,--build-id={build_id}", gcc=True
    )
    fields = inspect(path)
    assert (fields.get("Debug id"), fields["Code id"]) == (debug_id, code_id(path))
    assert "Debug name" not in fields


@pytest.mark.parametrize("cpu, prefix", [("x86", "_"), ("x86_64", "")])
def test_coff_symbols_lose_their_decoration(tmp_path, cpu, prefix):
    path = images.build(f"windows-{cpu}", "frame_shapes.c", tmp_path / "a.exe", gcc=True)
    symbols = addresses(path)
    stored = {name: prefix + name for name in ("start", "fill", "recurses", "leaf_with_locals")}
    stored["many_arguments"] = "_many_arguments@40" if prefix else "many_arguments"
    assert names_at(path, *(symbols[name] + 1 for name in stored.values())) == list(stored)


def test_long_section_names_with_and_without_their_table(tmp_path):
    path = images.build("windows-x86", "exports.c", tmp_path / "a.exe", "-g", gcc=True)
    assert inspect(path)["Debug data"] == ".debug_info, .debug_line"
    stripped = images.build("windows-x86", "exports.c", tmp_path / "b.exe", "-s", gcc=True)
    assert inspect(path)["Unwind data"] == inspect(stripped)["Unwind data"] == ".eh_frame"


def test_a_debug_link_leads_to_the_debug_file(tmp_path):
    path = images.build("windows-x86_64", "exports.c", tmp_path / "a.exe", "-g", gcc=True)
    start, debug = addresses(path)["start"], tmp_path / "a.debug"
    run("x86_64-w64-mingw32-objcopy", "--only-keep-debug", path, debug)
    run("x86_64-w64-mingw32-objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", path)
    assert inspect(path)["DWARF file"] == str(debug)
    assert names_at(path, start) == ["start"]


@pytest.mark.parametrize("cpu, prefix", [("x86", "_"), ("x86_64", ""), ("aarch64", "")])
def test_an_export_does_not_name_what_follows_it(tmp_path, cpu, prefix):
    platform = f"windows-{cpu}"
    symbols = addresses(
        images.build(platform, "exports.c", tmp_path / "a.exe", "-Wl,/debug:symtab")
    )
    stripped = images.build(platform, "exports.c", tmp_path / "b.exe")
    starts = [symbols[prefix + name] for name in FUNCTIONS]
    assert names_at(stripped, *starts) == ["exported_leaf", "", "exported_caller", ""]
    listing = run("llvm-objdump-19", "-d", f"--stop-address={starts[1]}", stripped).stdout
    last_return = int(re.findall(r"^ *(\w+):.*\tret", listing, re.MULTILINE)[-1], 16)
    assert names_at(stripped, last_return) == ["exported_leaf"]


def test_an_export_on_arm_starts_below_its_thumb_bit(tmp_path):
    symbols = addresses(
        images.build("windows-arm", "exports.c", tmp_path / "a.exe", "-Wl,/debug:symtab")
    )
    stripped = images.build("windows-arm", "exports.c", tmp_path / "b.exe")
    starts = [symbols[name] for name in FUNCTIONS]
    assert names_at(stripped, *starts) == ["exported_leaf", "", "exported_caller", ""]
    assert names_at(stripped, starts[1] - 2) == ["exported_leaf"]


@pytest.mark.parametrize("names_from", ["/debug:symtab", "/debug:full", "/debug:none"],
                         ids=["COFF symbols", "public symbols", "exports"])
def test_each_x86_calling_convention_loses_its_decoration(tmp_path, names_from):
    def build(name, debug):
        return images.build("windows-x86", "calling_conventions.c", tmp_path / name, "-msse2",
                            f"-Wl,{debug}")

    symbols = addresses(build("a.exe", "/debug:symtab"))
    expected = {"_by_cdecl": "by_cdecl", "_by_stdcall@4": "by_stdcall",
                "@by_fastcall@4": "by_fastcall", "by_vectorcall@@4": "by_vectorcall",
                "_underscored@@4": "_underscored"}
    found = names_at(build("b.exe", names_from), *(symbols[stored] for stored in expected))
    assert found == list(expected.values())


def test_the_debug_directory_may_lie_in_the_headers(tmp_path):
    path = images.build("windows-x86_64", "exports.c", tmp_path / "a.exe", "-g", "-gcodeview")
    debug_id, image, data = inspect(path)["Debug id"], images.load(path), path.read_bytes()
    slot = struct.unpack_from("<I", data, 0x3C)[0] + 24 + 112 + 6 * 8
    (rva,) = struct.unpack_from("<I", data, slot)
    entry = next(stored[rva - start:][:28] for start, size, stored in image.segments
                 if start <= rva < start + size)
    moved, place = bytearray(data), 0x3E0
    assert not any(moved[place:place + len(entry)])
    moved[place:place + len(entry)] = entry
    struct.pack_into("<II", moved, slot, place, len(entry))
    path.write_bytes(moved)
    assert inspect(path)["Debug id"] == debug_id


def test_an_export_names_the_fragments_that_continue_it(tmp_path):
    source = "windows_x64_codes.s"
    symbols = addresses(
        images.build("windows-x86_64", source, tmp_path / "a.exe", "-Wl,/debug:symtab")
    )
    stripped = images.build("windows-x86_64", source, tmp_path / "b.exe", "-Wl,/export:split")
    assert names_at(stripped, symbols["split_child"], symbols["version_2"]) == ["split", ""]


@pytest.mark.parametrize("size", [0, 0x200, 0xFFFF_F000])
def test_wrong_sizes_in_the_header_cost_nothing(tmp_path, size):
    path = images.build("windows-x86_64", "exports.c", tmp_path / "a.exe", "-Wl,/debug:symtab")
    address = hex(addresses(path)["exported_caller"] + 10)
    before = inspect(path, address)
    data = bytearray(path.read_bytes())
    (header,) = struct.unpack_from("<I", data, 0x3C)
    struct.pack_into("<II", data, header + 24 + 56, size, size)  # SizeOfImage, SizeOfHeaders
    path.write_bytes(data)
    after = inspect(path, address)
    assert after["Function"] == "exported_caller" and after["cfa"] == before["cfa"] != "rsp + 8"
