/* Line tables, DWARF 2 to 5. Specification: DWARF 5, section 6.2.
 * Rows are not kept. One pass over the program notes its state every few rows, and a look-up runs
 * it again from the nearest note, which takes a tenth of the memory and little more time. */
#ifndef USP_FORMAT_DWARF_LINES_H
#define USP_FORMAT_DWARF_LINES_H

#include "base/range_index.h"
#include "format/dwarf/unit.h"

typedef struct usp_dwarf_source_file {
    const char *name; /* may be NULL */
    uint64_t directory;
} usp_dwarf_source_file;

typedef struct usp_dwarf_line_header {
    size_t table_size; /* with its program */
    usp_cursor program;
    uint8_t address_size, instruction_size;
    uint8_t operations_per_instruction; /* more than 1 only on a VLIW machine */
    int8_t line_base;
    uint8_t line_range, opcode_base;
    uint32_t line_range_inverse; /* multiplying a byte by this divides it, in 16.16 fixed point */
    usp_bytes operand_counts;    /* of the standard opcodes, from 1 */

    /* Both by the numbers that the program and the entries use, whatever the version. Directory 0
     * is that of the compilation. */
    USP_VECTOR(usp_dwarf_source_file) directories, files;
    const char *unit_directory;
} usp_dwarf_line_header;

/* Fills a zeroed header. Damage leaves it with an empty program. False when memory runs out. */
bool usp_dwarf_line_header_read(usp_dwarf_line_header *header, const usp_dwarf_unit *unit,
                                const usp_allocator *allocator);
void usp_dwarf_line_header_deinit(usp_dwarf_line_header *header, const usp_allocator *allocator);

/* Adds the file that a DW_LNE_define_file instruction describes. False when memory runs out. */
bool usp_dwarf_line_header_define_file(usp_dwarf_line_header *header, usp_cursor operands,
                                       const usp_allocator *allocator);

/* The whole path of a file that has a name, for the caller to free. NULL when memory runs out. */
char *usp_dwarf_join_path(const usp_dwarf_line_header *header, const usp_dwarf_source_file *file,
                          const usp_allocator *allocator);

typedef struct usp_dwarf_position {
    uint32_t file, line, column;
} usp_dwarf_position;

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

    /* The machine, which is one row ahead. */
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
