"""Parts of DWARF that today's compilers do not write, in assembly. Where another tool reads the
part, it is asked too."""

import re

from support.inspection import addresses
from support.run import run
from support.symbols import parse, symbolize

PRELUDE = """
.text
code: .fill 0x100, 1, 0x90

UNIT = 1; UNIT_WITH_ENTRY = 2; LISTED_FUNCTION = 3; INDIRECT_FUNCTION = 4; INDEXED_FUNCTION = 5
UNIT_WITH_ADDRESSES = 6
.section .debug_abbrev
.byte UNIT, 0x11, 1,  0x11, 0x01,  0x12, 0x06,  0x10, 0x17,  0, 0    # low_pc, high_pc, stmt_list
.byte UNIT_WITH_ENTRY, 0x11, 1,  0x52, 0x01,  0x55, 0x17,  0, 0      # entry_pc, ranges
.byte LISTED_FUNCTION, 0x2e, 0,  0x03, 0x08,  0x55, 0x17,  0, 0      # name, ranges
.byte INDIRECT_FUNCTION, 0x2e, 0,  0x03, 0x16,  0x11, 0x01,  0x12, 0x06,  0, 0
.byte INDEXED_FUNCTION, 0x2e, 0,  0x03, 0x08,  0x11; .uleb128 0x2001; .byte 0x12, 0x06,  0, 0
.byte UNIT_WITH_ADDRESSES, 0x11, 1,  0x11, 0x01,  0x12, 0x06,  0x73, 0x17,  0, 0    # addr_base
.byte 0

.macro unit_header
.section .debug_info
.long unit_end - . - 4; .short 4; .long 0; .byte 8
.endm
.macro unit
unit_header; .byte UNIT; .quad code; .long 0x100, 0
.endm
.macro line_parameters instruction_size, operations
.byte \\instruction_size, \\operations, 1, 0, 16, 13,  0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1
.endm
.macro lines instruction_size=1, operations=1
unit; .byte 0; unit_end:
.section .debug_line
.long lines_end - . - 4; .short 4; .long 1f - . - 4
line_parameters \\instruction_size, \\operations
.asciz "/src"; .byte 0; .asciz "a.c"; .byte 1, 0, 0, 0; 1:
.endm
.macro set_address address
.byte 0, 9, 2; .quad \\address
.endm
.macro row operations, lines
.byte 13 + 16 * \\operations + \\lines
.endm
.macro end_lines
.byte 2, 4,  0, 1, 1; lines_end:
.endm
"""


def build(folder, assembly, offsets):
    (folder / "a.s").write_text(PRELUDE + assembly + "\n")
    run("gcc", "-static", "-nostdlib", "-Wl,-e,0,-Ttext=0x1000", "a.s", "-o", "a", cwd=folder)
    code = addresses(folder / "a")["code"]
    run("objcopy", "--strip-symbol=code", folder / "a")
    return folder / "a", [code + offset for offset in offsets]


def ours(program, asked):
    return [calls[0] for calls in symbolize(program, asked)]


def by_llvm(program, asked):
    output = run("llvm-symbolizer-19", "--output-style=JSON", "-e", program,
                 input="\n".join(map(hex, asked))).stdout
    return [calls[0] for calls in parse(output)]


def test_file_that_the_line_program_defines(tmp_path):
    case = build(tmp_path, """
        lines; set_address code; row 0, 1
        .byte 0, 8, 3; .asciz "b.c"; .byte 1, 0, 0;  .byte 4, 2; row 4, 1; end_lines
    """, [0, 4])
    assert [call.file for call in ours(*case)] == ["/src/a.c", "/src/b.c"]
    assert ours(*case) == by_llvm(*case)


def test_instructions_of_several_operations(tmp_path):
    program, asked = build(tmp_path, """
        lines 4, 3; set_address code; row 0, 0; .rept 60; row 2, 1; .endr; end_lines
    """, range(0, 160, 4))
    rows = re.findall(r"^ +(\d+):0 .* (\d+) +\+?0x(\w+)",
                      run("eu-readelf", "--debug-dump=decodedline", program).stdout, re.M)
    last_line_at = {int(address, 16): int(line) for line, _, address in rows}
    assert [call.line for call in ours(program, asked)] == [last_line_at[at] for at in asked]


def test_sequence_that_passes_through_discarded_code(tmp_path):
    case = build(tmp_path, """
        lines; set_address 0; row 0, 1; row 4, 1
        set_address code; row 0, 1; row 4, 1
        set_address -1; row 0, 1; .byte 2; .uleb128 code_offset + 0x21; row 0, 1; row 4, 1
        set_address code + 0x40; row 0, 1; end_lines
        code_offset = 0x1000
    """, [0, 0x10, 0x21, 0x40])
    assert [call.line for call in ours(*case)] == [4, 0, 0, 9]


def test_directories_count_from_the_first_where_the_unit_has_none(tmp_path):
    case = build(tmp_path, """
        unit; .byte 0; unit_end:
        .section .debug_line
        .long lines_end - . - 4; .short 5; .byte 8, 0; .long 1f - . - 4; line_parameters 1, 1
        .byte 1,  1, 0x08,  2; .asciz "/build", "include"
        .byte 2,  1, 0x08,  2, 0x0b,  2; .asciz "a.c"; .byte 0; .asciz "a.h"; .byte 1; 1:
        set_address code; row 0, 1; end_lines
    """, [0])
    assert ours(*case)[0].file == "/build/include/a.h"


def test_entry_point_as_the_base_of_range_lists(tmp_path):
    case = build(tmp_path, """
        unit_header; .byte UNIT_WITH_ENTRY; .quad code; .long 0
        .byte LISTED_FUNCTION; .asciz "f"; .long 0; .byte 0; unit_end:
        .section .debug_ranges
        .quad 8, 16, 0, 0
    """, [7, 8, 16])
    assert [call.function for call in ours(*case)] == ["", "f", ""]
    assert ours(*case) == by_llvm(*case)


def test_range_list_whose_base_was_discarded(tmp_path):
    """Linkers write 1 there, since 0 would end the list. A real base of 0 still counts."""
    case = build(tmp_path, """
        unit; .byte LISTED_FUNCTION; .asciz "f"; .long 0; .byte 0; unit_end:
        .section .debug_ranges
        .quad -1, 1,  0x1000, 0x1010,  -1, 0,  code + 0x20, code + 0x30,  0, 0
    """, [8, 0x20])
    assert [call.function for call in ours(*case)] == ["", "f"]


def test_indirect_form_that_is_indirect_again(tmp_path):
    case = build(tmp_path, """
        unit; .byte INDIRECT_FUNCTION, 0x16, 0x08; .asciz "f"; .quad code; .long 8
        .byte 0; unit_end:
    """, [0])
    assert ours(*case)[0].function == by_llvm(*case)[0].function == "f"


def test_offset_from_an_indexed_address(tmp_path):
    case = build(tmp_path, """
        unit_header; .byte UNIT_WITH_ADDRESSES; .quad code; .long 0x100, 0
        .byte INDEXED_FUNCTION; .asciz "discarded"; .byte 0; .long 0x1000, 8
        .byte INDEXED_FUNCTION; .asciz "f"; .byte 1; .long 0x20, 8
        .byte 0; unit_end:
        .section .debug_addr
        .quad 0, code
    """, [0, 0x1f, 0x20, 0x28])
    assert [call.function for call in ours(*case)] == ["", "", "f", ""]
