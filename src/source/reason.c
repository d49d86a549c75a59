/* Crash reasons of Linux and macOS. The numbers are the target's, so no host header gives them.
 * Specifications: Linux's asm-generic/siginfo.h; XNU's mach/exception_types.h. */
#include "source/reason.h"

#include <inttypes.h>

enum {
    LINUX_SIGILL = 4,
    LINUX_SIGTRAP,
    LINUX_SIGBUS = 7,
    LINUX_SIGFPE,
    LINUX_SIGSEGV = 11,
    LINUX_SIGSYS = 31,
    ANY_SIGNAL = 0,
    SENT_BY_USER = 0,
    SENT_BY_QUEUE = -1,
    SENT_TO_THREAD = -6,
};

enum {
    EXC_BAD_ACCESS = 1,
    EXC_BAD_INSTRUCTION,
    EXC_ARITHMETIC,
    EXC_SOFTWARE = 5,
    EXC_BREAKPOINT,
    EXC_RESOURCE = 11,
    EXC_GUARD,
    EXC_SIMULATED = 0x43507378, /* Crashpad's, for a dump without a crash */
    EXC_TYPE_SHIFT = 29,        /* of the code of EXC_RESOURCE and EXC_GUARD */
};

typedef enum family { ANY_CPU, INTEL, ARM } family;

/* Names for a run of consecutive codes of one signal or exception. */
typedef struct code_names {
    uint32_t kind;
    family cpus;
    uint32_t first;
    const char *names[10];
} code_names;

static const char *const signals[] = {
    NULL,        "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",
    "SIGFPE",    "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM",
    "SIGSTKFLT", "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",
    "SIGXCPU",   "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS",
};

