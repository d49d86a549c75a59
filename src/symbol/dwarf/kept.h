/* A file's entry in the disk cache: its decompressed sections, and perhaps its indexes. */
#ifndef USP_SYMBOL_DWARF_KEPT_H
#define USP_SYMBOL_DWARF_KEPT_H

#include "format/dwarf/unit.h"
#include "module/disk_cache.h"
#include "module/module.h"

/* symbol/dwarf/kept_index.h says what these hold. There are homes but no tables if the file could
 * not be indexed, and neither if that has not been tried. */
typedef struct usp_dwarf_kept_index {
    usp_bytes homes, tables, unit_offsets;
} usp_dwarf_kept_index;

/* All zero stands for a file that has nothing worth keeping. The struct must not move, since the
 * writer's thread points to it. */
typedef struct usp_dwarf_kept {
    usp_cache_request request;
    uint64_t size_of_sections;
    usp_mapped_file *file; /* NULL unless the entry was found */
    usp_disk_entry entry;  /* the first parts are the sections that are compressed, by number */
    usp_task writer;
} usp_dwarf_kept;

/* Looks for the entry of a binary whose compressed sections expand to `size_of_sections`. */
void usp_dwarf_kept_find(usp_dwarf_kept *kept, usp_module *module, const usp_binary *binary,
                         bool is_split, uint64_t size_of_sections);
void usp_dwarf_kept_deinit(usp_dwarf_kept *kept);

usp_dwarf_kept_index usp_dwarf_kept_index_of(const usp_dwarf_kept *kept);

/* Whether a glance should make the entry with its index. That takes longer than anything else that
 * one look-up does, so it is left until a second run asks about the same file. */
bool usp_dwarf_kept_wants_index(const usp_dwarf_kept *kept);

/* Each of these two does nothing unless all the sections are in `entry`. */

/* Stores the sections, if they are not from the cache, while the look-ups go on. Very large ones
 * are also left until a second run, as are those that are read beside a running program. */
void usp_dwarf_kept_start_storing(usp_dwarf_kept *kept);
/* An empty index records that the file cannot have one. */
void usp_dwarf_kept_store_with_index(const usp_dwarf_kept *kept, usp_dwarf_kept_index index);

#endif
