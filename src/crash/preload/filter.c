/* The constants are spelled out, since the library also builds without the kernel's headers. */
#include "crash/preload/filter.h"

#include "self/cpu.h"

enum { CLASS_MASK = 0x07, OPERATION_MASK = 0xf0, MODE_MASK = 0xe0, USES_X = 0x08 };
enum { LOAD_A, LOAD_X, STORE_A, STORE_X, COMPUTE, JUMP, RETURN, MOVE };
enum { IMMEDIATE = 0x00, FROM_CALL = 0x20, FROM_MEMORY = 0x60, CALL_SIZE = 0x80 };
enum { ALWAYS = 0x00, EQUAL = 0x10, GREATER = 0x20, AT_LEAST = 0x30, HAS_BITS = 0x40 };
enum {
    ADD = 0x00,
    SUBTRACT = 0x10,
    MULTIPLY = 0x20,
    DIVIDE = 0x30,
    OR = 0x40,
    AND = 0x50,
    SHIFT_LEFT = 0x60,
    SHIFT_RIGHT = 0x70,
    NEGATE = 0x80,
    EXCLUSIVE_OR = 0xa0,
};
enum { RETURNS_A = 0x10, MOVES_TO_A = 0x80, MEMORY_WORDS = 16, WORD_BITS = 32 };
enum { KILL = 0, LOG = 0x7ffc0000, ALLOW = 0x7fff0000, ACTION_SHIFT = 16 };

/* The kernel's seccomp_data. */
typedef struct call_data {
    uint32_t number, architecture;
    uint64_t instruction_pointer;
    uint64_t arguments[USP_CALL_ARGUMENT_COUNT];
} call_data;

typedef struct machine {
    call_data call;
    uint32_t a, x;
    uint32_t memory[MEMORY_WORDS];
} machine;

static const usp_filter_step strict_steps[] = {
    {LOAD_A | FROM_CALL, 0, 0, offsetof(call_data, number)},
    {JUMP | EQUAL, 3, 0, SYS_read},
    {JUMP | EQUAL, 2, 0, SYS_write},
    /* A 32-bit process may only return from a handler that takes no siginfo_t. */
    {JUMP | EQUAL, 1, 0, sizeof(void *) == 8 ? SYS_rt_sigreturn : SYS_exit},
    {RETURN, 0, 0, KILL},
    {RETURN, 0, 0, ALLOW},
};

const usp_filter usp_strict_filter = {USP_COUNT_OF(strict_steps), strict_steps};

static call_data describe(const usp_system_call *call) {
    static const uint32_t audit_architectures[] = {[USP_CPU_X86_64] = 0xc000003e,
                                                   [USP_CPU_X86] = 0x40000003,
                                                   [USP_CPU_AARCH64] = 0xc00000b7,
                                                   [USP_CPU_ARM] = 0x40000028};
    call_data data = {(uint32_t)call->number, audit_architectures[USP_OWN_ARCH.cpu],
                      .instruction_pointer = (uintptr_t)usp_call_make};
    for (size_t i = 0; i < USP_CALL_ARGUMENT_COUNT; i++)
        data.arguments[i] = (unsigned long)call->arguments[i];
    return data;
}

static bool load(const machine *m, const usp_filter_step *step, uint32_t *value) {
    switch (step->code & MODE_MASK) {
    case IMMEDIATE:
        *value = step->constant;
        return true;
    case FROM_CALL:
        if (step->constant > sizeof m->call - sizeof *value)
            return false;
        memcpy(value, (const uint8_t *)&m->call + step->constant, sizeof *value);
        return true;
    case FROM_MEMORY:
        *value = m->memory[step->constant % MEMORY_WORDS];
        return true;
    case CALL_SIZE:
        *value = sizeof m->call;
        return true;
    default:
        return false;
    }
}

static bool compute(unsigned operation, uint32_t operand, uint32_t *a) {
    switch (operation) {
    case ADD:
        *a += operand;
        return true;
    case SUBTRACT:
        *a -= operand;
        return true;
    case MULTIPLY:
        *a *= operand;
        return true;
    case DIVIDE:
        *a = operand ? *a / operand : 0;
        return operand != 0;
    case OR:
        *a |= operand;
        return true;
    case AND:
        *a &= operand;
        return true;
    case SHIFT_LEFT:
        *a <<= operand % WORD_BITS;
        return true;
    case SHIFT_RIGHT:
        *a >>= operand % WORD_BITS;
        return true;
    case NEGATE:
        *a = 0 - *a;
        return true;
    case EXCLUSIVE_OR:
        *a ^= operand;
        return true;
    default:
        return false;
    }
}

static uint32_t steps_to_skip(const usp_filter_step *step, uint32_t a, uint32_t operand) {
    unsigned test = step->code & OPERATION_MASK;
    if (test == ALWAYS)
        return step->constant;
    bool holds = (test == EQUAL && a == operand) || (test == GREATER && a > operand) ||
                 (test == AT_LEAST && a >= operand) || (test == HAS_BITS && (a & operand));
    return holds ? step->skip_if_true : step->skip_if_false;
}

/* Jumps only go forward, so this ends. */
static uint32_t run(const usp_filter *filter, machine *m) {
    bool is_sound = true;
    for (uint64_t i = 0; i < filter->step_count && is_sound; i++) {
        const usp_filter_step *step = &filter->steps[i];
        uint32_t operand = step->code & USES_X ? m->x : step->constant;
        switch (step->code & CLASS_MASK) {
        case LOAD_A:
            is_sound = load(m, step, &m->a);
            break;
        case LOAD_X:
            is_sound = load(m, step, &m->x);
            break;
        case STORE_A:
            m->memory[step->constant % MEMORY_WORDS] = m->a;
            break;
        case STORE_X:
            m->memory[step->constant % MEMORY_WORDS] = m->x;
            break;
        case COMPUTE:
            is_sound = compute(step->code & OPERATION_MASK, operand, &m->a);
            break;
        case JUMP:
            i += steps_to_skip(step, m->a, operand);
            break;
        case RETURN:
            return step->code & RETURNS_A ? m->a : step->constant;
        default:
            m->a = m->x = step->code & MOVES_TO_A ? m->x : m->a;
        }
    }
    return KILL;
}

bool usp_filter_permits(const usp_filter *filter, const usp_system_call *call) {
    uint32_t action = run(filter, &(machine){.call = describe(call)}) >> ACTION_SHIFT;
    return action == ALLOW >> ACTION_SHIFT || action == LOG >> ACTION_SHIFT;
}
