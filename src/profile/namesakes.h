/* Finds the stacks of a profile that read the same when only names are shown: their frames differ
 * in no more than an address, a thread or a module. The tree is not copied, since few stacks have
 * namesakes. */
#ifndef USP_PROFILE_NAMESAKES_H
#define USP_PROFILE_NAMESAKES_H

#include "profile/profile.h"

enum { USP_FOLLOWS_NAMESAKE = 1, USP_LEADS_NAMESAKES };

typedef struct usp_namesakes {
    const usp_profile *profile;
    /* For each node, whether it has a leader other than itself, or leads others. The leader stands
     * for all its namesakes. */
    uint8_t *roles;
    usp_map added_weights; /* by leader: the weight of the others */
} usp_namesakes;

/* False when memory runs out. Deinitialise the namesakes after a failure too. */
bool usp_namesakes_init(usp_namesakes *namesakes, const usp_profile *profile);
void usp_namesakes_deinit(usp_namesakes *namesakes);

/* The weight of all namesakes for their leader, and 0 for the others. */
static inline uint64_t usp_namesakes_weight(usp_namesakes *namesakes, uint32_t node) {
    uint8_t role = namesakes->roles[node];
    uint64_t weight =
        role == USP_FOLLOWS_NAMESAKE ? 0 : usp_profile_weight(namesakes->profile, node);
    if (role == USP_LEADS_NAMESAKES)
        weight += usp_map_find(&namesakes->added_weights, node)->number;
    return weight;
}

#endif
