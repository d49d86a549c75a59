/* DWARF's attribute forms, each reduced to how it is stored and what its number means.
 * Specification: DWARF 5, section 7.5.6, the GNU extensions for split DWARF and dwz, and
 * LLVM's DW_FORM_LLVM_addrx_offset. */
#ifndef USP_FORMAT_DWARF_FORM_H
#define USP_FORMAT_DWARF_FORM_H

#include "base/cursor.h"

/* What the size of a form depends on. */
typedef struct usp_dwarf_encoding {
    uint8_t version, address_size, offset_size;
} usp_dwarf_encoding;

/* 1 to 8 stand for an integer of that many bytes. */
typedef enum usp_dwarf_storage {
    USP_DWARF_STORED_NOWHERE = 0,
    USP_DWARF_STORED_16_BYTES = 16,
    USP_DWARF_STORED_ULEB128, /* the first whose size varies */
    USP_DWARF_STORED_SLEB128,
    USP_DWARF_STORED_STRING,
    USP_DWARF_STORED_BLOCK,
    USP_DWARF_STORED_BLOCK1,
    USP_DWARF_STORED_BLOCK2,
    USP_DWARF_STORED_BLOCK4,
    USP_DWARF_STORED_INDEX_AND_OFFSET,
    USP_DWARF_STORED_INDIRECTLY,
    USP_DWARF_STORED_UNKNOWN,
} usp_dwarf_storage;

typedef enum usp_dwarf_meaning {
    USP_DWARF_ABSENT, /* or of no use to us */
    USP_DWARF_NUMBER, /* a constant, or an offset into a section that the attribute implies */
    USP_DWARF_ADDRESS,
    USP_DWARF_ADDRESS_INDEX,
    USP_DWARF_ADDRESS_INDEX_AND_OFFSET, /* the index is the high half of the number */
    USP_DWARF_LIST_INDEX,
    USP_DWARF_REFERENCE_IN_UNIT,
    USP_DWARF_REFERENCE_IN_SECTION,
    USP_DWARF_REFERENCE_IN_SUPPLEMENT,
    USP_DWARF_STRING_IN_PLACE, /* the number is its position in the cursor */
    USP_DWARF_STRING_OFFSET,
    USP_DWARF_STRING_INDEX,
    USP_DWARF_STRING_OF_LINES,
    USP_DWARF_STRING_IN_SUPPLEMENT,
} usp_dwarf_meaning;

typedef struct usp_dwarf_form {
    uint8_t storage, meaning;
} usp_dwarf_form;

enum { USP_DW_FORM_IMPLICIT_CONST = 0x21 };

usp_dwarf_form usp_dwarf_form_of(uint64_t code, usp_dwarf_encoding encoding);

/* Reads a value of any form, and settles an indirect `form`. An unknown one fails the cursor. */
uint64_t usp_dwarf_read_form(usp_cursor *c, usp_dwarf_form *form, usp_dwarf_encoding encoding);

/* Reads the length that starts a unit or table, and returns a cursor confined to it. */
usp_cursor usp_dwarf_take_unit(usp_cursor *c, uint8_t *offset_size);

#endif
