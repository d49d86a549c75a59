"""Names, lines and inlined calls from Breakpad symbol files."""

import json
import random

import pytest

from support.run import run, tool, unspool

HEADER = "MODULE Linux x86_64 BBA6FA10B8AAB33D00000000000000000 app\n"
FILES = "FILE 0 /src/main.c\nFILE 7 /src/two words.h\nFILE 3 /src/inner.h\n"
LINES = "1000 10 5 0\n1010 8 21 7\n1018 4 31 3\n101c 24 7 0\n"
SAMPLE = f"""{HEADER}INFO GENERATOR by hand
{FILES}INLINE_ORIGIN 0 middle(int, char)
FUNC 1000 40 0 outer()
INLINE 0 6 0 0 1010 c 1030 4
INLINE 1 22 7 1 1018 4
INLINE_ORIGIN 1 2 inner
{LINES}FUNC m 1100 10 0 folded
PUBLIC 1000 0 loses to the function
PUBLIC 1080 0 reaches the next function
PUBLIC m 1200 0 last
STACK CFI INIT 1000 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^
"""
INLINED = {
    0x1000: [("outer()", "/src/main.c", 5)],
    0x1010: [("middle(int, char)", "/src/two words.h", 21), ("outer()", "/src/main.c", 6)],
    0x101B: [("2 inner", "/src/inner.h", 31), ("middle(int, char)", "/src/two words.h", 22),
             ("outer()", "/src/main.c", 6)],
    0x101C: [("outer()", "/src/main.c", 7)],
    0x1033: [("middle(int, char)", "/src/main.c", 7), ("outer()", "/src/main.c", 6)],
}
EXPECTED = INLINED | {
    0xFFF: [],
    0x1040: [],
    0x10FF: [("reaches the next function", "", 0)],
    0x1100: [("folded", "", 0)],
    0x1110: [],
    0x9999: [("last", "", 0)],
}


@pytest.fixture
def read(tmp_path):
    def symbolize(text, addresses):
        file = tmp_path / "app.sym"
        file.write_bytes(text.encode())
        output = unspool("symbolize", "--json", "-e", file, *map(hex, addresses)).stdout
        return {
            address: [(c["FunctionName"], c["FileName"], c["Line"])
                      for c in json.loads(line)["Symbol"] if c["FunctionName"] or c["FileName"]]
            for address, line in zip(addresses, output.splitlines(), strict=True)
        }
    return symbolize


@pytest.mark.parametrize("text", [
    SAMPLE,
    SAMPLE.replace("\n", "\r\n"),
    SAMPLE.replace("\n", "\r\r\n"),
    SAMPLE.replace("\n", " \n\n"),
    "\ufeff" + SAMPLE,
    "\ufeff\r\n\n" + SAMPLE.rstrip(),
    SAMPLE.replace("101c", "101C"),
], ids=["clean", "CRLF", "CRCRLF", "blanks", "BOM", "BOM and blanks", "upper case"])
def test_every_spelling_reads_the_same(read, text):
    assert read(text, EXPECTED) == EXPECTED


def test_the_older_inline_layout_has_files_in_its_origins(read):
    text = f"""{HEADER}{FILES}FUNC 1000 40 0 outer()
INLINE 0 6 0 1010 c 1030 4
INLINE 1 22 1 1018 4
{LINES}INLINE_ORIGIN 0 7 middle(int, char)
INLINE_ORIGIN 1 -1 2 inner
"""
    assert read(text, INLINED) == INLINED


@pytest.mark.parametrize("record", [
    "INLINE 0 x 0 0 1000 4", "INLINE 0", "INLINE 9 1 0 0 1000 4", "INLINE_ORIGIN", "FILE x y",
    "1000 0 99 0", "1000 10 99", "2000 10 99 0", "ffffffffffffffff 10 99 0", "NEWER 1 2 3",
])
def test_a_bad_record_within_a_function_costs_only_itself(read, record):
    assert read(SAMPLE.replace(LINES, f"{record}\n{LINES}"), EXPECTED) == EXPECTED


@pytest.mark.parametrize("records", [
    "FUNC 1000 40 0 duplicate\n1000 40 99 0", "FUNC 1004 4 0 nested", "FUNC 1090 0 0 empty",
    "FUNC zz 40 0 bad\n1100 10 99 0", "FILE 0 again", "PUBLIC 1080 0 again",
])
def test_bad_and_repeated_functions_are_passed_over(read, records):
    assert read(f"{SAMPLE}{records}\n", EXPECTED) == EXPECTED


def test_a_nameless_function_keeps_its_lines(read):
    found = read(SAMPLE.replace(" outer()", ""), [0x1000])
    assert found == {0x1000: [("", "/src/main.c", 5)]}


def test_a_placeholder_is_not_a_file(read):
    found = read(SAMPLE.replace("/src/main.c", "<name omitted>"), [0x1000])
    assert found == {0x1000: [("outer()", "", 5)]}


def test_a_sweep_sees_every_change_in_few_steps(tmp_path):
    (tmp_path / "app.sym").write_text(SAMPLE)
    assert run(tool("check_extents"), tmp_path / "app.sym", "2000").stdout == "12\n"


def test_folded_functions_are_marked(tmp_path):
    (tmp_path / "app.sym").write_text(SAMPLE)
    lines = unspool("symbolize", "-e", tmp_path / "app.sym", "1000", "1100", "1200").stdout
    assert ["(folded" in line for line in lines.splitlines()] == [False, True, True]


@pytest.mark.parametrize("data, cause", [
    (SAMPLE.encode("utf-16"), "UTF-16"),
    (SAMPLE.encode("utf-16-le"), "UTF-16"),
    (("\ufeff" + SAMPLE).encode("utf-16-be"), "UTF-16"),
    (SAMPLE.replace("\n", "\r").encode(), "CR alone"),
    (b"MODULE Linux x86_64 nonsense app\n", "debug id"),
], ids=["BOM", "no BOM", "big-endian", "CR", "bad id"])
def test_what_cannot_be_read_is_named(tmp_path, data, cause):
    (tmp_path / "app.sym").write_bytes(data)
    message = unspool("symbolize", "-e", tmp_path / "app.sym", "0", status=1).stderr
    assert "app.sym" in message and cause in message


def test_damage_never_crashes(tmp_path):
    generator = random.Random(4)
    for _ in range(60):
        data = bytearray(SAMPLE.encode()[:generator.randrange(200, 2 * len(SAMPLE))])
        for _ in range(12):
            data[generator.randrange(len(HEADER), len(data))] = generator.choice(b" \n\0f1-\xff")
        (tmp_path / "app.sym").write_bytes(data)
        unspool("symbolize", "-e", tmp_path / "app.sym", *map(hex, EXPECTED))
