#include "module/exports.h"

#include "format/elf/symbols.h"
#include "module/binary_elf.h"

/* The symbol is from `holder`, which is the module's binary or its debug file. */
static bool define(const usp_binary *code, const usp_binary *holder, const usp_elf_symbol *symbol,
                   usp_definition *found) {
    uint64_t offset = symbol->value - holder->link_base;
    usp_bytes rest = usp_binary_bytes_at(code, code->link_base + offset);
    *found = (usp_definition){offset, symbol->size, usp_bytes_clip(rest, 0, symbol->size)};
    return true;
}

bool usp_module_find_export(usp_module *module, const char *name, usp_definition *found) {
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    const usp_elf *elf = code ? usp_binary_elf(code) : NULL;
    usp_elf_symbol symbol;
    return elf && usp_elf_find_export(elf, name, &symbol) && define(code, code, &symbol, found);
}

static bool find_in_full_table(usp_module *module, usp_role role, const char *name,
                               usp_definition *found) {
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    const usp_binary *holder = code ? usp_module_file(module, role) : NULL;
    const usp_elf *elf = holder ? usp_binary_elf(holder) : NULL;
    if (!elf)
        return false;
    usp_elf_symbols symbols = usp_elf_find_symbols(elf, USP_SHT_SYMTAB);
    usp_elf_symbol symbol;
    return usp_elf_search_symbols(&symbols, name, &symbol) && define(code, holder, &symbol, found);
}

bool usp_module_find_definition(usp_module *module, const char *name, usp_definition *found) {
    return usp_module_find_export(module, name, found) ||
           find_in_full_table(module, USP_ROLE_CODE, name, found) ||
           find_in_full_table(module, USP_ROLE_DWARF, name, found);
}

bool usp_module_imports(usp_module *module, const char *name) {
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    const usp_elf *elf = code ? usp_binary_elf(code) : NULL;
    if (!elf)
        return false;
    usp_elf_symbols symbols = usp_elf_find_symbols(elf, USP_SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        usp_elf_symbol symbol = usp_elf_symbol_at(&symbols, i);
        if (symbol.section == USP_SHN_UNDEF && symbol.name && strcmp(symbol.name, name) == 0)
            return true;
    }
    return false;
}
