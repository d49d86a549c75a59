/* What a context asks its locator for, and how the locator answers. locate/ supplies the locator.
 */
#ifndef USP_MODULE_LOCATOR_H
#define USP_MODULE_LOCATOR_H

#include "module/binary.h"

#include <unspool/module.h>

/* The file that a process had mapped, for inputs that record no identity. */
typedef struct usp_file_origin {
    uint64_t device, inode; /* known if the inode is not 0 */
    uint32_t generation;    /* known if not 0 */
} usp_file_origin;

typedef struct usp_file_request {
    usp_role role;
    usp_cpu cpu;
    usp_identity identity;
    const char *path;       /* of the module, as the input records it */
    const char *debug_name; /* as the input or the binary records it, or NULL */
    const usp_binary *code; /* the module's binary, if it has been found */
    usp_file_origin origin; /* applies to the file at `path` */

    const char *own_root;   /* as in the module's spec */
    const usp_reach *reach; /* likewise; may be NULL */

    const char *const *hints; /* paths of this machine to try first */
    size_t hint_count;
    bool is_only_in_own_root; /* nothing else is tried */
    bool is_local_only;       /* no server is asked */
    bool is_only_in_sysroot;  /* only `path` under the sysroot is tried, if there is a sysroot */
} usp_file_request;

/* Returns true once it has taken the file, which ends the search. */
typedef bool usp_offer_fn(void *state, const char *path);

/* A search that is under way. */
typedef struct usp_searcher {
    usp_context *context;
    const usp_file_request *request;
    struct usp_search *search;
    usp_offer_fn *offer; /* if set, it judges the files, and there is no `search` */
    void *offer_state;
} usp_searcher;

typedef struct usp_locator {
    void (*find)(void *state, const usp_searcher *searcher);
    /* For files that the caller judges itself, such as those that are not binaries. */
    void (*propose)(void *state, const usp_file_request *request, usp_offer_fn *offer,
                    void *offer_state);
    void *state;
} usp_locator;

#endif
