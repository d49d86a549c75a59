/* Opens and indexes the symbols of the code that samples have hit, on another thread, so that
 * naming finds them ready. It looks up only entries of samples, and so reads nothing that naming
 * would not.
 *
 * For a running program it works in idle time, and on provisional copies of the modules, since
 * files may yet come, go or change. One thread calls these functions. */
#ifndef USP_PROFILE_PREPARER_H
#define USP_PROFILE_PREPARER_H

#include "os/background.h"
#include "os/idle_time.h"
#include "profile/entry_keys.h"
#include "stack/namer.h"

typedef struct usp_preparer {
    const usp_allocator *allocator;
    usp_background *background;
    bool is_live, prepares_pages;
    usp_idle_time idle;

    struct usp_preparation *oldest, *newest;
    usp_map prepared_owners;
    size_t seen_owners, seen_pages; /* of the keys that are being made */
    usp_kernel_code *kernel;        /* set once a running program's sample has been in the kernel */

    /* While a job is pending, the fields from here on are the background's. */
    usp_namer namer;
    usp_status status;
    usp_error error;
} usp_preparer;

/* `flags` are those of the namer that is prepared for. The preparer must stay in place.
 * Deinitialise it after a failure too. */
usp_status usp_preparer_init(usp_preparer *preparer, usp_context *context, uint32_t flags,
                             usp_background *background, bool is_live, usp_error *err);
/* Waits for all of the background's jobs. Does nothing to a preparer that is all zero. */
void usp_preparer_deinit(usp_preparer *preparer);

/* Prepares the symbols for the code that is new among the keys. False when memory runs out. */
bool usp_preparer_follow(usp_preparer *preparer, const usp_entry_keys *keys);

/* The same for the modules of a stack that has no keys yet. */
bool usp_preparer_expect(usp_preparer *preparer, const usp_stack *stack);

/* Says that the keys so far are about to be named, and that new ones follow. What is pending then
 * waits for idle time no longer. */
void usp_preparer_hurry(usp_preparer *preparer);

/* For a caller that would otherwise wait for what is pending, and then name. It reads the kernel's
 * symbols, and leaves the indexing that has not begun to naming, which has both threads for it. */
usp_status usp_preparer_help(usp_preparer *preparer, usp_error *err);

#endif
