#include "unwind/ehabi_rule.h"

#include "unwind/undo.h"

enum { WORD_SIZE = 4 };

static void undo_pop(usp_undo *undo, uint64_t mask) {
    usp_stack_place saved_sp = undo->sp;
    int64_t size = 0;
    for (uint64_t left = mask; left; left &= left - 1, size += WORD_SIZE) {
        if (usp_lowest_bit(left) == USP_ARM_SP)
            saved_sp.offset += size;
        else
            usp_undo_load(undo, usp_lowest_bit(left), size);
    }
    if (mask & usp_bit(USP_ARM_SP))
        usp_undo_load_sp(undo, saved_sp);
    else
        usp_undo_release(undo, size);
}

static usp_status run_opcodes(usp_bytes bytes, usp_table_entry *entry, usp_error *err) {
    usp_undo undo = usp_undo_start(&entry->rule, &usp_arch_arm);
    usp_cursor opcodes = usp_cursor_over("EHABI opcodes", bytes);
    usp_ehabi_step step;
    while (usp_ehabi_next_step(&opcodes, &step)) {
        switch (step.action) {
        case USP_EHABI_RELEASE:
            usp_undo_release(&undo, step.value);
            break;
        case USP_EHABI_POP:
            undo_pop(&undo, (uint64_t)step.value);
            break;
        case USP_EHABI_SET_SP:
            usp_undo_set_sp(&undo, (unsigned)step.value, 0);
            break;
        case USP_EHABI_REFUSE:
            entry->cannot_unwind = true;
            return USP_OK;
        }
    }
    USP_TRY(usp_cursor_check(&opcodes, err));
    /* Only the return from a signal handler restores every register. */
    if (undo.sp_is_loaded && entry->rule.described == (UINT16_MAX & ~usp_bit(USP_ARM_SP)))
        entry->rule.flags |= USP_RULE_SIGNAL_FRAME;
    entry->coverage = USP_COVERS_BODY;
    return usp_undo_finish(&undo, err);
}

usp_status usp_ehabi_translate(const usp_exidx_entry *found, usp_bytes words,
                               usp_table_entry *entry, usp_error *err) {
    entry->may_span_functions = true;
    entry->coverage = USP_COVERS_NOTHING;
    entry->cannot_unwind = found->kind == USP_EXIDX_CANNOT_UNWIND;
    if (entry->cannot_unwind)
        return USP_OK;

    uint8_t opcodes[USP_EHABI_MAX_OPCODES];
    size_t size = 0;
    if (found->kind == USP_EXIDX_INLINE)
        words = usp_bytes_clip(words, 0, WORD_SIZE);
    USP_TRY(usp_ehabi_read_opcodes(words, opcodes, &size, err));
    return run_opcodes((usp_bytes){opcodes, size}, entry, err);
}
