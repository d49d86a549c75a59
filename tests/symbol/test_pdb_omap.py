"""Images that were rearranged after linking. The truth is the PDB as the linker wrote it."""

import pytest

from support import pdb
from support.pdb import Pdb, get, put, words
from support.pdb_sample import build, outer_names, symbolize
from support.run import run, tool, unspool

HEADER_SIZE, MAP_ENTRY_SIZE = 40, 20
GAP = 0x3000
SOURCE = """
volatile int sink;
extern "C" int early() { return sink + 1; }
static const char filler[0x2345] = {1};
__attribute__((section("later"))) extern "C" int late(int i) { return filler[i] + sink; }
extern "C" int start() { return sink; }
"""


class Moved:
    """The two code sections trade places, with new code between them."""

    def __init__(self, folder, alignment):
        source = folder / "two_sections.cpp"
        source.write_text(SOURCE)
        self.original = build(folder, "x86_64", f"/align:{alignment}", "/driver", source=source).pdb
        headers = Pdb(self.original).extra(pdb.SECTIONS)
        code = [at for at in range(0, len(headers), HEADER_SIZE) if get(headers, at + 36) & 0x20]
        (self.early, self.early_size), (self.late, self.late_size) = (
            (get(headers, at + 12), get(headers, at + 8)) for at in code)
        assert code[1] > HEADER_SIZE  # data lies between the two
        self.second = self.early + self.late_size + GAP
        self.end = self.second + self.early_size
        self.offsets = [*range(self.early, self.early + self.late_size + 1),
                        *range(self.second - 1, self.end + 1)]
        self.expected = [
            *symbolize(self.original, range(self.late, self.late + self.late_size)), [], [],
            *symbolize(self.original, range(self.early, self.early + self.early_size)), []]
        assert outer_names(self.expected) == {"early", "late", "start"}

    def parts(self, headers):
        parts = Pdb(self.original)
        parts.set_extra(pdb.OMAP_TO_SOURCE, words([
            self.early, self.late, self.early + self.late_size, 0, self.second, self.early,
            self.end, 0]))
        parts.set_extra(pdb.OMAP_FROM_SOURCE, words([
            self.early, self.second, self.early + self.early_size, 0, self.late, self.early]))
        stream = parts.extra(pdb.SECTIONS)
        if headers == "both":
            parts.set_extra(pdb.ORIGINAL_SECTIONS, stream)
        if headers in ("both", "the image's"):
            del stream[HEADER_SIZE:]
            put(stream, 8, self.end - self.early)
        elif headers == "none":
            stream.clear()
        return parts


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    return Moved(tmp_path_factory.mktemp("omap"), 0x1000)


@pytest.mark.parametrize("headers", ["both", "the image's", "the linker's", "none"])
def test_names_follow_the_code_whichever_headers_are_kept(moved, tmp_path, headers):
    file = moved.parts(headers).write(tmp_path / "moved.pdb")
    assert symbolize(file, moved.offsets) == moved.expected
    run(tool("check_extents"), file, "2000")
    lines = [line.split() for line in unspool("dump-syms", file).stdout.splitlines()]
    functions = {fields[-1]: int(fields[1], 16) for fields in lines if fields[0] == "FUNC"}
    assert (functions["late"], functions["early"]) == (moved.early, moved.second)


@pytest.mark.parametrize("alignment", [0x80, 0x10000])
def test_other_alignments(tmp_path, alignment):
    moved = Moved(tmp_path, alignment)
    parts = moved.parts("the linker's")
    assert symbolize(parts.write(tmp_path / "moved.pdb"), moved.offsets) == moved.expected


def test_a_layout_that_omap_does_not_confirm_gives_no_names(tmp_path):
    moved = Moved(tmp_path, 0x80)
    file = moved.parts("none").write(tmp_path / "moved.pdb")
    assert not any(symbolize(file, moved.offsets))
    assert "no section headers" in unspool("symbolize", "-e", file, "0x1000").stderr


def test_a_segment_may_be_part_of_a_section(moved, tmp_path):
    """The map is rewritten to describe the same places as parts of the first section."""
    parts = moved.parts("the image's")
    dbi, headers = parts.streams[pdb.DBI], Pdb(moved.original).extra(pdb.SECTIONS)
    for index in range(len(headers) // HEADER_SIZE):
        entry = parts.section_map + 4 + index * MAP_ENTRY_SIZE
        put(dbi, entry + 6, 1, "H")
        put(dbi, entry + 12, get(headers, index * HEADER_SIZE + 12) - moved.early)
    assert symbolize(parts.write(tmp_path / "moved.pdb"), moved.offsets) == moved.expected


@pytest.mark.parametrize("field, layout, value", [(6, "H", 9), (16, "I", 0xFFFF_FFFF)],
                         ids=["out of order", "too large"])
def test_sections_after_a_damaged_entry_have_no_names(moved, tmp_path, field, layout, value):
    parts = moved.parts("the image's")
    put(parts.streams[pdb.DBI], parts.section_map + 4 + MAP_ENTRY_SIZE + field, value, layout)
    found = symbolize(parts.write(tmp_path / "moved.pdb"), moved.offsets)
    assert outer_names(found) == {"early", "start"}
