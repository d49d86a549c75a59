/* What folders hold, for the searches that cannot name their file exactly. Each folder is read
 * once, since a large one may be searched for every module. Thread-safe. */
#ifndef USP_LOCATE_LISTINGS_H
#define USP_LOCATE_LISTINGS_H

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "os/thread.h"

typedef struct usp_listings {
    usp_mutex lock;
    usp_arena memory;
    usp_map folders; /* by the hash of their path */
} usp_listings;

typedef struct usp_folder_entry {
    const char *name;
} usp_folder_entry;

typedef USP_VECTOR(usp_folder_entry) usp_listing;

void usp_listings_init(usp_listings *listings, const usp_allocator *allocator);
void usp_listings_deinit(usp_listings *listings);

/* The folder's entries, borrowed, and sorted without regard to case. Empty if the folder cannot be
 * read. */
const usp_listing *usp_listings_get(usp_listings *listings, const char *folder);

/* The path of `relative` below `folder`, with its letters in the case that they have on disk. False
 * if it is absent. */
bool usp_listings_find(usp_listings *listings, const char *folder, const char *relative,
                       char path[USP_PATH_SIZE]);

#endif
