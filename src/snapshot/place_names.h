/* Remembers the names of places from one snapshot to the next, for many snapshots of one build. The
 * system's libraries are named by their symbol tables alone: signatures pass over their frames, and
 * their debug information can be larger than the program's. Not thread-safe. */
#ifndef USP_SNAPSHOT_PLACE_NAMES_H
#define USP_SNAPSHOT_PLACE_NAMES_H

#include "snapshot/named_stack.h"
#include "stack/namer.h"

/* All zero is ready to be started. */
typedef struct usp_place_names {
    usp_module *executable; /* holds a reference, or is NULL */
    usp_namer system_namer;
    usp_map known; /* by a hash of the module and the offset */
    usp_arena arena;
} usp_place_names;

/* Whether the remembered names are worth keeping for that snapshot. `namer` is the one that
 * usp_place_names_find has been given. */
bool usp_place_names_suit(const usp_place_names *names, const usp_namer *namer,
                          const usp_snapshot *snapshot);

/* Gets ready for the snapshot's build. `names` must be zeroed or deinitialised. */
usp_status usp_place_names_start(usp_place_names *names, const usp_snapshot *snapshot,
                                 usp_error *err);
void usp_place_names_deinit(usp_place_names *names);

/* Sets the symbols of the place, which last until `names` is deinitialised. The entry must be in a
 * module, and `namer` must last as long as the symbols. False when memory runs out. */
bool usp_place_names_find(usp_place_names *names, usp_namer *namer, const usp_entry *entry,
                          usp_named_place *place);

#endif
