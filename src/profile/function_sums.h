/* Adds up a column of a profile by function, in time that is linear in the size of its tree. */
#ifndef USP_PROFILE_FUNCTION_SUMS_H
#define USP_PROFILE_FUNCTION_SUMS_H

#include "profile/view.h"

typedef struct usp_function_sum {
    uint64_t self, total;
} usp_function_sum;

typedef struct usp_function_sums {
    const usp_allocator *allocator;
    usp_function_sum *functions; /* one for each of the profile's */
    uint64_t whole;
} usp_function_sums;

/* With a `state`, only the stacks of threads in that state count. False when memory runs out.
 * Deinitialise the sums after a failure too. */
bool usp_function_sums_init(usp_function_sums *sums, const usp_profile *profile, size_t column,
                            const char *state, const usp_row_choice *choice);
void usp_function_sums_deinit(usp_function_sums *sums);

/* The sum that the rows are sorted by. */
static inline uint64_t usp_function_sum_of(const usp_function_sums *sums, uint32_t function,
                                           const usp_row_choice *choice) {
    const usp_function_sum *sum = &sums->functions[function];
    return choice->sorts_by_total ? sum->total : sum->self;
}

#endif
