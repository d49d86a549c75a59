/* The stubs of an ELF file's procedure linkage tables. They have no symbols, and each linker lays
 * them out in its own way, so we read which GOT slot a stub jumps through, and then which symbol
 * the loader puts in that slot. */
#ifndef USP_FORMAT_ELF_PLT_H
#define USP_FORMAT_ELF_PLT_H

#include "format/elf/symbols.h"

typedef struct usp_elf_stub {
    uint64_t address;
    uint32_t size;
    const char *target;
} usp_elf_stub;

typedef struct usp_elf_span {
    uint64_t address, size;
} usp_elf_span;

/* Addresses among which all the stubs lie. */
usp_elf_span usp_elf_span_of_stubs(const usp_elf *elf);

/* `dynamic` is the file's dynamic symbol table. False if `visit` returns false, or when memory runs
 * out. */
bool usp_elf_visit_stubs(const usp_elf_symbols *dynamic, const usp_allocator *allocator,
                         bool (*visit)(void *context, const usp_elf_stub *stub), void *context);

#endif
