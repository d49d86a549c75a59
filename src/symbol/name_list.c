#include "symbol/name_list.h"

#include "base/sorted.h"
#include "base/text.h"
#include "symbol/kallsyms_line.h"

enum {
    MAX_ALIASES = 64,
    LARGEST_KERNEL_FUNCTION = 1 << 20, /* kallsyms has no sizes */
};

static bool next_kernel_symbol(usp_bytes *text, usp_kernel_symbol *symbol) {
    while (usp_kallsyms_take_usual_line(text, symbol) || usp_kallsyms_take_line(text, symbol))
        if (symbol->address != 0)
            return true;
    return false;
}

static bool is_code(uint8_t type) {
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static void note_landmarks(usp_name_list *list, const usp_kernel_symbol *symbol) {
    if (list->anchor_name && !list->has_anchor && usp_text_is(symbol->name, list->anchor_name)) {
        list->has_anchor = true;
        list->distance = list->anchor_address - symbol->address;
    }
    if (!list->core_start && usp_text_is(symbol->name, "_stext"))
        list->core_start = symbol->address;
    if (!list->core_end && usp_text_is(symbol->name, "_etext"))
        list->core_end = symbol->address;
}

/* A data symbol gets a size of 0: it serves only to end the function before it. */
bool usp_name_list_add_kallsyms(usp_name_list *list, usp_bytes text) {
    for (usp_kernel_symbol symbol; next_kernel_symbol(&text, &symbol);) {
        note_landmarks(list, &symbol);
        usp_listed_name entry = {
            symbol.address, usp_arena_copy(&list->text, symbol.name.data, symbol.name.size),
            is_code(symbol.type) ? LARGEST_KERNEL_FUNCTION : 0, symbol.is_in_module};
        if (!entry.name || !usp_vector_push(list->text.allocator, &list->entries, entry))
            return false;
    }
    return true;
}

/* Modules do not move with the kernel, so their addresses in another boot say nothing. */
static void move_new_entries(usp_name_list *list) {
    size_t count = list->indexed_count;
    for (size_t i = count; i < list->entries.count; i++) {
        usp_listed_name entry = list->entries.items[i];
        entry.start += list->distance;
        if (!entry.is_in_module || list->distance == 0)
            list->entries.items[count++] = entry;
    }
    list->entries.count = list->indexed_count = count;
}

bool usp_name_list_index(usp_name_list *list) {
    move_new_entries(list);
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

bool usp_name_list_has_core(const usp_name_list *list) {
    return list->core_start && list->core_end > list->core_start &&
           (list->has_anchor || !list->anchor_name);
}

bool usp_name_list_is_in_core(const usp_name_list *list, uint64_t address) {
    return usp_name_list_has_core(list) &&
           address - list->distance - list->core_start < list->core_end - list->core_start;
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
