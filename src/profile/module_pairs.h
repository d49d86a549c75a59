/* Pairs the modules and processes of two profiles: by name, by name without versions, or as the
 * main programs of the two, which are often built under different names. */
#ifndef USP_PROFILE_MODULE_PAIRS_H
#define USP_PROFILE_MODULE_PAIRS_H

#include "profile/profile.h"

typedef enum usp_side { USP_BEFORE, USP_AFTER, USP_SIDE_COUNT } usp_side;

typedef struct usp_module_pair {
    bool is_on[USP_SIDE_COUNT];
    const usp_profile_module *modules[USP_SIDE_COUNT]; /* NULL where only the name is known */
    const char *name; /* the later profile's, if that has the module */
    uint32_t joined;  /* the pair that this one has become part of, or itself */
    /* The weight under its unnamed functions, and under those that the other side has too. */
    double unnamed_weight, common_unnamed_weight;
} usp_module_pair;

typedef struct usp_module_pairs {
    const usp_allocator *allocator;
    usp_interner names; /* a name's number is its index in `pairs` */
    USP_VECTOR(usp_module_pair) pairs;
} usp_module_pairs;

/* The profiles are borrowed. False when memory runs out. Deinitialise the pairs after a failure
 * too. */
bool usp_module_pairs_init(usp_module_pairs *pairs,
                           const usp_profile *const profiles[USP_SIDE_COUNT]);
void usp_module_pairs_deinit(usp_module_pairs *pairs);

/* Gives the index of the pair for a name that one of the profiles has: that of a module, of a
 * process, or at the start of an unnamed function's. False when memory runs out. */
bool usp_module_pairs_find(usp_module_pairs *pairs, const char *name, size_t length,
                           uint32_t *pair);

usp_match usp_module_pair_compare_builds(const usp_module_pair *pair);

#endif
