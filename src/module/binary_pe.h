/* PE images as binaries. The link base is the preferred image base, so an offset into the module is
 * an RVA. The first segment is the headers, and each section is another. */
#ifndef USP_MODULE_BINARY_PE_H
#define USP_MODULE_BINARY_PE_H

#include "format/pe/functions.h"
#include "module/binary.h"

typedef struct usp_pe_details {
    usp_pe pe;
    usp_pe_functions functions;
} usp_pe_details;

/* Each is NULL for a binary of another format. */

static inline const usp_pe *usp_binary_pe(const usp_binary *binary) {
    return binary->format == &usp_format_pe ? &((usp_pe_details *)binary->details)->pe : NULL;
}

static inline const usp_pe_functions *usp_binary_pe_functions(const usp_binary *binary) {
    return binary->format == &usp_format_pe ? &((usp_pe_details *)binary->details)->functions
                                            : NULL;
}

/* The format's add_symbols. */
bool usp_binary_pe_add_symbols(const usp_binary *binary, usp_symbol_table *table);

#endif
