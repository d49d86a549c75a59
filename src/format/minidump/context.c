#include "format/minidump/context.h"

#include "machine/register_block.h"

enum {
    HAS_CONTROL = 1,
    HAS_INTEGERS = 2,
    PARTS = 0xff,

    X86_64_CS_OFFSET = 56,
    CS_OF_32_BIT_CODE = 0x23,
    CPSR_THUMB = 0x20,
    SKIPPED = USP_NO_REGISTER,
};

typedef struct layout {
    usp_cpu cpu;
    uint32_t tag;
    uint16_t size, tag_offset, flags_offset, registers_offset;
    uint8_t count;
    const uint8_t *order;
} layout;

static const uint8_t x86_64_order[] = {
    USP_X86_64_RAX,    USP_X86_64_RCX,    USP_X86_64_RDX,    USP_X86_64_RBX,    USP_X86_64_RSP,
    USP_X86_64_RBP,    USP_X86_64_RSI,    USP_X86_64_RDI,    USP_X86_64_R8,     USP_X86_64_R8 + 1,
    USP_X86_64_R8 + 2, USP_X86_64_R8 + 3, USP_X86_64_R8 + 4, USP_X86_64_R8 + 5, USP_X86_64_R8 + 6,
    USP_X86_64_R8 + 7, USP_X86_64_RIP,
};

static const uint8_t x86_order[] = {
    USP_X86_EDI, USP_X86_ESI, USP_X86_EBX, USP_X86_EDX, USP_X86_ECX, USP_X86_EAX,
    USP_X86_EBP, USP_X86_EIP, SKIPPED,     SKIPPED,     USP_X86_ESP,
};

/* The first layout of each CPU is the one that is written, and serves when no tag fits. */
static const layout layouts[] = {
    {USP_CPU_X86, 0x10000, 716, 0, 192, 156, sizeof x86_order, x86_order},
    {USP_CPU_AARCH64, 0x400000, 912, 0, 4, 8, USP_AARCH64_PC + 1, NULL},
    {USP_CPU_AARCH64, 0x80000000, 796, 0, 272, 8, USP_AARCH64_PC + 1, NULL}, /* Breakpad's old */
    {USP_CPU_ARM, 0x40000000, 368, 0, 68, 4, USP_ARM_PC + 1, NULL},
    {USP_CPU_X86_64, 0x100000, USP_MINIDUMP_MAX_CONTEXT_SIZE, 48, 68, 120, sizeof x86_64_order,
     x86_64_order},
};

static uint32_t u32_at(usp_bytes context, size_t offset) {
    usp_cursor c = usp_cursor_at("a context", context, offset);
    return usp_cursor_u32(&c);
}

static bool is_tagged_as(usp_bytes context, const layout *form) {
    return (u32_at(context, form->tag_offset) & ~(uint32_t)PARTS) == form->tag;
}

static const layout *layout_of(usp_bytes context, usp_cpu cpu) {
    const layout *chosen = NULL;
    for (size_t i = 0; i < USP_COUNT_OF(layouts); i++)
        if (layouts[i].cpu == cpu && (!chosen || is_tagged_as(context, &layouts[i])))
            chosen = &layouts[i];
    return chosen;
}

usp_cpu usp_minidump_context_cpu(usp_bytes context) {
    for (size_t i = 0; i < USP_COUNT_OF(layouts); i++)
        if (is_tagged_as(context, &layouts[i]))
            return layouts[i].cpu;
    return USP_CPU_UNKNOWN;
}

static uint64_t control_registers(const usp_arch *arch) {
    uint64_t mask = usp_bit(arch->pc) | usp_bit(arch->sp) | usp_bit(arch->link);
    bool has_fp = arch->cpu == USP_CPU_X86 || arch->cpu == USP_CPU_AARCH64;
    return has_fp ? mask | usp_bit(arch->fp) : mask;
}

bool usp_minidump_read_context(usp_bytes context, usp_cpu cpu, usp_registers *registers,
                               uint32_t *flags) {
    const usp_arch *arch = usp_arch_of(cpu);
    const layout *form = layout_of(context, cpu);
    if (!form)
        return false;
    usp_cursor c = usp_cursor_at("a context", context, form->registers_offset);
    usp_registers_read(&c, arch, form->order, form->count, registers);
    /* Writers often fill in more registers than they claim, so the claim is believed only where it
     * is for the control registers alone. */
    if ((u32_at(context, form->tag_offset) & (HAS_CONTROL | HAS_INTEGERS)) == HAS_CONTROL)
        registers->valid &= control_registers(arch);
    *flags = u32_at(context, form->flags_offset);
    return !c.failure;
}

size_t usp_minidump_write_context(const usp_registers *registers, uint32_t flags,
                                  uint8_t context[USP_MINIDUMP_MAX_CONTEXT_SIZE]) {
    const usp_arch *arch = usp_arch_of(registers->cpu);
    const layout *form = layout_of((usp_bytes){0}, registers->cpu);
    if (!form)
        return 0;
    memset(context, 0, form->size);
    uint32_t parts = HAS_CONTROL | HAS_INTEGERS;
    for (size_t i = 0; i < form->count; i++) {
        unsigned number = form->order ? form->order[i] : (unsigned)i;
        uint64_t mode_bit = number == arch->pc ? arch->thumb_bit : 0;
        if (usp_registers_has(registers, number))
            usp_store_le(context + form->registers_offset + i * arch->word_size, arch->word_size,
                         registers->values[number] & ~mode_bit);
        else if (number != SKIPPED)
            parts = HAS_CONTROL;
    }
    if (registers->values[arch->pc] & arch->thumb_bit)
        flags |= CPSR_THUMB;
    usp_store_le(context + form->tag_offset, sizeof form->tag, form->tag | parts);
    usp_store_le(context + form->flags_offset, sizeof flags, flags);
    return form->size;
}

bool usp_minidump_context_is_32_bit(usp_bytes context) {
    return (uint16_t)u32_at(context, X86_64_CS_OFFSET) == CS_OF_32_BIT_CODE;
}
