/* Stacks are full of pointers to functions and of addresses that earlier calls left behind, so a
 * word is taken only if it passes every test that the files at hand allow. */
#include "unwind/scan.h"

#include "module/address_space.h"
#include "module/binary_breakpad.h"
#include "unwind/apply.h"
#include "unwind/table.h"

enum {
    /* How far to scan, in words. The innermost frame gets more: a crash may leave sp anywhere. */
    REACH = 256,
    INNERMOST_REACH = 4096,
    /* An image starts with headers, to which loaders and the auxiliary vector point. */
    HEADER_SIZE = 256,
    LONGEST_STUB = 8, /* in instructions */
};

/* Whether the code at an address passes its caller on to somewhere else, as import stubs do. */
static bool may_be_stub(const usp_arch *arch, const usp_memory *code, uint64_t address) {
    for (size_t i = 0; i < LONGEST_STUB; i++) {
        usp_instruction next;
        if (!usp_decode(arch, code, address, 0, &next) ||
            (next.flow == USP_FLOW_JUMP && !next.is_direct))
            return true;
        bool is_taken = next.flow == USP_FLOW_JUMP && next.condition == USP_ALWAYS;
        if (next.flow != USP_FLOW_NEXT && next.flow != USP_FLOW_JUMP)
            return false;
        address = is_taken ? next.target : address + next.size;
    }
    return false;
}

static bool follows_call_in_file(const usp_arch *arch, const usp_binary *binary, uint64_t address,
                                 bool leaves_module) {
    const usp_segment *segment = usp_binary_segment_at(binary, address - 1 - arch->thumb_bit);
    if (!segment || !segment->is_executable)
        return false;
    usp_memory code = {segment->address, segment->bytes.data, segment->bytes.size, NULL, NULL};
    usp_instruction call;
    return usp_decode_call_before(arch, &code, address, &call) &&
           (!leaves_module || !call.is_direct || may_be_stub(arch, &code, call.target));
}

/* Whether the offset is in a function but not at its start. Function pointers lead to the start,
 * and return addresses never do. */
static bool is_within_function(const usp_binary *symbols, uint64_t offset) {
    const usp_sym_index *index = usp_binary_breakpad_index(symbols);
    const usp_sym_place *place = index ? usp_sym_find_function(index, offset).place : NULL;
    return place && place->key != offset;
}

/* NULL unless the frame is surely in a module. */
static const usp_module *sure_module_of(const usp_walk_target *target,
                                        const usp_frame_state *frame) {
    uint64_t pc = frame->registers.values[target->arch->pc];
    return frame->method == USP_METHOD_SCAN ? NULL
                                            : usp_address_space_find(target->space, pc, NULL);
}

static bool may_be_return_address(const usp_walk_target *target, const usp_frame_state *callee,
                                  uint64_t address) {
    const usp_arch *arch = target->arch;
    uint64_t pc = address & ~(uint64_t)arch->thumb_bit;
    bool has_whole_words = arch->link != USP_NO_REGISTER && pc == address;
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(target->space, pc - 1, &offset);
    if (!module || (has_whole_words && pc % sizeof(uint32_t) != 0))
        return false;
    offset++;

    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    if (binary) {
        const usp_module *called = sure_module_of(target, callee);
        return follows_call_in_file(arch, binary, binary->link_base + offset + (address - pc),
                                    called && called != module);
    }
    uint64_t code = 0;
    if (usp_memory_read_uint(target->memory, pc - sizeof code, sizeof code, &code))
        return usp_follows_call(arch, target->memory, address);
    const usp_binary *symbols = usp_module_file(module, USP_ROLE_BREAKPAD);
    return symbols ? is_within_function(symbols, offset) : offset >= HEADER_SIZE;
}

/* False unless the frame has an ordinary rule that depends on nothing but its sp. */
static bool find_sure_rule(const usp_walk_target *target, const usp_frame_state *frame,
                           usp_rule_lookup *lookup) {
    const usp_arch *arch = target->arch;
    usp_look_up_rule(target, frame, lookup);
    uint32_t unusual = USP_RULE_SIGNAL_FRAME | USP_RULE_AFTER_PARAMETERS;
    return lookup->found.source && !frame->sp_is_uncertain &&
           !(lookup->found.rule.flags & unusual) &&
           usp_location_is(lookup->found.rule.cfa, USP_LOCATION_VALUE, arch->sp);
}

/* Whether the frame's rule reaches past the saved stack, which then holds no caller. */
static bool outreaches_saved_stack(const usp_walk_target *target, const usp_frame_state *frame) {
    usp_rule_lookup lookup;
    usp_frame_state caller;
    usp_end end = USP_END_ROOT;
    return find_sure_rule(target, frame, &lookup) &&
           !usp_rule_apply(target, &lookup.found.rule, lookup.bias, frame, &caller, &end) &&
           end == USP_END_STACK_EXHAUSTED;
}

/* Whether a guessed frame has no plausible caller. The frame of a stale return address has usually
 * been overwritten. */
static bool leads_nowhere(const usp_walk_target *target, const usp_frame_state *guess) {
    usp_rule_lookup lookup;
    usp_frame_state caller;
    usp_end end = USP_END_ROOT;
    if (!find_sure_rule(target, guess, &lookup))
        return false;
    if (usp_rule_apply(target, &lookup.found.rule, lookup.bias, guess, &caller, &end))
        return !usp_address_space_mapping_at(target->space,
                                             caller.registers.values[target->arch->pc]);
    /* Only Windows ends its threads with a return address of 0. */
    return end == USP_END_ROOT && target->os != USP_OS_WINDOWS &&
           !usp_rule_is_root(&lookup.found.rule, target->arch);
}

