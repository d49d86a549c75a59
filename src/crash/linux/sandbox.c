#include "crash/linux/sandbox.h"

#include "crash/settings.h"
#include "self/linux/reading.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CALL_LIST(...)                                                                             \
    {                                                                                              \
        sizeof((long[]){__VA_ARGS__}) / sizeof(long), {                                            \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static const usp_call_list printing = CALL_LIST(SYS_write, SYS_rt_sigprocmask);
/* Without poll, a pipe that nobody reads would keep the process from dying. */
static const usp_call_list careful_printing =
    CALL_LIST(SYS_write, SYS_rt_sigprocmask, USP_SYS_POLL);
/* abort makes these calls too. */
static const usp_call_list raising =
    CALL_LIST(SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_getpid, SYS_gettid, SYS_tgkill);

/* All of the handler's calls but clone. Each fails at once if its arguments are -1. */
static const usp_call_list all_calls = CALL_LIST(
    SYS_prctl, SYS_write, SYS_rt_sigprocmask, USP_SYS_POLL, SYS_getpid, SYS_gettid, SYS_tgkill,
    SYS_rt_sigaction, SYS_rt_tgsigqueueinfo, SYS_rt_sigtimedwait, SYS_openat, SYS_read, SYS_close,
    SYS_lseek, SYS_getdents64, SYS_mkdirat, SYS_renameat2, SYS_linkat, SYS_unlinkat, USP_SYS_MMAP,
    SYS_munmap, SYS_futex, SYS_prlimit64, SYS_unshare, SYS_uname, SYS_sched_getaffinity,
    SYS_socketpair, SYS_sendto, SYS_shutdown, SYS_wait4);

typedef struct filter_status {
    uint64_t count, parent;
} filter_status;

/* The filters from before the handler. */
static uint64_t early_count;
static bool early_may_forbid_children, early_are_tailored;

static atomic_uint known_count;
static atomic_bool has_unknown_filter, expects_filter;

/* The findings of usp_sandbox_explore. */
static const usp_call_list *_Atomic explored_calls = &printing;
static usp_call_list rehearsed_calls;
static bool has_filter;

static void take_field(usp_bytes line, const char *name, uint64_t *value) {
    usp_bytes word = usp_take_word(&line);
    if (usp_bytes_start_with(word, name, strlen(name)))
        usp_parse_decimal(usp_take_word(&line), value);
}

/* Reading the file is safe under an early filter, since the loader has made the same system calls.
 * Before Linux 5.9, any filters count as one. */
static bool read_status(const char *path, filter_status *status) {
    usp_own_lines reader;
    *status = (filter_status){0};
    if (!usp_own_lines_open(&reader, path))
        return false;
    uint64_t mode = 0;
    for (usp_bytes line; usp_own_lines_next(&reader, &line);) {
        take_field(line, "PPid:", &status->parent);
        take_field(line, "Seccomp:", &mode);
        take_field(line, "Seccomp_filters:", &status->count);
    }
    usp_own_lines_close(&reader);
    status->count = usp_max(status->count, mode != 0);
    return true;
}

static uint64_t least_filter_count(void) {
    return USP_CALL(SYS_prctl, PR_GET_SECCOMP) > 0;
}

/* The filters of a container, a service manager or a whole session suit programs in general. */
static bool are_general(const filter_status *own) {
    char path[sizeof "/proc/18446744073709551615/status"];
    filter_status parent;
    return own->parent <= 1 ||
           (usp_format(path, sizeof path, "/proc/%llu/status", (unsigned long long)own->parent) &&
            read_status(path, &parent) && parent.count >= own->count);
}

static uint32_t crash_flags(void) {
    return usp_crash_current_settings()->flags;
}

void usp_sandbox_survey(bool are_inherited) {
    filter_status own;
    if (crash_flags() & (USP_CRASH_TRUST_SECCOMP | USP_CRASH_DISTRUST_SECCOMP))
        return;
    bool is_read = read_status("/proc/thread-self/status", &own);
    if (!is_read)
        own.count = least_filter_count();
    early_count = own.count - usp_min(own.count, known_count);
    bool is_special = early_count > 0 && !(is_read && are_general(&own));
    early_are_tailored = is_special && are_inherited;
    early_may_forbid_children = is_special && !are_inherited;
}

void usp_sandbox_count_known_filter(void) {
    known_count++;
}

void usp_sandbox_note_unknown_filter(void) {
    has_unknown_filter = true;
}

void usp_sandbox_expect_filter(void) {
    expects_filter = true;
}

static bool has_missed_filter(void) {
    return (has_unknown_filter || (expects_filter && known_count == 0)) &&
           !(crash_flags() & USP_CRASH_TRUST_SECCOMP);
}

bool usp_sandbox_had_filter(void) {
    return early_count > 0;
}

bool usp_sandbox_is_tailored(void) {
    return early_are_tailored || has_missed_filter();
}

static bool must_only_print(void) {
    return (crash_flags() & USP_CRASH_DISTRUST_SECCOMP) || has_missed_filter() ||
           (early_may_forbid_children && !(crash_flags() & USP_CRASH_TRUST_SECCOMP));
}

void usp_sandbox_enter(void) {
    bool may_poll = !must_only_print() && !early_are_tailored;
    usp_calls_confine(may_poll ? &careful_printing : &printing);
}

/* Runs in a child. `next` is shared, and stays at the call that kills the child. */
static _Noreturn void try_calls(volatile size_t *next, bool may_forgo_core) {
    if (may_forgo_core)
        USP_CALL(SYS_prctl, PR_SET_DUMPABLE, 0);
    for (; *next < all_calls.count; ++*next) {
        long number = all_calls.numbers[*next];
        USP_CALL(number, number == SYS_socketpair ? AF_UNIX : -1, -1, -1, -1, -1, -1);
    }
    for (;;)
        syscall(SYS_exit_group, 0);
}

/* Lists the harmless calls. A child has the same filters, so it can find out which calls are
 * fatal. */
static bool rehearse(usp_call_list *harmless) {
    volatile size_t *next = usp_call_map(sizeof *next, MAP_SHARED);
    if (!next)
        return false;
    long children[USP_MAX_LISTED_CALLS];
    size_t child_count = 0;
    *harmless = (usp_call_list)CALL_LIST(SYS_clone);
    for (size_t first = 0; first < all_calls.count; first = ++*next) {
        long child = USP_CALL(SYS_clone, CLONE_VFORK | SIGCHLD);
        if (child == 0)
            try_calls(next, first == 0 || usp_call_is_listed(harmless, SYS_prctl));
        if (child < 0)
            return false;
        children[child_count++] = child;
        for (size_t i = first; i < *next; i++)
            harmless->numbers[harmless->count++] = all_calls.numbers[i];
    }
    usp_calls_confine(harmless);
    for (size_t i = 0; i < child_count; i++)
        USP_CALL(SYS_wait4, children[i]);
    usp_call_unmap((void *)next, sizeof *next);
    return true;
}

static bool has_gained_unknown_filter(void) {
    uint64_t expected = early_count + known_count;
    filter_status own;
    if (expected == 0)
        return least_filter_count() > 0;
    return read_status("/proc/thread-self/status", &own) && own.count > expected;
}

/* NULL stands for all calls. */
static const usp_call_list *find_safe_calls(void) {
    if (must_only_print())
        return &printing;
    if (crash_flags() & USP_CRASH_TRUST_SECCOMP)
        return NULL;
    if (has_gained_unknown_filter())
        return &printing;
    if (early_count == 0)
        return NULL;
    return rehearse(&rehearsed_calls) ? &rehearsed_calls : &printing;
}

bool usp_sandbox_explore(void) {
    usp_calls_confine(NULL);
    const usp_call_list *calls = find_safe_calls();
    has_filter = calls || known_count > 0;
    explored_calls = calls;
    usp_calls_confine(calls);
    return calls != &printing;
}

void usp_sandbox_permit_raising(void) {
    const usp_call_list *calls = explored_calls;
    usp_calls_confine(calls == &printing ? &raising : calls);
}

bool usp_sandbox_has_filter(void) {
    return has_filter;
}
