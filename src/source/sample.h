/* What every source of samples yields. */
#ifndef USP_SOURCE_SAMPLE_H
#define USP_SOURCE_SAMPLE_H

#include "module/address_space.h"

enum { USP_SAMPLE_BATCH = 64 };

/* A process as it was at the moment of a sample. Its strings last as long as the source. */
typedef struct usp_process {
    uint32_t pid;
    const char *name;
    const char *jit_dump; /* the path of the jitdump file that it announced, or NULL */
    usp_address_space *space;
} usp_process;

typedef struct usp_sample {
    const usp_process *process;
    uint32_t tid;
    const char *thread_name; /* NULL if it is not known; lasts as long as the source */
    uint64_t time;           /* in nanoseconds, from any start */
    size_t event;            /* an index into the recording's events */

    uint64_t pc; /* where it was taken */
    bool is_in_kernel;
    bool is_foreign; /* taken in a guest or a hypervisor, whose code we do not know */

    /* The kernel's own walks: 64-bit little-endian addresses, innermost first. */
    bool has_chains;
    bool chains_point_at_calls; /* rather than hold return addresses */
    usp_bytes kernel_chain, user_chain;

    bool has_registers; /* those of user space */
    usp_memory memory;
    usp_registers registers;
} usp_sample;

typedef struct usp_sample_sink {
    /* At most USP_SAMPLE_BATCH samples, in time order, borrowed for the call. */
    usp_status (*consume)(void *state, usp_sample *samples, size_t count, usp_error *err);
    void *state;
} usp_sample_sink;

#endif
