#include "profile/precise_sample.h"

#include "unwind/space_rules.h"
#include "unwind/table.h"

enum {
    /* The search for a caller covers frames and functions up to these sizes. */
    LARGEST_FRAME = 1024,
    LARGEST_FUNCTION = 1 << 16,

    /* x86's direct call: an opcode, and a 32-bit distance from the end of the instruction. */
    CALL_OPCODE = 0xe8,
    CALL_SIZE = 5,
};

/* A function's code, at its address in the process. */
typedef struct function {
    uint64_t start;
    usp_bytes code;
} function;

/* A place from which the sampled function may have been called. */
typedef struct call_site {
    uint64_t address, function_start;
    size_t count; /* of the calls in that function that fit equally well */
} call_site;

static usp_bytes code_at(usp_module *module, uint64_t offset) {
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    return binary ? usp_binary_bytes_at(binary, binary->link_base + offset) : (usp_bytes){0};
}

static bool find_function(const usp_walk_target *target, uint64_t address, function *found) {
    usp_rule_query query = {.arch = target->arch, .is_exact = true};
    query.module = usp_address_space_find(target->space, address, &query.pc);
    usp_table_entry entry;
    const char *source = NULL;
    if (!query.module || usp_find_table_entry(&query, &entry, &source, NULL) != USP_OK ||
        entry.end <= entry.start)
        return false;
    found->start = address - (query.pc - entry.start);
    found->code = usp_bytes_clip(code_at(query.module, entry.start), 0,
                                 usp_min(entry.end - entry.start, LARGEST_FUNCTION));
    return true;
}

/* Whether a function that is at this call, with these registers, has its return address in `slot`.
 */
static bool frame_ends_at(const usp_walk_target *target, const usp_registers *registers,
                          uint64_t call, uint64_t slot) {
    usp_rule_lookup lookup;
    usp_space_look_up_rule(target, call, true, &lookup);
    const usp_location *cfa = &lookup.found.rule.cfa;
    return lookup.found.source && cfa->kind == USP_LOCATION_VALUE &&
           usp_registers_has(registers, cfa->base) &&
           registers->values[cfa->base] + (uint64_t)(int64_t)cfa->offset ==
               slot + target->arch->word_size;
}

/* The offset of the first call opcode from `from` on; the size of the code if there is none. */
static size_t find_call_opcode(usp_bytes code, size_t from) {
    const uint8_t *found =
        from < code.size ? memchr(code.data + from, CALL_OPCODE, code.size - from) : NULL;
    return found ? (size_t)(found - code.data) : code.size;
}

/* Takes the word in `slot` for the return address of the function that is sought. The call before
 * that address names the function, which must call `callee` with a frame of just that size. */
static call_site find_site(const usp_walk_target *target, const usp_registers *registers,
                           uint64_t slot, uint64_t return_address, uint64_t callee) {
    usp_instruction outer_call;
    function caller;
    if (usp_space_environment.find_call(target, return_address, &outer_call) != USP_CALL_FOUND ||
        !outer_call.is_direct || !find_function(target, outer_call.target, &caller))
        return (call_site){0};
    call_site site = {.function_start = caller.start};
    for (size_t at = find_call_opcode(caller.code, 0); at + CALL_SIZE <= caller.code.size;
         at = find_call_opcode(caller.code, at + 1)) {
        uint64_t call = caller.start + at;
        int64_t distance = (int32_t)usp_load_le32(caller.code.data + at + 1);
        if (call + CALL_SIZE + (uint64_t)distance == callee &&
            frame_ends_at(target, registers, call, slot)) {
            site.address = call;
            site.count++;
        }
    }
    return site;
}

/* A return has taken its address off the stack, and the copy starts above it. The caller can still
 * be told from its own return address. The stack also holds stale return addresses, so a caller is
 * believed only if no other fits. */
static call_site find_only_site(const usp_thread_state *state, const usp_arch *arch,
                                usp_allowance *analysis) {
    usp_walk_target target = {.arch = arch,
                              .space = state->space,
                              .code = &state->memory,
                              .analysis_allowance = analysis};
    call_site only = {0};
    function callee;
    if (!find_function(&target, state->pc, &callee))
        return only;
    for (size_t offset = 0; offset < LARGEST_FRAME; offset += arch->word_size) {
        uint64_t slot = state->memory.window_address + offset;
        uint64_t word = 0;
        if (!usp_memory_read_uint(&state->memory, slot, arch->word_size, &word))
            break;
        call_site site = find_site(&target, &state->registers, slot, word, callee.start);
        if (site.count > 0 && only.count > 0)
            return (call_site){0};
        if (site.count > 0)
            only = site;
    }
    return only;
}

/* The registers after a return are those before its call, so the walk starts at the call. */
static usp_realignment start_in_caller(usp_thread_state *state, const usp_arch *arch,
                                       const usp_instruction *ret, usp_allowance *analysis) {
    call_site site = ret->popped ? (call_site){0} : find_only_site(state, arch, analysis);
    if (site.count == 0)
        return (usp_realignment){.has_returned = true};
    state->registers.values[arch->pc] = site.address;
    /* Several calls in one function still name the function, but no line or inlined code in it. */
    return (usp_realignment){true, site.count == 1 ? site.address : site.function_start};
}

usp_realignment usp_realign_registers(usp_thread_state *state, usp_allowance *analysis) {
    const usp_arch *arch = usp_arch_of(state->registers.cpu);
    uint64_t *values = state->registers.values;
    uint64_t offset = 0;
    usp_module *module = usp_address_space_find(state->space, state->pc, &offset);
    usp_bytes bytes = code_at(module, offset);
    usp_memory code = {
        .window_address = state->pc, .window = bytes.data, .window_size = bytes.size};
    usp_instruction instruction;
    /* Only CPUs whose calls push their return address are known to sample in this way. */
    if (arch->link != USP_NO_REGISTER || !usp_decode(arch, &code, state->pc, 0, &instruction))
        return (usp_realignment){0};

    uint64_t next = state->pc + instruction.size;
    uint64_t top = 0;
    usp_memory_read_uint(&state->memory, state->memory.window_address, arch->word_size, &top);
    if (instruction.flow == USP_FLOW_RETURN)
        return start_in_caller(state, arch, &instruction, analysis);
    if (instruction.flow == USP_FLOW_CALL && top == next)
        values[arch->sp] += arch->word_size;
    else if (instruction.flow == USP_FLOW_NEXT)
        values[arch->pc] = next;
    return (usp_realignment){0};
}

void usp_realign_walk(const usp_realignment *realignment, const usp_thread_state *state,
                      usp_walk *walk) {
    if (walk->frame_count == 0)
        return;
    if (realignment->has_returned && !realignment->caller) {
        walk->frame_count = 1;
        walk->end = USP_END_LOST_REGISTER;
    } else if (realignment->has_returned) {
        walk->frame_count = (uint32_t)usp_min(walk->frame_count + 1, walk->frame_capacity);
        memmove(walk->frames + 1, walk->frames, (walk->frame_count - 1) * sizeof *walk->frames);
        walk->frames[1].pc = realignment->caller;
        walk->frames[1].method = USP_METHOD_ANALYSIS;
    }
    walk->frames[0].pc = state->pc;
}
