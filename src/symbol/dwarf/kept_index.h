/* A file's indexes in a form that the disk cache can keep: which unit is asked first for each
 * address, and the functions and lines of those units. With it a glance reads neither
 * .debug_aranges nor all of a unit. The structs are stored as they are in memory, so a change to
 * them, or to what is put in them, needs a new version of format/disk_entry.h. */
#ifndef USP_SYMBOL_DWARF_KEPT_INDEX_H
#define USP_SYMBOL_DWARF_KEPT_INDEX_H

#include "base/buffer.h"
#include "symbol/dwarf/file.h"

/* The unit for the addresses from `start` up to the next home's. */
typedef struct usp_dwarf_home {
    uint64_t start;
    uint64_t unit_offset;            /* USP_NO_OFFSET where there is no unit */
    uint64_t functions_at, lines_at; /* in the tables */
} usp_dwarf_home;

typedef struct usp_dwarf_index_writer {
    USP_VECTOR(usp_dwarf_home) homes;
    usp_buffer tables;
    USP_VECTOR(uint64_t) unit_offsets; /* of all units, for references between them */
} usp_dwarf_index_writer;

/* Indexes all of an open file, on all processors, into a zeroed writer. */
bool usp_dwarf_index_write(usp_dwarf_index_writer *writer, usp_dwarf_file *file);
usp_dwarf_kept_index usp_dwarf_index_written(const usp_dwarf_index_writer *writer);
void usp_dwarf_index_writer_deinit(usp_dwarf_index_writer *writer, const usp_allocator *allocator);

/* False if no unit claims the address. */
bool usp_dwarf_index_find_home(usp_dwarf_kept_index index, uint64_t address, usp_dwarf_home *home);
/* Gives a newly opened unit its functions and lines. What cannot be restored is built as usual. */
void usp_dwarf_index_restore(usp_dwarf_kept_index index, usp_dwarf_home home,
                             usp_dwarf_open_unit *unit);

#endif
