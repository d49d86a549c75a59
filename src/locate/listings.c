#include "locate/listings.h"

#include "os/file.h"

#include <stdlib.h>
#include <strings.h>

typedef struct reader {
    usp_arena *memory;
    usp_listing *listing;
} reader;

void usp_listings_init(usp_listings *listings, const usp_allocator *allocator) {
    *listings = (usp_listings){.memory.allocator = allocator, .folders.allocator = allocator};
    usp_mutex_init(&listings->lock);
}

void usp_listings_deinit(usp_listings *listings) {
    size_t position = 0;
    for (usp_map_value *value; (value = usp_map_next(&listings->folders, &position));)
        usp_vector_deinit(listings->memory.allocator, (usp_listing *)value->pointer);
    usp_map_deinit(&listings->folders);
    usp_arena_deinit(&listings->memory);
    usp_mutex_deinit(&listings->lock);
}

static bool add_entry(void *context, const char *name) {
    const reader *r = context;
    usp_folder_entry entry = {usp_arena_copy(r->memory, name, strlen(name))};
    return entry.name && usp_vector_push(r->memory->allocator, r->listing, entry);
}

static int compare_entries(const void *a, const void *b) {
    return strcasecmp(((const usp_folder_entry *)a)->name, ((const usp_folder_entry *)b)->name);
}

static const usp_listing *find_or_read(usp_listings *listings, const char *folder) {
    uint64_t key = usp_hash_bytes(folder, strlen(folder));
    usp_map_value *known = usp_map_find(&listings->folders, key);
    if (known)
        return known->pointer;
    usp_listing *listing = usp_arena_alloc(&listings->memory, 1, sizeof *listing);
    usp_map_value *added = listing ? usp_map_insert(&listings->folders, key) : NULL;
    if (!added)
        return NULL;
    *listing = (usp_listing){0};
    added->pointer = listing;
    usp_folder_list(folder[0] ? folder : "/", add_entry, &(reader){&listings->memory, listing});
    if (listing->count)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_entries);
    return listing;
}

const usp_listing *usp_listings_get(usp_listings *listings, const char *folder) {
    static const usp_listing empty;
    usp_mutex_lock(&listings->lock);
    const usp_listing *listing = find_or_read(listings, folder);
    usp_mutex_unlock(&listings->lock);
    return listing ? listing : &empty;
}

bool usp_listings_find(usp_listings *listings, const char *folder, const char *relative,
                       char path[USP_PATH_SIZE]) {
    if (!usp_format(path, USP_PATH_SIZE, "%s/%s", folder, relative))
        return false;
    /* Each part is respelled in place: it keeps its length. */
    for (char *slash = path + strlen(folder); slash;) {
        char *part = slash + 1;
        char *next = strchr(part, '/');
        *slash = '\0';
        const usp_listing *listing = usp_listings_get(listings, path);
        *slash = '/';
        if (next)
            *next = '\0';
        if (usp_path_kind(path) == USP_FILE_ABSENT) {
            const usp_folder_entry *entry =
                listing->count ? bsearch(&(usp_folder_entry){part}, listing->items, listing->count,
                                         sizeof *entry, compare_entries)
                               : NULL;
            if (!entry)
                return false;
            memcpy(part, entry->name, strlen(part));
        }
        slash = next;
    }
    return true;
}
