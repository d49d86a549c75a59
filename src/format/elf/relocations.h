/* ELF relocation tables. Specification: System V gABI, chapter 4, and each CPU's supplement. */
#ifndef USP_FORMAT_ELF_RELOCATIONS_H
#define USP_FORMAT_ELF_RELOCATIONS_H

#include "format/elf/elf.h"

typedef struct usp_elf_relocation {
    uint64_t place;
    uint32_t type, symbol;
    uint64_t addend; /* 0 in a table that has none */
} usp_elf_relocation;

/* `table` is over a section of `section_type`, USP_SHT_REL or USP_SHT_RELA. False at its end. */
bool usp_elf_next_relocation(const usp_elf *elf, uint32_t section_type, usp_cursor *table,
                             usp_elf_relocation *relocation);

/* Applies the absolute relocations of an object file's section to a copy of its contents.
 * False for a CPU whose relocations are not known. */
bool usp_elf_relocate(const usp_elf *elf, const char *section_name, uint8_t *contents, size_t size);

#endif
