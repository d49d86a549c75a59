/* Sees to it that short threads get their share of samples. The kernel starts each new thread with
 * a whole period to run, so a thread that ends sooner is never sampled. While many threads end for
 * few samples, the kernel is therefore asked to sample at a finer rate. One in every `ratio` of
 * those samples is kept, at random, so the profile still has the rate that the user asked for. */
#ifndef USP_SOURCE_PERF_LINUX_PACE_H
#define USP_SOURCE_PERF_LINUX_PACE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct usp_pace {
    uint32_t ratio; /* of the fine rate to the asked one; 0 if there is no fine rate */
    bool is_fine;
    bool is_change_unconfirmed;
    uint64_t change_time; /* samples from before this are of the other rate */
    uint64_t needed_time; /* when the fine rate was last found to be needed */

    uint64_t window_time, window_exits, window_samples; /* since the last decision */
    uint64_t fine_samples;
} usp_pace;

/* `highest_frequency` is the kernel's limit. */
usp_pace usp_pace_for(uint32_t frequency, uint32_t highest_frequency);

/* Counts a sample. Returns how many of the kernel's samples it stands for, which is 0 if it is to
 * be dropped. */
uint32_t usp_pace_weigh(usp_pace *pace, uint64_t time);

/* `exits` is the number of threads that have ended so far. Returns whether the caller is
 * to set the rate by `is_fine` at once. That is asked twice for each change, since a thread that is
 * being created meanwhile can miss the first and inherit the old rate, or none. */
bool usp_pace_decide(usp_pace *pace, uint64_t now, uint64_t exits);

#endif
