"""PDBs from clang and lld: as they are, and altered to have the traits of Microsoft's."""

import random
import re
import shutil
import struct

import pytest

from support import pdb
from support.inspection import inspect
from support.limits import unspool_bounded
from support.pdb import Pdb, get, put, words
from support.pdb_sample import RENDER, TEXT, build, llvm, outer_names, parse, symbolize
from support.run import PROGRAMS, run, tool, unspool


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    built = build(tmp_path_factory.mktemp("pdb"), "x86_64")
    built.answers = symbolize(built.pdb, built.offsets)
    assert max(map(len, built.answers)) == 3
    return built


@pytest.fixture
def altered(sample, tmp_path):
    """The sample's PDB, with a method that writes it and symbolizes all its code."""
    parts = Pdb(sample.pdb)
    parts.answers = lambda **how: symbolize(parts.write(tmp_path / "sample.pdb", **how),
                                            sample.offsets)
    return parts


def offsets_with_two_lines(file):
    listing = run("llvm-pdbutil-19", "dump", "-l", file).stdout
    return [int(offset, 16) for offset in re.findall(r" ([0-9A-F]{8})[ !\n]+[\d:-]+ +\1", listing)]


@pytest.mark.parametrize("cpu", ["x86_64", "i686", "aarch64"])
def test_agrees_with_llvm_and_with_the_dwarf_of_the_same_code(cpu, tmp_path):
    built = build(tmp_path, cpu)
    ours = symbolize(built.exe, built.offsets)
    source = (PROGRAMS / "pdb_sample.cpp").read_text()
    twin_b_line = source[:source.index("twin_b")].count("\n") + 1
    compared = 0
    theirs = llvm(built.exe, built.offsets)
    # Of two lines at one address LLVM takes the first, but only for that very byte.
    for offset in offsets_with_two_lines(built.pdb):
        theirs[offset] = theirs[offset + 1]
    for our, by_pdb, by_dwarf in zip(ours, theirs, llvm(built.dwarf, built.offsets), strict=True):
        if not by_pdb or not by_pdb[-1][1]:
            assert not our or not our[-1][1]
            continue
        if our[-1][0] == "twin_b":  # folded: LLVM may pair its name with twin_a's line
            assert our[-1][2] >= twin_b_line
            continue
        assert our[-1] == by_pdb[-1]
        # CodeView has no line 0. Inlined calls have only mangled names in DWARF, and no columns
        # in CodeView.
        if by_dwarf and by_dwarf[0][2]:
            assert [call[:3] for call in our[:-1]] == [call[:3] for call in by_dwarf[:-1]]
            compared += len(our) > 1
    assert compared > 30
    assert {RENDER, "hidden", "decorated", "start"} <= outer_names(ours)


def test_parameter_lists_are_spelled_as_mangled_names_spell_them(sample):
    inlined = {call[0] for calls in sample.answers for call in calls[:-1]}
    assert len(inlined) == 3
    assert inlined <= outer_names(sample.answers)


QUALIFIED = """
#define INLINED inline __attribute__((always_inline))
volatile int sink;
struct S {
    INLINED void get() & { sink = 1; }
    INLINED void get() const && { sink = 2; }
    INLINED void set(int *__restrict) { sink = 3; }
};
void (S::*lvalue_copy)() & = &S::get;
void (S::*rvalue_copy)() const && = &S::get;
auto set_copy = &S::set;
extern "C" void start() { S s; s.get(); S().get(); s.set(nullptr); }
"""


def test_methods_keep_their_reference_and_restrict_qualifiers(tmp_path):
    (tmp_path / "qualified.cpp").write_text(QUALIFIED)
    built = build(tmp_path, "x86_64", source=tmp_path / "qualified.cpp")
    answers = symbolize(built.pdb, built.offsets)
    inlined = {call[0] for calls in answers for call in calls[:-1]}
    assert len(inlined) == 3
    assert inlined == outer_names(answers) - {"start"}


def with_parameter(altered, records):
    """Gives each inlined function one parameter, of the last of these types; returns the names."""
    types = altered.streams[pdb.TYPES]
    after = get(types, 12) + len(records)
    records = [*records, (pdb.LF_ARGLIST, words([1, after - 1])),
               (pdb.LF_PROCEDURE, words([3, 0, after]))]
    altered.set_type_of_inlinees(altered.add_types(records))
    return {call[0] for calls in altered.answers() for call in calls[:-1]}


