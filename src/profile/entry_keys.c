#include "profile/entry_keys.h"

void usp_entry_keys_clear(usp_entry_keys *keys) {
    const usp_allocator *allocator = keys->owner_numbers.allocator;
    for (size_t i = 0; i < keys->owners.count; i++) {
        usp_map_deinit(&keys->owners.items[i].other_pages);
        usp_entries_release(&keys->owners.items[i].entry, 1);
    }
    usp_vector_deinit(allocator, &keys->owners);
    usp_vector_deinit(allocator, &keys->pages);
    usp_map_deinit(&keys->owner_numbers);
    memset(keys->recent, 0, sizeof keys->recent);
}

static bool find_owner(usp_entry_keys *keys, const usp_entry *entry, uint32_t *owner) {
    const usp_allocator *allocator = keys->owner_numbers.allocator;
    usp_map_value *number = usp_map_insert(&keys->owner_numbers, (uintptr_t)entry->owner.any);
    if (!number)
        return false;
    if (number->number == 0) {
        usp_key_owner added = {.entry = *entry, .other_pages.allocator = allocator};
        if (!usp_vector_push(allocator, &keys->owners, added))
            return false;
        usp_entries_retain(entry, 1);
        number->number = keys->owners.count;
    }
    *owner = (uint32_t)number->number - 1;
    return true;
}

bool usp_entry_keys_find_page(usp_entry_keys *keys, const usp_entry *entry,
                              usp_recent_key_page *recent) {
    usp_key_page page = {.start = entry->place - entry->place % USP_KEY_PAGE_SIZE};
    if (!find_owner(keys, entry, &page.owner))
        return false;
    usp_key_owner *owner = &keys->owners.items[page.owner];
    usp_map_value *number = owner->entry.place - page.start < USP_KEY_PAGE_SIZE
                                ? &owner->first_page
                                : usp_map_insert(&owner->other_pages, page.start);
    if (!number)
        return false;
    if (number->number == 0) {
        page.first_key =
            (uint32_t)(keys->pages.count * USP_KEY_PAGE_SIZE + entry->place - page.start);
        if (keys->pages.count == USP_MAX_KEY_PAGES ||
            !usp_vector_push(keys->owner_numbers.allocator, &keys->pages, page))
            return false;
        number->number = keys->pages.count;
    }
    *recent = (usp_recent_key_page){entry->owner.any, page.start, (uint32_t)number->number};
    return true;
}

usp_entry usp_entry_keys_resolve(const usp_entry_keys *keys, uint32_t key) {
    const usp_key_page *page = &keys->pages.items[key / USP_KEY_PAGE_SIZE];
    usp_entry entry = keys->owners.items[page->owner].entry;
    entry.place = page->start + key % USP_KEY_PAGE_SIZE;
    return entry;
}
