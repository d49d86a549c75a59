/* The cache of mapped files: one mapping for each version of each file, however many modules and
 * paths lead to it. Thread-safe. Names and sections borrow from a mapping, so it goes only with
 * its last reference. */
#ifndef USP_MODULE_MAPPED_FILE_H
#define USP_MODULE_MAPPED_FILE_H

#include "base/map.h"
#include "os/reach.h"
#include "os/thread.h"

#include <stdatomic.h>

typedef struct usp_file_cache {
    const usp_allocator *allocator;
    bool reads_files; /* instead of mapping them */
    /* The bytes of DWARF that may be open at once, and the most that any section may expand to; 0
     * for no limit. Set it before any file is opened. */
    size_t debug_data_limit;
    atomic_size_t debug_data_size;
    usp_mutex lock;
    struct usp_mapped_file *files;
    usp_map by_stamp; /* by the stamp's hash; a file that is missing here is just mapped again */
} usp_file_cache;

typedef struct usp_mapped_file {
    usp_bytes bytes;
    usp_file_stamp stamp;
    int64_t changed_ns; /* as in usp_custody; 0 if it is not known, or the bytes are of no file */
    bool has_generation;
    uint32_t generation;
    /* it was this run that first wanted a disk cache entry for it */
    atomic_bool is_new_to_disk_cache;

    /* The rest is the cache's own. */
    usp_file_cache *cache;
    struct usp_mapped_file *next, **link;
    size_t references;
    bool is_mapped; /* else `bytes` is allocated */
    atomic_bool was_cut_short;
    _Atomic uint64_t first_page_hash; /* 0 if it was not taken */
    char path[];                      /* the first that it was opened by */
} usp_mapped_file;

void usp_file_cache_init(usp_file_cache *cache, const usp_allocator *allocator, bool reads_files);
void usp_file_cache_deinit(usp_file_cache *cache);

/* Regular files only. Errors leave the subject to the caller. */
usp_status usp_mapped_file_open(usp_file_cache *cache, const char *path, usp_mapped_file **file,
                                usp_error *err);
/* The same within the limits of `reach`, which may be NULL. */
usp_status usp_mapped_file_open_within(usp_file_cache *cache, const usp_reach *reach,
                                       const char *path, usp_mapped_file **file, usp_error *err);
/* The same for a file that is open already, and stays so. */
usp_status usp_mapped_file_open_handle(usp_file_cache *cache, const char *name, usp_file handle,
                                       usp_mapped_file **file, usp_error *err);
/* The same for a regular file that is used once. If it is small it is read from its start, which
 * takes less time than mapping it does, above all in several threads. */
usp_status usp_mapped_file_open_briefly(usp_file_cache *cache, const char *name, usp_file handle,
                                        const usp_file_stamp *stamp, usp_mapped_file **file,
                                        usp_error *err);
/* Takes over `block`, which came from the cache's allocator, even on failure. */
usp_status usp_mapped_file_adopt(usp_file_cache *cache, const char *name, void *block, size_t size,
                                 usp_mapped_file **file, usp_error *err);
usp_mapped_file *usp_mapped_file_retain(usp_mapped_file *file);
void usp_mapped_file_release(usp_mapped_file *file);

/* Gives back the memory behind a part of the file, which stays readable. */
void usp_mapped_file_drop_pages(const usp_mapped_file *file, usp_bytes part);
/* The same for all of every file. */
void usp_file_cache_drop_pages(usp_file_cache *cache);

/* Whether the file was overwritten in place, or cut short, after it was mapped. A mapping shows
 * such changes, so nothing that was read from it can be trusted any more. */
bool usp_mapped_file_has_changed(usp_mapped_file *file);
/* Makes the error for a file that has changed, with the file's path. */
usp_status usp_fail_changed_file(const usp_mapped_file *file, usp_error *err);

/* For the handler of a SIGBUS at `address`: the file that is mapped there, or NULL. The file counts
 * as changed from then on. */
const usp_mapped_file *usp_file_cache_note_fault(usp_file_cache *cache, const void *address);

#endif
