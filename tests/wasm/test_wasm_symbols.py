"""`symbolize` and `inspect` on WebAssembly modules, against llvm-dwarfdump and wabt."""

import json
import random
import re

from support import wasm
from support.run import run, unspool


def call_addresses(module):
    """Those of the call instructions, from the code section, with their functions' names."""
    start = int(re.search(r"Code start=(\w+)", run("wasm-objdump", "-h", module).stdout)[1], 16)
    found, name = [], None
    for line in run("wasm-objdump", "-d", module).stdout.splitlines():
        if header := re.match(r"\w+ func\[(\d+)\](?: <(.*)>)?:", line):
            name = header[2] or f"wasm-function[{header[1]}]"
        elif re.search(r"\| +call ", line):
            found.append((int(line.split(":")[0], 16) - start, name))
    return found


def symbolize(module, addresses, *options):
    words = [hex(address) for address in addresses]
    lines = unspool("symbolize", "--json", "-e", module, *options, *words).stdout.splitlines()
    return [json.loads(line)["Symbol"] for line in lines]


def test_lines_agree_with_dwarfdump(guest):
    calls = call_addresses(guest)
    addresses = [address for address, _ in calls[:20] + random.Random(1).sample(calls, 30)]
    compared = 0
    for address, chain in zip(addresses, symbolize(guest, addresses), strict=True):
        text = run("llvm-dwarfdump-19", f"--lookup={address}", guest, status=None).stdout
        if found := re.search(r"Line info: file '(.*?)', line ([1-9]\d*), column (\d+)", text):
            assert chain[0]["FileName"].endswith(found[1].split("/")[-1])
            assert (chain[0]["Line"], chain[0]["Column"]) == (int(found[2]), int(found[3]))
            compared += 1
    assert compared >= 20


def test_discarded_functions_claim_no_address(guest):
    """The linker gives them tombstones; byte 0 of the code section is in no function."""
    assert "(dead code)" in run("llvm-dwarfdump-19", "--debug-info", guest).stdout
    for chain in symbolize(guest, [0, 0xfffffffe, 0xffffffff, 0x100000004]):
        assert not any(call["FunctionName"] or call["Line"] for call in chain)


def test_names_without_dwarf(tmp_path):
    for flag in ("-Wl,--strip-debug", "-Wl,--strip-all"):
        module = wasm.build_c(tmp_path / "guest.wasm", flag)
        addresses, names = zip(*call_addresses(module))
        assert tuple(chain[-1]["FunctionName"] for chain in symbolize(module, addresses)) == names


def test_dwarf_in_a_separate_file(guest, tmp_path):
    addresses = [address for address, _ in call_addresses(guest)[:40]]
    (tmp_path / "link").write_bytes(b"\x0edebug.dbg.wasm")
    run("llvm-objcopy-19", "--only-keep-debug", guest, tmp_path / "debug.dbg.wasm")
    run("llvm-objcopy-19", "--strip-debug", f"--add-section=external_debug_info={tmp_path}/link",
        guest, tmp_path / "app.wasm")
    expected = symbolize(guest, addresses)
    assert any(chain[0]["Line"] for chain in expected)
    assert symbolize(tmp_path / "app.wasm", addresses) == expected
    assert "debug.dbg.wasm: taken" in unspool("inspect", tmp_path / "app.wasm").stdout


def test_debug_file_of_another_build_is_refused(tmp_path):
    wasm.build_c(tmp_path / "app.wasm.debug", "-Wl,--build-id=0x0102030405060708")
    module = wasm.build_c(tmp_path / "whole.wasm", "-Wl,--build-id=0x1112131415161718")
    run("llvm-objcopy-19", "--strip-debug", module, tmp_path / "app.wasm")
    report = unspool("inspect", tmp_path / "app.wasm").stdout
    assert "WebAssembly" in report and "1112131415161718" in report and "another build" in report
