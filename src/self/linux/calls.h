/* The system calls of a walk and of the crash handler. A seccomp filter may end the process for a
 * call that the program itself would never have made, so each call is first checked against what is
 * known of the filters. Async-signal-safe; keeps errno; no call is a cancellation point. */
#ifndef USP_SELF_LINUX_CALLS_H
#define USP_SELF_LINUX_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* glibc would allocate other kinds of thread-local storage on first use. musl never does, and
 * refuses this kind in a library that is opened later. */
#ifdef __GLIBC__
#define USP_HANDLER_SAFE __attribute__((tls_model("initial-exec")))
#else
#define USP_HANDLER_SAFE
#endif

/* CPUs differ in which form of these calls they have. */
#ifdef SYS_poll
#define USP_SYS_POLL SYS_poll
#else
#define USP_SYS_POLL SYS_ppoll
#endif
#ifdef SYS_mmap2
#define USP_SYS_MMAP SYS_mmap2
#else
#define USP_SYS_MMAP SYS_mmap
#endif

enum {
    USP_CALL_ARGUMENT_COUNT = 6,
    USP_MAX_LISTED_CALLS = 40,
    USP_KERNEL_SIGSET_SIZE = 8,
};

typedef struct usp_system_call {
    long number;
    long arguments[USP_CALL_ARGUMENT_COUNT];
} usp_system_call;

typedef struct usp_call_list {
    size_t count;
    long numbers[USP_MAX_LISTED_CALLS];
} usp_call_list;

bool usp_call_is_listed(const usp_call_list *list, long number);

/* Limits the calling thread to the listed calls, or frees it if `list` is NULL. Returns the list
 * that held before. */
const usp_call_list *usp_calls_confine(const usp_call_list *list);

/* From now on a call is made only if `judge` approves of it. */
typedef bool usp_call_judge_fn(const usp_system_call *call);
void usp_calls_set_judge(usp_call_judge_fn *judge);

bool usp_call_is_permitted(const usp_system_call *call);
/* Returns a negated error number on failure: -EPERM if the call is not permitted. */
long usp_call_make(const usp_system_call *call);

/* Each macro takes a call's number, and at least one argument. The arguments are longs. */
#define USP_CALL(number, ...) usp_call_make(&(usp_system_call){(number), {__VA_ARGS__}})
#define USP_MAY_CALL(number, ...) usp_call_is_permitted(&(usp_system_call){(number), {__VA_ARGS__}})

/* Each id is 0 if the call that gives it is not permitted. */
long usp_call_process_id(void);
long usp_call_thread_id(void);

/* Adds O_CLOEXEC. A file that is created is for its owner only. */
long usp_call_open(const char *path, int flags);
void usp_call_close(long descriptor);
/* As poll, for one descriptor. With a negative descriptor it only sleeps. */
long usp_call_poll(long descriptor, short events, int timeout_ms);
/* Zeroed memory that can be read and written, or NULL. `flags` has MAP_PRIVATE or MAP_SHARED. */
void *usp_call_map(size_t size, int flags);
void usp_call_unmap(void *block, size_t size);

#endif
