/* The function table (.pdata) of x64 and ARM64 images: which unwind data describes which code.
 * Borrows the file's bytes and allocates nothing.
 * Specifications: Microsoft's "x64 exception handling" and "ARM64 exception handling".
 * An entry may be only a fragment of a function, and a leaf that moves no stack needs none. */
#ifndef USP_FORMAT_PE_FUNCTIONS_H
#define USP_FORMAT_PE_FUNCTIONS_H

#include "format/pe/pe.h"

enum {
    USP_PE_X64_FUNCTION_SIZE = 12,
    USP_PE_ARM64_FUNCTION_SIZE = 8,
};

typedef struct usp_pe_functions {
    const usp_pe *pe;
    usp_bytes rows;
    size_t count, row_size;
} usp_pe_functions;

typedef struct usp_pe_function {
    uint32_t start, end;
    uint32_t unwind; /* the RVA of its unwind data, unless either of the low two bits is set */
} usp_pe_function;

/* Empty for an image of another CPU. */
usp_pe_functions usp_pe_find_functions(const usp_pe *pe);

/* `index` is below `count`. */
usp_pe_function usp_pe_function_at(const usp_pe_functions *functions, size_t index);
bool usp_pe_function_around(const usp_pe_functions *functions, uint64_t rva,
                            usp_pe_function *function);

/* A row in the x64 layout, which unwind data also holds when it is chained. */
usp_pe_function usp_pe_read_x64_function(usp_cursor *c);

#endif
