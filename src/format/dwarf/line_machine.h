/* Runs a line table's program from row to row. The inline part is a fast path for the rows that
 * compilers write: it equals usp_line_machine_run, to which it leaves all else. */
#ifndef USP_FORMAT_DWARF_LINE_MACHINE_H
#define USP_FORMAT_DWARF_LINE_MACHINE_H

#include "format/dwarf/line_header.h"

enum {
    USP_DW_LNS_EXTENDED,
    USP_DW_LNS_COPY,
    USP_DW_LNS_ADVANCE_PC,
    USP_DW_LNS_ADVANCE_LINE,
    USP_DW_LNS_SET_FILE,
    USP_DW_LNS_SET_COLUMN,
    USP_DW_LNS_NEGATE_STMT,
    USP_DW_LNS_SET_BASIC_BLOCK,
    USP_DW_LNS_CONST_ADD_PC,
    USP_DW_LNS_FIXED_ADVANCE_PC,
};

/* Where the first run of a program puts the files that the program defines. */
typedef struct usp_line_file_sink {
    usp_dwarf_line_header *header;
    const usp_allocator *allocator;
    bool is_out_of_memory;
} usp_line_file_sink;

typedef struct usp_line_machine {
    const usp_dwarf_line_header *header;
    usp_cursor program;
    uint64_t address;
    usp_dwarf_position position;
    uint32_t operation;        /* within a VLIW instruction */
    uint64_t origin;           /* the address that was last set, which the linker filled in */
    usp_line_file_sink *files; /* NULL in later runs */
} usp_line_machine;

typedef enum usp_line_event {
    USP_LINE_ROW,
    USP_LINE_END_OF_SEQUENCE,
    USP_LINE_END_OF_PROGRAM,
} usp_line_event;

/* Runs instructions of any kind up to the next row. */
usp_line_event usp_line_machine_run(usp_line_machine *m);

static inline void usp_line_machine_advance(usp_line_machine *m, uint64_t operations) {
    uint64_t instructions = operations;
    uint8_t per_instruction = m->header->operations_per_instruction;
    if (__builtin_expect(per_instruction > 1, false)) {
        instructions = (m->operation + operations) / per_instruction;
        m->operation = (uint32_t)((m->operation + operations) % per_instruction);
    }
    m->address += instructions * m->header->instruction_size;
}

static inline void usp_line_machine_run_special(usp_line_machine *m, uint8_t opcode) {
    const usp_dwarf_line_header *header = m->header;
    uint32_t special = opcode - header->opcode_base;
    uint32_t instructions = special * header->line_range_inverse >> 16;
    usp_line_machine_advance(m, instructions);
    m->position.line += (uint32_t)header->line_base + special - instructions * header->line_range;
}

/* The most bytes that usp_line_machine_run_lead_in reads, with the opcode that follows them. */
enum { USP_LINE_COMMON_ROW_SIZE = 14 };

/* Runs those instructions at `at` that usually lead up to a row, in the order in which compilers
 * write them, and returns their end. */
static USP_ALWAYS_INLINE const uint8_t *usp_line_machine_run_lead_in(usp_line_machine *m,
                                                                     const uint8_t *at) {
    static const uint8_t set_discriminator[] = {USP_DW_LNS_EXTENDED, 2, 4};
    if (at[0] == USP_DW_LNS_SET_FILE && at[1] < 0x80) {
        m->position.file = at[1];
        at += 2;
    }
    if (at[0] == USP_DW_LNS_SET_COLUMN && at[1] < 0x80) {
        m->position.column = at[1];
        at += 2;
    }
    if (at[0] == set_discriminator[0] && at[1] == set_discriminator[1] &&
        at[2] == set_discriminator[2])
        at += sizeof set_discriminator + 1;
    at += at[0] == USP_DW_LNS_NEGATE_STMT;
    if (at[0] == USP_DW_LNS_ADVANCE_LINE && at[1] < 0x80) {
        m->position.line += (uint32_t)usp_sign_extend(at[1], 7);
        at += 2;
    } else if (at[0] == USP_DW_LNS_ADVANCE_LINE && at[2] < 0x80) {
        m->position.line += (uint32_t)usp_sign_extend((at[1] & 0x7fU) | (unsigned)at[2] << 7, 14);
        at += 3;
    }
    if (at[0] == USP_DW_LNS_CONST_ADD_PC) {
        uint32_t special = (uint32_t)UINT8_MAX - m->header->opcode_base;
        usp_line_machine_advance(m, special * m->header->line_range_inverse >> 16);
        at++;
    }
    return at;
}

static USP_ALWAYS_INLINE usp_line_event usp_line_machine_next_row(usp_line_machine *m) {
    uint8_t opcode_base = m->header->opcode_base;
    if (m->header->has_common_opcodes &&
        usp_cursor_remaining(&m->program) >= USP_LINE_COMMON_ROW_SIZE) {
        const uint8_t *at = m->program.data + m->program.pos;
        if (at[0] < opcode_base)
            at = usp_line_machine_run_lead_in(m, at);
        m->program.pos = (size_t)(at - m->program.data);
        if (at[0] >= opcode_base)
            usp_line_machine_run_special(m, at[0]);
        if (at[0] >= opcode_base || at[0] == USP_DW_LNS_COPY) {
            m->program.pos++;
            return USP_LINE_ROW;
        }
    }
    /* The call gets a copy, so that the caller's machine can stay in registers. */
    usp_line_machine copy = *m;
    usp_line_event next = usp_line_machine_run(&copy);
    m->program.pos = copy.program.pos;
    m->address = copy.address;
    m->position = copy.position;
    m->operation = copy.operation;
    m->origin = copy.origin;
    return next;
}

#endif
