/* The functions in which a profile has the most weight. */
#ifndef USP_PROFILE_HOTTEST_H
#define USP_PROFILE_HOTTEST_H

#include "profile/profile.h"

enum { USP_HOT_FUNCTIONS = 15 };

typedef struct usp_hot_function {
    uint32_t function;
    uint64_t self;  /* the weight of the stacks in which the function is innermost */
    uint64_t total; /* the weight of the stacks that hold it */
    uint64_t calls; /* if the profile counts them */
} usp_hot_function;

typedef struct usp_hottest {
    uint64_t whole; /* the weight of all stacks */
    bool has_calls;
    uint64_t all_calls;
    size_t count;
    usp_hot_function functions[USP_HOT_FUNCTIONS]; /* the highest `self` first */
} usp_hottest;

/* False when memory runs out. */
bool usp_profile_find_hottest(const usp_profile *profile, usp_hottest *hottest);

#endif
