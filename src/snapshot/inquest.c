#include "snapshot/inquest.h"

#include "format/minidump/windows_status.h"

enum { MAX_GUARD_SIZE = 32 << 10 };

enum { LINUX_SIGILL = 4, LINUX_SIGBUS = 7, LINUX_SIGFPE = 8, LINUX_SIGSEGV = 11 };
enum { LINUX_FPE_INTDIV = 1, LINUX_ILL_PRVOPC = 5, LINUX_SI_KERNEL = 0x80 };
enum { MACOS_BAD_ACCESS = 1, MACOS_ARITHMETIC = 3 };
enum { MACOS_I386_DIV = 1, MACOS_I386_GPFLT = 13 };
enum { WINDOWS_READ, WINDOWS_WRITE, WINDOWS_EXECUTION = 8 };

/* The instructions of x86_64 that touch exactly the memory that their operands name. */
static const char plain_instructions[] =
    "add sub cmp inc dec lea mov movabs movaps movups ucomiss push pop call ret j*";
/* The instructions that may need privilege. A mov does if it names a control or a debug
 * register. */
static const char privileged_instructions[] =
    "cli sti clts hlt in insb insw insd out outsb outsw outsd int* iret* retf* inv* wbinvd lgdt "
    "lidt lldt lmsw ltr monitor mwait mov rdmsr wrmsr rdpmc rdtsc* swapgs sysexit* sysret* vmcall "
    "vmclear vmlaunch vmptr* vmread vmresume vmwrite vmx* xsetbv xsaves* xrstors*";

static bool is_windows_exception(const usp_snapshot *snapshot, uint32_t code) {
    return snapshot->system.os == USP_OS_WINDOWS && snapshot->facts.exception.code == code;
}

static bool is_macos_exception(const usp_snapshot *snapshot, uint32_t type, uint32_t code) {
    const usp_minidump_exception *exception = &snapshot->facts.exception;
    return snapshot->system.os == USP_OS_MACOS && exception->code == type &&
           exception->flags == code;
}

static bool is_signal(const usp_snapshot *snapshot, uint32_t signal, uint32_t code) {
    const usp_minidump_exception *exception = &snapshot->facts.exception;
    bool has_signals = snapshot->system.os == USP_OS_LINUX || snapshot->system.os == USP_OS_ANDROID;
    return has_signals && exception->code == signal && exception->flags == code;
}

static usp_refused_access refused_access_of(const usp_snapshot *snapshot) {
    const usp_minidump_exception *exception = &snapshot->facts.exception;
    if (!is_windows_exception(snapshot, USP_STATUS_ACCESS_VIOLATION) ||
        exception->parameter_count == 0)
        return USP_REFUSED_UNKNOWN;
    switch (exception->parameters[0]) {
    case WINDOWS_READ:
        return USP_REFUSED_READ;
    case WINDOWS_WRITE:
        return USP_REFUSED_WRITE;
    case WINDOWS_EXECUTION:
        return USP_REFUSED_EXECUTION;
    default:
        return USP_REFUSED_UNKNOWN;
    }
}

/* x86_64 gives no address for a general protection fault, so each system reports a fixed one. */
static bool is_protection_fault(const usp_inquest *inquest) {
    const usp_snapshot *snapshot = inquest->snapshot;
    if (snapshot->system.cpu != USP_CPU_X86_64)
        return false;
    if (inquest->refused == USP_REFUSED_READ)
        return snapshot->crash.address == UINT64_MAX;
    return snapshot->crash.address == 0 &&
           (is_macos_exception(snapshot, MACOS_BAD_ACCESS, MACOS_I386_GPFLT) ||
            is_signal(snapshot, LINUX_SIGSEGV, LINUX_SI_KERNEL) ||
            is_signal(snapshot, LINUX_SIGBUS, LINUX_SI_KERNEL));
}

static bool is_canonical(uint64_t address) {
    return (uint64_t)usp_sign_extend(address, 48) == address;
}

static void adjust(usp_inquest *inquest, bool applies, usp_adjustment adjustment,
                   uint64_t address) {
    if (applies && inquest->adjustment == USP_ADJUSTMENT_NONE) {
        inquest->adjustment = adjustment;
        inquest->adjusted_address = address;
    }
}

/* The first adjustment that applies is taken. */
static void adjust_address(usp_inquest *inquest) {
    const usp_disassembly *instruction = &inquest->instruction;
    const usp_access *accesses = instruction->accesses;
    for (size_t i = 0; i < instruction->access_count; i++)
        adjust(inquest, accesses[i].has_null_base, USP_ADJUSTMENT_NULL_POINTER,
               accesses[i].address);
    adjust(inquest, instruction->has_target && instruction->target == 0,
           USP_ADJUSTMENT_NULL_POINTER, 0);
    if (!is_protection_fault(inquest))
        return;
    for (size_t i = 0; i < instruction->access_count; i++)
        adjust(inquest, !is_canonical(accesses[i].address), USP_ADJUSTMENT_NON_CANONICAL,
               accesses[i].address);
    adjust(inquest, instruction->has_target && !is_canonical(instruction->target),
           USP_ADJUSTMENT_NON_CANONICAL, instruction->target);
}

