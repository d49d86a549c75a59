#include "unwind/windows_x64_rule.h"

#include "machine/x86_encoding.h"
#include "unwind/undo.h"

enum {
    WORD_SIZE = 8,
    MACHINE_FRAME_SP = 3 * WORD_SIZE, /* above rip, cs and the flags */
    PAST_PROLOGUE = UINT8_MAX,
};

/* A bit for the action of each code whose instruction has yet to run. */
static uint64_t pending_actions(usp_x64_unwind unwind, unsigned progress) {
    uint64_t actions = 0;
    usp_x64_code code;
    while (progress < unwind.prologue_size && usp_x64_next_code(&unwind, &code))
        if (code.done_at > progress)
            actions |= usp_bit(code.action);
    return actions;
}

static void undo_code(usp_undo *undo, usp_x64_code code, usp_stack_place frame_base) {
    unsigned number = usp_x86_64_dwarf_number(code.number);
    switch (code.action) {
    case USP_X64_PUSH:
        if (number != USP_X86_64_RSP)
            usp_undo_load(undo, number, 0);
        usp_undo_release(undo, WORD_SIZE);
        break;
    case USP_X64_ALLOCATE:
        usp_undo_release(undo, code.amount);
        break;
    case USP_X64_SET_FRAME_REGISTER:
        undo->sp = frame_base;
        break;
    case USP_X64_SAVE:
        frame_base.offset += code.amount;
        usp_undo_load_at(undo, number, frame_base);
        break;
    case USP_X64_MACHINE_FRAME:
        usp_undo_release(undo, code.amount);
        usp_undo_load(undo, USP_X86_64_RIP, 0);
        usp_undo_load_sp(undo,
                         (usp_stack_place){undo->sp.base, undo->sp.offset + MACHINE_FRAME_SP});
        undo->rule->flags |= USP_RULE_SIGNAL_FRAME;
        break;
    case USP_X64_NOTHING:
        break;
    }
}

/* Undoes what the first `progress` bytes of one fragment did. */
static usp_status undo_fragment(usp_undo *undo, usp_x64_unwind *unwind, unsigned progress,
                                usp_error *err) {
    usp_stack_place frame_base = undo->sp;
    if (unwind->frame_register &&
        !(pending_actions(*unwind, progress) & usp_bit(USP_X64_SET_FRAME_REGISTER)))
        frame_base = (usp_stack_place){usp_x86_64_dwarf_number(unwind->frame_register),
                                       -unwind->frame_offset};
    usp_x64_code code;
    while (usp_x64_next_code(unwind, &code))
        if (code.done_at <= progress || progress >= unwind->prologue_size)
            undo_code(undo, code, frame_base);
    return usp_cursor_check(&unwind->codes, err);
}

static usp_status make_rule(const usp_pe *pe, usp_x64_unwind unwind, unsigned progress,
                            usp_rule *rule, usp_error *err) {
    usp_undo undo = usp_undo_start(rule, &usp_arch_x86_64);
    USP_TRY(undo_fragment(&undo, &unwind, progress, err));
    for (int depth = 0; unwind.has_parent; depth++) {
        if (depth == USP_X64_MAX_CHAIN)
            return usp_fail(err, USP_E_MALFORMED, "chained unwind data does not end");
        USP_TRY(usp_x64_unwind_read(pe, unwind.parent, &unwind, err));
        USP_TRY(undo_fragment(&undo, &unwind, PAST_PROLOGUE, err));
    }
    if (!usp_rule_describes(rule, USP_X86_64_RIP)) {
        usp_undo_load(&undo, USP_X86_64_RIP, 0);
        usp_undo_release(&undo, WORD_SIZE);
    }
    return usp_undo_finish(&undo, err);
}

usp_status usp_windows_x64_translate(const usp_pe *pe, usp_pe_function function, uint64_t address,
                                     usp_table_entry *entry, usp_error *err) {
    usp_x64_unwind unwind;
    USP_TRY(usp_x64_unwind_read(pe, function, &unwind, err));

    /* MSVC stretches a prologue up to its last save, and may return early before that. */
    unsigned progress = (unsigned)usp_min(address - function.start, PAST_PROLOGUE);
    uint64_t builds_frame = usp_bit(USP_X64_PUSH) | usp_bit(USP_X64_ALLOCATE);
    entry->coverage = pending_actions(unwind, progress) & builds_frame
                          ? USP_COVERS_INSTRUCTION
                          : USP_COVERS_ALL_BUT_EPILOGUES;
    entry->start = function.start;
    entry->end = function.end;
    return make_rule(pe, unwind, progress, &entry->rule, err);
}
