/* The folder of the disk cache. An entry is a file there, with a seal of the same stem beside it.
 */
#ifndef USP_MODULE_CACHE_FOLDER_H
#define USP_MODULE_CACHE_FOLDER_H

#include "base/alloc.h"

#define USP_CACHE_ENTRY_SUFFIX ".usp-entry"
#define USP_CACHE_SEAL_SUFFIX ".usp-seal"

/* What a file counts for against the limit: whole blocks, since seals are many and small. */
static inline uint64_t usp_cache_size_on_disk(uint64_t size) {
    enum { BLOCK_SIZE = 4096 };
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

/* Creates the folder if need be. False unless it is private, may be written to, and has room for a
 * file of `size` bytes with as much to spare, since a cache must not be what fills a disk. */
bool usp_cache_folder_prepare(const char *folder, uint64_t size);

/* Removes the least recently used entries until the rest fit the limit. It leaves alone the files
 * that are not the cache's. */
void usp_cache_folder_trim(const char *folder, uint64_t size_limit, const usp_allocator *allocator);

#endif