@pytest.mark.parametrize("kind, fixed_size, keyword", [
    (0x1608, 16, "class"), (0x1609, 16, "struct"), (0x160A, 8, "union"), (0x160B, 16, "struct"),
])
def test_tags_with_32_bits_of_properties(altered, kind, fixed_size, keyword):
    count_and_size = struct.pack("<HHI", 3, 0x8004, 70_000)
    names = with_parameter(altered, [(kind, bytes(fixed_size) + count_and_size + b"Wide\0")])
    assert f"shapes::paint({keyword} Wide)" in names


@pytest.mark.parametrize("number, convention", [(0x02, "__pascal"), (0x16, "__clrcall")])
def test_rare_calling_conventions(altered, number, convention):
    first = get(altered.streams[pdb.TYPES], 12)
    names = with_parameter(altered, [(pdb.LF_ARGLIST, words([0])),
                                     (pdb.LF_PROCEDURE, words([3, number, first])),
                                     (pdb.LF_POINTER, words([first + 1, 0xC]))])
    assert f"shapes::paint(void ({convention} *)(void))" in names


@pytest.mark.parametrize("kind", [0x1155, 0x1156], ids=["S_LPROC32_DPC", "S_LPROC32_DPC_ID"])
def test_the_other_kinds_of_static_procedure(sample, altered, kind):
    put(altered.unit, altered.procedure("hidden") + 2, kind, "H")
    assert altered.answers() == sample.answers


@pytest.mark.parametrize("machine", ["arm64ec", "arm64x"])
def test_a_hybrid_images_pdb_has_the_cpu_of_the_image(tmp_path, machine):
    (tmp_path / "data.c").write_text("int data = 1;")
    run("clang-19", "--target=arm64ec-pc-windows-msvc", "-c", "data.c", "-o", "a.obj", cwd=tmp_path)
    run("lld-link-19", f"/machine:{machine}", "/dll", "/noentry", "/debug", "a.obj", cwd=tmp_path)
    assert get(Pdb(tmp_path / "a.pdb").streams[pdb.DBI], 58, "H") in (0xA641, 0xA64E)
    assert inspect(tmp_path / "a.pdb")["CPU"] == inspect(tmp_path / "a.dll")["CPU"]


def test_a_static_function_has_parameters_outside_symbolize(sample):
    offset = next(offset for offset, calls in zip(sample.offsets, sample.answers)
                  if calls and calls[-1][0] == "hidden")
    assert " hidden(int)\n" in unspool("inspect", sample.pdb, hex(offset)).stdout


def test_a_sweep_sees_every_change_in_few_steps(sample):
    assert 30 < int(run(tool("check_extents"), sample.exe, "10000").stdout) < 150


def test_a_mingw_program_has_a_pdb_for_its_code_and_dwarf_for_the_runtime(tmp_path):
    exe = tmp_path / "mixed.exe"
    run("clang-19", "--target=x86_64-w64-mingw32", "-O2", "-g", "-gcodeview", "-fuse-ld=lld",
        "-L/usr/lib/gcc/x86_64-w64-mingw32/12-win32", f"-Wl,--pdb={tmp_path}/mixed.pdb",
        f"-Wl,--Xlink=-map:{tmp_path}/mixed.map", PROGRAMS / "mixed_debug_info.c", "-o", exe)
    listing = (tmp_path / "mixed.map").read_text()
    starts = [re.findall(rf" {name} +(\w{{16}}) ", listing)[0]
              for name in ("main", "__tmainCRTStartup")]
    (own,), (runtime,) = parse(unspool("symbolize", "--json", "-e", exe, *starts).stdout)
    assert own[:3] == ("main", "mixed_debug_info.c", 3)
    line = run("x86_64-w64-mingw32-addr2line", "-e", exe, starts[1]).stdout.split(":")[-1]
    assert runtime[:3] == ("__tmainCRTStartup", "crtexe.c", int(line))


@pytest.mark.parametrize("page_size", [8192, 32768])
def test_the_linkers_large_pages(sample, tmp_path, page_size):
    built = build(tmp_path, "x86_64", f"/pdbpagesize:{page_size}")
    assert get(built.pdb.read_bytes(), 32) == page_size
    assert symbolize(built.exe, built.offsets) == sample.answers


def test_scattered_pages_nil_streams_and_a_directory_of_many_pages(sample, altered):
    altered.streams += [None] * 40_000
    assert altered.answers(page_size=512) == sample.answers


def test_pages_beyond_4_gib(sample, altered):
    assert altered.answers(page_size=16384, first_page=300_000) == sample.answers


