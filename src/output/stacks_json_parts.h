/* What the files that write stacks as JSON share. Specification: rust-minidump's json-schema.md, in
 * which any field may be null. Fields are never left out, since its users' scripts index them. */
#ifndef USP_OUTPUT_STACKS_JSON_PARTS_H
#define USP_OUTPUT_STACKS_JSON_PARTS_H

#include "output/json.h"
#include "snapshot/stacks.h"

typedef struct usp_stacks_json {
    usp_json *json;
    const usp_stacks *stacks;
    const usp_snapshot *snapshot;
} usp_stacks_json;

/* Each writes its members of the outermost object. */
void usp_stacks_json_put_crash(const usp_stacks_json *w);
void usp_stacks_json_put_threads(const usp_stacks_json *w);
void usp_stacks_json_put_details(const usp_stacks_json *w);

/* With as many digits as the process's addresses have. */
static inline void usp_stacks_json_address(const usp_stacks_json *w, const char *key,
                                           uint64_t value) {
    usp_json_hex(w->json, key, value, 2U * usp_cpu_word_size(w->snapshot->system.cpu));
}

static inline void usp_stacks_json_address_if(const usp_stacks_json *w, bool is_known,
                                              const char *key, uint64_t value) {
    if (is_known)
        usp_stacks_json_address(w, key, value);
    else
        usp_json_null(w->json, key);
}

/* The schema's "crashing thread" is the one that crashed, or else the one that asked for the dump.
 * USP_NO_THREAD if there is neither. */
static inline size_t usp_stacks_json_crashing_thread(const usp_snapshot *snapshot) {
    if (snapshot->crash.thread)
        return snapshot->crashed_thread;
    return snapshot->details.has_requesting_thread ? snapshot->details.requesting_thread
                                                   : USP_NO_THREAD;
}

#endif
