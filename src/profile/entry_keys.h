/* Gives each distinct entry a 32-bit key, so that a tree of entries is small: the number of the
 * entry's page, then its offset in that page. Nothing is stored for an entry, only for its page,
 * and sorting keys brings neighbours in the code together. It holds references to the owners that
 * it has met. */
#ifndef USP_PROFILE_ENTRY_KEYS_H
#define USP_PROFILE_ENTRY_KEYS_H

#include "base/interner.h"
#include "stack/entry.h"

/* Keys from here on stand for no entry, and are free for other uses. */
#define USP_FIRST_FREE_KEY UINT32_C(0xf0000000)

enum {
    USP_KEY_PAGE_SIZE = 4096,
    USP_MAX_KEY_PAGES = USP_FIRST_FREE_KEY / USP_KEY_PAGE_SIZE,
    USP_RECENT_KEY_PAGES = 2048,
};

typedef struct usp_recent_key_page {
    const void *owner;
    uint64_t start;
    uint32_t number; /* 1 + the page's; 0 if the slot is empty */
} usp_recent_key_page;

typedef struct usp_key_owner {
    usp_entry entry; /* the first that was met with this owner */
    /* Each is 1 + a page's number. A JIT's functions are many, and few have more than one page. */
    usp_map_value first_page;
    usp_map other_pages; /* by their first place */
} usp_key_owner;

typedef struct usp_key_page {
    uint64_t start;
    uint32_t owner;
    uint32_t first_key; /* the first key that was made in the page */
} usp_key_page;

/* Start one zeroed, with the allocator of `owner_numbers` set. */
typedef struct usp_entry_keys {
    usp_map owner_numbers; /* each plus 1, by the owner's address */
    USP_VECTOR(usp_key_owner) owners;
    USP_VECTOR(usp_key_page) pages;
    usp_recent_key_page recent[USP_RECENT_KEY_PAGES];
} usp_entry_keys;

/* Forgets all keys and frees their memory. `keys` can be used again afterwards. */
void usp_entry_keys_clear(usp_entry_keys *keys);

/* For usp_entry_keys_add: makes `recent` describe the entry's page. */
bool usp_entry_keys_find_page(usp_entry_keys *keys, const usp_entry *entry,
                              usp_recent_key_page *recent);

/* False when memory or page numbers run out. */
static inline bool usp_entry_keys_add(usp_entry_keys *keys, const usp_entry *entry, uint32_t *key) {
    uint32_t in_page = entry->place % USP_KEY_PAGE_SIZE;
    uint64_t start = entry->place - in_page;
    uint64_t hash = start / USP_KEY_PAGE_SIZE + (uintptr_t)entry->owner.any / sizeof(void *);
    usp_recent_key_page *recent = &keys->recent[hash % USP_RECENT_KEY_PAGES];
    bool is_recent = recent->start == start && recent->owner == entry->owner.any && recent->number;
    if (!is_recent && !usp_entry_keys_find_page(keys, entry, recent))
        return false;
    *key = (recent->number - 1) * USP_KEY_PAGE_SIZE + in_page;
    return true;
}

/* The entry's method is not kept. */
usp_entry usp_entry_keys_resolve(const usp_entry_keys *keys, uint32_t key);

#endif
