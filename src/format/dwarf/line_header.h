/* The header of a line table, and the paths of its files. Specification: DWARF 5, section 6.2.4. */
#ifndef USP_FORMAT_DWARF_LINE_HEADER_H
#define USP_FORMAT_DWARF_LINE_HEADER_H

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
    bool has_common_opcodes;     /* all those that the machine's fast path knows */
    uint32_t line_range_inverse; /* multiplying a byte by this divides it, in 16.16 fixed point */
    usp_bytes operand_counts;    /* of the standard opcodes, from 1 */

    /* Both lists are indexed by the numbers that the program and the entries use, whatever the
     * version. Directory 0 is that of the compilation. */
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

#endif
