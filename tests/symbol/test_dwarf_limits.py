"""DWARF, written out in assembly, whose entries overlap or all lead to the same data."""

import random

import pytest
from support.inspection import addresses
from support.limits import unspool_bounded
from support.run import run
from support.symbols import as_input, parse

MANY = 20_000
CODE_SIZE = 400_000

PRELUDE = f"""
.text
code: .fill {CODE_SIZE}, 1, 0x90

UNIT = 1; UNIT_WITH_LINES = 2; FUNCTION = 3; CALL = 4; CALL_WITH_LIST = 5; PLACED_UNIT = 6
.section .debug_abbrev
.byte UNIT, 0x11, 1,  0x11, 0x01,  0x12, 0x06,  0, 0                 # low_pc, high_pc
.byte UNIT_WITH_LINES, 0x11, 0,  0x03, 0x08,  0x10, 0x17,  0, 0      # name, stmt_list
.byte FUNCTION, 0x2e, 1,  0x11, 0x01,  0x12, 0x06,  0, 0             # low_pc, high_pc
.byte CALL, 0x1d, 0,  0x03, 0x08,  0x11, 0x01,  0x12, 0x06,  0, 0    # name, low_pc, high_pc
.byte CALL_WITH_LIST, 0x1d, 0,  0x55, 0x17,  0, 0                    # ranges
.byte PLACED_UNIT, 0x11, 0,  0x11, 0x01,  0x12, 0x06,  0x10, 0x17,  0, 0
more_abbreviations:

.macro unit_header end, abbreviations=0
.long \\end - . - 4; .short 4; .long \\abbreviations; .byte 8
.endm
.macro entry kind, start, size
.byte \\kind; .quad code + \\start; .long \\size
.endm
.macro unit_with_lines table
unit_header 1f; .byte UNIT_WITH_LINES; .asciz "a.c"; .long \\table; 1:
.endm
.macro line_header end
.long \\end - . - 4; .short 4; .long 1f - . - 4; .byte 1, 1, 1, 0, 1, 1, 0
.asciz "a.c"; .byte 0, 0, 0, 0; 1:
.byte 0, 9, 2; .quad code
.endm
i = 0
.section .debug_info
"""
WHOLE_UNIT = f"unit_header end; entry UNIT, 0, {CODE_SIZE}"


def symbolize(folder, assembly, offsets):
    (folder / "a.s").write_text(PRELUDE + assembly + "\n")
    run("gcc", "-static", "-nostdlib", "-Wl,-e,0", "a.s", "-o", "a", cwd=folder)
    code = addresses(folder / "a")["code"]
    done = unspool_bounded("symbolize", "--json", "-e", folder / "a",
                           input=as_input(code + offset for offset in offsets))
    return parse(done.stdout), done.stderr


def test_units_that_share_a_line_table_read_it_once(tmp_path):
    answers, warnings = symbolize(tmp_path, f"""
        .rept 500; unit_header 1f; entry PLACED_UNIT, i, 1; .long 0; 1: i = i + 1; .endr
        .section .debug_line
        line_header end; .fill {CODE_SIZE}, 1, 2; .byte 0, 1, 1; end:
    """, range(1, 500))
    assert ({(call.file, call.line) for [call] in answers}, warnings) == ({("a.c", 1)}, "")


@pytest.mark.parametrize("assembly", [
    f"""
    .rept {MANY}; unit_header 1f, (more_abbreviations + 25 * i); .byte 99; 1: i = i + 1; .endr
    .section .debug_abbrev
    .rept {5 * MANY}; .byte 9, 0x24, 0, 0, 0; .endr
    """,
    f"""
    .rept {MANY}; unit_with_lines (36 * i); i = i + 1; .endr
    .section .debug_line
    .rept {MANY}; line_header end; .endr; end:
    """,
    f"""
    {WHOLE_UNIT}
    .rept {MANY}; entry FUNCTION, i, 1; .byte CALL_WITH_LIST; .long 0; .byte 0; i = i + 1; .endr
    end:
    .section .debug_ranges
    .rept {MANY}; .quad 2 * i, 2 * i + 1; i = i + 1; .endr
    """,
    f"""
    {WHOLE_UNIT}
    .rept {MANY}; entry FUNCTION, i, 1; i = i + 1; .endr; .fill {MANY + 1}; end:
    """,
], ids=["abbreviations", "line tables", "range list", "nested functions"])
def test_data_that_is_read_over_and_over_meets_a_limit(tmp_path, assembly):
    answers, warnings = symbolize(tmp_path, assembly, range(MANY))
    assert len(answers) == MANY
    assert "/a: its debug data would be read more than 16 times over" in warnings


def test_of_calls_that_overlap_the_latest_entry_wins(tmp_path):
    chance = random.Random(1)
    calls = [(chance.randrange(500), chance.randrange(1, 200)) for _ in range(300)]
    entries = "\n".join(f'.byte CALL; .asciz "{number}"; .quad code + {start}; .long {size}'
                        for number, (start, size) in enumerate(calls))
    offsets = range(20, 600)
    answers, _ = symbolize(tmp_path, f"{WHOLE_UNIT}; entry FUNCTION, 0, 999\n{entries}\nend:",
                           offsets)
    assert [answer[0].function for answer in answers] == [
        str(max(n for n, (start, size) in enumerate(calls) if start <= offset < start + size))
        for offset in offsets
    ]


def test_very_many_calls_that_overlap(tmp_path):
    count = CODE_SIZE * 3 // 4
    answers, warnings = symbolize(tmp_path, f"""
        {WHOLE_UNIT}; entry FUNCTION, 0, {CODE_SIZE}
        .rept {count}; .byte CALL, 'f', 0; .quad code + {count} - i; .long {count}; i = i + 1; .endr
        .byte 0, 0; end:
    """, [count])
    assert (answers[0][0].function, warnings) == ("f", "")
