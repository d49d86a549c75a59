/* ELF symbol tables. Reading a symbol does not touch its name's bytes, so that indexing a table
 * leaves the string pages on disk. */
#ifndef USP_FORMAT_ELF_SYMBOLS_H
#define USP_FORMAT_ELF_SYMBOLS_H

#include "format/elf/elf.h"

enum { USP_STT_NOTYPE, USP_STT_OBJECT, USP_STT_FUNC, USP_STT_FILE = 4, USP_STT_GNU_IFUNC = 10 };
enum { USP_STB_LOCAL, USP_STB_GLOBAL, USP_STB_WEAK };
enum { USP_SHN_UNDEF = 0, USP_SHN_NO_SECTION = INT32_MAX };

typedef struct usp_elf_symbols {
    const usp_elf *elf;
    usp_bytes entries;
    usp_bytes names; /* ends in a terminator */
    size_t count;
    usp_bytes large_indexes; /* of the sections whose index does not fit in a symbol */
} usp_elf_symbols;

typedef struct usp_elf_symbol {
    const char *name; /* NULL if it has none */
    uint64_t value, size;
    uint8_t type, binding;
    uint32_t section; /* USP_SHN_NO_SECTION for an absolute or common symbol */
} usp_elf_symbol;

/* `type` is USP_SHT_SYMTAB or USP_SHT_DYNSYM; the latter is found without section headers too.
 * Empty if there is no such table. */
usp_elf_symbols usp_elf_find_symbols(const usp_elf *elf, uint32_t type);

usp_elf_symbol usp_elf_symbol_at(const usp_elf_symbols *symbols, size_t index);

/* The first index from `index` on whose symbol may overlap `size` bytes at `address`, or else the
 * count. It reads only values and sizes, so it passes over a table much faster than
 * usp_elf_symbol_at. */
size_t usp_elf_next_symbol_near(const usp_elf_symbols *symbols, size_t index, uint64_t address,
                                uint64_t size);

/* Both find a symbol that the file defines. usp_elf_search_symbols reads through a whole table.
 * usp_elf_find_export looks among the dynamic symbols, by their hash table if there is one. */
bool usp_elf_search_symbols(const usp_elf_symbols *symbols, const char *name,
                            usp_elf_symbol *symbol);
bool usp_elf_find_export(const usp_elf *elf, const char *name, usp_elf_symbol *symbol);

#endif
