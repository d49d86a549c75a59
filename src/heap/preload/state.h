/* The state of the library that `record --alloc` preloads: for the program, for each process, and
 * for each thread. None of it comes from malloc. */
#ifndef USP_HEAP_PRELOAD_STATE_H
#define USP_HEAP_PRELOAD_STATE_H

#include "base/map.h"
#include "heap/preload/walk_memo.h"
#include "self/rule_cache.h"
#include "source/alloc/linux/protocol.h"

#include <spawn.h>
#include <unspool/walk.h>

#define USP_INTERNAL __attribute__((visibility("hidden")))

enum {
    USP_FILTER_SIZE = 1 << 20,
    USP_KNOWN_STACK_ROWS = 1 << 14,
    USP_KNOWN_STACK_WAYS = 4,
    USP_KNOWN_CODE_SIZE = 1024,
    USP_READABLE_PAGES_SIZE = 1024,
    USP_SIDE_STACK_SIZE = 256 << 10,
};

typedef int usp_spawn_fn(pid_t *, const char *, const posix_spawn_file_actions_t *,
                         const posix_spawnattr_t *, char *const *, char *const *);

/* The functions that the program would have called without us. */
typedef struct usp_next_functions {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    void *(*mmap)(void *, size_t, int, int, int, long);
    void *(*mmap64)(void *, size_t, int, int, int, int64_t);
    int (*munmap)(void *, size_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    int (*dlclose)(void *);
    pid_t (*fork)(void);
    int (*execve)(const char *, char *const *, char *const *);
    int (*execv)(const char *, char *const *);
    int (*execvp)(const char *, char *const *);
    int (*execvpe)(const char *, char *const *, char *const *);
    usp_spawn_fn *posix_spawn, *posix_spawnp;
} usp_next_functions;

typedef enum usp_process_stage {
    USP_PROCESS_NEW,
    USP_PROCESS_RECORDED,
    USP_PROCESS_LEFT_ALONE,
} usp_process_stage;

/* The kernel zeroes this in the child of any fork, so that the child starts as a new process. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart */
typedef struct usp_watched_process {
    /* The side stack comes first, so that an overflow of it damages none of the rest. */
    _Alignas(16) uint8_t side_stack[USP_SIDE_STACK_SIZE];

    /* The fields from here to `memo` are read without the lock. */
    _Atomic usp_process_stage stage;
    uint32_t pid; /* 0 until the process has joined, unless our fork has made it */
    atomic_bool has_language;
    _Atomic uint32_t shrink_count;  /* of the times that memory may have been unmapped */
    _Atomic uintptr_t latest_break; /* as sbrk gives it */
    _Alignas(64) _Atomic uint64_t known_stacks[USP_KNOWN_STACK_ROWS][USP_KNOWN_STACK_WAYS];
    _Atomic uint64_t readable_pages[USP_READABLE_PAGES_SIZE];
    usp_walk_memo memo;

    /* The lock guards the rest. */
    _Alignas(64) atomic_bool is_locked;
    _Atomic uint32_t wait_count; /* the lock's holder raises it while it waits for unspool */
    usp_alloc_ring *ring;
    int ring_id;
    _Atomic uint32_t *arrival; /* the ring's place in the lobby, until unspool has taken it */
    uint32_t written_count, read_count; /* private copies; `read_count` may lag behind the ring's */
    usp_map sampled_blocks;             /* by address */
    uint8_t filter_counts[USP_FILTER_SIZE]; /* blocks at each place; UINT8_MAX is never lowered */
    uint64_t known_code[USP_KNOWN_CODE_SIZE];
    usp_frame frames[USP_MAX_SENT_FRAMES];
} usp_watched_process;

typedef struct usp_watched_program {
    atomic_bool has_started;
    usp_lobby *lobby;
    usp_watched_process *process; /* NULL if nothing is recorded */
    uint64_t interval;
    /* The addresses of the library that has the next malloc; 0 if that is the C library. */
    uintptr_t allocator_start, allocator_end;
} usp_watched_program;

typedef struct usp_watched_thread {
    /* How many bytes may be allocated before the next sample. It stays 0 until usp_next is filled
     * in. */
    size_t bytes_left;
    size_t window_rest;  /* from that sample to the end of its window */
    uint64_t random;     /* 0 until the thread has its first window */
    uint32_t slow_count; /* of the allocations that `bytes_left` has not let pass */
    uint32_t sample_count;
    uint32_t pid, tid;
    volatile bool is_inside; /* our own code runs, or a signal has interrupted that */
    usp_frame_chain chain;
} usp_watched_thread;

extern USP_INTERNAL usp_next_functions usp_next;
extern USP_INTERNAL usp_watched_program usp_program;
extern USP_INTERNAL _Thread_local usp_watched_thread usp_thread
    __attribute__((tls_model("initial-exec")));

/* Lets free pass most blocks on without the lock. Each address has a place in this filter, and a
 * place's bit is set while some sampled block has that place. */
extern USP_INTERNAL _Atomic uint32_t usp_block_filter[USP_FILTER_SIZE / 32];

/* Neighbouring blocks have neighbouring places, so the filter takes little of the CPU's cache. */
static inline size_t usp_filter_place(const void *block) {
    return (uintptr_t)block / 16 % USP_FILTER_SIZE;
}

static inline bool usp_is_in_allocator(const void *code) {
    return (uintptr_t)code >= usp_program.allocator_start &&
           (uintptr_t)code < usp_program.allocator_end;
}

/* At so short an interval most blocks are sampled, and it is cheaper to report every free. */
static inline bool usp_reports_all_frees(void) {
    return usp_program.interval <= 256;
}

bool usp_start_slowly(void);

/* Fills in usp_next and finds the lobby. The hooks call it, since other libraries allocate before
 * our constructor has run. False only if dlsym itself allocates before the next malloc is known.
 * Keeps errno. */
static inline bool usp_start(void) {
    return atomic_load_explicit(&usp_program.has_started, memory_order_acquire) ||
           usp_start_slowly();
}

/* Zeroed memory that is not recorded. NULL if there is none. */
void *usp_map_own_memory(size_t size);

#endif
