#include "format/pe/x64_unwind.h"

#include "base/bit_field.h"

enum {
    ROW_IS_INDIRECT = 1,
    FLAG_CHAINED = 4,
    SLOT_SIZE = 2,
    WORD_SIZE = 8,
    FRAME_OFFSET_UNIT = 16,
};

enum {
    UWOP_PUSH_NONVOL,
    UWOP_ALLOC_LARGE,
    UWOP_ALLOC_SMALL,
    UWOP_SET_FPREG,
    UWOP_SAVE_NONVOL,
    UWOP_SAVE_NONVOL_FAR,
    UWOP_EPILOG, /* in version 1, an obsolete save of a vector register */
    UWOP_SPARE,
    UWOP_SAVE_XMM128,
    UWOP_SAVE_XMM128_FAR,
    UWOP_PUSH_MACHFRAME,
};

/* A cursor from an RVA to the end of its section, which errors count from. */
static usp_cursor cursor_at(const usp_pe *pe, uint32_t rva) {
    usp_pe_section section;
    if (!usp_pe_section_around(pe, rva, &section))
        section = (usp_pe_section){0};
    return usp_cursor_at("unwind data", section.bytes, rva - section.rva);
}

usp_status usp_x64_unwind_read(const usp_pe *pe, usp_pe_function function, usp_x64_unwind *unwind,
                               usp_error *err) {
    *unwind = (usp_x64_unwind){.has_parent = function.unwind & ROW_IS_INDIRECT};
    usp_cursor c = cursor_at(pe, function.unwind & ~(uint32_t)ROW_IS_INDIRECT);
    if (!unwind->has_parent) {
        uint32_t header = usp_cursor_u32(&c);
        unwind->version = (uint8_t)usp_bit_field(header, 0, 3);
        unwind->has_parent = usp_bit_field(header, 3, 5) & FLAG_CHAINED;
        unwind->prologue_size = (uint8_t)usp_bit_field(header, 8, 8);
        uint32_t slot_count = usp_bit_field(header, 16, 8);
        unwind->frame_register = (uint8_t)usp_bit_field(header, 24, 4);
        unwind->frame_offset = (uint8_t)(usp_bit_field(header, 28, 4) * FRAME_OFFSET_UNIT);
        if (!c.failure && unwind->version != 1 && unwind->version != 2)
            return usp_fail_at(err, unwind->version ? USP_E_UNSUPPORTED : USP_E_MALFORMED, c.name,
                               c.pos - sizeof header, "only versions 1 and 2 are supported");
        unwind->codes = usp_cursor_split(&c, slot_count * SLOT_SIZE);
        if (unwind->has_parent)
            usp_cursor_skip(&c, slot_count % 2 * SLOT_SIZE);
    }
    if (unwind->has_parent)
        unwind->parent = usp_pe_read_x64_function(&c);
    return usp_cursor_check(&c, err);
}

/* The short form counts words; the long one counts bytes. */
static uint32_t read_amount(usp_cursor *c, bool is_long) {
    return is_long ? usp_cursor_u32(c) : (uint32_t)usp_cursor_u16(c) * WORD_SIZE;
}

bool usp_x64_next_code(usp_x64_unwind *unwind, usp_x64_code *code) {
    usp_cursor *c = &unwind->codes;
    if (usp_cursor_remaining(c) == 0)
        return false;
    uint16_t slot = usp_cursor_u16(c);
    uint32_t operation = usp_bit_field(slot, 8, 4);
    uint32_t operand = usp_bit_field(slot, 12, 4);
    *code = (usp_x64_code){.done_at = (uint8_t)slot, .number = (uint8_t)operand};
    switch (operation) {
    case UWOP_PUSH_NONVOL:
        code->action = USP_X64_PUSH;
        break;
    case UWOP_ALLOC_LARGE:
        code->action = USP_X64_ALLOCATE;
        code->amount = read_amount(c, operand != 0);
        break;
    case UWOP_ALLOC_SMALL:
        code->action = USP_X64_ALLOCATE;
        code->amount = (operand + 1) * WORD_SIZE;
        break;
    case UWOP_SET_FPREG:
        code->action = USP_X64_SET_FRAME_REGISTER;
        if (unwind->frame_register == 0)
            usp_cursor_fail(c, "a code sets a frame register that the header does not name");
        break;
    case UWOP_SAVE_NONVOL:
    case UWOP_SAVE_NONVOL_FAR:
        code->action = USP_X64_SAVE;
        code->amount = read_amount(c, operation == UWOP_SAVE_NONVOL_FAR);
        break;
    case UWOP_EPILOG:
        usp_cursor_skip(c, unwind->version == 1 ? SLOT_SIZE : 0);
        break;
    case UWOP_SAVE_XMM128:
    case UWOP_SAVE_XMM128_FAR:
    case UWOP_SPARE:
        read_amount(c, operation != UWOP_SAVE_XMM128);
        break;
    case UWOP_PUSH_MACHFRAME:
        code->action = USP_X64_MACHINE_FRAME;
        code->amount = operand ? WORD_SIZE : 0;
        break;
    default:
        usp_cursor_fail(c, "an unwind code is unknown");
    }
    return !c->failure;
}

uint32_t usp_x64_function_start(const usp_pe *pe, usp_pe_function fragment) {
    usp_x64_unwind unwind;
    for (int depth = 0; depth < USP_X64_MAX_CHAIN; depth++) {
        if (usp_x64_unwind_read(pe, fragment, &unwind, NULL) != USP_OK || !unwind.has_parent)
            break;
        fragment = unwind.parent;
    }
    return fragment.start;
}
