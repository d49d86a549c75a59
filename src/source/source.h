/* A source of samples, of any kind. Each kind is one usp_source_kind, which hands samples to a sink
 * in its own units, and gives an account of what it missed. The order of calls is: create, poll
 * until satisfied, stop, read the account, destroy. */
#ifndef USP_SOURCE_SOURCE_H
#define USP_SOURCE_SOURCE_H

#include "source/account.h"

#define USP_LARGEST_STACK_COPY 65528

enum { USP_LONGEST_ALLOC_INTERVAL = 1 << 30 };

/* A kind reads the fields that apply to it. Every pointer is borrowed, for as long as the source
 * lives. */
typedef struct usp_source_options {
    usp_context *context;
    usp_sample_sink sink;
    const char *event; /* the user's name for what to sample or count; NULL for the default */

    /* For running processes, each of which is followed with its descendants. */
    const uint32_t *pids;
    size_t pid_count;
    bool waits_for_exec; /* the one process is a child of ours that has yet to start its program */
    uint32_t frequency;  /* in Hz */
    /* The user chose the frequency. If not, threads that must be stopped get a lower one. */
    bool is_frequency_chosen;
    uint32_t stack_size; /* bytes to copy with each sample; 0 suits it to the buffers */
    usp_frame_choice frames;
    bool forgoes_bpf;

    /* For the continuous source, in place of `pids`. */
    const char *cgroup; /* a folder, whose processes and child cgroups are followed */
    bool is_machine_wide;

    /* For the allocations of a command. */
    const char *command;     /* the command's name */
    uint32_t alloc_interval; /* in bytes, at most USP_LONGEST_ALLOC_INTERVAL */
    usp_bytes alloc_library; /* the contents of the library that the command is to preload */

    /* For a recording. */
    const char *path;        /* "-" is standard input */
    struct usp_input *input; /* `path`, if the caller has opened it; else NULL */
    const char *kallsyms;    /* the recorded kernel's names, or NULL */

    const struct usp_guest_options *guest; /* for a WebAssembly guest */
} usp_source_options;

typedef struct usp_source usp_source;

typedef struct usp_source_kind {
    size_t size; /* of the kind's own struct, which starts with a usp_source */

    /* Gets a zeroed struct with its usp_source filled in. */
    usp_status (*start)(usp_source *source, usp_error *err);
    /* Waits a short while at most, less if a signal arrives, and delivers what there is.
     * `has_ended` says whether nothing is left to follow. */
    usp_status (*poll)(usp_source *source, bool *has_ended, usp_error *err);
    /* Stops sampling, delivers the rest and completes the account. Runs after a failed poll too. A
     * kind that has periods does not complete the account here: the caller ends one last period for
     * that. */
    usp_status (*stop)(usp_source *source, usp_error *err);
    /* Delivers what there is and completes the account, as `stop` does, but goes on sampling. The
     * next account covers the time from then on. NULL unless the kind has periods. */
    usp_status (*end_period)(usp_source *source, usp_error *err);
    /* Runs after a failed start too. */
    void (*deinit)(usp_source *source);

    /* Whether this machine denies us the kind altogether. May be NULL. */
    bool (*is_forbidden)(void);
} usp_source_kind;

struct usp_source {
    const usp_source_kind *kind;
    usp_source_options options;
    usp_account account;
    bool is_hurried; /* the caller sets this for a poll that should not wait */
    /* The running processes that the source follows, or NULL if it keeps no such list. */
    struct usp_processes *processes;
    /* What a command's environment needs, each as NAME=VALUE, up to a NULL. May itself be NULL. */
    const char *const *settings;
};

/* The table of sources. A perf recording gives either samples or a processor trace's counts. The
 * other kinds are built for Linux only. */
extern const usp_source_kind usp_source_perf_events, usp_source_continuous, usp_source_wall_clock,
    usp_source_off_cpu, usp_source_allocations, usp_source_recording, usp_source_guest;

usp_status usp_source_create(const usp_source_kind *kind, const usp_source_options *options,
                             usp_source **source, usp_error *err);
void usp_source_destroy(usp_source *source);

static inline usp_status usp_source_poll(usp_source *source, bool *has_ended, usp_error *err) {
    return source->kind->poll(source, has_ended, err);
}

usp_status usp_source_stop(usp_source *source, usp_error *err);

/* Hands over the account so far, which the caller deinitialises after a failure too, and starts
 * another. The names and labels of the samples so far are then no longer valid. */
usp_status usp_source_end_period(usp_source *source, usp_account *ended, usp_error *err);

/* Polls the source until it has ended, and stops it. */
usp_status usp_source_drain(usp_source *source, usp_error *err);

static inline const usp_allocator *usp_source_allocator(const usp_source *source) {
    return source->account.text.allocator;
}

#endif