static const code_names signal_codes[] = {
    {LINUX_SIGILL,
     ANY_CPU,
     1,
     {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG",
      "ILL_COPROC", "ILL_BADSTK", "ILL_BADIADDR"}},
    {LINUX_SIGTRAP,
     ANY_CPU,
     1,
     {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT", "TRAP_UNK", "TRAP_PERF"}},
    {LINUX_SIGBUS,
     ANY_CPU,
     1,
     {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"}},
    {LINUX_SIGFPE,
     ANY_CPU,
     1,
     {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES",
      "FPE_FLTINV", "FPE_FLTSUB"}},
    {LINUX_SIGSEGV,
     ANY_CPU,
     1,
     {"SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", "SEGV_ACCADI", "SEGV_ADIDERR",
      "SEGV_ADIPERR", "SEGV_MTEAERR", "SEGV_MTESERR", "SEGV_CPERR"}},
    {LINUX_SIGSYS, ANY_CPU, 1, {"SYS_SECCOMP", "SYS_USER_DISPATCH"}},
    {ANY_SIGNAL, ANY_CPU, 0x80, {"SI_KERNEL"}},
    {ANY_SIGNAL,
     ANY_CPU,
     (uint32_t)-7,
     {"SI_DETHREAD", "SI_TKILL", "SI_SIGIO", "SI_ASYNCIO", "SI_MESGQ", "SI_TIMER", "SI_QUEUE"}},
    {ANY_SIGNAL, ANY_CPU, (uint32_t)-60, {"SI_ASYNCNL"}},
};

static const char *const exceptions[] = {
    NULL,           "EXC_BAD_ACCESS", "EXC_BAD_INSTRUCTION", "EXC_ARITHMETIC",   "EXC_EMULATION",
    "EXC_SOFTWARE", "EXC_BREAKPOINT", "EXC_SYSCALL",         "EXC_MACH_SYSCALL", "EXC_RPC_ALERT",
    "EXC_CRASH",    "EXC_RESOURCE",   "EXC_GUARD",
};

static const code_names exception_codes[] = {
    {EXC_BAD_ACCESS, ANY_CPU, 1, {"KERN_INVALID_ADDRESS", "KERN_PROTECTION_FAILURE"}},
    {EXC_BAD_ACCESS, ANY_CPU, 5, {"KERN_FAILURE"}},
    {EXC_BAD_ACCESS, ANY_CPU, 8, {"KERN_NO_ACCESS", "KERN_MEMORY_FAILURE", "KERN_MEMORY_ERROR"}},
    {EXC_BAD_ACCESS, ANY_CPU, 50, {"KERN_CODESIGN_ERROR"}},
    {EXC_BAD_ACCESS, INTEL, 13, {"EXC_I386_GPFLT"}},
    {EXC_BAD_ACCESS, ARM, 0x101, {"EXC_ARM_DA_ALIGN", "EXC_ARM_DA_DEBUG"}},
    {EXC_BAD_INSTRUCTION, INTEL, 1, {"EXC_I386_INVOP"}},
    {EXC_BAD_INSTRUCTION,
     INTEL,
     10,
     {"EXC_I386_INVTSSFLT", "EXC_I386_SEGNPFLT", "EXC_I386_STKFLT", "EXC_I386_GPFLT"}},
    {EXC_BAD_INSTRUCTION, INTEL, 17, {"EXC_I386_ALIGNFLT"}},
    {EXC_BAD_INSTRUCTION, ARM, 1, {"EXC_ARM_UNDEFINED"}},
    {EXC_ARITHMETIC,
     INTEL,
     1,
     {"EXC_I386_DIV", "EXC_I386_INTO", "EXC_I386_NOEXT", "EXC_I386_EXTOVR", "EXC_I386_EXTERR",
      "EXC_I386_EMERR", "EXC_I386_BOUND", "EXC_I386_SSEEXTERR"}},
    {EXC_ARITHMETIC,
     ARM,
     1,
     {"EXC_ARM_FP_IO", "EXC_ARM_FP_DZ", "EXC_ARM_FP_OF", "EXC_ARM_FP_UF", "EXC_ARM_FP_IX",
      "EXC_ARM_FP_ID"}},
    {EXC_SOFTWARE, ANY_CPU, 0x10002, {"SIGABRT"}},
    {EXC_SOFTWARE, ANY_CPU, 0xdeadc0de, {"UNCAUGHT_NS_EXCEPTION"}},
    {EXC_BREAKPOINT, INTEL, 1, {"EXC_I386_SGL", "EXC_I386_BPT"}},
    {EXC_BREAKPOINT, ARM, 1, {"EXC_ARM_BREAKPOINT"}},
    {EXC_BREAKPOINT, ARM, 0x101, {"EXC_ARM_DA_ALIGN", "EXC_ARM_DA_DEBUG"}},
    {EXC_RESOURCE,
     ANY_CPU,
     1,
     {"RESOURCE_TYPE_CPU", "RESOURCE_TYPE_WAKEUPS", "RESOURCE_TYPE_MEMORY", "RESOURCE_TYPE_IO",
      "RESOURCE_TYPE_THREADS"}},
    {EXC_GUARD,
     ANY_CPU,
     0,
     {"GUARD_TYPE_NONE", "GUARD_TYPE_MACH_PORT", "GUARD_TYPE_FD", "GUARD_TYPE_USER",
      "GUARD_TYPE_VN", "GUARD_TYPE_VIRT_MEMORY"}},
};

static const char *find_name(const code_names *runs, size_t count, uint32_t kind, family cpus,
                             uint32_t code) {
    for (const code_names *run = runs; run < runs + count; run++) {
        uint32_t index = code - run->first;
        bool applies = (run->kind == kind || run->kind == ANY_SIGNAL) &&
                       (run->cpus == cpus || run->cpus == ANY_CPU);
        if (applies && index < USP_COUNT_OF(run->names) && run->names[index])
            return run->names[index];
    }
    return NULL;
}

static const char *join(usp_snapshot *snapshot, const char *kind, const char *name, uint32_t code) {
    return name ? usp_snapshot_format(snapshot, "%s / %s", kind, name)
                : usp_snapshot_format(snapshot, "%s / 0x%08" PRIx32, kind, code);
}

const char *usp_unknown_reason(usp_snapshot *snapshot, uint32_t code, uint32_t flags) {
    return usp_snapshot_format(snapshot, "unknown 0x%08" PRIx32 " / 0x%08" PRIx32, code, flags);
}

const char *usp_linux_signal_name(uint32_t signal) {
    return signal < USP_COUNT_OF(signals) ? signals[signal] : NULL;
}

const char *usp_linux_code_name(uint32_t signal, uint32_t code) {
    return find_name(signal_codes, USP_COUNT_OF(signal_codes), signal, ANY_CPU, code);
}

const char *usp_linux_reason(usp_snapshot *snapshot, uint32_t signal, uint32_t code) {
    if (signal == UINT32_MAX)
        return "DUMP_REQUESTED";
    if (signal == 0 || signal >= USP_COUNT_OF(signals))
        return usp_unknown_reason(snapshot, signal, code);
    if (code == SENT_BY_USER)
        return signals[signal];
    return join(snapshot, signals[signal], usp_linux_code_name(signal, code), code);
}

bool usp_linux_signal_has_address(uint32_t signal, uint32_t code) {
    bool is_from_kernel = (int32_t)code > 0;
    return is_from_kernel && (signal == LINUX_SIGILL || signal == LINUX_SIGBUS ||
                              signal == LINUX_SIGFPE || signal == LINUX_SIGSEGV);
}

bool usp_linux_signal_has_sender(uint32_t code) {
    return code == SENT_BY_USER || (int32_t)code == SENT_BY_QUEUE ||
           (int32_t)code == SENT_TO_THREAD;
}

uint32_t usp_macos_exception_kind(const char *name) {
    for (uint32_t kind = 1; kind < USP_COUNT_OF(exceptions); kind++)
        if (strcmp(exceptions[kind], name) == 0)
            return kind;
    return 0;
}

bool usp_macos_exception_code(uint32_t kind, const char *name, uint32_t *code) {
    for (size_t i = 0; i < USP_COUNT_OF(exception_codes); i++) {
        const code_names *run = &exception_codes[i];
        for (uint32_t index = 0; run->kind == kind && index < USP_COUNT_OF(run->names); index++) {
            if (run->names[index] && strcmp(run->names[index], name) == 0) {
                *code = run->first + index;
                return true;
            }
        }
    }
    return false;
}

const char *usp_macos_reason(usp_snapshot *snapshot, const usp_minidump_exception *exception) {
    uint32_t kind = exception->code;
    uint32_t code = exception->flags;
    if (kind == EXC_SIMULATED)
        return "Simulated Exception";
    if (kind == 0 || kind >= USP_COUNT_OF(exceptions))
        return usp_unknown_reason(snapshot, kind, code);
    usp_cpu cpu = snapshot->system.cpu;
    family cpus = cpu == USP_CPU_X86 || cpu == USP_CPU_X86_64 ? INTEL : ARM;
    uint32_t key = kind == EXC_RESOURCE || kind == EXC_GUARD ? code >> EXC_TYPE_SHIFT : code;
    const char *name = find_name(exception_codes, USP_COUNT_OF(exception_codes), kind, cpus, key);
    return join(snapshot, exceptions[kind], name, code);
}
