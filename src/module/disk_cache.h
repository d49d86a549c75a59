/* Keeps what is costly to derive from a binary on disk, for later runs. An entry belongs to one
 * version of one file, and appears whole or not at all, so processes share the folder without
 * locks. Nothing here fails: whatever goes wrong, the caller derives the data again. Thread-safe.
 */
#ifndef USP_MODULE_DISK_CACHE_H
#define USP_MODULE_DISK_CACHE_H

#include "format/disk_entry.h"
#include "module/binary.h"

typedef struct usp_disk_cache {
    char *folder; /* NULL if there is no cache */
    uint64_t size_limit;
    /* a thread has stored an entry; only destroying its module awaits it */
    atomic_bool has_had_writers;
} usp_disk_cache;

/* What an entry holds. The numbers are stored, so a new kind goes at the end. */
typedef enum usp_cache_kind {
    USP_CACHE_DWARF,
    USP_CACHE_SPLIT_DWARF,
} usp_cache_kind;

typedef struct usp_cache_request {
    usp_disk_cache *cache;
    const usp_binary *binary;
    usp_cache_kind kind;
} usp_cache_request;

/* The file that `entry` borrows from, which the caller releases; NULL if there is no sound one. */
usp_mapped_file *usp_disk_cache_find(const usp_cache_request *request, usp_disk_entry *entry);

/* Stores the entry's parts, and removes the least recently used entries to stay within the limit.
 * False if it was not stored. */
bool usp_disk_cache_keep(const usp_cache_request *request, usp_disk_entry entry);

/* For a caller that can do without an entry of `size` bytes this once. Notes that the entry was
 * wanted, and says whether an earlier run wanted it too, in which case it is worth making. */
bool usp_disk_cache_is_wanted_again(const usp_cache_request *request, uint64_t size);
/* Whether usp_disk_cache_is_wanted_again has told this run to do without the entry. */
static inline bool usp_disk_cache_is_put_off(const usp_cache_request *request) {
    return request->binary->file->is_new_to_disk_cache;
}

#endif
