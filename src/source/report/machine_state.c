#include "source/report/machine_state.h"

#include "source/reason.h"

enum { LEAST_VALUE_SIZE = 8 };

static const struct {
    const char *name;
    usp_cpu cpu;
    unsigned number;
} aliases[] = {
    {"x29", USP_CPU_AARCH64, USP_AARCH64_FP}, {"x30", USP_CPU_AARCH64, USP_AARCH64_LR},
    {"sl", USP_CPU_ARM, USP_ARM_R0 + 10},     {"fp", USP_CPU_ARM, USP_ARM_R0 + 11},
    {"ip", USP_CPU_ARM, USP_ARM_R0 + 12},
};

static unsigned number_of(const usp_arch *arch, usp_bytes name) {
    for (unsigned i = 0; i < arch->register_count; i++)
        if (usp_text_is(name, arch->register_names[i]))
            return i;
    for (size_t i = 0; i < USP_COUNT_OF(aliases); i++)
        if (aliases[i].cpu == arch->cpu && usp_text_is(name, aliases[i].name))
            return aliases[i].number;
    return USP_NO_REGISTER;
}

static usp_cpu cpu_that_starts_with(usp_bytes name) {
    for (usp_cpu cpu = USP_CPU_X86_64; usp_arch_of(cpu); cpu++)
        if (usp_text_is(name, usp_arch_of(cpu)->register_names[0]))
            return cpu;
    return USP_CPU_UNKNOWN;
}

/* Reads aarch64's exception syndrome register, ESR. */
static usp_fault_access access_of_syndrome(uint64_t syndrome) {
    enum { CLASS_SHIFT = 26, CLASS_MASK = 0x3f, DATA_ABORT_IN_USER_CODE = 0x24, IS_WRITE = 1 << 6 };
    if ((syndrome >> CLASS_SHIFT & CLASS_MASK) != DATA_ABORT_IN_USER_CODE)
        return USP_FAULT_UNKNOWN;
    return syndrome & IS_WRITE ? USP_FAULT_WRITE : USP_FAULT_READ;
}

void usp_draft_set_register(usp_draft *draft, usp_bytes name, uint64_t value) {
    usp_saved_thread *thread = &draft->registers;
    usp_registers *registers = &thread->registers;
    if (!registers->cpu)
        registers->cpu = draft->snapshot->system.cpu;
    if (!registers->cpu)
        registers->cpu = cpu_that_starts_with(name);
    const usp_arch *arch = usp_arch_of(registers->cpu);
    if (!arch)
        return;
    unsigned number = number_of(arch, name);
    if (number != USP_NO_REGISTER && !usp_registers_has(registers, number))
        usp_registers_set(registers, number, value);
    usp_crash_facts *facts = &draft->snapshot->facts;
    if (usp_text_is(name, "esr") && facts->access == USP_FAULT_UNKNOWN)
        facts->access = access_of_syndrome(value);
    if (usp_text_is(name, "cpsr") && !thread->has_flags) {
        thread->has_flags = true;
        thread->flags = (uint32_t)value;
    }
}

void usp_draft_read_registers(usp_draft *draft, usp_bytes line) {
    usp_bytes name = {0};
    while (line.size) {
        usp_bytes word = usp_take_word(&line);
        uint64_t value = 0;
        if (usp_text_is(word, "="))
            continue;
        if (word.size >= LEAST_VALUE_SIZE && usp_parse_hex(word, &value))
            usp_draft_set_register(draft, name, value);
        name = word;
        usp_cut_suffix(&name, ":");
    }
}

uint32_t usp_linux_signal_number(usp_bytes name) {
    for (uint32_t number = 1; usp_linux_signal_name(number); number++)
        if (usp_text_is(name, usp_linux_signal_name(number)))
            return number;
    return 0;
}

void usp_draft_set_signal(usp_draft *draft, uint32_t signal, uint32_t code) {
    usp_snapshot *snapshot = draft->snapshot;
    snapshot->facts.has_exception = true;
    snapshot->facts.exception.code = signal;
    snapshot->facts.exception.flags = code;
    snapshot->crash.reason = usp_linux_reason(snapshot, signal, code);
}

void usp_draft_set_crash_address(usp_draft *draft, uint64_t address) {
    usp_snapshot *snapshot = draft->snapshot;
    snapshot->crash.address = snapshot->facts.exception.address = address;
    snapshot->lacks_crash_address = false;
}
