/* Windows ARM64: turns the unwind codes of the function around an address into a rule.
 * The codes are exact at every instruction. At a return address the call counts as not yet run,
 * which matters for the calls in prologues and epilogues that push and pop a stack cookie. */
#include "format/pe/arm64_unwind.h"
#include "module/binary_pe.h"
#include "unwind/query_binary.h"
#include "unwind/undo.h"

enum {
    INSTRUCTION_SIZE = 4,
    WORD_SIZE = 8,
    CONTEXT_X0 = 8, /* x1 to x30, sp and the pc follow */
};

/* Each save_next before a pair's code is the next pair of registers, in the next two slots. */
static void undo_saves(usp_undo *undo, const usp_arm64_code *code, unsigned more_pairs) {
    if (code->first != USP_ARM64_NO_REGISTER)
        usp_undo_load(undo, code->first, code->offset);
    if (code->second == USP_ARM64_NO_REGISTER)
        return;
    /* After x28, Windows' own unwinder goes on with fp and lr, and not with d8 and d9. */
    for (unsigned i = 0; i <= 2 * more_pairs && code->second + i <= USP_AARCH64_LR; i++)
        usp_undo_load(undo, code->second + i, code->offset + (i + 1) * WORD_SIZE);
}

static void undo_interruption(usp_undo *undo, int64_t sp_offset) {
    usp_undo_load(undo, USP_AARCH64_PC, sp_offset + WORD_SIZE);
    usp_undo_load_sp(undo, (usp_stack_place){undo->sp.base, undo->sp.offset + sp_offset});
    undo->rule->flags |= USP_RULE_SIGNAL_FRAME;
}

static void undo_code(usp_undo *undo, const usp_arm64_code *code, unsigned more_pairs) {
    switch (code->operation) {
    case USP_ARM64_SET_FP:
    case USP_ARM64_ADD_FP:
        usp_undo_set_sp(undo, USP_AARCH64_FP, -(int64_t)code->offset);
        break;
    case USP_ARM64_ALLOC_Z:
        undo->sp_is_lost = "the frame's size depends on the SVE vector length";
        break;
    case USP_ARM64_MACHINE_FRAME:
        undo_interruption(undo, 0);
        break;
    case USP_ARM64_CONTEXT:
        for (unsigned number = USP_AARCH64_X0; number <= USP_AARCH64_LR; number++)
            usp_undo_load(undo, number, CONTEXT_X0 + number * WORD_SIZE);
        undo_interruption(undo, CONTEXT_X0 + USP_AARCH64_SP * WORD_SIZE);
        break;
    case USP_ARM64_TRAP_FRAME:
    case USP_ARM64_EC_CONTEXT:
        undo->failure = "kernel trap frames and ARM64EC contexts are not supported";
        break;
    case USP_ARM64_CLEAR_UNWOUND_TO_CALL:
        /* The routine frees part of its caller's frame, so sp is not what it was at the call. */
        undo->rule->flags |= USP_RULE_SP_UNCERTAIN;
        break;
    default:
        undo_saves(undo, code, more_pairs);
        usp_undo_release(undo, code->release);
    }
}

static usp_status make_rule(usp_cursor codes, usp_rule *rule, usp_error *err) {
    usp_undo undo = usp_undo_start(rule, &usp_arch_aarch64);
    unsigned more_pairs = 0;
    usp_arm64_code code;
    while (usp_arm64_next_code(&codes, &code)) {
        undo_code(&undo, &code, more_pairs);
        more_pairs = code.operation == USP_ARM64_SAVE_NEXT ? more_pairs + 1 : 0;
    }
    USP_TRY(usp_cursor_check(&codes, err));
    return usp_undo_finish(&undo, err);
}

usp_status usp_windows_arm64_find(const usp_rule_query *query, usp_table_entry *entry,
                                  usp_error *err) {
    uint64_t address = usp_query_address(query);
    const usp_binary *binary = usp_query_binary(query, USP_CPU_AARCH64, &usp_format_pe);
    usp_pe_function function;
    if (!binary || !usp_pe_function_around(usp_binary_pe_functions(binary), address, &function))
        return usp_fail(err, USP_E_MISSING, "no function table covers the address");
    usp_arm64_unwind unwind;
    USP_TRY(usp_arm64_unwind_read(usp_binary_pe(binary), function, &unwind, err));
    entry->coverage = USP_COVERS_INSTRUCTION;
    entry->start = function.start;
    entry->end = function.end;
    uint32_t instruction = (uint32_t)(address - function.start) / INSTRUCTION_SIZE;
    return make_rule(usp_arm64_codes_at(&unwind, instruction), &entry->rule, err);
}
