#include "symbol/elf_symbols.h"

#include "base/map.h"
#include "format/elf/symbols.h"
#include "module/binary_elf.h"

/* A file symbol comes before the local symbols of its file, and they all before the global ones.
 * The map leads from a symbol's offset to its file. */
static bool init_files(void *index, usp_module *module) {
    usp_map *files = index;
    files->allocator = usp_module_allocator(module);
    const usp_binary *binary = usp_module_file_with_layout(module);
    if (!binary || !usp_binary_elf(binary))
        return true;
    usp_elf_symbols symbols = usp_elf_find_symbols(usp_binary_elf(binary), USP_SHT_SYMTAB);
    uint64_t thumb_bit = binary->cpu == USP_CPU_ARM;
    const char *file = NULL;
    for (size_t i = 0; i < symbols.count; i++) {
        usp_elf_symbol symbol = usp_elf_symbol_at(&symbols, i);
        if (symbol.type == USP_STT_FILE)
            file = symbol.name;
        if (!file || symbol.binding != USP_STB_LOCAL ||
            (symbol.type != USP_STT_FUNC && symbol.type != USP_STT_NOTYPE))
            continue;
        usp_map_value *entry =
            usp_map_insert(files, (symbol.value & ~thumb_bit) - binary->link_base);
        if (!entry)
            return false;
        entry->pointer = (void *)file;
    }
    return true;
}

static void deinit_files(void *index, const usp_allocator *allocator) {
    (void)allocator;
    usp_map_deinit(index);
}

bool usp_file_of_symbol(usp_module *module, const usp_function_symbol *symbol, const char **file) {
    static const usp_index_type type = {sizeof(usp_map), init_files, deinit_files};
    *file = NULL;
    if (symbol->rank == USP_RANK_GLOBAL)
        return true;
    usp_map *files = usp_module_index(module, &type);
    const usp_map_value *entry = files ? usp_map_find(files, symbol->start) : NULL;
    if (entry)
        *file = entry->pointer;
    return files != NULL;
}

static bool find_variable_in(const usp_binary *binary, uint32_t table_type, uint64_t offset,
                             usp_variable *found) {
    if (!binary || !usp_binary_elf(binary))
        return false;
    usp_elf_symbols symbols = usp_elf_find_symbols(usp_binary_elf(binary), table_type);
    for (size_t i = symbols.count; i-- > 0;) {
        usp_elf_symbol symbol = usp_elf_symbol_at(&symbols, i);
        uint64_t start = symbol.value - binary->link_base;
        if (symbol.type == USP_STT_OBJECT && symbol.name && symbol.section != USP_SHN_UNDEF &&
            offset - start < symbol.size) {
            *found = (usp_variable){symbol.name, start, symbol.size};
            return true;
        }
    }
    return false;
}

bool usp_find_variable(usp_module *module, uint64_t offset, usp_variable *found) {
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    return find_variable_in(code, USP_SHT_SYMTAB, offset, found) ||
           find_variable_in(code, USP_SHT_DYNSYM, offset, found) ||
           find_variable_in(usp_module_file(module, USP_ROLE_DWARF), USP_SHT_SYMTAB, offset, found);
}