@pytest.mark.parametrize("stream, offset, is_used", [
    (pdb.INFO, 8, True),  # the age that source indexing raises
    (pdb.DBI, 8, False),  # the age that the image records
    (pdb.INFO, 12, False),  # the GUID
])
def test_guid_and_age_must_match(sample, altered, tmp_path, stream, offset, is_used):
    altered.streams[stream][offset] ^= 2
    altered.write(tmp_path / "sample.pdb")
    # The path that the image records would lead to the original.
    exe = tmp_path / "sample.exe"
    folder = bytes(sample.exe.parent)
    exe.write_bytes(sample.exe.read_bytes().replace(folder, b"/" + b"x" * (len(folder) - 1)))
    assert symbolize(exe, sample.offsets) == [a if is_used else [] for a in sample.answers]


def test_omap_may_cut_a_function_in_two(sample, altered, tmp_path):
    """The halves of the code trade places, with new code between them."""
    cut, gap = len(sample.offsets) // 2, 64
    rest = len(sample.offsets) - cut
    end = TEXT + rest + gap + cut
    altered.set_extra(pdb.ORIGINAL_SECTIONS, altered.extra(pdb.SECTIONS))
    put(altered.extra(pdb.SECTIONS), 8, end - TEXT)
    altered.set_extra(pdb.OMAP_TO_SOURCE,
                      words([TEXT, TEXT + cut, TEXT + rest, 0, TEXT + rest + gap, TEXT, end, 0]))
    altered.set_extra(pdb.OMAP_FROM_SOURCE, words([TEXT, TEXT + rest + gap, TEXT + cut, TEXT]))
    found = symbolize(altered.write(tmp_path / "moved.pdb"), range(TEXT, end + 1))
    assert found == sample.answers[cut:] + [[]] * gap + sample.answers[:cut] + [[]]
    run(tool("check_extents"), tmp_path / "moved.pdb", "2000")


def test_separated_code_belongs_to_its_function(sample, altered):
    """The end of a function becomes a piece of its own, as profile-guided optimisation does it."""
    unit, at = altered.unit, altered.procedure("shapes::render")
    size, start, after = get(unit, at + 16), get(unit, at + 32), get(unit, at + 8) + 4
    put(unit, at + 16, size - 4)
    piece = struct.pack("<HH6IHH", 30, pdb.S_SEPCODE, 0, 0, 4, 0, start + size - 4, start, 1, 1)
    piece += struct.pack("<HH", 2, pdb.S_END)
    # Later functions now misstate where their records end, which must not matter either.
    altered.replace_symbols(unit[4:after] + piece + unit[after:altered.symbols_size])
    found = altered.answers()
    assert [calls[-1:] for calls in found] == [calls[-1:] for calls in sample.answers]
    assert found[start:start + size] == sample.answers[start:start + size]


def test_publics_alone_name_neither_static_functions_nor_constants(tmp_path):
    built = build(tmp_path, "x86_64", "/merge:.rdata=.text")
    parts = Pdb(built.pdb)
    assert b"??_C@" in built.pdb.read_bytes()
    full = symbolize(built.pdb, built.offsets)
    parts.unit.clear()
    stripped = symbolize(parts.write(tmp_path / "stripped.pdb"), built.offsets)
    assert outer_names(stripped) == outer_names(full) - {"hidden"}
    assert stripped == [
        [(calls[-1][0], "", 0, 0)] if calls and calls[-1][0] != "hidden" else [] for calls in full
    ]


def without_inlined(answers, *fields):
    """Blanks some fields of the inlined calls."""
    blank = ("", "", 0, 0)
    return [[tuple(blank[i] if i in fields else value for i, value in enumerate(call))
             for call in calls[:-1]] + calls[-1:] for calls in answers]


def test_without_ids_inlined_calls_keep_their_lines(sample, altered):
    altered.streams[pdb.IDS] = None
    assert altered.answers() == without_inlined(sample.answers, 0)


def test_inlinees_that_are_imported_from_a_unit(sample, altered):
    altered.import_inlinees()
    assert altered.answers() == sample.answers


def test_without_strings_there_are_names_and_lines(sample, altered):
    next(s for s in altered.streams if s.startswith(b"\xfe\xef\xfe\xef")).clear()
    assert altered.answers() == [[(c[0], "", *c[2:]) for c in calls] for calls in sample.answers]


def test_unknown_records_and_an_unsorted_inlinee_table(sample, altered):
    s_frameproc, s_local = 0x1012, 0x113E
    for at in altered.symbols(s_frameproc, s_local):
        put(altered.unit, at + 2, 0x11F7, "H")
    ((at, size),) = altered.subsections(pdb.INLINEES)
    entries = [altered.unit[i:i + 12] for i in range(at + 4, at + size, 12)]
    altered.unit[at + 4:at + size] = b"".join(sorted(entries, reverse=True))
    put(altered.streams[pdb.DBI], 64 + 48, 0, "H")  # a count of source files that has wrapped
    assert altered.answers() == sample.answers


