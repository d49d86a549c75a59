/* DWARF call frame information: the entries of .eh_frame and .debug_frame, and the search table in
 * .eh_frame_hdr. Borrows the sections, takes no locks and allocates nothing. Addresses are the
 * file's own. Specifications: DWARF 5, section 6.4; LSB Core, "Exception Frames". */
#ifndef USP_FORMAT_DWARF_CFI_H
#define USP_FORMAT_DWARF_CFI_H

#include "base/cursor.h"
#include "machine/rule.h"

typedef struct usp_cfi_section {
    usp_bytes bytes;
    uint64_t address;
    uint8_t word_size;
    bool is_debug_frame;
} usp_cfi_section;

/* A frame description entry, with what it takes from its common information entry. */
typedef struct usp_fde {
    uint64_t start, end;
    usp_cursor initial_instructions, instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    size_t augmentation_offset; /* in the section */
    uint8_t pointer_encoding, data_area_encoding;
    uint8_t address_size;
    bool is_signal_frame;
} usp_fde;

/* USP_E_MISSING if the entry at `offset` is a CIE or a terminator. `next`, if given, receives the
 * following entry's offset, even when this one is damaged; the section's size after the last. */
usp_status usp_cfi_read_fde(const usp_cfi_section *section, uint64_t offset, usp_fde *fde,
                            uint64_t *next, usp_error *err);

/* Reads an address as the FDE encodes them. */
uint64_t usp_cfi_read_address(const usp_cfi_section *section, const usp_fde *fde, usp_cursor *c);

/* Runs the entry's instructions up to `address`. The rule borrows from the section.
 * `is_for_calls_only`, if given, says whether the entry builds a frame and never removes it. A
 * compiler that leaves out epilogues also describes a prologue only at its end. `row_end`, if
 * given, receives the address at which the next row starts, or the entry ends. */
usp_status usp_cfi_make_rule(const usp_cfi_section *section, const usp_fde *fde,
                             const usp_arch *arch, uint64_t address, usp_rule *rule,
                             bool *is_for_calls_only, uint64_t *row_end, usp_error *err);

typedef struct usp_cfi_header {
    usp_cfi_section section;
    uint64_t eh_frame_address;
    size_t table_offset;
    size_t count; /* 0 if the table is absent or cannot be searched */
    uint8_t encoding;
} usp_cfi_header;

usp_status usp_cfi_header_init(usp_cfi_header *header, usp_cfi_section section, usp_error *err);

/* The last entry that starts at or before `address`, which need not reach it. */
bool usp_cfi_header_search(const usp_cfi_header *header, uint64_t address, uint64_t *start,
                           uint64_t *fde_address);

#endif
