/* Finds where an array repeats itself, as the frames of a recursion do. */
#ifndef USP_BASE_REPETITION_H
#define USP_BASE_REPETITION_H

#include <stdbool.h>
#include <stddef.h>

enum { USP_LONGEST_PERIOD = 64 };

typedef struct usp_sequence {
    const void *items;
    size_t item_size;
    bool (*are_alike)(const void *first, const void *second);
} usp_sequence;

/* `period` items, which occur `rounds` times in a row. */
typedef struct usp_repetition {
    size_t period, rounds;
} usp_repetition;

/* The repetition that covers most items from `start` on, and ends by `end`. Where there is none
 * that is worth folding, the result is one round of one item. A caller that goes on after each
 * result takes linear time. */
usp_repetition usp_repetition_at(const usp_sequence *sequence, size_t start, size_t end);

#endif
