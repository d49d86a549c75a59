/* What lies anywhere below a folder, by name. The tree is read once, when it is first needed, the
 * nearest folders first and within a bound. Thread-safe. */
#ifndef USP_LOCATE_SUBFOLDERS_H
#define USP_LOCATE_SUBFOLDERS_H

#include "base/arena.h"
#include "base/map.h"
#include "os/thread.h"

#include <stdatomic.h>

/* A file or a folder. */
typedef struct usp_tree_entry {
    const char *folder; /* the path of the folder that holds it */
    const char *name;
    struct usp_tree_entry *next_namesake;
} usp_tree_entry;

typedef struct usp_subfolders {
    const char *root; /* borrowed */
    usp_mutex lock;
    atomic_bool is_read;
    usp_arena memory;
    usp_map by_name; /* by the hash of a name in lower case */
} usp_subfolders;

void usp_subfolders_init(usp_subfolders *tree, const char *root, const usp_allocator *allocator);
void usp_subfolders_deinit(usp_subfolders *tree);

/* Reads the tree, unless that has been done. False if this call had to leave a part of it out. */
bool usp_subfolders_read(usp_subfolders *tree);

/* The first of the entries that have this name, whatever the case of its letters, or NULL. The tree
 * must have been read. */
const usp_tree_entry *usp_subfolders_find(usp_subfolders *tree, const char *name);
/* The first entry of each name in turn: start `position` at 0. NULL after the last. */
const usp_tree_entry *usp_subfolders_next(usp_subfolders *tree, size_t *position);

#endif
