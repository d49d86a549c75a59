/* The signals of Linux and the exceptions of macOS. The numbers are the target's, so no host header
 * gives them. Specifications: Linux's siginfo.h and sigcontext.h; XNU's exception_types.h. */
#include "machine/memory.h"
#include "snapshot/crash_site.h"
#include "source/call_names.h"

#include <inttypes.h>

enum {
    LINUX_SIGILL = 4,
    LINUX_SIGTRAP,
    LINUX_SIGABRT,
    LINUX_SIGBUS,
    LINUX_SIGFPE,
    LINUX_SIGSEGV = 11,
    LINUX_SIGSYS = 31,

    CODE_UNMAPPED = 1, /* macOS numbers these two in the same way */
    CODE_PROTECTED,
    CODE_MISALIGNED = 1,
    CODE_NO_PAGE,
    CODE_INTEGER_DIVISION = 1,
    CODE_SECCOMP = 1,
    CODE_KERNEL = 0x80,

    MAX_HANDLER_FRAMES = 64,
};

enum {
    MACH_BAD_ACCESS = 1,
    MACH_BAD_INSTRUCTION,
    MACH_ARITHMETIC,
    MACH_BREAKPOINT = 6,
    MACH_CODE_X86_PROTECTION = 13,
};

static bool is_x86(const usp_crash_site *site) {
    return site->arch->cpu == USP_CPU_X86 || site->arch->cpu == USP_CPU_X86_64;
}

static bool explain_page_fault(usp_crash_site *site) {
    uint32_t code = site->exception->flags;
    usp_fault fault = {.address = site->exception->address, .is_mapped = code == CODE_PROTECTED};
    return (code == CODE_UNMAPPED || code == CODE_PROTECTED) && usp_explain_fault(site, fault);
}

static bool explain_bus_error(usp_crash_site *site) {
    usp_fault fault = {.address = site->exception->address};
    const char *file = site->snapshot->facts.file_at_address;
    const char *access = usp_site_access_name(site, fault);
    if (site->exception->flags == CODE_MISALIGNED && usp_site_instruction(site) && fault.address)
        return usp_site_say(site, "misaligned %s at 0x%" PRIx64, access, fault.address) &&
               usp_site_say_instruction(site);
    return site->exception->flags == CODE_NO_PAGE && file &&
           usp_site_say(site,
                        "%s at 0x%" PRIx64 " past the end of the mapped file %s, "
                        "unless its disk is full or failing",
                        access, fault.address, file);
}

static bool explain_system_call(usp_crash_site *site) {
    enum { CONVENTION_IS_64_BIT = 31 };
    const usp_minidump_exception *signal = site->exception;
    if (signal->flags != CODE_SECCOMP || signal->parameter_count == 0)
        return false;
    usp_system_call call = {.cpu = site->arch->cpu, .number = (int32_t)signal->parameters[0]};
    /* A 64-bit program on x86 can make 32-bit calls. */
    if (call.cpu == USP_CPU_X86_64 && signal->parameter_count > 1 &&
        !(signal->parameters[1] >> CONVENTION_IS_64_BIT & 1))
        call.cpu = USP_CPU_X86;
    const char *name = usp_call_name(&call);
    usp_site_say(site, "a seccomp filter forbids system call %" PRId32, call.number);
    return !name || usp_site_say(site, ", %s", name);
}

/* x86 reports a breakpoint with the pc already past it. */
static bool explain_breakpoint(usp_crash_site *site) {
    enum { INT3 = 0xcc };
    uint64_t before = 0;
    if (!is_x86(site) || !site->registers)
        return usp_explain_trap(site);
    return usp_memory_read_uint(&site->memory, usp_site_pc(site) - 1, 1, &before) &&
           before == INT3 && usp_site_say(site, "trap instruction `int3`");
}

static bool read_signal_context(const usp_crash_site *site, uint64_t context,
                                usp_registers *registers) {
    const usp_arch *arch = site->arch;
    *registers = (usp_registers){.cpu = arch->cpu};
    for (size_t slot = 0; slot < arch->signal_context_count; slot++) {
        uint64_t value = 0;
        if (!usp_memory_read_uint(&site->memory, context + slot * arch->word_size, arch->word_size,
                                  &value))
            return false;
        if (arch->signal_context[slot] != USP_NO_REGISTER)
            usp_registers_set(registers, arch->signal_context[slot], value);
    }
    return true;
}

