/* What `unspool stack` and `unspool triage` find: the named stacks of a snapshot, with the cause
 * and signature of its crash; and many crashes, grouped by their signatures. */
#ifndef UNSPOOL_STACKS_H
#define UNSPOOL_STACKS_H

#include <stdio.h>
#include <unspool/snapshot.h>
#include <unspool/trace.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum usp_output_form {
    USP_AS_TEXT,
    USP_AS_COLOURED_TEXT, /* for a terminal */
    USP_AS_JSON,
    USP_AS_HTML, /* only for an overview */
} usp_output_form;

/* All threads of one snapshot, walked and named. The snapshot must outlive them. They never change,
 * so any number of threads may use them at once. */
typedef struct usp_stacks usp_stacks;

enum {
    USP_STACKS_REGISTERS = 1 << 0, /* each frame of a trace has its registers */
    USP_STACKS_EXPLAIN = 1 << 1,   /* what is written says how each caller was sought */
};

typedef struct usp_stacks_options {
    uint32_t size;
    uint32_t flags;
    /* The most frames of one stack that are written, half of them from each end. With 0, text
     * leaves out only the middle of a very long stack. A trace always has all frames. */
    uint64_t max_written_frames;
} usp_stacks_options;

/* Searches for the files of each module that a frame is in. `options` may be NULL. */
USP_API usp_status usp_stacks_create(const usp_snapshot *snapshot,
                                     const usp_stacks_options *options, usp_stacks **stacks,
                                     usp_error *err);
USP_API void usp_stacks_destroy(usp_stacks *stacks);

/* These three return one line, which is borrowed from the stacks. */

/* Why the process crashed; NULL unless more is known than the crash's reason. */
USP_API const char *usp_stacks_cause(const usp_stacks *stacks);
/* Such as "abort in parse_header". Crashes from one bug share it. */
USP_API const char *usp_stacks_signature(const usp_stacks *stacks);
/* What the stacks lack, beyond the snapshot's own warnings; NULL past the last. */
USP_API const char *usp_stacks_warning(const usp_stacks *stacks, size_t index);

/* Makes a trace, which the caller destroys, of the snapshot's thread at `index`. If nothing was
 * saved to walk from, the trace has no frames, and a warning that says so. */
USP_API usp_status usp_stacks_trace(const usp_stacks *stacks, size_t index, usp_trace **trace,
                                    usp_error *err);

/* Writes what `unspool stack` prints. */
USP_API usp_status usp_stacks_write(const usp_stacks *stacks, usp_output_form form, FILE *out,
                                    usp_error *err);

/* Many snapshots, grouped by their signatures. The context must outlive it. It never changes once
 * it is made, and all that the calls below return is borrowed from it. */
typedef struct usp_overview usp_overview;

/* Reads the files at `paths`, and all that are below the folders among them. It works on all
 * processors, so an allocator of yours needs a lock. An input that cannot be used is no failure. */
USP_API usp_status usp_overview_create(usp_context *context, const char *const *paths, size_t count,
                                       usp_overview **overview, usp_error *err);
USP_API void usp_overview_destroy(usp_overview *overview);

/* The signature of the group at `index`, the largest group being first; NULL past the last. */
USP_API const char *usp_overview_signature(const usp_overview *overview, size_t index);
/* The path of one of a group's inputs; NULL past the last. */
USP_API const char *usp_overview_input(const usp_overview *overview, size_t group, size_t index);
/* One line for each input that could not be used; NULL past the last. */
USP_API const char *usp_overview_warning(const usp_overview *overview, size_t index);

/* Writes what `unspool triage` prints. */
USP_API usp_status usp_overview_write(const usp_overview *overview, usp_output_form form, FILE *out,
                                      usp_error *err);

#ifdef __cplusplus
}
#endif

#endif
