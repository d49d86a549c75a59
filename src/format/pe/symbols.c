#include "format/pe/symbols.h"

#include "base/text.h"

enum {
    TYPE_SHAPE_MASK = 0x30,
    TYPE_FUNCTION = 0x20,
    EXPORT_COUNTS_AT = 20,
};

/* Four zero bytes and an offset into the string table, or the name itself. */
static usp_bytes name_of(const usp_pe *pe, const uint8_t stored[USP_PE_SHORT_NAME_SIZE]) {
    if (usp_load_le32(stored) == 0) {
        const char *name = usp_bytes_string(pe->strings, usp_load_le32(stored + 4));
        return name ? usp_bytes_of_string(name) : (usp_bytes){0};
    }
    const uint8_t *end = memchr(stored, 0, USP_PE_SHORT_NAME_SIZE);
    return (usp_bytes){stored, end ? (size_t)(end - stored) : USP_PE_SHORT_NAME_SIZE};
}

bool usp_coff_next_symbol(const usp_pe *pe, size_t *position, usp_coff_symbol *symbol) {
    usp_cursor c = usp_cursor_at("COFF symbols", pe->symbols, *position);
    usp_bytes stored_name = usp_cursor_bytes(&c, USP_PE_SHORT_NAME_SIZE);
    symbol->value = usp_cursor_u32(&c);
    symbol->section = usp_cursor_u16(&c);
    symbol->is_function = (usp_cursor_u16(&c) & TYPE_SHAPE_MASK) == TYPE_FUNCTION;
    symbol->storage_class = usp_cursor_u8(&c);
    usp_cursor_array(&c, usp_cursor_u8(&c), USP_PE_SYMBOL_SIZE); /* auxiliary records */
    if (c.failure)
        return false;
    symbol->name = name_of(pe, stored_name.data);
    *position = c.pos;
    return true;
}

static usp_bytes read_array(const usp_pe *pe, usp_cursor *c, uint64_t count, size_t item_size) {
    usp_bytes array;
    if (!usp_bytes_slice(usp_pe_bytes_at(pe, usp_cursor_u32(c)), 0, count * item_size, &array) &&
        count)
        usp_cursor_fail(c, "a table lies outside its section");
    return array;
}

usp_pe_exports usp_pe_find_exports(const usp_pe *pe) {
    usp_pe_exports exports = {.pe = pe, .directory = usp_pe_directory_of(pe, USP_PE_EXPORTS)};
    usp_cursor c =
        usp_cursor_at("PE exports", usp_pe_directory_bytes(pe, USP_PE_EXPORTS), EXPORT_COUNTS_AT);
    exports.address_count = usp_cursor_u32(&c);
    exports.name_count = usp_cursor_u32(&c);
    exports.addresses = read_array(pe, &c, exports.address_count, sizeof(uint32_t));
    exports.names = read_array(pe, &c, exports.name_count, sizeof(uint32_t));
    exports.ordinals = read_array(pe, &c, exports.name_count, sizeof(uint16_t));
    return c.failure ? (usp_pe_exports){.pe = pe} : exports;
}

uint32_t usp_pe_export_address(const usp_pe_exports *exports, size_t address_index) {
    if (address_index >= exports->address_count)
        return 0;
    uint32_t rva = usp_load_le32(exports->addresses.data + address_index * sizeof(uint32_t));
    bool is_forwarded = rva - exports->directory.rva < exports->directory.size;
    return is_forwarded ? 0 : rva;
}

usp_bytes usp_pe_export_name(const usp_pe_exports *exports, size_t name_index,
                             size_t *address_index) {
    *address_index = usp_load_le16(exports->ordinals.data + name_index * sizeof(uint16_t));
    uint32_t rva = usp_load_le32(exports->names.data + name_index * sizeof(uint32_t));
    return usp_pe_bytes_at(exports->pe, rva);
}
