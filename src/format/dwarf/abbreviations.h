/* Abbreviation tables, compiled for reading entries fast: the attributes that name and place code
 * get a slot each, and a run of others of fixed size becomes one skip.
 * Specification: DWARF 5, section 7.5.3. */
#ifndef USP_FORMAT_DWARF_ABBREVIATIONS_H
#define USP_FORMAT_DWARF_ABBREVIATIONS_H

#include "base/vector.h"
#include "format/dwarf/form.h"

typedef enum usp_dwarf_slot {
    USP_DWARF_AT_IGNORED,
    USP_DWARF_AT_SIBLING,
    USP_DWARF_AT_NAME,
    USP_DWARF_AT_LINKAGE_NAME,
    USP_DWARF_AT_ABSTRACT_ORIGIN,
    USP_DWARF_AT_SPECIFICATION,
    USP_DWARF_AT_LOW_PC,
    USP_DWARF_AT_HIGH_PC,
    USP_DWARF_AT_RANGES,
    USP_DWARF_AT_CALL_FILE,
    USP_DWARF_AT_CALL_LINE,
    USP_DWARF_AT_CALL_COLUMN,
    USP_DWARF_AT_STMT_LIST,
    USP_DWARF_AT_COMP_DIR,
    USP_DWARF_AT_STR_OFFSETS_BASE,
    USP_DWARF_AT_ADDR_BASE,
    USP_DWARF_AT_RNGLISTS_BASE,
    USP_DWARF_AT_GNU_RANGES_BASE,
    USP_DWARF_AT_DWO_NAME,
    USP_DWARF_AT_DWO_ID,
    USP_DWARF_SLOT_COUNT,
} usp_dwarf_slot;

/* Tags, as far as a search for code tells them apart. */
typedef enum usp_dwarf_kind {
    USP_DWARF_OTHER,
    USP_DWARF_NAMESPACE, /* a unit, module or namespace: functions are its usual children */
    USP_DWARF_CLASS,     /* or another type that can have functions as members */
    USP_DWARF_FUNCTION,
    USP_DWARF_INLINED_CALL,
    USP_DWARF_BLOCK,
} usp_dwarf_kind;

typedef struct usp_dwarf_step {
    uint32_t constant; /* the value, if it is stored nowhere */
    uint8_t skip;      /* bytes before it */
    uint8_t slot;
    usp_dwarf_form form;
} usp_dwarf_step;

enum {
    USP_DWARF_SIZE_VARIES = UINT16_MAX,
    /* No producer comes near this. It bounds the work that one byte of an entry can cause. */
    USP_DWARF_MAX_ATTRIBUTES = 256,
};

typedef struct usp_dwarf_abbreviation {
    uint64_t code;
    uint32_t first_step;
    uint32_t attributes_offset; /* where the table lists its attributes, from the table's start */
    uint16_t step_count;
    uint16_t size; /* of all its attributes */
    uint8_t tail;  /* bytes after the last step */
    uint8_t kind;
    bool has_children : 1, has_sibling : 1, has_code : 1;
    bool ends_with_sibling : 1; /* its size is fixed, and DW_AT_sibling is its last 4 bytes */
} usp_dwarf_abbreviation;

typedef struct usp_dwarf_abbreviations {
    USP_VECTOR(usp_dwarf_abbreviation) by_code;
    USP_VECTOR(usp_dwarf_step) steps;
    size_t bytes_read;
    bool has_named_scopes; /* whether it describes a C++ namespace or class */
} usp_dwarf_abbreviations;

/* Fills a zeroed table from `c`, up to any damage. If `only_code` is not 0, the table gets only
 * that abbreviation. False when memory runs out. */
bool usp_dwarf_abbreviations_read(usp_dwarf_abbreviations *table, const usp_allocator *allocator,
                                  usp_cursor c, usp_dwarf_encoding encoding, uint64_t only_code);
void usp_dwarf_abbreviations_deinit(usp_dwarf_abbreviations *table, const usp_allocator *allocator);

/* Finds a code by binary search, for tables whose codes do not count up from 1. NULL if the code is
 * absent. */
const usp_dwarf_abbreviation *usp_dwarf_abbreviations_search(const usp_dwarf_abbreviations *table,
                                                             uint64_t code);

#endif
