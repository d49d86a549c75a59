/* A record that is based on esp counts the locals and the saved registers, but not what the body
 * has pushed since. At a return address that is at least the callee's arguments, which the walker
 * adds; Microsoft's debugger searches upwards from there, hence the name ".raSearch".
 * Reference: Breakpad's docs/symbol_files.md, "STACK WIN records". */
#include "unwind/x86_frames.h"

#include "base/sorted.h"
#include "base/text.h"
#include "unwind/postfix.h"

enum {
    WORD_SIZE = 4,
    MAX_RECORDS_PER_FUNCTION = 256,
};

#define LONGEST_PROGRAM 4096

bool usp_x86_frame_find(const void *items, size_t count, size_t item_size, uint64_t address,
                        usp_x86_frame_match *match) {
    size_t after = usp_sorted_count_up_to(items, count, item_size, address);
    bool is_found = false;
    for (size_t i = after; i-- > 0 && after - i <= MAX_RECORDS_PER_FUNCTION;) {
        usp_x86_frame_range range;
        memcpy(&range, (const uint8_t *)items + i * item_size, sizeof range);
        if (address >= range.end)
            continue;
        if (!is_found)
            match->index = i;
        match->function = range;
        is_found = true;
    }
    return is_found;
}

/* Programs for the records that have none. */
static const char chained[] = "$eip $ebp 4 + ^ = $esp $ebp 8 + = $ebp $ebp ^ =";
static const char by_size[] = "$eip .raSearch ^ = $esp .raSearch 4 + =";
/* A thread in a system call may be reported with the stub's own pc still on top of the stack. */
static const char system_call_stub[] = "$T0 $esp $esp ^ $eip ? 4 * + = $eip $T0 ^ = $esp $T0 4 + =";

static bool define(usp_postfix *machine, const char *name, usp_term value) {
    return usp_postfix_assign(machine, usp_bytes_of_string(name), &value);
}

static bool define_inputs(usp_postfix *machine, const usp_x86_frame *frame) {
    /* No size tells how much "@" skipped to align the stack, but such frames keep ebp. */
    bool is_realigned =
        frame->program.size && memchr(frame->program.data, '@', frame->program.size);
    usp_term return_slot =
        is_realigned
            ? usp_term_relative(USP_X86_EBP, WORD_SIZE)
            : usp_term_relative(USP_X86_ESP, (int64_t)frame->locals_size + frame->saved_size);
    return define(machine, ".raSearch", return_slot) &&
           define(machine, ".raSearchStart", return_slot) &&
           define(machine, ".cbLocals", usp_term_constant(frame->locals_size)) &&
           define(machine, ".cbSavedRegs", usp_term_constant(frame->saved_size)) &&
           define(machine, ".cbParams", usp_term_constant(frame->parameter_size)) &&
           define(machine, ".cbCalleeParams", usp_term_constant(0)); /* it is part of $esp */
}

/* An FPO record counts the saved registers and names none. MSVC pushes ebx, ebp, esi and edi in
 * that order, so the place of ebp is the likeliest one rather than a fact. */
static bool run_by_size(usp_postfix *machine, const usp_x86_frame *frame, bool is_exact) {
    uint32_t others = frame->saved_size;
    if (frame->kind == USP_X86_FRAME_SAVES_EBP && others >= WORD_SIZE) {
        others -= WORD_SIZE;
        usp_term ebp = usp_term_relative(USP_X86_ESP, others < WORD_SIZE ? 0 : others - WORD_SIZE);
        ebp.kind = USP_TERM_LOADED;
        define(machine, "$ebp", ebp);
    }
    if (others)
        define(machine, "$ebx", (usp_term){.kind = USP_TERM_UNKNOWN});
    bool may_be_stub = is_exact && frame->locals_size == 0 && frame->saved_size == 0;
    return usp_postfix_run(machine, usp_bytes_of_string(may_be_stub ? system_call_stub : by_size));
}

static bool run(usp_postfix *machine, const usp_x86_frame *frame, bool is_exact) {
    switch (frame->kind) {
    case USP_X86_FRAME_PROGRAM:
        return usp_postfix_run(machine, frame->program);
    case USP_X86_FRAME_CHAINED:
        return usp_postfix_run(machine, usp_bytes_of_string(chained));
    default:
        return run_by_size(machine, frame, is_exact);
    }
}

static usp_status make_rule(const usp_rule_query *query, const usp_x86_frame *frame, usp_rule *rule,
                            usp_error *err) {
    if (frame->program.size > LONGEST_PROGRAM)
        return usp_fail(
            err, USP_E_LIMIT,
            "a frame program is longer than " USP_DIGITS_OF(LONGEST_PROGRAM) " characters");
    usp_postfix machine;
    usp_postfix_init(&machine, query->arch);
    const uint64_t needed = usp_bit(USP_X86_EIP) | usp_bit(USP_X86_ESP);
    if (!define_inputs(&machine, frame) || !run(&machine, frame, query->is_exact) ||
        (machine.assigned & needed) != needed)
        return usp_fail(err, USP_E_MALFORMED, "a frame program is malformed");
    machine.cfa = machine.registers[USP_X86_ESP];
    machine.assigned &= ~usp_bit(USP_X86_ESP);
    USP_TRY(usp_postfix_to_rule(&machine, query->module, rule, err));
    if (usp_rule_is_root(rule, query->arch))
        return usp_fail(err, USP_E_MALFORMED, "a frame program uses a name that has no value");
    if (rule->cfa.kind != USP_LOCATION_VALUE || rule->cfa.base == USP_X86_ESP)
        rule->flags |= USP_RULE_AFTER_PARAMETERS;
    return USP_OK;
}

/* A record may describe the finished frame from the first instruction on. Without the code, the
 * truth is certain only there, and after the one byte of "push ebp". */
static void correct_at_entry(uint64_t distance, usp_rule *rule) {
    if (distance == 0) {
        usp_rule_init_leaf(rule, &usp_arch_x86);
    } else if (distance == 1 && usp_location_is(rule->cfa, USP_LOCATION_VALUE, USP_X86_EBP)) {
        usp_rule_init_frame_pointer(rule, &usp_arch_x86);
        rule->cfa.base = USP_X86_ESP;
    }
}

usp_status usp_x86_frame_translate(const usp_rule_query *query, const usp_x86_frame *frame,
                                   usp_x86_frame_range function, usp_table_entry *entry,
                                   usp_error *err) {
    USP_TRY(make_rule(query, frame, &entry->rule, err));
    if (query->is_exact && frame->prologue_size && frame->start == function.start)
        correct_at_entry(query->pc - function.start, &entry->rule);
    entry->rule.parameter_size = frame->parameter_size;
    entry->coverage = USP_COVERS_BODY;
    entry->start = function.start;
    entry->end = function.end;
    return USP_OK;
}
