#include "machine/arch.h"

#include "base/text.h"

const usp_cpu usp_native_cpus[USP_NATIVE_CPU_COUNT] = {USP_CPU_X86_64, USP_CPU_AARCH64, USP_CPU_X86,
                                                       USP_CPU_ARM};

const usp_arch *usp_arch_of(usp_cpu cpu) {
    static const usp_arch *const by_cpu[] = {
        [USP_CPU_X86_64] = &usp_arch_x86_64,
        [USP_CPU_X86] = &usp_arch_x86,
        [USP_CPU_AARCH64] = &usp_arch_aarch64,
        [USP_CPU_ARM] = &usp_arch_arm,
    };
    return (size_t)cpu < USP_COUNT_OF(by_cpu) ? by_cpu[cpu] : NULL;
}

const char *usp_cpu_name(usp_cpu cpu) {
    const usp_arch *arch = usp_arch_of(cpu);
    return arch ? arch->name : cpu == USP_CPU_WASM32 ? "wasm32" : "unknown";
}

const char *usp_register_name(usp_cpu cpu, unsigned number) {
    const usp_arch *arch = usp_arch_of(cpu);
    return arch && number < arch->register_count ? arch->register_names[number] : NULL;
}

uint8_t usp_cpu_word_size(usp_cpu cpu) {
    const usp_arch *arch = usp_arch_of(cpu);
    return arch ? arch->word_size : sizeof(uint32_t);
}

usp_cpu usp_cpu_from_name(const char *name) {
    /* Spellings match as prefixes, so "x86_64" must come before "x86", and "arm64" before "arm". */
    static const struct {
        const char *prefix;
        usp_cpu cpu;
    } spellings[] = {
        {"x86_64", USP_CPU_X86_64}, {"x86-64", USP_CPU_X86_64},   {"amd64", USP_CPU_X86_64},
        {"x64", USP_CPU_X86_64},    {"x86", USP_CPU_X86},         {"i386", USP_CPU_X86},
        {"i486", USP_CPU_X86},      {"i586", USP_CPU_X86},        {"i686", USP_CPU_X86},
        {"arm64", USP_CPU_AARCH64}, {"aarch64", USP_CPU_AARCH64}, {"arm", USP_CPU_ARM},
    };
    for (size_t i = 0; i < USP_COUNT_OF(spellings); i++)
        if (usp_starts_with(name, spellings[i].prefix))
            return spellings[i].cpu;
    return USP_CPU_UNKNOWN;
}

usp_cpu usp_process_cpu(usp_cpu kernel_cpu, bool is_64_bit) {
    if (kernel_cpu == USP_CPU_X86_64 || kernel_cpu == USP_CPU_X86)
        return is_64_bit ? USP_CPU_X86_64 : USP_CPU_X86;
    if (kernel_cpu == USP_CPU_AARCH64 || kernel_cpu == USP_CPU_ARM)
        return is_64_bit ? USP_CPU_AARCH64 : USP_CPU_ARM;
    return kernel_cpu;
}
