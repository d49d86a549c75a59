#include "snapshot/bit_flips.h"

enum {
    NEARBY_DISTANCE = 4096,
    HIGHEST_LOW_ADDRESS = 8192,
    CANONICAL_BITS = 48,
    WORD_BITS = 64,
};

/* The bytes with which jemalloc, Firefox and Microsoft's runtime fill memory that is not in use. */
static const uint8_t poisons[] = {0x2b, 0x2d, 0x2f, 0x49, 0x4b, 0x4d, 0x4f, 0x6b, 0x8b,
                                  0x9b, 0x9f, 0xa5, 0xbb, 0xcc, 0xcd, 0xce, 0xdb, 0xe5};

typedef struct search {
    const usp_inquest *inquest;
    unsigned first_bit, end_bit;
    usp_bit_flip_fn *visit;
    void *context;
} search;

static bool is_poison(uint64_t value) {
    uint8_t byte = (uint8_t)value;
    return value == byte * UINT64_C(0x0101010101010101) && memchr(poisons, byte, sizeof poisons);
}

static void weigh_registers(const usp_registers *registers, usp_bit_flip *flip) {
    for (uint64_t left = registers->valid; left; left &= left - 1) {
        uint64_t value = registers->values[usp_lowest_bit(left)];
        uint64_t distance = usp_max(value, flip->address) - usp_min(value, flip->address);
        flip->nearby_registers +=
            flip->address > HIGHEST_LOW_ADDRESS && distance <= NEARBY_DISTANCE;
        flip->has_poisoned_register |= is_poison(value);
    }
}

/* Each sign counts as an independent chance that a bit has flipped. */
static float confidence_of(const usp_bit_flip *flip) {
    static const float of_nearby_registers[] = {0, 0.5F, 0.55F, 0.6F, 0.65F};
    const float chances[] = {
        0.25F,
        flip->was_non_canonical ? 0.9F : 0,
        flip->address != 0 ? 0 : (flip->was_low ? 0.25F : 0.5F),
        of_nearby_registers[usp_min(flip->nearby_registers, USP_COUNT_OF(of_nearby_registers) - 1)],
    };
    float doubt = 1;
    for (size_t i = 0; i < USP_COUNT_OF(chances); i++)
        doubt *= 1 - chances[i];
    return (1 - doubt) * (flip->has_poisoned_register ? 0.5F : 1);
}

/* A null pointer counts as valid, since a flipped bit gets it past the program's check. */
static void try_each_bit(const search *s, uint64_t value, const char *source_register) {
    if (usp_inquest_allows(s->inquest, value))
        return;
    for (unsigned bit = s->first_bit; bit < s->end_bit; bit++) {
        usp_bit_flip flip = {.address = value ^ usp_bit(bit), .source_register = source_register};
        if (flip.address != 0 && !usp_inquest_allows(s->inquest, flip.address))
            continue;
        flip.was_non_canonical = s->inquest->adjustment == USP_ADJUSTMENT_NON_CANONICAL;
        flip.was_low = flip.address == 0 && value <= HIGHEST_LOW_ADDRESS;
        if (s->inquest->thread)
            weigh_registers(&s->inquest->thread->registers, &flip);
        flip.confidence = confidence_of(&flip);
        s->visit(s->context, &flip);
    }
}

/* Tries the registers whose bits are set in `left`, in the order of their names. */
static void try_registers(const search *s, const usp_registers *registers, uint64_t left) {
    const char *const *names = usp_arch_of(registers->cpu)->register_names;
    while (left) {
        unsigned first = usp_lowest_bit(left);
        for (uint64_t others = left; others; others &= others - 1)
            if (strcmp(names[usp_lowest_bit(others)], names[first]) < 0)
                first = usp_lowest_bit(others);
        try_each_bit(s, registers->values[first], names[first]);
        left &= ~usp_bit(first);
    }
}

void usp_visit_bit_flips(const usp_inquest *inquest, usp_bit_flip_fn *visit, void *context) {
    const usp_snapshot *snapshot = inquest->snapshot;
    if (!snapshot->has_crashed || snapshot->lacks_crash_address ||
        usp_cpu_word_size(snapshot->system.cpu) != sizeof(uint64_t) ||
        inquest->adjustment == USP_ADJUSTMENT_NULL_POINTER)
        return;
    search s = {inquest, 0, WORD_BITS, visit, context};
    uint64_t address = snapshot->crash.address;
    if (inquest->adjustment == USP_ADJUSTMENT_NON_CANONICAL) {
        address = inquest->adjusted_address;
        s.first_bit = CANONICAL_BITS;
    } else if (snapshot->system.cpu == USP_CPU_X86_64) {
        s.end_bit = CANONICAL_BITS;
    }
    try_each_bit(&s, address, NULL);
    if (inquest->has_instruction)
        try_registers(&s, &inquest->thread->registers, inquest->instruction.address_registers);
}
