#include "symbol/name_list.h"

#include "base/sorted.h"
#include "base/text.h"

enum {
    MAX_ALIASES = 64,
    LARGEST_KERNEL_FUNCTION = 1 << 20, /* kallsyms has no sizes */
};

static bool add(usp_name_list *list, uint64_t start, uint32_t size, usp_bytes name) {
    usp_listed_name entry = {start, usp_arena_copy(&list->text, name.data, name.size), size};
    return entry.name && usp_vector_push(list->text.allocator, &list->entries, entry);
}

typedef struct kernel_symbol {
    uint64_t address;
    usp_bytes name;
    bool is_code, is_in_module;
} kernel_symbol;

static bool next_kernel_symbol(usp_bytes *text, kernel_symbol *symbol) {
    for (usp_bytes line; usp_take_line(text, &line);) {
        bool has_address = usp_parse_hex(usp_take_word(&line), &symbol->address);
        usp_bytes type = usp_take_word(&line);
        symbol->name = usp_take_word(&line);
        symbol->is_in_module = line.size > 0;
        if (has_address && symbol->address != 0 && type.size == 1 && symbol->name.size) {
            symbol->is_code = strchr("tTwW", type.data[0]) != NULL;
            return true;
        }
    }
    return false;
}

static uint64_t distance_to_anchor(usp_bytes text, const char *name, uint64_t address) {
    size_t length = name ? strlen(name) : 0;
    for (kernel_symbol symbol; length && next_kernel_symbol(&text, &symbol);)
        if (symbol.name.size == length && usp_bytes_start_with(symbol.name, name, length))
            return address - symbol.address;
    return 0;
}

bool usp_name_list_add_kallsyms(usp_name_list *list, usp_bytes text, const char *anchor_name,
                                uint64_t anchor_address) {
    uint64_t distance = distance_to_anchor(text, anchor_name, anchor_address);
    for (kernel_symbol symbol; next_kernel_symbol(&text, &symbol);) {
        /* Modules do not move with the kernel. Data only ends the function before it. */
        bool is_elsewhere = symbol.is_in_module && distance != 0;
        if (!is_elsewhere && !add(list, symbol.address + distance,
                                  symbol.is_code ? LARGEST_KERNEL_FUNCTION : 0, symbol.name))
            return false;
    }
    if (!usp_vector_sort(list->text.allocator, &list->entries))
        return false;
    usp_listed_name *entries = list->entries.items;
    uint64_t next_start = UINT64_MAX;
    for (size_t i = list->entries.count; i-- > 0;) {
        if (i + 1 < list->entries.count && entries[i + 1].start > entries[i].start)
            next_start = entries[i + 1].start;
        entries[i].size = (uint32_t)usp_min(entries[i].size, next_start - entries[i].start);
    }
    return true;
}

/* Of several names at one address the last counts, unless it is that of data. */
const char *usp_name_list_find(const usp_name_list *list, uint64_t address) {
    size_t count = usp_vector_count_up_to(&list->entries, address);
    for (size_t i = count; i-- > 0 && count - i <= MAX_ALIASES;) {
        const usp_listed_name *entry = &list->entries.items[i];
        if (address - entry->start < entry->size)
            return entry->name;
    }
    return NULL;
}

void usp_name_list_deinit(usp_name_list *list) {
    usp_vector_deinit(list->text.allocator, &list->entries);
    usp_arena_deinit(&list->text);
}
