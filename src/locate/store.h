/* Adds files to a store: a folder that has each binary and debug file under the keys by which
 * debuginfod's clients, Microsoft's and Breakpad's tools and unspool ask for it. Every file appears
 * whole or not at all, so a store can be read, and added to by others, at the same time. */
#ifndef USP_LOCATE_STORE_H
#define USP_LOCATE_STORE_H

#include "module/binary.h"

/* Hears of each key that a file has, and whether the store lacked it. */
typedef void usp_store_listener(void *context, const char *source, const char *key, bool is_added);

typedef struct usp_store {
    usp_file_cache *files;
    const char *folder;
    usp_store_listener *on_key;
    void *listener;
} usp_store;

/* Adds each image of the file at `path`. Of two files of one build, such as a binary before and
 * after stripping, a key keeps the larger. Errors name the file:
 *   USP_E_UNSUPPORTED  it is no linked binary or debug file
 *   USP_E_MISSING      it is absent, or has no identity to be filed by
 *   USP_E_MISMATCH     the store has another build under the same key */
usp_status usp_store_add(const usp_store *store, const char *path, usp_error *err);

#endif
