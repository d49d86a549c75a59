#include "unwind/space_rules.h"

#include "unwind/analysis/analyse.h"
#include "unwind/common_rule.h"
#include "unwind/rule_cache.h"
#include "unwind/scan.h"

/* Each read of the target may be a system call, so the code around the pc is copied in one read. */
enum { CODE_COPY_SIZE = 2048 };

/* Returns the pc's mapping, or NULL. `query` is filled in if the mapping has a module. */
static inline const usp_mapping *make_query(const usp_walk_target *target, uint64_t pc,
                                            bool is_exact, usp_rule_query *query) {
    uint64_t thumb = pc & target->arch->thumb_bit;
    pc -= thumb;
    const usp_mapping *mapping =
        usp_address_space_mapping_at(target->space, is_exact ? pc : pc - 1);
    if (mapping && mapping->module) {
        uint64_t offset = pc - usp_address_space_load_address(target->space, mapping);
        *query = (usp_rule_query){mapping->module, target->arch, offset,
                                  is_exact,        thumb != 0,   target->analysis_allowance};
    }
    return mapping;
}

bool usp_space_find_common_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                                usp_packed_rule *packed) {
    usp_rule_query query;
    const usp_mapping *mapping = make_query(target, pc, is_exact, &query);
    return mapping && mapping->module && usp_find_common_rule(&query, packed);
}

void usp_space_look_up_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                            usp_rule_lookup *lookup) {
    usp_rule_query query;
    const usp_mapping *mapping = make_query(target, pc, is_exact, &query);
    lookup->is_lasting = mapping != NULL; /* a gap can be mapped within the same generation */
    lookup->may_be_unlisted = !mapping;
    lookup->bias = 0;
    lookup->found.source = NULL;
    lookup->found.failure = USP_END_NO_MODULE;
    if (!mapping || !mapping->module)
        return;
    uint64_t load_address = pc - query.is_thumb - query.pc;
    lookup->is_lasting = usp_rule_cache_find(&query, &lookup->found, target->counters);
    const usp_binary *binary = usp_module_file(mapping->module, USP_ROLE_CODE);
    lookup->bias = load_address - (binary ? binary->link_base : 0);
}

static uint64_t last_byte_of_call(const usp_walk_target *target, uint64_t return_address) {
    return (return_address & ~(uint64_t)target->arch->thumb_bit) - 1;
}

static bool may_return_to(const usp_walk_target *target, uint64_t return_address) {
    return usp_address_space_mapping_at(target->space, last_byte_of_call(target, return_address));
}

typedef enum code_place { NOT_IN_CODE, IN_FILE, IN_MEMORY } code_place;

/* Points `code` at the module's file if there is one, and else at the target's memory, which may
 * not hold the address. */
static code_place find_code(const usp_walk_target *target, uint64_t address, usp_memory *code) {
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(target->space, address, &offset);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    *code = *target->code;
    if (!binary)
        return IN_MEMORY;
    const usp_segment *segment = usp_binary_segment_at(binary, binary->link_base + offset);
    if (!segment || !segment->is_executable)
        return NOT_IN_CODE;
    uint64_t start = address - (binary->link_base + offset - segment->address);
    *code = (usp_memory){start, segment->bytes.data, segment->bytes.size, NULL, NULL};
    return IN_FILE;
}

static usp_call_evidence find_call(const usp_walk_target *target, uint64_t return_address,
                                   usp_instruction *call) {
    uint64_t last_byte = last_byte_of_call(target, return_address);
    usp_memory code;
    code_place place = find_code(target, last_byte, &code);
    if (place == NOT_IN_CODE)
        return USP_CALL_ABSENT;
    if (place == IN_MEMORY && !usp_memory_holds(&code, last_byte))
        return may_return_to(target, return_address) ? USP_CALL_UNSEEN : USP_CALL_ABSENT;
    return usp_decode_call_before(target->arch, &code, return_address, call) ? USP_CALL_FOUND
                                                                             : USP_CALL_ABSENT;
}

static usp_thread_start find_thread_start(const usp_walk_target *target, uint64_t pc,
                                          bool is_exact) {
    usp_memory code;
    if (target->os == USP_OS_WINDOWS || target->os == USP_OS_MACOS ||
        find_code(target, last_byte_of_call(target, pc), &code) != IN_FILE)
        return USP_NO_THREAD_START;
    return usp_find_thread_start(target->arch, &code, pc, is_exact);
}

static usp_trust analyse_around_pc(const usp_walk_target *target, const usp_frame_state *callee,
                                   usp_rule *rule) {
    const usp_arch *arch = target->arch;
    uint64_t pc = callee->registers.values[arch->pc];
    uint8_t copy[CODE_COPY_SIZE];
    if (!usp_memory_holds(target->code, pc))
        return USP_TRUST_NONE;
    usp_memory code = *target->code;
    uint64_t start = pc - sizeof copy / 2;
    if (code.read && usp_memory_read(target->code, start, copy, sizeof copy))
        code = (usp_memory){start, copy, sizeof copy, code.read, code.context};
    usp_analysis_request request = {
        .arch = arch,
        .convention = usp_arch_convention(arch, target->os == USP_OS_WINDOWS),
        .code = &code,
        .pc = pc,
        .is_exact = callee->is_exact,
        .allowance = target->analysis_allowance,
    };
    return usp_analyse(&request, rule);
}

/* Generated code keeps to no convention but the frame pointer, so it is analysed only at an exact
 * pc, where the frame pointer may not be set up, and only a certain result counts. */
static bool analyse_memory(const usp_walk_target *target, const usp_rule_lookup *lookup,
                           const usp_frame_state *callee, usp_rule *rule) {
    if (lookup->found.failure == USP_END_NO_BINARY)
        return analyse_around_pc(target, callee, rule) >= USP_TRUST_LIKELY;
    return lookup->found.failure == USP_END_NO_MODULE && callee->is_exact &&
           analyse_around_pc(target, callee, rule) >= USP_TRUST_CERTAIN;
}

const usp_step_environment usp_space_environment = {
    .look_up_rule = usp_space_look_up_rule,
    .find_call = find_call,
    .may_return_to = may_return_to,
    .find_thread_start = find_thread_start,
    .analyse_memory = analyse_memory,
    .scan = usp_scan_for_caller,
    .scan_for_skipped = usp_scan_for_skipped_caller,
};
