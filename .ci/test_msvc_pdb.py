"""PDBs that MSVC wrote, against llvm-symbolizer. Where the two differ, the records decide."""

import json
import random
import re
import sys
from collections import Counter

import pytest

from support.run import CACHE, ROOT, run, unspool

sys.path.append(str(ROOT.parent / "shared" / "truth"))
from lib import packages  # noqa: E402

PYTHON_X64 = "conda:win-64:python=3.12.12=h0159041_2_cpython"
PYTHON_ARM64 = "conda:win-arm64:python=3.14.7=hc773568_105_cp314"
NODE_PTY = "npm:node-pty@1.1.0"
ADDRESS_COUNT = 10_000
STEPPING_HINTS = (0xF00F00, 0xFEEFEE)  # LLVM prints these as line numbers


def fetch(package, path):
    return packages.unpack(package, CACHE.parent / "unspool-truth") / path


def text_section(binary):
    headers = run("llvm-objdump-19", "-h", binary).stdout
    size, start = (int(word, 16) for word in re.findall(r"\.text +(\w+) (\w+)", headers)[0])
    return start, size


def calls(output):
    return [json.loads(line)["Symbol"] for line in output.splitlines()]


def outer_frames(output):
    return [
        (c[-1]["FunctionName"], c[-1]["FileName"], c[-1]["Line"]) if c else ("", "", 0)
        for c in calls(output)
    ]


class LineRecords:
    """The line tables of the first section, as llvm-pdbutil lists them."""

    def __init__(self, pdb):
        self.tables = []
        for text in run("llvm-pdbutil-19", "dump", "-l", pdb).stdout.splitlines():
            if named := re.match(r"(\S.*) \((?:no checksum|\S+: \w+)\)", text):
                file = named[1]
            elif block := re.match(r"  (\w{4}):(\w{8})-(\w{8})", text):
                section, start, end = (int(word, 16) for word in block.groups())
                extent, starts_block = range(start, end) if section == 1 else range(0), True
            elif text.startswith(" "):
                for line, offset in re.findall(r"(\d+|[AN]SI) ([0-9A-F]{8})", text):
                    self.add(extent, (int(offset, 16), file, int(line) if line.isdigit() else 0),
                             starts_block)
                    starts_block = False

    def add(self, extent, record, starts_block):
        """The listing does not mark tables. A folded function's starts again at the first byte."""
        is_new_extent = not self.tables or extent != self.tables[-1][0]
        if is_new_extent or (starts_block and record[0] == extent.start):
            self.tables.append((extent, []))
        self.tables[-1][1].append(record)

    def positions(self, offset):
        """That of the last record at or before the offset. Folded functions have one each."""
        found = []
        for extent, lines in self.tables:
            before = [record for record in lines if record[0] <= offset] if offset in extent else []
            if before:
                found.append(max(reversed(before), key=lambda record: record[0])[1:])
        return found or [("", 0)]


@pytest.mark.parametrize("package, path", [
    (PYTHON_X64, "python312.dll"),
    (PYTHON_ARM64, "python314.dll"),
    (NODE_PTY, "prebuilds/win32-x64/pty.node"),
    (NODE_PTY, "prebuilds/win32-arm64/conpty.node"),
    (NODE_PTY, "prebuilds/win32-x64/winpty-agent.exe"),
])
def test_outer_frames_are_llvms(package, path):
    binary = fetch(package, path)
    start, size = text_section(binary)
    generator = random.Random(1)
    offsets = [generator.randrange(size) for _ in range(ADDRESS_COUNT)]
    queries = "".join(f"{start + offset:#x}\n" for offset in offsets)
    ours = outer_frames(unspool("symbolize", "--json", "-e", binary, input=queries).stdout)
    # With inlined calls it crashes on node-pty.
    llvm = ["llvm-symbolizer-19", "--no-inlines", "--output-style=JSON", "-e", binary]
    theirs = outer_frames(run(*llvm, input=queries).stdout)
    records = LineRecords(binary.with_suffix(".pdb"))

    verdicts = Counter()
    for offset, our, their in zip(offsets, ours, theirs, strict=True):
        if not their[1]:
            continue
        if our == their:
            verdicts["same"] += 1
        elif their[2] in STEPPING_HINTS and our == (*their[:2], 0):
            verdicts["LLVM gives a stepping hint as the line"] += 1
        elif our[0] in ("", their[0]) and our[1:] in records.positions(offset):
            reason = "LLVM takes another line" if our[0] else "LLVM names what lies past a function"
            verdicts[reason] += 1
        else:
            verdicts["unexplained"] += 1
            print(f"{start + offset:#x}: {our}, where LLVM has {their}")
    print(path, dict(verdicts))
    assert verdicts.total() > 0.9 * len(offsets) and verdicts["same"] > 0.98 * verdicts.total()
    assert verdicts["unexplained"] <= 0.001 * verdicts.total()


def test_inlined_calls_start_and_end_at_instructions():
    """LLVM misreads MSVC's inline sites, so the instructions are the witness."""
    binary = fetch(PYTHON_X64, "python312.dll")
    addresses = range(0x180250000, 0x180258000)
    listing = run("llvm-objdump-19", "-d", f"--start-address={addresses.start}",
                  f"--stop-address={addresses.stop}", binary).stdout
    instructions = {int(word, 16) for word in re.findall(r"^([0-9a-f]+):", listing, re.MULTILINE)}
    queries = "".join(f"{address:#x}\n" for address in addresses)
    inlined = [c[:-1] for c in calls(unspool("symbolize", "--json", "-e", binary,
                                             input=queries).stdout)]
    changes = {a for a, before, now in zip(addresses[1:], inlined, inlined[1:]) if before != now}
    assert len(changes) > 1000
    assert changes <= instructions


@pytest.mark.parametrize("name", ["pty.node", "winpty-agent.exe"])
def test_every_inlined_call_has_a_name_and_a_file(name):
    binary = fetch(NODE_PTY, f"prebuilds/win32-x64/{name}")
    start, size = text_section(binary)
    queries = "".join(f"{address:#x}\n" for address in range(start, start + size, 8))
    answers = calls(unspool("symbolize", "--json", "-e", binary, input=queries).stdout)
    inlined = [call for answer in answers for call in answer[:-1]]
    assert len(inlined) > 10_000
    assert [call for call in inlined if not (call["FunctionName"] and call["FileName"])] == []
