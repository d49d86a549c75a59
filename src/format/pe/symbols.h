/* The names in a PE image: its COFF symbols, which MinGW and Go keep, and its exports.
 * Neither gives sizes. Borrows the file's bytes and allocates nothing. */
#ifndef USP_FORMAT_PE_SYMBOLS_H
#define USP_FORMAT_PE_SYMBOLS_H

#include "format/pe/pe.h"

enum {
    USP_COFF_EXTERNAL = 2,
    USP_COFF_STATIC = 3,
};

typedef struct usp_coff_symbol {
    usp_bytes name;   /* not terminated if it is exactly USP_PE_SHORT_NAME_SIZE long */
    uint32_t value;   /* an offset into its section */
    uint16_t section; /* counts from 1; others are not in any section */
    uint8_t storage_class;
    bool is_function;
} usp_coff_symbol;

/* Start with `*position` at 0. False at the end of the table. */
bool usp_coff_next_symbol(const usp_pe *pe, size_t *position, usp_coff_symbol *symbol);

typedef struct usp_pe_exports {
    const usp_pe *pe;
    usp_pe_directory directory;
    usp_bytes addresses, names, ordinals;
    size_t address_count, name_count;
} usp_pe_exports;

/* Empty if the image has no exports, or their table is damaged. */
usp_pe_exports usp_pe_find_exports(const usp_pe *pe);

/* The RVA; 0 for an unused slot, or one that forwards to another library. */
uint32_t usp_pe_export_address(const usp_pe_exports *exports, size_t address_index);
/* The bytes from the start of an export's name to the end of its section. `name_index` is below
 * `name_count`, and `address_index` receives the export's slot. */
usp_bytes usp_pe_export_name(const usp_pe_exports *exports, size_t name_index,
                             size_t *address_index);

#endif
