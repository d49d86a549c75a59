#include "unwind/thread_start.h"

enum {
    LONGEST_PATH = 16,         /* instructions from the system call to the exit */
    MAX_BRANCHES = 3,          /* that tell the child from the parent and from a failure */
    FARTHEST_SYSTEM_CALL = 48, /* bytes before the pc */
};

typedef struct path {
    uint64_t address;
    unsigned length;
    unsigned branch_count;
    bool has_called;
} path;

static bool sets_exit_number(const usp_arch *arch, const usp_instruction *instruction) {
    const usp_effect *effect = &instruction->effects[0];
    return instruction->effect_count == 1 && effect->kind == USP_EFFECT_SET &&
           effect->reg == arch->system_call_register && effect->base == USP_NO_REGISTER &&
           effect->amount == arch->exit_call;
}

typedef struct search {
    const usp_arch *arch;
    const usp_memory *code;
    path waiting[MAX_BRANCHES];
    size_t waiting_count;
} search;

/* Follows a path past its branches, and leaves their targets waiting. True if it makes one call
 * through a pointer and then exits. */
static bool calls_and_exits(search *s, path *p) {
    bool has_exit_number = false;
    usp_instruction instruction = {0};
    for (; p->length < LONGEST_PATH; p->length++) {
        if (!usp_decode(s->arch, s->code, p->address, instruction.it_state, &instruction))
            return false;
        p->address += instruction.size;
        bool is_indirect_call = instruction.flow == USP_FLOW_CALL && !instruction.is_direct;
        /* On x86, a system call may be a call into the vDSO. */
        if (instruction.flow == USP_FLOW_SYSTEM_CALL || (is_indirect_call && p->has_called))
            return p->has_called && has_exit_number;
        if (instruction.flow == USP_FLOW_NEXT || is_indirect_call) {
            p->has_called |= is_indirect_call;
            has_exit_number |= p->has_called && sets_exit_number(s->arch, &instruction);
            continue;
        }
        if (instruction.condition == USP_ALWAYS || p->has_called || p->branch_count == MAX_BRANCHES)
            return false;
        p->branch_count++;
        if (instruction.flow == USP_FLOW_JUMP && instruction.is_direct &&
            s->waiting_count < MAX_BRANCHES)
            s->waiting[s->waiting_count++] =
                (path){instruction.target, p->length + 1, p->branch_count, false};
    }
    return false;
}

static bool follows_system_call(const usp_arch *arch, const usp_memory *code, uint64_t pc) {
    usp_instruction instruction;
    for (unsigned distance = arch->smallest_instruction; distance <= FARTHEST_SYSTEM_CALL;
         distance += arch->smallest_instruction)
        if (usp_decode(arch, code, pc - distance, 0, &instruction) &&
            instruction.flow == USP_FLOW_SYSTEM_CALL)
            return true;
    return false;
}

usp_thread_start usp_find_thread_start(const usp_arch *arch, const usp_memory *code, uint64_t pc,
                                       bool is_exact) {
    usp_instruction call;
    if (!is_exact && (!usp_decode_call_before(arch, code, pc, &call) || call.is_direct))
        return USP_NO_THREAD_START;
    search s = {arch, code, {{.address = pc, .has_called = !is_exact}}, 1};
    while (s.waiting_count) {
        path p = s.waiting[--s.waiting_count];
        if (!calls_and_exits(&s, &p))
            continue;
        if (is_exact && !follows_system_call(arch, code, pc))
            break;
        return p.branch_count ? USP_THREAD_START_IF_CHILD : USP_THREAD_START;
    }
    return USP_NO_THREAD_START;
}
