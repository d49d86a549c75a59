#include "runtime/last_words/last_words.h"

#include "runtime/last_words/finder.h"

enum {
    LINUX_SIGILL = 4, /* older versions of Rust end a double panic with this signal */
    LINUX_SIGABRT = 6,
};

/* The likelier a finder's message is to be the very last, the earlier it comes: an assertion can
 * fail in a terminate handler. */
static usp_finder_fn *const linux_finders[] = {
    usp_find_abort_message,
    usp_find_sanitizer_headline,
    usp_find_failed_assertion,
    usp_find_rust_panic,
    usp_find_go_panic,
    usp_find_itanium_exception,
    NULL,
};

static usp_finder_fn *const windows_finders[] = {
    usp_find_failed_assertion,
    usp_find_rust_panic,
    usp_find_msvc_exception,
    usp_find_itanium_exception,
    NULL,
};

static usp_finder_fn *const rust_finder[] = {usp_find_rust_panic, NULL};
static usp_finder_fn *const msvc_finder[] = {usp_find_msvc_exception, NULL};
static usp_finder_fn *const itanium_finder[] = {usp_find_itanium_exception, NULL};

static usp_finder_fn *const *finders_on_windows(const usp_minidump_exception *exception) {
    enum { FAST_FAIL_FATAL_APP_EXIT = 7 };
    if (exception->code == USP_STATUS_MSVC_THROW)
        return msvc_finder;
    if (exception->code == USP_STATUS_GCC_THROW)
        return itanium_finder;
    bool is_abort = exception->code == USP_STATUS_FATAL_APP_EXIT ||
                    (exception->code == USP_STATUS_FAST_FAIL && exception->parameter_count > 0 &&
                     exception->parameters[0] == FAST_FAIL_FATAL_APP_EXIT);
    return is_abort ? windows_finders : NULL;
}

/* NULL unless the process has chosen to end. After a fault, any message would be an old one. */
static usp_finder_fn *const *finders_for(const usp_dying_process *process) {
    if (process->os == USP_OS_WINDOWS)
        return finders_on_windows(process->exception);
    if (process->os != USP_OS_LINUX && process->os != USP_OS_ANDROID)
        return NULL;
    if (process->exception->code == LINUX_SIGILL)
        return rust_finder;
    return process->exception->code == LINUX_SIGABRT ? linux_finders : NULL;
}

bool usp_find_last_words(const usp_dying_process *process, usp_safe_text *text) {
    usp_finder_fn *const *finders = finders_for(process);
    const usp_arch *arch = usp_arch_of(process->registers->cpu);
    if (!finders || !arch)
        return false;
    usp_finder finder = {.process = process,
                         .arch = arch,
                         .word = arch->word_size,
                         .sp = process->registers->values[arch->sp],
                         .text = text};
    if (finders == linux_finders)
        usp_finder_list_data(&finder);
    size_t size_before = text->size;
    for (; *finders; finders++) {
        if ((*finders)(&finder))
            return true;
        usp_safe_cut(text, size_before);
    }
    return false;
}