@pytest.mark.parametrize("field, lost", [(0, (1, 2)), (4, (1,))], ids=["no record", "bad file"])
def test_a_broken_inlinee_loses_only_its_position(sample, altered, field, lost):
    ((at, size),) = altered.subsections(pdb.INLINEES)
    for entry in range(at + 4, at + size, 12):
        put(altered.unit, entry + field, 0x7FFFFFF0)
    found = altered.answers()
    assert without_inlined(found, 1) == without_inlined(sample.answers, *lost)
    assert found != sample.answers


def test_overlapping_siblings_do_not_swap_children(sample, altered):
    unit, at = altered.unit, altered.procedure("shapes::render")
    first, second = (i for i, _ in zip(altered.symbols(pdb.S_INLINESITE), range(2)))
    assert at < first < second
    # A call with no children, over all the function: code length and offset, then padding.
    annotations = bytes([12, 0x80, get(unit, at + 16), 0])
    site = struct.pack("<HH3I", 18, pdb.S_INLINESITE, at, 0, get(unit, second + 12)) + annotations
    site += struct.pack("<HH", 2, pdb.S_INLINESITE + 1)
    put(unit, at + 8, get(unit, at + 8) + len(site))
    altered.replace_symbols(unit[4:first] + site + unit[first:altered.symbols_size])
    start = get(unit, at + 32)
    pairs = list(zip(altered.answers(), sample.answers))[start:start + get(unit, at + 16)]
    assert len(pairs[0][0]) == 2
    assert all(new == old for new, old in pairs if len(old) > 1)


def test_lines_that_are_empty_or_outside_their_function_are_dropped(sample, altered):
    start = get(altered.unit, altered.procedure("shapes::render") + 32)
    (table,) = (at for at, _ in altered.subsections(pdb.LINES) if get(altered.unit, at) == start)
    lines = range(table + 24, table + 24 + 8 * get(altered.unit, table + 16), 8)
    starts = [start + get(altered.unit, at) for at in lines]
    put(altered.unit, lines[2], starts[3] - start)
    put(altered.unit, lines[-1], 0x10000)
    expected = [calls[-1:] for calls in sample.answers]
    end = start + get(altered.unit, table + 8)
    for first, after in ((starts[2], starts[3]), (starts[-1], end)):
        expected[first:after] = [expected[first - 1]] * (after - first)
    assert [calls[-1:] for calls in altered.answers()] == expected


@pytest.mark.parametrize("blocks, expected", [
    ([[(0, 10), (0, 11), (4, 12)]], [11, 12]),
    ([[(0, 10), (4, 11), (4, 12)]], [10, 12]),
    ([[(0, 10), (4, 11)], [(0, 20)]], [20, 11]),
    ([[(0, 10), (4, 11)], [(2, 10), (4, 20)]], [10, 20]),
], ids=["at the entry", "in the body", "at the entry, in two blocks", "in the body, in two blocks"])
def test_the_last_line_at_an_address_counts(sample, altered, blocks, expected):
    start = get(altered.unit, altered.procedure("shapes::render") + 32)
    altered.replace_lines(start, 8, blocks)
    lines = [calls[-1][2] for calls in altered.answers()[start:start + 8]]
    assert lines == [expected[0]] * 4 + [expected[1]] * 4


def test_the_latest_line_before_a_function_reaches_into_it(sample, altered):
    start = get(altered.unit, altered.procedure("hidden") + 32)
    altered.replace_lines(start - 8, 12, [[(0, 10), (4, 11)], [(2, 20)]])
    assert [calls[-1][2] for calls in altered.answers()[start:start + 4]] == [11] * 4


def test_fastlink_is_explained(sample, altered, tmp_path):
    altered.streams[pdb.INFO] += b"MINI"
    altered.write(tmp_path / "sample.pdb")
    for file in (tmp_path / "sample.pdb", shutil.copy(sample.exe, tmp_path)):
        done = unspool("symbolize", "--relative", "--symbols", tmp_path, "-e", file, hex(TEXT))
        assert RENDER in done.stdout
        assert "/DEBUG:FASTLINK" in done.stderr


