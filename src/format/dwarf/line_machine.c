#include "format/dwarf/line_machine.h"

enum {
    DW_LNE_END_SEQUENCE = 1,
    DW_LNE_SET_ADDRESS,
    DW_LNE_DEFINE_FILE,
};

/* True at the end of a sequence. */
static bool run_extended(usp_line_machine *m) {
    usp_cursor operands = usp_cursor_split(&m->program, usp_cursor_uleb128(&m->program));
    uint8_t opcode = usp_cursor_u8(&operands);
    if (opcode == DW_LNE_SET_ADDRESS) {
        m->address = m->origin = usp_cursor_uint(&operands, usp_cursor_remaining(&operands));
        m->operation = 0;
    } else if (opcode == DW_LNE_DEFINE_FILE && m->files) {
        m->files->is_out_of_memory |=
            !usp_dwarf_line_header_define_file(m->files->header, operands, m->files->allocator);
    }
    return opcode == DW_LNE_END_SEQUENCE;
}

usp_line_event usp_line_machine_run(usp_line_machine *m) {
    const usp_dwarf_line_header *header = m->header;
    usp_cursor *c = &m->program;
    while (usp_cursor_remaining(c)) {
        uint8_t opcode = usp_cursor_u8(c);
        if (opcode >= header->opcode_base) {
            usp_line_machine_run_special(m, opcode);
            return USP_LINE_ROW;
        }
        switch (opcode) {
        case USP_DW_LNS_EXTENDED:
            if (run_extended(m))
                return USP_LINE_END_OF_SEQUENCE;
            break;
        case USP_DW_LNS_COPY:
            return USP_LINE_ROW;
        case USP_DW_LNS_ADVANCE_PC:
            usp_line_machine_advance(m, usp_cursor_uleb128(c));
            break;
        case USP_DW_LNS_ADVANCE_LINE:
            m->position.line += (uint32_t)usp_cursor_sleb128(c);
            break;
        case USP_DW_LNS_SET_FILE:
            m->position.file = (uint32_t)usp_cursor_uleb128(c);
            break;
        case USP_DW_LNS_SET_COLUMN:
            m->position.column = (uint32_t)usp_cursor_uleb128(c);
            break;
        case USP_DW_LNS_NEGATE_STMT:
        case USP_DW_LNS_SET_BASIC_BLOCK:
            break;
        case USP_DW_LNS_CONST_ADD_PC:
            usp_line_machine_advance(m, (uint8_t)(UINT8_MAX - header->opcode_base) /
                                            header->line_range);
            break;
        case USP_DW_LNS_FIXED_ADVANCE_PC:
            m->address += usp_cursor_u16(c);
            m->operation = 0;
            break;
        default:
            for (size_t i = header->operand_counts.data[opcode - 1]; i > 0; i--)
                usp_cursor_uleb128(c);
        }
    }
    return USP_LINE_END_OF_PROGRAM;
}