/* Where every frame is on the chain of frame pointers, the chain's end is the thread's root. */
static bool is_end_of_chain(const usp_walk_target *target, const usp_frame_state *frame) {
    const usp_arch *arch = target->arch;
    bool is_windows_x86 = target->os == USP_OS_WINDOWS && arch == &usp_arch_x86;
    if (frame->is_exact || frame->method == USP_METHOD_SCAN ||
        !usp_registers_has(&frame->registers, arch->fp))
        return false;
    uint64_t fp = frame->registers.values[arch->fp];
    uint64_t record = 0;
    if (is_windows_x86)
        return usp_memory_read_uint(target->memory, fp, sizeof record, &record) && record == 0;
    return target->os == USP_OS_MACOS &&
           (fp == 0 ||
            (usp_memory_read_uint(target->memory, fp, arch->word_size, &record) && record == 0));
}

static bool may_be_frame_pointer(const usp_arch *arch, uint64_t value, uint64_t sp) {
    return value - sp < USP_LARGEST_LIKELY_FRAME && value % arch->word_size == 0;
}

/* The callee either saved the frame pointer next to its return address, or left it alone. */
static void guess_frame_pointer(const usp_walk_target *target, const usp_frame_state *callee,
                                usp_registers *guess) {
    const usp_arch *arch = target->arch;
    uint64_t sp = guess->values[arch->sp];
    uint64_t record = sp - (uint64_t)2 * arch->word_size;
    uint64_t value = callee->registers.values[arch->fp];
    bool is_kept =
        usp_registers_has(&callee->registers, arch->fp) && may_be_frame_pointer(arch, value, sp);
    if (is_kept || (record >= callee->registers.values[arch->sp] &&
                    usp_memory_read_uint(target->memory, record, arch->word_size, &value) &&
                    may_be_frame_pointer(arch, value, sp)))
        usp_registers_set(guess, arch->fp, value);
}

static bool try_guess(const usp_walk_target *target, const usp_frame_state *callee, uint64_t word,
                      uint64_t sp, usp_frame_state *caller) {
    const usp_arch *arch = target->arch;
    uint64_t address = word & target->pc_mask;
    if (!may_be_return_address(target, callee, address))
        return false;
    bool is_record_at_top =
        arch->frame_record != USP_FRAME_RECORD_ANYWHERE || target->os == USP_OS_MACOS;
    *caller = (usp_frame_state){.method = USP_METHOD_SCAN,
                                .sp_is_uncertain = !is_record_at_top,
                                .registers.cpu = arch->cpu};
    usp_registers_set(&caller->registers, arch->pc, address);
    usp_registers_set(&caller->registers, arch->sp, sp);
    guess_frame_pointer(target, callee, &caller->registers);
    return !leads_nowhere(target, caller);
}

bool usp_scan_for_caller(const usp_walk_target *target, const usp_frame_state *callee,
                         uint64_t from, usp_frame_state *caller) {
    const usp_arch *arch = target->arch;
    if (outreaches_saved_stack(target, callee) || is_end_of_chain(target, callee))
        return false;
    if (callee->is_exact && usp_registers_has(&callee->registers, arch->link) &&
        try_guess(target, callee, callee->registers.values[arch->link], from, caller))
        return true;

    size_t size = arch->word_size;
    uint64_t first = from - from % size;
    uint64_t end = first + (uint64_t)(callee->is_exact ? INNERMOST_REACH : REACH) * size;
    /* After an overflow, the stack starts some way above sp. */
    bool may_be_below_stack = callee->is_exact;
    for (uint64_t slot = first; slot < usp_min(end, usp_arch_word_mask(arch) - size);
         slot += size) {
        uint64_t word = 0;
        if (usp_memory_read_uint(target->memory, slot, size, &word)) {
            may_be_below_stack = false;
            if (try_guess(target, callee, word, slot + size, caller))
                return true;
        } else if (!may_be_below_stack) {
            break;
        }
    }
    return false;
}

static bool is_in_function(const usp_walk_target *target, uint64_t address, uint64_t function) {
    usp_rule_query query = {.arch = target->arch, .is_exact = true};
    query.module = usp_address_space_find(target->space, function, &query.pc);
    uint64_t start = 0;
    uint64_t end = 0;
    return query.module && usp_find_function_bounds(&query, &start, &end) && start == query.pc &&
           address - function < end - start;
}

bool usp_scan_for_skipped_caller(const usp_walk_target *target, const usp_frame_state *callee,
                                 usp_frame_state *caller) {
    const usp_arch *arch = target->arch;
    usp_instruction call;
    usp_frame_state guess;
    if (usp_find_call(target, caller, &call) != USP_CALL_FOUND || !call.is_direct ||
        !usp_scan_for_caller(target, callee, callee->registers.values[arch->sp], &guess) ||
        guess.registers.values[arch->sp] >= caller->registers.values[arch->sp] ||
        !is_in_function(target, guess.registers.values[arch->pc] - 1, call.target))
        return false;
    *caller = guess;
    return true;
}
