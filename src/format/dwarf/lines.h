/* Line tables, DWARF 2 to 5. Specification: DWARF 5, section 6.2.
 * Rows are not kept. One pass over the program notes its state every few rows, and a look-up runs
 * it again from the nearest note, which takes a tenth of the memory and little more time. */
#ifndef USP_FORMAT_DWARF_LINES_H
#define USP_FORMAT_DWARF_LINES_H

#include "base/range_index.h"
#include "format/dwarf/line_header.h"

/* Where an inlined call is made. */
static inline usp_dwarf_position usp_dwarf_call_position(const usp_dwarf_entry *entry) {
    return (usp_dwarf_position){
        (uint32_t)usp_dwarf_number(entry, USP_DWARF_AT_CALL_FILE, UINT32_MAX),
        (uint32_t)usp_dwarf_number(entry, USP_DWARF_AT_CALL_LINE, 0),
        (uint32_t)usp_dwarf_number(entry, USP_DWARF_AT_CALL_COLUMN, 0),
    };
}

typedef struct usp_dwarf_line_note {
    uint32_t resume_at; /* from the start of the program */
    usp_dwarf_position position;
} usp_dwarf_line_note;

typedef struct usp_dwarf_lines {
    usp_dwarf_line_header header;
    usp_range_index ranges; /* to notes */
    USP_VECTOR(usp_dwarf_line_note) notes;
} usp_dwarf_lines;

/* Fills a zeroed table with the unit's live sequences. False when memory runs out. */
bool usp_dwarf_lines_read(usp_dwarf_lines *lines, const usp_dwarf_unit *unit,
                          const usp_allocator *allocator);
void usp_dwarf_lines_deinit(usp_dwarf_lines *lines, const usp_allocator *allocator);

typedef enum usp_dwarf_coverage {
    USP_DWARF_IN_NO_SEQUENCE,
    USP_DWARF_IN_ONE_SEQUENCE,
    USP_DWARF_IN_SEVERAL_SEQUENCES,
} usp_dwarf_coverage;

/* Lowers `*valid_until` to where the answer may change, also when there is none. */
usp_dwarf_coverage usp_dwarf_lines_find(const usp_dwarf_lines *lines, uint64_t address,
                                        usp_dwarf_position *position, uint64_t *valid_until);

/* Where a search has got to in a table. Start one zeroed. */
typedef struct usp_dwarf_line_trail {
    const usp_dwarf_lines *lines;
    uint64_t address, end; /* the latest that was asked for, and where the search would differ */
    usp_dwarf_coverage coverage;
    usp_dwarf_position position;

    /* The state of the line machine, which is one row ahead of `position`. */
    bool has_next;
    uint64_t next_address;
    usp_dwarf_position next_position;
    uint32_t operation;
    size_t resume_at;
} usp_dwarf_line_trail;

/* A fast path that equals usp_dwarf_lines_find, and goes on from the previous address if it can. */
usp_dwarf_coverage usp_dwarf_lines_follow(usp_dwarf_line_trail *trail, const usp_dwarf_lines *lines,
                                          uint64_t address, usp_dwarf_position *position,
                                          uint64_t *valid_until);

/* Where a linker has folded functions into one, each of them still has its sequence there. This
 * finds `address` in the sequence that starts at `start`, and soonest after the line `declared`.
 * False, with `position` unchanged, unless several sequences start there. */
bool usp_dwarf_lines_find_folded(const usp_dwarf_lines *lines, uint64_t start,
                                 usp_dwarf_position declared, uint64_t address,
                                 usp_dwarf_position *position, uint64_t *valid_until);

typedef USP_VECTOR(uint64_t) usp_dwarf_addresses;

/* Adds the start of each live sequence of every table in .debug_line. False when memory runs out.
 */
bool usp_dwarf_list_sequences(const usp_dwarf_sections *sections, uint8_t address_size,
                              const usp_allocator *allocator, usp_dwarf_addresses *starts);

#endif
