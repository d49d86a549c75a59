/* A fast path for the entries of .eh_frame that compilers usually write. Where it answers, it finds
 * what usp_cfi_read_fde and usp_cfi_make_rule do. It declines all else, damaged entries included.
 */
#ifndef USP_FORMAT_DWARF_CFI_COMMON_H
#define USP_FORMAT_DWARF_CFI_COMMON_H

#include "format/dwarf/cfi.h"

/* The row for one address. The caller's sp is the CFA. */
typedef struct usp_common_row {
    uint64_t start, end; /* of the FDE */
    uint8_t cfa_register;
    uint32_t cfa_offset;
    /* How many bytes below the CFA each is saved; 0 for a hot register that keeps its value. */
    uint32_t return_depth, hot_depths[USP_HOT_REGISTERS];
} usp_common_row;

/* Reads the FDE at `offset`, which must cover `address`. With `must_show_epilogues`, it declines an
 * entry that is for calls only. */
bool usp_cfi_read_common_row(const usp_cfi_section *section, uint64_t offset, const usp_arch *arch,
                             uint64_t address, bool must_show_epilogues, usp_common_row *result);

#endif
