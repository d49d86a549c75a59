#include "format/pe/functions.h"

enum {
    ARM64_FLAG_MASK = 3,
    ARM64_PACKED_LENGTH_MASK = 0x7ff,
    ARM64_FULL_LENGTH_MASK = 0x3ffff,
    ARM64_INSTRUCTION_SIZE = 4,
};

static uint32_t start_of(const usp_pe_functions *functions, size_t index) {
    return usp_load_le32(functions->rows.data + index * functions->row_size);
}

usp_pe_functions usp_pe_find_functions(const usp_pe *pe) {
    usp_pe_functions functions = {.pe = pe};
    if (pe->cpu != USP_CPU_X86_64 && pe->cpu != USP_CPU_AARCH64)
        return functions;
    functions.row_size =
        pe->cpu == USP_CPU_X86_64 ? USP_PE_X64_FUNCTION_SIZE : USP_PE_ARM64_FUNCTION_SIZE;
    functions.rows = usp_pe_directory_bytes(pe, USP_PE_EXCEPTIONS);
    functions.count = functions.rows.size / functions.row_size;
    /* Linkers pad with rows of zeros. Those at the end are out of order. */
    while (functions.count > 0 && start_of(&functions, functions.count - 1) == 0)
        functions.count--;
    return functions;
}

usp_pe_function usp_pe_read_x64_function(usp_cursor *c) {
    usp_pe_function function;
    function.start = usp_cursor_u32(c);
    function.end = usp_cursor_u32(c);
    function.unwind = usp_cursor_u32(c);
    return function;
}

/* An ARM64 row leaves the length to its unwind data. */
static uint32_t arm64_length(const usp_pe *pe, uint32_t unwind) {
    if (unwind & ARM64_FLAG_MASK)
        return (unwind >> 2 & ARM64_PACKED_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE;
    usp_cursor c = usp_cursor_over(".xdata", usp_pe_bytes_at(pe, unwind));
    return (usp_cursor_u32(&c) & ARM64_FULL_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE;
}

usp_pe_function usp_pe_function_at(const usp_pe_functions *functions, size_t index) {
    usp_cursor c = usp_cursor_at(".pdata", functions->rows, index * functions->row_size);
    if (functions->row_size == USP_PE_X64_FUNCTION_SIZE)
        return usp_pe_read_x64_function(&c);
    usp_pe_function function;
    function.start = usp_cursor_u32(&c);
    function.unwind = usp_cursor_u32(&c);
    function.end = function.start + arm64_length(functions->pe, function.unwind);
    return function;
}

bool usp_pe_function_around(const usp_pe_functions *functions, uint64_t rva,
                            usp_pe_function *function) {
    if (functions->count == 0)
        return false;
    size_t low = 0;
    for (size_t count = functions->count; count > 1; count -= count / 2)
        low = start_of(functions, low + count / 2) <= rva ? low + count / 2 : low;
    *function = usp_pe_function_at(functions, low);
    return function->start <= rva && rva < function->end;
}
