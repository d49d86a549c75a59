/* The places where threads waited longest. Threads that wait in the same functions are one row, and
 * rows go by their longest waiter, so a thread that is stuck ranks as high as any pool that idles.
 */
#ifndef USP_PROFILE_LONGEST_WAITS_H
#define USP_PROFILE_LONGEST_WAITS_H

#include "profile/view.h"

enum { USP_FUNCTIONS_OF_A_WAIT = 5 };

typedef struct usp_wait {
    uint64_t longest, total; /* the time of one thread, and of all */
    uint32_t thread_count;
    uint32_t node;           /* in the profile: a stack of the thread that waited longest */
    const char *thread_name; /* of that thread */
    /* The call that waits, then its callers; NULL after the last. */
    const char *functions[USP_FUNCTIONS_OF_A_WAIT];
} usp_wait;

/* Its strings are borrowed from the profile. */
typedef struct usp_longest_waits {
    const usp_allocator *allocator;
    const char *unit;
    USP_VECTOR(usp_wait) rows;
} usp_longest_waits;

/* False when memory runs out. Deinitialise the result after a failure too. */
bool usp_longest_waits_init(usp_longest_waits *waits, const usp_profile *profile,
                            const usp_row_choice *choice);
void usp_longest_waits_deinit(usp_longest_waits *waits);

#endif
