#include "format/elf/symbols.h"

enum { SHN_LORESERVE = 0xff00, SHN_XINDEX = 0xffff };

static size_t entry_size(const usp_elf *elf) {
    return elf->word_size == 8 ? 24 : 16;
}

static usp_elf_symbols make_table(const usp_elf *elf, usp_bytes entries, usp_bytes names) {
    return (usp_elf_symbols){elf, entries, usp_bytes_whole_strings(names),
                             .count = entries.size / entry_size(elf)};
}

static usp_bytes dynamic_bytes(const usp_elf *elf, uint64_t tag) {
    uint64_t address = 0;
    return usp_elf_find_dynamic(elf, tag, &address) ? usp_elf_bytes_at(elf, address)
                                                    : (usp_bytes){0};
}

typedef struct gnu_hash {
    usp_cursor buckets; /* the chains follow them */
    uint32_t bucket_count, first_hashed;
} gnu_hash;

static gnu_hash open_gnu_hash(const usp_elf *elf) {
    gnu_hash table = {.buckets =
                          usp_elf_cursor(elf, ".gnu.hash", dynamic_bytes(elf, USP_DT_GNU_HASH))};
    table.bucket_count = usp_cursor_u32(&table.buckets);
    table.first_hashed = usp_cursor_u32(&table.buckets);
    uint32_t filter_words = usp_cursor_u32(&table.buckets);
    usp_cursor_skip(&table.buckets, 4 + (uint64_t)filter_words * elf->word_size);
    return table;
}

/* The GNU table has no count: the last symbol ends the chain that starts last. */
static uint64_t count_from_gnu_hash(const usp_elf *elf) {
    gnu_hash table = open_gnu_hash(elf);
    usp_cursor c = table.buckets;
    uint64_t last = 0;
    for (uint32_t i = 0; i < table.bucket_count && !c.failure; i++)
        last = usp_max(last, usp_cursor_u32(&c));
    if (last < table.first_hashed)
        return table.first_hashed;
    usp_cursor_skip(&c, (last - table.first_hashed) * 4);
    while (!(usp_cursor_u32(&c) & 1) && !c.failure)
        last++;
    return c.failure ? 0 : last + 1;
}

static usp_elf_symbols find_through_dynamic_segment(const usp_elf *elf) {
    usp_cursor hash = usp_elf_cursor(elf, ".hash", dynamic_bytes(elf, USP_DT_HASH));
    usp_cursor_skip(&hash, 4); /* the count of buckets */
    uint64_t count = usp_cursor_u32(&hash);
    if (hash.failure)
        count = count_from_gnu_hash(elf);
    uint64_t names_size = 0;
    if (!usp_elf_find_dynamic(elf, USP_DT_STRSZ, &names_size))
        return (usp_elf_symbols){.elf = elf};
    return make_table(elf,
                      usp_bytes_clip(dynamic_bytes(elf, USP_DT_SYMTAB), 0, count * entry_size(elf)),
                      usp_bytes_clip(dynamic_bytes(elf, USP_DT_STRTAB), 0, names_size));
}

static usp_bytes find_large_indexes(const usp_elf *elf, size_t table_index) {
    for (size_t i = 0; elf->sections.count >= SHN_LORESERVE && i < elf->sections.count; i++) {
        usp_elf_section section = usp_elf_section_at(elf, i);
        if (section.type == USP_SHT_SYMTAB_SHNDX && section.link == table_index)
            return section.bytes;
    }
    return (usp_bytes){0};
}

usp_elf_symbols usp_elf_find_symbols(const usp_elf *elf, uint32_t type) {
    for (size_t i = 0; i < elf->sections.count; i++) {
        usp_elf_section section = usp_elf_section_at(elf, i);
        if (section.type != type)
            continue;
        usp_elf_symbols symbols =
            make_table(elf, section.bytes, usp_elf_section_at(elf, section.link).bytes);
        symbols.large_indexes = find_large_indexes(elf, i);
        return symbols;
    }
    if (type == USP_SHT_DYNSYM && elf->sections.count == 0)
        return find_through_dynamic_segment(elf);
    return (usp_elf_symbols){.elf = elf};
}

