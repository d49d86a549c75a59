/* Finding a file for a module. The context's locator proposes paths; a file is taken only if it
 * can play the role and its identity does not differ. */
#ifndef USP_MODULE_SEARCH_H
#define USP_MODULE_SEARCH_H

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

    const char *const *hints; /* paths of this machine to try first */
    size_t hint_count;
    bool is_local_only; /* no server is asked */
} usp_file_request;

typedef struct usp_attempt {
    const char *path; /* or URL */
    usp_status status;
} usp_attempt;

typedef struct usp_search {
    usp_binary *found; /* owned; NULL if none */
    bool is_verified;  /* else only its name speaks for it */
    usp_error problem; /* the most telling reason why none was taken */
    bool has_warned;   /* the context's listener hears of such reasons, so do not repeat it */
    USP_VECTOR(usp_attempt) attempts;
    usp_arena paths;
} usp_search;

/* Always fills `search`, which the caller then ends with usp_search_deinit. */
void usp_search_run(usp_search *search, usp_context *context, const usp_file_request *request);
void usp_search_deinit(usp_search *search);

/* For locators. */

/* Returns true once it has taken the file, which ends the search. */
typedef bool usp_offer_fn(void *state, const char *path);

/* A search that is under way. */
typedef struct usp_searcher {
    usp_context *context;
    const usp_file_request *request;
    usp_search *search;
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

typedef enum usp_evidence {
    USP_EVIDENCE_NAME,     /* the path was made for this module: enough, if no identity differs */
    USP_EVIDENCE_IDENTITY, /* the path is a guess, so the identity must be the same */
} usp_evidence;

/* Returns true once a file has been taken, which ends the search. */
bool usp_searcher_offer(const usp_searcher *searcher, const char *path, usp_evidence needed);
/* Whether a file is whole and proves to be the one. Errors name `origin`; `err` is not NULL. */
usp_status usp_searcher_judge(const usp_searcher *searcher, const char *path, const char *origin,
                              usp_error *err);
/* Records a failure at a place that is not a file to offer. */
void usp_searcher_note(const usp_searcher *searcher, const char *place, const usp_error *failure);

/* An error that shows both identities. */
usp_status usp_fail_other_build(const usp_identity *wanted, const usp_identity *found,
                                usp_error *err);

#endif
