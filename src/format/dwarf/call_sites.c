#include "format/dwarf/call_sites.h"

#include "format/dwarf/cfi_codes.h"

static uint64_t read_encoded(const usp_cfi_section *section, const usp_fde *fde, uint8_t encoding,
                             usp_cursor *c) {
    usp_fde encoded = {.pointer_encoding = encoding, .address_size = fde->address_size};
    return usp_cfi_read_address(section, &encoded, c);
}

uint64_t usp_call_sites_address(const usp_cfi_section *frames, const usp_fde *fde) {
    if (fde->data_area_encoding == PE_OMIT)
        return 0;
    usp_cursor c = usp_cursor_at(".eh_frame", frames->bytes, fde->augmentation_offset);
    usp_cursor_uleb128(&c); /* its size */
    uint64_t field = frames->address + c.pos;
    uint64_t address = read_encoded(frames, fde, fde->data_area_encoding, &c);
    return c.failure || address == field ? 0 : address; /* 0 means none, even if it is relative */
}

uint64_t usp_call_sites_landing_pad(const usp_cfi_section *area, const usp_fde *fde,
                                    uint64_t address) {
    usp_cursor c = usp_cursor_over(".gcc_except_table", area->bytes);
    uint8_t encoding = usp_cursor_u8(&c);
    uint64_t pads = encoding == PE_OMIT ? fde->start : read_encoded(area, fde, encoding, &c);
    if (usp_cursor_u8(&c) != PE_OMIT)
        usp_cursor_uleb128(&c); /* where the types are */
    encoding = usp_cursor_u8(&c);
    usp_cursor sites = usp_cursor_split(&c, usp_cursor_uleb128(&c));
    while (usp_cursor_remaining(&sites) > 0) {
        uint64_t start = fde->start + read_encoded(area, fde, encoding, &sites);
        uint64_t size = read_encoded(area, fde, encoding, &sites);
        uint64_t pad = read_encoded(area, fde, encoding, &sites);
        usp_cursor_uleb128(&sites); /* what it catches */
        if (!sites.failure && address - start < size)
            return pad ? pads + pad : 0;
    }
    return 0;
}
