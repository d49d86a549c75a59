/* What every source yields: samples, and a measure that says what their values mean. */
#ifndef USP_SOURCE_SAMPLE_H
#define USP_SOURCE_SAMPLE_H

#include "stack/mixer.h"

enum { USP_SAMPLE_BATCH = 64, USP_MAX_COLUMNS = 7 };

/* One kind of value, in pprof's words, such as "cpu" and "nanoseconds". */
typedef struct usp_column {
    const char *type, *unit;
    /* The column counts calls, so a value belongs to the function that was called, even where that
     * function starts with inlined code. */
    bool counts_calls;
} usp_column;

#define USP_SAMPLES_COLUMN ((usp_column){"samples", "count", false})

/* What a source's samples measure. It lasts as long as the source. Its columns are fixed from the
 * first sample on; its strings may be settled later. */
typedef struct usp_measure {
    const char *event; /* such as "cpu-clock" */
    const char *noun;  /* for what a sample's `count` counts: "sample", or "instruction" */
    /* Of several measures that have samples, a profile is made of the one with the lowest rank. */
    uint32_t rank;
    usp_column columns[USP_MAX_COLUMNS];
    size_t column_count;
    size_t main_column;   /* a stack's weight, for the outputs that show only one value */
    uint64_t interval_ns; /* between samples, as planned; 0 if they do not come by time */
    /* The main column stays the weight even if all samples weigh the same. */
    bool is_always_weighed;
    bool has_times;
    bool excludes_kernel;
} usp_measure;

/* A fact about a sample that is no frame, such as "state" and "waiting". */
typedef struct usp_label {
    const char *key, *value;
} usp_label;

/* The keys of the labels that say where a process runs. */
#define USP_CGROUP_LABEL "cgroup"
#define USP_UNIT_LABEL "unit"
#define USP_POD_LABEL "pod"
#define USP_CONTAINER_LABEL "container"

/* A thread as the kernel caught it. The stack is yet to be walked. */
typedef struct usp_thread_state {
    const usp_address_space *space;
    usp_jit *jit;
    usp_mixed_thread mixed;
    usp_kernel_code *kernel;
    usp_cpu machine;    /* the kernel's CPU; USP_CPU_UNKNOWN if it is not known */
    uint32_t processor; /* the number of the sampled CPU, if the event records it */
    uint64_t cgroup;    /* its id, or 0 */

    uint64_t pc; /* where the sample was taken */
    bool is_in_kernel;
    bool is_foreign; /* in a virtual machine or a hypervisor, whose code we do not know */
    /* As in a thread of the kernel's own, or a process that is between two programs. */
    bool has_no_user_stack;
    /* `pc` is in user space and has just run, so the other registers are from after it. */
    bool is_precise;

    /* The kernel's own walks: 64-bit little-endian addresses, innermost first. */
    bool chains_point_at_calls; /* rather than hold return addresses */
    usp_bytes kernel_chain, user_chain;
    /* The calls that the CPU remembers as not yet returned from, innermost first. Each is three
     * 64-bit words: the address of the call, its target, and flags. */
    usp_bytes open_calls;

    bool has_registers; /* those of user space */
    usp_memory memory;
    usp_registers registers;
} usp_thread_state;

typedef struct usp_sample {
    const usp_measure *measure;
    /* The names and the labels do not change. They last as long as the source, or until the end of
     * the period if the source has periods. */
    uint32_t pid, tid;
    const char *process_name;
    const char *thread_name; /* NULL if it is not known */
    const usp_label *labels;
    size_t label_count;

    uint64_t time;       /* in nanoseconds, on the source's own clock */
    uint64_t stack_time; /* when the stack was read, if `time` is only when that was due; else 0 */
    /* How many samples this one stands for, one interval apart from `time` on. It is 0 for a mere
     * correction of earlier values, as when a block of memory is freed. */
    uint64_t count;
    uint64_t cpu_ns; /* the thread's CPU time in those samples; 0 if it is not known */
    /* The totals for all of `count`. They add up modulo 2^64, so a correction may be negative. */
    uint64_t values[USP_MAX_COLUMNS];

    bool is_walked; /* if so `stack` is set, and otherwise `state` */
    usp_stack stack;
    usp_thread_state state;
} usp_sample;

typedef struct usp_sample_sink {
    /* Takes at most USP_SAMPLE_BATCH samples, which are borrowed for the call and may be
     * changed. */
    usp_status (*consume)(void *state, usp_sample *samples, size_t count, usp_error *err);
    /* Returns once no thread reads the owners of earlier samples, so that the source may change an
     * owner that is not thread-safe. May be NULL. */
    void (*settle)(void *state);
    /* Tells of a stack whose samples will come much later, so that its symbols can be prepared.
     * False when memory runs out. May be NULL. */
    bool (*expect)(void *state, const usp_stack *stack);
    void *state;
} usp_sample_sink;

static inline usp_status usp_sample_sink_take(const usp_sample_sink *sink, usp_sample *sample,
                                              usp_error *err) {
    return sink->consume(sink->state, sample, 1, err);
}

#endif
