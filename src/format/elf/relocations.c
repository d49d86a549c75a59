#include "format/elf/relocations.h"

#include "format/elf/symbols.h"

static const struct {
    usp_cpu cpu;
    uint32_t type;
    size_t width;
} absolute_types[] = {
    {USP_CPU_X86_64, 1, 8},    /* R_X86_64_64 */
    {USP_CPU_X86_64, 10, 4},   /* R_X86_64_32 */
    {USP_CPU_X86, 1, 4},       /* R_386_32 */
    {USP_CPU_AARCH64, 257, 8}, /* R_AARCH64_ABS64 */
    {USP_CPU_AARCH64, 258, 4}, /* R_AARCH64_ABS32 */
    {USP_CPU_ARM, 2, 4},       /* R_ARM_ABS32 */
};

bool usp_elf_next_relocation(const usp_elf *elf, uint32_t section_type, usp_cursor *table,
                             usp_elf_relocation *relocation) {
    unsigned type_bits = elf->word_size == 8 ? 32 : 8;
    relocation->place = usp_cursor_uint(table, elf->word_size);
    uint64_t info = usp_cursor_uint(table, elf->word_size);
    relocation->type = (uint32_t)(info & (usp_bit(type_bits) - 1));
    relocation->symbol = (uint32_t)(info >> type_bits);
    relocation->addend = section_type == USP_SHT_RELA ? usp_cursor_uint(table, elf->word_size) : 0;
    return !table->failure;
}

/* The width in bytes of an absolute relocation; 0 for any other type. */
static size_t absolute_width(usp_cpu cpu, uint32_t type) {
    for (size_t i = 0; i < USP_COUNT_OF(absolute_types); i++)
        if (absolute_types[i].cpu == cpu && absolute_types[i].type == type)
            return absolute_types[i].width;
    return 0;
}

static void apply_table(const usp_elf *elf, const usp_elf_section *table, uint8_t *contents,
                        size_t size) {
    usp_elf_symbols symbols = usp_elf_find_symbols(elf, USP_SHT_SYMTAB);
    usp_cursor c = usp_elf_cursor(elf, "relocations", table->bytes);
    for (usp_elf_relocation next; usp_elf_next_relocation(elf, table->type, &c, &next);) {
        size_t width = absolute_width(elf->cpu, next.type);
        usp_cursor place = usp_elf_cursor(elf, "relocated section", (usp_bytes){contents, size});
        usp_cursor_seek(&place, next.place);
        uint64_t in_place = usp_cursor_uint(&place, width);
        if (place.failure)
            continue;
        uint64_t value = usp_elf_symbol_at(&symbols, next.symbol).value +
                         (table->type == USP_SHT_RELA ? next.addend : in_place);
        for (size_t i = 0; i < width; i++)
            contents[next.place + (elf->big_endian ? width - 1 - i : i)] =
                (uint8_t)(value >> 8 * i);
    }
}

bool usp_elf_relocate(const usp_elf *elf, const char *section_name, uint8_t *contents,
                      size_t size) {
    size_t target = usp_elf_section_index(elf, section_name);
    if (target == 0)
        return false;
    for (size_t i = 0; i < elf->sections.count; i++) {
        usp_elf_section table = usp_elf_section_at(elf, i);
        if ((table.type != USP_SHT_REL && table.type != USP_SHT_RELA) || table.info != target)
            continue;
        apply_table(elf, &table, contents, size);
        return elf->cpu != USP_CPU_UNKNOWN;
    }
    return true;
}
