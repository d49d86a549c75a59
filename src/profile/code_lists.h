/* Finds and reads the lists that name code which has no module: the kernel's, and each JIT's. */
#ifndef USP_PROFILE_CODE_LISTS_H
#define USP_PROFILE_CODE_LISTS_H

#include "profile/locations.h"
#include "source/perf/session.h"
#include "symbol/name_list.h"

typedef struct usp_code_lists {
    usp_context *context;
    usp_perf_session *session; /* says which kernel ran; NULL if no frame will be the kernel's */
    const char *kallsyms;      /* the user's file, or NULL */

    bool has_read_kernel_names;
    usp_name_list kernel_names;
    usp_map generated_names; /* by pid */
} usp_code_lists;

void usp_code_lists_init(usp_code_lists *lists, usp_context *context, usp_perf_session *session,
                         const char *kallsyms);
void usp_code_lists_deinit(usp_code_lists *lists);

/* `*name` is NULL if there is none, and valid until the next call. */
usp_status usp_code_lists_find(usp_code_lists *lists, const usp_region *region, uint64_t offset,
                               const char **name, usp_error *err);

#endif
