/* Reads a binary's .eh_frame for the ranges of its functions, which tell a runtime's code apart
 * where there are no symbols. Addresses are the binary's own. */
#ifndef USP_RUNTIME_EH_FRAME_H
#define USP_RUNTIME_EH_FRAME_H

#include "format/dwarf/cfi.h"
#include "module/binary.h"

/* False if the binary has no sound .eh_frame_hdr. */
static inline bool usp_eh_frame_read_header(const usp_binary *binary, usp_cfi_header *header) {
    usp_section section;
    if (usp_binary_section(binary, ".eh_frame_hdr", &section, NULL) != USP_OK)
        return false;
    usp_cfi_section table = {section.bytes, section.address, binary->word_size, false};
    return usp_cfi_header_init(header, table, NULL) == USP_OK;
}

/* `entry` is an address that usp_cfi_header_search has given. */
static inline bool usp_eh_frame_read_entry(const usp_binary *binary, const usp_cfi_header *header,
                                           uint64_t entry, usp_fde *fde) {
    usp_cfi_section entries = {usp_binary_bytes_at(binary, header->eh_frame_address),
                               header->eh_frame_address, binary->word_size, false};
    return usp_cfi_read_fde(&entries, entry - entries.address, fde, NULL, NULL) == USP_OK;
}

#endif