static uint32_t section_of(const usp_elf_symbols *symbols, size_t index, uint16_t stored) {
    if (stored < SHN_LORESERVE)
        return stored;
    usp_cursor c = usp_elf_cursor(symbols->elf, "section indexes", symbols->large_indexes);
    usp_cursor_array(&c, index, sizeof(uint32_t));
    uint32_t large = usp_cursor_u32(&c);
    return stored == SHN_XINDEX && !c.failure ? large : USP_SHN_NO_SECTION;
}

usp_elf_symbol usp_elf_symbol_at(const usp_elf_symbols *symbols, size_t index) {
    const usp_elf *elf = symbols->elf;
    usp_cursor c = usp_elf_cursor(elf, "symbol table", symbols->entries);
    usp_cursor_seek(&c, (uint64_t)index * entry_size(elf));
    usp_elf_symbol symbol = {0};
    uint32_t name = usp_cursor_u32(&c);
    if (elf->word_size == 4) {
        symbol.value = usp_cursor_u32(&c);
        symbol.size = usp_cursor_u32(&c);
    }
    uint8_t info = usp_cursor_u8(&c);
    usp_cursor_skip(&c, 1); /* visibility */
    symbol.section = section_of(symbols, index, usp_cursor_u16(&c));
    if (elf->word_size == 8) {
        symbol.value = usp_cursor_u64(&c);
        symbol.size = usp_cursor_u64(&c);
    }
    if (elf->section_addresses && symbol.section < elf->sections.count)
        symbol.value += elf->section_addresses[symbol.section];
    symbol.type = info & 15;
    symbol.binding = info >> 4;
    if (name != 0 && name < symbols->names.size)
        symbol.name = (const char *)symbols->names.data + name;
    return symbol;
}

size_t usp_elf_next_symbol_near(const usp_elf_symbols *symbols, size_t index, uint64_t address,
                                uint64_t size) {
    enum { VALUE_AT = 8, SIZE_AT = 16, ENTRY_SIZE = 24, PREFETCH_DISTANCE = 128 };
    const usp_elf *elf = symbols->elf;
    if (elf->big_endian || elf->section_addresses || entry_size(elf) != ENTRY_SIZE)
        return index;
    for (; index < symbols->count; index++) {
        const uint8_t *entry = symbols->entries.data + index * ENTRY_SIZE;
        __builtin_prefetch(entry + usp_min(PREFETCH_DISTANCE, symbols->count - index) * ENTRY_SIZE);
        uint64_t value = usp_load_le64(entry + VALUE_AT);
        if (value - address < size || address - value < usp_load_le64(entry + SIZE_AT))
            break;
    }
    return index;
}

static bool defines(const usp_elf_symbols *symbols, uint64_t index, const char *name,
                    usp_elf_symbol *symbol) {
    *symbol = usp_elf_symbol_at(symbols, (size_t)index);
    return symbol->section != USP_SHN_UNDEF && symbol->name && strcmp(symbol->name, name) == 0;
}

bool usp_elf_search_symbols(const usp_elf_symbols *symbols, const char *name,
                            usp_elf_symbol *symbol) {
    for (size_t i = 0; i < symbols->count; i++)
        if (defines(symbols, i, name, symbol))
            return true;
    return false;
}

bool usp_elf_find_export(const usp_elf *elf, const char *name, usp_elf_symbol *symbol) {
    usp_elf_symbols symbols = usp_elf_find_symbols(elf, USP_SHT_DYNSYM);
    gnu_hash table = open_gnu_hash(elf);
    if (table.buckets.failure || table.bucket_count == 0)
        return usp_elf_search_symbols(&symbols, name, symbol);
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    usp_cursor bucket = table.buckets;
    usp_cursor_skip(&bucket, (uint64_t)(hash % table.bucket_count) * 4);
    uint64_t index = usp_cursor_u32(&bucket);
    if (index == 0 || index < table.first_hashed)
        return false;
    usp_cursor chain = table.buckets;
    usp_cursor_skip(&chain, (table.bucket_count + index - table.first_hashed) * 4);
    for (uint32_t link = 0; !(link & 1) && index < symbols.count; index++) {
        link = usp_cursor_u32(&chain); /* the symbol's hash, with its lowest bit set for the last */
        if ((link | 1) == (hash | 1) && defines(&symbols, index, name, symbol))
            return true;
    }
    return false;
}