/* `interrupted` is the index of the frame that the kernel left to run a handler. */
static bool explain_interrupted(usp_crash_site *site, size_t interrupted, uint64_t context) {
    /* Where a signal context has the fault's address, in words from the first register. The kernel
     * fills it in for every kind of handler. */
    static const int8_t fault_address_slots[] = {
        [USP_CPU_X86_64] = 22, [USP_CPU_X86] = 17, [USP_CPU_AARCH64] = -1, [USP_CPU_ARM] = 17};
    const usp_arch *arch = site->arch;
    const usp_frame *frame = &site->frames[interrupted].frame;
    uint64_t slot = context + (uint64_t)(fault_address_slots[arch->cpu] * (int64_t)arch->word_size);
    uint64_t address = 0;
    usp_registers registers;
    if (!read_signal_context(site, context, &registers) ||
        registers.values[arch->pc] != frame->pc || registers.values[arch->sp] != frame->sp ||
        !usp_memory_read_uint(&site->memory, slot, arch->word_size, &address))
        return false;
    registers.values[arch->pc] |= frame->flags & USP_FRAME_THUMB ? arch->thumb_bit : 0;
    usp_crash_site inner = {.snapshot = site->snapshot,
                            .exception = site->exception,
                            .arch = arch,
                            .registers = &registers,
                            .frames = site->frames + interrupted,
                            .frame_count = site->frame_count - interrupted,
                            .memory = site->memory};
    if (!usp_explain_possible_fault(&inner, address))
        return false;
    site->is_stack_overflow = inner.is_stack_overflow;
    return usp_site_say(site, "%s; a signal handler then ended the process", inner.text);
}

/* Many programs catch a fault, report it, and then abort or send themselves the signal again. */
static bool explain_handled_fault(usp_crash_site *site) {
    for (size_t i = 2; i < usp_min(site->frame_count, MAX_HANDLER_FRAMES); i++) {
        const usp_frame *trampoline = &site->frames[i - 1].frame;
        if (!(trampoline->flags & site->frames[i].frame.flags & USP_FRAME_EXACT))
            continue;
        for (size_t j = 0; j < site->arch->trampoline_count; j++) {
            uint16_t offset = site->arch->trampolines[j].context_offset;
            if (offset != USP_NO_SIGNAL_CONTEXT &&
                explain_interrupted(site, i, trampoline->sp + offset))
                return true;
        }
    }
    return false;
}

/* The process has sent the signal to itself, or the input does not say where it came from. */
static bool explain_without_code(usp_crash_site *site) {
    switch (site->exception->code) {
    case LINUX_SIGSEGV:
    case LINUX_SIGBUS:
        return usp_explain_possible_fault(site, site->exception->address) ||
               explain_handled_fault(site);
    case LINUX_SIGILL:
    case LINUX_SIGTRAP:
        return usp_explain_trap(site);
    case LINUX_SIGABRT:
        return explain_handled_fault(site);
    default:
        return false;
    }
}

bool usp_explain_signal(usp_crash_site *site) {
    uint32_t code = site->exception->flags;
    if ((int32_t)code <= 0)
        return explain_without_code(site);
    switch (site->exception->code) {
    case LINUX_SIGSEGV:
        return code == CODE_KERNEL ? usp_explain_protection_fault(site) : explain_page_fault(site);
    case LINUX_SIGBUS:
        return code == CODE_KERNEL ? usp_explain_protection_fault(site) : explain_bus_error(site);
    case LINUX_SIGILL:
        return usp_explain_bad_instruction(site);
    case LINUX_SIGTRAP:
        return explain_breakpoint(site);
    case LINUX_SIGFPE:
        return code == CODE_INTEGER_DIVISION && usp_explain_division(site);
    case LINUX_SIGSYS:
        return explain_system_call(site);
    default:
        return false;
    }
}

bool usp_explain_mach_exception(usp_crash_site *site) {
    uint32_t code = site->exception->flags;
    switch (site->exception->code) {
    case MACH_BAD_ACCESS:
        return is_x86(site) && code == MACH_CODE_X86_PROTECTION ? usp_explain_protection_fault(site)
                                                                : explain_page_fault(site);
    case MACH_BAD_INSTRUCTION:
        return usp_explain_bad_instruction(site);
    case MACH_ARITHMETIC:
        return is_x86(site) && code == CODE_INTEGER_DIVISION && usp_explain_division(site);
    case MACH_BREAKPOINT:
        return explain_breakpoint(site);
    default:
        return false;
    }
}