/* A plain instruction can still raise the fault in other ways: movaps needs an aligned address, a
 * mov may name a special register, and a branch may lead to an address that the dump lacks. */
static bool rules_out_protection_fault(const usp_disassembly *instruction) {
    if (usp_disassembly_matches(instruction, "movaps") ||
        (usp_disassembly_matches(instruction, "mov") && instruction->access_count == 0))
        return false;
    for (size_t i = 0; i < instruction->access_count; i++) {
        const usp_access *access = &instruction->accesses[i];
        if (!is_canonical(access->address) || !is_canonical(access->address + access->size - 1))
            return false;
    }
    return instruction->branch != USP_BRANCH_INDIRECT ||
           (instruction->has_target && is_canonical(instruction->target));
}

static bool makes_access(const usp_disassembly *instruction, usp_access_kind kind,
                         uint64_t address) {
    for (size_t i = 0; i < instruction->access_count; i++) {
        const usp_access *access = &instruction->accesses[i];
        if ((access->kind & kind) && address - access->address < access->size)
            return true;
    }
    return false;
}

static void check_accesses(usp_inquest *inquest) {
    const usp_disassembly *instruction = &inquest->instruction;
    uint64_t address = inquest->snapshot->crash.address;
    bool *is_absent = &inquest->has_inconsistency[USP_INCONSISTENT_ABSENT_ACCESS];
    if (is_protection_fault(inquest))
        inquest->has_inconsistency[USP_INCONSISTENT_NON_CANONICAL] =
            rules_out_protection_fault(instruction);
    else if (inquest->refused == USP_REFUSED_READ)
        *is_absent = !makes_access(instruction, USP_ACCESS_READ, address);
    else if (inquest->refused == USP_REFUSED_WRITE)
        *is_absent = !makes_access(instruction, USP_ACCESS_WRITE, address);
    else if (is_windows_exception(inquest->snapshot, USP_STATUS_STACK_OVERFLOW))
        *is_absent = instruction->access_count == 0;
}

static void check_x86_64_instruction(usp_inquest *inquest) {
    const usp_snapshot *snapshot = inquest->snapshot;
    const usp_disassembly *instruction = &inquest->instruction;
    if (is_windows_exception(snapshot, USP_STATUS_DIVISION_BY_ZERO) ||
        is_macos_exception(snapshot, MACOS_ARITHMETIC, MACOS_I386_DIV) ||
        is_signal(snapshot, LINUX_SIGFPE, LINUX_FPE_INTDIV))
        inquest->has_inconsistency[USP_INCONSISTENT_DIVISION] =
            !usp_disassembly_matches(instruction, "div idiv");
    if (is_windows_exception(snapshot, USP_STATUS_PRIVILEGED_INSTRUCTION) ||
        is_signal(snapshot, LINUX_SIGILL, LINUX_ILL_PRVOPC))
        inquest->has_inconsistency[USP_INCONSISTENT_PRIVILEGE] =
            !usp_disassembly_matches(instruction, privileged_instructions);
    if (instruction->are_accesses_known && usp_disassembly_matches(instruction, plain_instructions))
        check_accesses(inquest);
}

void usp_inquest_init(usp_inquest *inquest, const usp_snapshot *snapshot) {
    *inquest = (usp_inquest){.snapshot = snapshot, .refused = refused_access_of(snapshot)};
    inquest->has_inconsistency[USP_INCONSISTENT_ALLOWED_ACCESS] =
        inquest->refused != USP_REFUSED_UNKNOWN &&
        usp_inquest_allows(inquest, snapshot->crash.address);

    const usp_saved_thread *thread =
        snapshot->crash.thread ? &snapshot->threads.items[snapshot->crashed_thread] : NULL;
    if (!thread || thread->absence || snapshot->details.lacks_crash_registers)
        return;
    inquest->thread = thread;
    inquest->has_instruction =
        usp_disassemble(&thread->registers, &thread->memory, &inquest->instruction, NULL) == USP_OK;
    if (!inquest->has_instruction)
        return;
    adjust_address(inquest);
    if (thread->registers.cpu == USP_CPU_X86_64)
        check_x86_64_instruction(inquest);
}

bool usp_inquest_allows(const usp_inquest *inquest, uint64_t address) {
    const usp_memory_range *range = usp_memory_range_at(&inquest->snapshot->details, address);
    if (!range)
        return false;
    switch (inquest->refused) {
    case USP_REFUSED_READ:
        return range->is_readable;
    case USP_REFUSED_WRITE:
        return range->is_writable;
    case USP_REFUSED_EXECUTION:
        return range->is_executable;
    default:
        return true;
    }
}

static bool is_in_use(const usp_memory_range *range) {
    return range && (range->is_readable || range->is_writable || range->is_executable);
}

bool usp_is_likely_guard_page(const usp_process_details *details, uint64_t address) {
    const usp_memory_range *range = usp_memory_range_at(details, address);
    return range && !is_in_use(range) && range->size <= MAX_GUARD_SIZE &&
           (is_in_use(usp_memory_range_at(details, range->address - 1)) ||
            is_in_use(usp_memory_range_at(details, range->address + range->size)));
}
