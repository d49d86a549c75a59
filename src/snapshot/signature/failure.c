#include "snapshot/signature/failure.h"

#include "base/text.h"

const usp_failure usp_stack_overflow = {"stack overflow", .is_overflow = true, .is_fault = true};
const usp_failure usp_abort = {.name = "abort"};

static const usp_failure bad_access = {"bad access", .is_bad_access = true, .is_fault = true};
static const usp_failure arithmetic = {"arithmetic error", .is_fault = true};
/* One __builtin_trap() is an illegal instruction on x86, and a breakpoint on aarch64. */
static const usp_failure trap = {"trap", .is_fault = true};
static const usp_failure stopped = {.name = "stopped"};

typedef struct spelling {
    const char *words;
    const usp_failure *failure;
} spelling;

/* The first row whose words are in the crash's reason decides. */
static const spelling reasons[] = {
    {"STACK_OVERFLOW", &usp_stack_overflow},
    {"call stack", &usp_stack_overflow},
    {"SIGSEGV", &bad_access},
    {"SIGBUS", &bad_access},
    {"EXC_BAD_ACCESS", &bad_access},
    {"ACCESS_VIOLATION", &bad_access},
    {"IN_PAGE_ERROR", &bad_access},
    {"MISALIGNMENT", &bad_access},
    {"GUARD_PAGE", &bad_access},
    {"SIGFPE", &arithmetic},
    {"EXC_ARITHMETIC", &arithmetic},
    {"EXCEPTION_INT_", &arithmetic},
    {"EXCEPTION_FLT_", &arithmetic},
    {"STATUS_FLOAT_", &arithmetic},
    {"SIGILL", &trap},
    {"SIGTRAP", &trap},
    {"_INSTRUCTION", &trap},
    {"BREAKPOINT", &trap},
    {"SIGABRT", &usp_abort},
    {"EXC_CRASH", &usp_abort},
    {"UNCAUGHT_NS_EXCEPTION", &usp_abort},
    {"FATAL_APP_EXIT", &usp_abort},
    {"ASSERTION_FAILURE", &usp_abort},
    {"HEAP_CORRUPTION", &usp_abort},
    {"STACK_BUFFER_OVERRUN", &usp_abort},
    {"FAIL_FAST", &usp_abort},
    {"C++ Exception", &usp_abort},
    {"0x20474343", &usp_abort}, /* GCC's C++ exception on Windows */
    {"DUMP_REQUESTED", &stopped},
    {"Simulated Exception", &stopped},
};

/* The sanitizers' words for what also happens without them. */
static const spelling findings[] = {
    {"stack-overflow", &usp_stack_overflow},
    {"SEGV", &bad_access},
    {"BUS", &bad_access},
    {"access-violation", &bad_access},
    {"FPE", &arithmetic},
    {"ILL", &trap},
    {"TRAP", &trap},
    {"ABRT", &usp_abort},
    {"attempting", &usp_abort}, /* to free twice, or what was not allocated */
    {"double-free", &usp_abort},
    {"bad-free", &usp_abort},
};

static usp_failure named_by(const char *text, size_t length) {
    usp_failure failure = {0};
    memcpy(failure.name, text, (size_t)usp_min(length, sizeof failure.name - 1));
    return failure;
}

/* A sanitizer's headline reads "AddressSanitizer: heap-use-after-free on address ...". */
static bool find_finding(const char *message, usp_failure *failure) {
    static const char mark[] = "Sanitizer: ";
    const char *words = message ? strstr(message, mark) : NULL;
    if (!words)
        return false;
    words += strlen(mark);
    for (size_t i = 0; i < USP_COUNT_OF(findings); i++) {
        if (usp_starts_with(words, findings[i].words)) {
            *failure = *findings[i].failure;
            return true;
        }
    }
    /* What follows the finding holds addresses and sizes. */
    size_t length = strcspn(words, "(:0123456789\n");
    const char *place = strstr(words, " on ");
    if (place && (size_t)(place - words) < length)
        length = (size_t)(place - words);
    while (length > 0 && words[length - 1] == ' ')
        length--;
    *failure = named_by(words, length);
    return length > 0;
}

static usp_failure failure_of_reason(const char *reason) {
    for (size_t i = 0; i < USP_COUNT_OF(reasons); i++)
        if (strstr(reason, reasons[i].words))
            return *reasons[i].failure;
    const char *detail = strstr(reason, " / ");
    return named_by(reason, detail ? (size_t)(detail - reason) : strlen(reason));
}

/* A handler that has done its work often raises the signal again. */
static bool was_sent(const char *reason) {
    const char *detail = strstr(reason, " / ");
    return usp_starts_with(reason, "SIG") && (!detail || strstr(detail, "SI_TKILL"));
}

usp_failure usp_failure_of(const usp_snapshot *snapshot, const usp_cause *cause) {
    const char *reason = snapshot->crash.reason;
    usp_failure failure;
    if (find_finding(snapshot->facts.message, &failure))
        return failure;
    if (cause->is_stack_overflow)
        return usp_stack_overflow;
    if (!snapshot->has_crashed && !snapshot->facts.has_lost_exception)
        return stopped;
    if (!reason || !reason[0])
        return (usp_failure){.name = "crash", .is_unknown = true};
    failure = failure_of_reason(reason);
    if (failure.is_bad_access && cause->text && strstr(cause->text, usp_stack_overflow.name))
        return usp_stack_overflow;
    failure.is_fault &= !was_sent(reason);
    return failure;
}
