/* The table of functions: how much of a profile's weight is in each, and under each. The summary
 * prints its rows, and the page, which computes its own, takes its amounts. */
#ifndef USP_PROFILE_TABLE_H
#define USP_PROFILE_TABLE_H

#include "profile/view.h"

enum { USP_MAX_AMOUNTS = 3 };

typedef struct usp_row {
    const char *name;  /* borrowed from the profile */
    uint32_t function; /* one name in one module */
    uint64_t self;     /* the weight of the stacks whose innermost row it is */
    uint64_t total;    /* the weight of the stacks that hold it, each counted once */
    /* Of the same stacks as `self`, or as `total` if the rows are sorted by that. */
    uint64_t amounts[USP_MAX_AMOUNTS];
} usp_row;

/* What the rows give beside their shares, such as the bytes in use or the time spent waiting. */
typedef struct usp_amount {
    const char *heading; /* static */
    size_t column;
    const char *state; /* only stacks with this value of USP_STATE_LABEL count; NULL for all */
    uint64_t whole;    /* of all stacks */
} usp_amount;

typedef struct usp_table {
    const usp_allocator *allocator;
    uint64_t whole; /* the weight of all stacks */
    size_t amount_count;
    usp_amount amounts[USP_MAX_AMOUNTS];
    USP_VECTOR(usp_row) rows; /* in order; every function that has any weight in or under it */
    size_t printed_count;     /* how many of the rows the summary prints */
} usp_table;

/* A table with its amounts chosen, but with no rows or sums, and nothing to free. */
usp_table usp_table_outline(const usp_profile *profile, size_t column);

/* Weighs the functions by `column`. False when memory runs out. Deinitialise the table after a
 * failure too. */
bool usp_table_init(usp_table *table, const usp_profile *profile, size_t column,
                    const usp_row_choice *choice);
void usp_table_deinit(usp_table *table);

#endif
