/* The functions in which a profile has the most weight. Functions of one name count as one. */
#ifndef USP_PROFILE_HOTTEST_H
#define USP_PROFILE_HOTTEST_H

#include "profile/profile.h"

enum { USP_HOT_FUNCTIONS = 15 };

typedef struct usp_hot_function {
    uint32_t name;
    uint32_t module; /* USP_NO_OWNER if it is in several */
    uint64_t self;   /* of the stacks in which it is innermost */
    uint64_t total;  /* of the stacks that hold it */
    uint64_t calls;
} usp_hot_function;

typedef struct usp_hottest {
    uint64_t whole; /* the weight of all stacks */
    size_t count;
    usp_hot_function functions[USP_HOT_FUNCTIONS]; /* the highest `self` first */
} usp_hottest;

/* False when memory runs out. */
bool usp_profile_find_hottest(const usp_profile *profile, usp_hottest *hottest);

/* Sets their `calls` from a column of the profile. */
void usp_hottest_count_calls(usp_hottest *hottest, const usp_profile *profile, size_t column);

#endif
