/* A filter may hold for one thread only, but each is taken to hold for all. */
#include "crash/preload/seccomp.h"

#include "crash/linux/sandbox.h"
#include "crash/preload/next.h"
#include "crash/preload/signals.h"
#include "self/host.h"

#include <errno.h>
#include <sys/prctl.h>

enum {
    MAX_FILTERS = 64,
    MAX_STEPS = 8192, /* of all filters together */
    /* The modes of prctl, and the operations of the system call seccomp. */
    MODE_STRICT = 1,
    MODE_FILTER = 2,
    SET_MODE_STRICT = 0,
    SET_MODE_FILTER = 1,
};

typedef long syscall_fn(long number, ...);
typedef int prctl_fn(int option, ...);

typedef struct kept_filter {
    usp_filter filter;
    atomic_bool is_in_force;
} kept_filter;

static kept_filter kept[MAX_FILTERS];
static usp_filter_step steps[MAX_STEPS];
static atomic_size_t kept_count, step_count;

static syscall_fn *next_syscall(void) {
    static _Atomic uintptr_t next;
    return (syscall_fn *)usp_find_next("syscall", &next);
}

static prctl_fn *next_prctl(void) {
    static _Atomic uintptr_t next;
    return (prctl_fn *)usp_find_next("prctl", &next);
}

void usp_seccomp_prepare(void) {
    next_syscall();
    next_prctl();
}

static bool all_filters_permit(const usp_system_call *call) {
    for (size_t i = 0; i < usp_min(kept_count, MAX_FILTERS); i++)
        if (kept[i].is_in_force && !usp_filter_permits(&kept[i].filter, call))
            return false;
    return true;
}

static bool is_kept(const usp_filter *filter) {
    for (size_t i = 0; i < usp_min(kept_count, MAX_FILTERS); i++)
        if (kept[i].is_in_force && kept[i].filter.step_count == filter->step_count &&
            !memcmp(kept[i].filter.steps, filter->steps, filter->step_count * sizeof *steps))
            return true;
    return false;
}

/* Many threads may each install the same filter. False if there is no room. */
static bool keep(const usp_filter *filter) {
    if (is_kept(filter))
        return true;
    size_t index = kept_count++;
    size_t first = atomic_fetch_add(&step_count, filter->step_count);
    if (index >= MAX_FILTERS || first + filter->step_count > MAX_STEPS)
        return false;
    memcpy(steps + first, filter->steps, filter->step_count * sizeof *steps);
    kept[index].filter = (usp_filter){filter->step_count, steps + first};
    kept[index].is_in_force = true;
    usp_calls_set_judge(all_filters_permit);
    return true;
}

/* Programs pass bad pointers on purpose, to learn what the kernel supports. Where an earlier filter
 * forbids testing a page, any pointer but NULL is believed. */
static bool can_read(const void *start, size_t size) {
    uintptr_t address = (uintptr_t)start;
    if (!USP_MAY_CALL(SYS_rt_sigprocmask, -1))
        return address >= USP_PROBE_SIZE;
    for (uintptr_t page = address - address % USP_PROBE_SIZE; page < address + size;
         page += USP_PROBE_SIZE)
        if (!usp_own_page_is_readable(page))
            return false;
    return address + size > address;
}

/* `call` installs `filter`. */
static long install(const usp_system_call *call, const usp_filter *filter) {
    if (can_read(filter, sizeof *filter) &&
        can_read(filter->steps, filter->step_count * sizeof *steps))
        usp_signals_adapt(filter);
    const long *a = call->arguments;
    long result = next_syscall()(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result < 0) {
        int saved_errno = errno;
        usp_signals_undo_adapting();
        errno = saved_errno;
        return result;
    }
    if (keep(filter))
        usp_sandbox_count_known_filter();
    else
        usp_sandbox_note_unknown_filter();
    return result;
}

/* A process without privileges must renounce new ones before it may install a filter. */
static void watch_option(long option, long value) {
    if ((int)option == PR_SET_NO_NEW_PRIVS && value == 1)
        usp_sandbox_expect_filter();
}

static bool sets_mode(long option, long mode) {
    return (int)option == PR_SET_SECCOMP && (mode == MODE_STRICT || mode == MODE_FILTER);
}

static __attribute__((noinline)) long install_by_prctl(long mode, long filter) {
    return install(&(usp_system_call){SYS_prctl, {PR_SET_SECCOMP, mode, filter}},
                   mode == MODE_STRICT ? &usp_strict_filter : (const usp_filter *)filter);
}

/* libseccomp asks for strict mode with a flag, which must fail, to see whether the call exists. */
static bool sets_operation(long operation, long flags) {
    return (int)operation == SET_MODE_FILTER || ((int)operation == SET_MODE_STRICT && !(int)flags);
}

static __attribute__((noinline)) long install_by_seccomp(long operation, long flags, long filter) {
    bool is_strict = (int)operation == SET_MODE_STRICT;
    return install(&(usp_system_call){SYS_seccomp, {operation, flags, filter}},
                   is_strict ? &usp_strict_filter : (const usp_filter *)filter);
}

/* syscall and prctl are declared with fixed arguments, which our CPUs pass as they pass variable
 * ones. They can therefore end in a tail call, and stay out of the program's backtraces. */
USP_API long stand_in_syscall(long number, long a, long b, long c, long d, long e,
                              long f) __asm__("syscall");
USP_API int stand_in_prctl(int option, long a, long b, long c, long d) __asm__("prctl");

__attribute__((no_sanitize("address"))) long stand_in_syscall(long number, long a, long b, long c,
                                                              long d, long e, long f) {
    if (number == SYS_prctl)
        watch_option(a, b);
    if (number == SYS_prctl && sets_mode(a, b))
        return install_by_prctl(b, c);
    if (number == SYS_seccomp && sets_operation(a, b))
        return install_by_seccomp(a, b, c);
    return next_syscall()(number, a, b, c, d, e, f);
}

int stand_in_prctl(int option, long a, long b, long c, long d) {
    watch_option(option, a);
    if (sets_mode(option, a))
        return (int)install_by_prctl(a, b);
    return next_prctl()(option, a, b, c, d);
}
