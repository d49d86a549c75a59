/* Gets a binary's DWARF sections ready to be read. Those that are compressed come from the disk
 * cache, or else are decompressed on several threads and then stored there. */
#ifndef USP_SYMBOL_DWARF_SECTIONS_H
#define USP_SYMBOL_DWARF_SECTIONS_H

#include "symbol/dwarf/file.h"

/* Takes the binary's ordinary sections, or those of split units. */
bool usp_dwarf_file_load(usp_dwarf_file *file, bool is_split);

/* The same in steps, for a caller that may need only the start of .debug_info. */

typedef struct usp_dwarf_loaded_section {
    usp_stored_section stored;
    bool is_loaded;
    usp_bytes bytes;
    usp_error error;
} usp_dwarf_loaded_section;

typedef struct usp_dwarf_loader {
    usp_dwarf_file *file;
    bool is_split;
    /* Set by usp_dwarf_loader_finish: .debug_info is compressed, and large enough to be taken in
     * part. */
    bool has_large_info;
    usp_dwarf_loaded_section sections[USP_DEBUG_SECTION_COUNT];
} usp_dwarf_loader;

void usp_dwarf_loader_init(usp_dwarf_loader *loader, usp_dwarf_file *file, bool is_split);
/* One section ahead of the others; empty if it is absent or damaged. */
usp_bytes usp_dwarf_loader_section(usp_dwarf_loader *loader, usp_dwarf_section which);
/* Gives the file its sections. A compressed .debug_info may end after `info_size` bytes. This
 * stores nothing in the disk cache. */
bool usp_dwarf_loader_finish(usp_dwarf_loader *loader, uint64_t info_size);

#endif