@pytest.mark.parametrize("start, cause", [
    (b"Microsoft MSFZ Container\r\n\x1aALD\0\0", "PDZ"),
    (b"Microsoft C/C++ program database 2.00\r\n", "PDB 2.0"),
    (b"BSJB\1\0\1\0", "Portable PDB"),
    (pdb.MAGIC + words([1000]), "page size"),
    (pdb.MAGIC + words([4096, 1, 50, 100, 0, 40]), "cut short"),
])
def test_what_cannot_be_read_is_named(tmp_path, start, cause):
    (tmp_path / "x.pdb").write_bytes(start.ljust(4096, b"\0"))
    assert cause in unspool("symbolize", "-e", tmp_path / "x.pdb", "1000", status=1).stderr


def test_streams_that_share_their_pages_are_refused(tmp_path):
    directory = words([100, *[4096] * 100, *[0] * 100])
    header = pdb.MAGIC + words([4096, 1, 3, len(directory), 0, 1])
    (tmp_path / "x.pdb").write_bytes(
        b"".join(page.ljust(4096, b"\0") for page in (header, words([2]), directory)))
    assert "twice as much as the file" in unspool("inspect", tmp_path / "x.pdb", status=1).stderr


def test_too_many_sections_are_refused(altered, tmp_path):
    altered.extra(pdb.SECTIONS).extend(bytes(40 * 1024))
    done = unspool("inspect", altered.write(tmp_path / "x.pdb"), status=1)
    assert "more than 1024 sections" in done.stderr


def test_a_stream_belongs_to_the_first_unit_that_names_it(sample, altered):
    dbi = altered.streams[pdb.DBI]
    size = get(dbi, 24)
    dbi[64:64] = dbi[64:64 + size]  # every unit twice; the contributions lead to the first
    put(dbi, 24, 2 * size)
    assert altered.answers() == sample.answers
    for at in range(64 + 2 * size + 4, 64 + 2 * size + get(dbi, 28), 28):
        put(dbi, at + 16, get(dbi, at + 16, "H") + 2, "H")
    assert not any(calls[0][2] for calls in altered.answers() if calls)


def test_functions_that_share_a_line_table_meet_a_limit(sample, altered, tmp_path):
    unit, dbi, rows = altered.unit, altered.streams[pdb.DBI], 50_000
    at = altered.procedure("shapes::render")
    function = unit[at:at + 2 + get(unit, at, "H")]
    put(function, 16, 1)
    altered.replace_symbols(b"".join(function[:32] + words([start]) + function[36:]
                                     for start in range(len(sample.offsets))))
    table = words([0, 1, rows, 0, rows, 12 + 8 * rows]) + words([0, 1]) * rows
    unit[altered.symbols_size:] = words([pdb.LINES, len(table)]) + table
    put(dbi, 64 + 44, 8 + len(table))
    done = unspool_bounded("symbolize", "-e", altered.write(tmp_path / "x.pdb"),
                           *map(hex, sample.offsets))
    assert "x.pdb: its debug data would be read more than 16 times over" in done.stderr
    assert done.stdout.startswith(f"{TEXT:#x}  {RENDER}")


def test_a_type_of_very_large_records_leaves_the_bare_name(sample, altered):
    """Each of a function's 1,000 parameters is an int behind 30 modifiers of 60 KB."""
    first = get(altered.streams[pdb.TYPES], 12)
    modifiers = [(pdb.LF_MODIFIER, words([inner]) + bytes(60_000))
                 for inner in (0x74, *range(first, first + 29))]
    altered.set_type_of_inlinees(altered.add_types([
        *modifiers, (pdb.LF_ARGLIST, words([1000, *[first + 29] * 1000])),
        (pdb.LF_PROCEDURE, words([3, 0, first + 30]))]))
    inlined = {call[0] for calls in altered.answers() for call in calls[:-1]}
    assert inlined == {"shapes::Circle::draw", "shapes::visit", "shapes::paint"}


def test_damage_never_crashes(sample, tmp_path):
    generator = random.Random(4)
    file, answered = tmp_path / "damaged.pdb", 0
    for trial in range(120):
        parts = Pdb(sample.pdb)
        for stream in generator.sample([s for s in parts.streams if s], 3) + [parts.unit]:
            for _ in range(1 + len(stream) // 200):
                stream[generator.randrange(len(stream))] = generator.choice([0, 1, 0x10, 0x80, 255])
        data = parts.write(file, page_size=512).read_bytes()
        if trial % 10 == 0:
            file.write_bytes(data[:generator.randrange(len(data))])
        done = unspool("symbolize", "-e", file, *map(hex, sample.offsets[::3]), status=None)
        assert done.returncode in (0, 1), done.stderr
        answered += RENDER in done.stdout
    assert answered > 40
