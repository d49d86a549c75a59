#include "profile/table.h"

#include "base/text.h"
#include "profile/function_sums.h"

#include <stdlib.h>

static void add_amount(usp_table *table, const char *heading, size_t column, const char *state) {
    if (column != USP_NO_COLUMN)
        table->amounts[table->amount_count++] = (usp_amount){heading, column, state, 0};
}

static void choose_calls(usp_table *table, const usp_profile *profile) {
    for (size_t i = 0; i < profile->columns.count && table->amount_count == 0; i++) {
        if (profile->columns.items[i].counts_calls) {
            add_amount(table, "Instructions", 0, NULL);
            add_amount(table, "Calls", i, NULL);
        }
    }
}

static void choose_memory(usp_table *table, const usp_profile *profile, size_t column) {
    bool counts_objects = usp_ends_with(profile->columns.items[column].type, "_objects");
    for (size_t i = 0; i < USP_COUNT_OF(usp_memory_measures); i++) {
        const usp_memory_measure *measure = &usp_memory_measures[i];
        add_amount(table, measure->heading,
                   usp_profile_find_column(profile, counts_objects ? measure->objects_column
                                                                   : measure->bytes_column),
                   NULL);
    }
}

static void choose_states(usp_table *table, const usp_profile *profile, size_t column) {
    size_t time = usp_profile_time_column(profile, column);
    if (usp_profile_has_state(profile, USP_STATE_RUNNING))
        add_amount(table, "Running", time, USP_STATE_RUNNING);
    if (usp_profile_has_state(profile, USP_STATE_WAITING))
        add_amount(table, "Waiting", time, USP_STATE_WAITING);
}

/* CPU time gets no amount: beside its share, that would only tell how long the recording was. */
static void choose_plain_amount(usp_table *table, const usp_profile *profile, size_t column) {
    size_t time = usp_profile_time_column(profile, column);
    const usp_profile_column *chosen = &profile->columns.items[time];
    if (strcmp(chosen->unit, "bytes") == 0)
        add_amount(table, "Bytes", time, NULL);
    else if (usp_column_goes_by_clock(chosen))
        add_amount(table, "Time", time, NULL);
}

usp_table usp_table_outline(const usp_profile *profile, size_t column) {
    usp_table table = {.allocator = profile->tree.allocator};
    choose_calls(&table, profile);
    if (table.amount_count == 0)
        choose_memory(&table, profile, column);
    if (table.amount_count == 0)
        choose_states(&table, profile, column);
    if (table.amount_count == 0)
        choose_plain_amount(&table, profile, column);
    return table;
}

static bool add_rows(usp_table *table, const usp_profile *profile, size_t column,
                     const usp_row_choice *choice) {
    usp_function_sums sums;
    bool has_memory = usp_function_sums_init(&sums, profile, column, NULL, choice) &&
                      usp_vector_reserve(table->allocator, &table->rows, profile->functions.count);
    table->whole = sums.whole;
    for (uint32_t i = 0; has_memory && i < profile->functions.count; i++) {
        const usp_function_sum *sum = &sums.functions[i];
        if (sum->total)
            table->rows.items[table->rows.count++] =
                (usp_row){usp_profile_text(profile, profile->functions.items[i].name),
                          i,
                          sum->self,
                          sum->total,
                          {0}};
        table->printed_count += usp_function_sum_of(&sums, i, choice) != 0;
    }
    usp_function_sums_deinit(&sums);
    return has_memory;
}

static bool fill_amount(usp_table *table, const usp_profile *profile, size_t index,
                        const usp_row_choice *choice) {
    usp_amount *amount = &table->amounts[index];
    usp_function_sums sums;
    bool has_memory = usp_function_sums_init(&sums, profile, amount->column, amount->state, choice);
    amount->whole = sums.whole;
    for (size_t i = 0; has_memory && i < table->rows.count; i++) {
        usp_row *row = &table->rows.items[i];
        row->amounts[index] = usp_function_sum_of(&sums, row->function, choice);
    }
    usp_function_sums_deinit(&sums);
    return has_memory;
}

/* Names break ties, so that a profile has the same table after it was saved and read again. */
static int by_self(const void *first, const void *second) {
    const usp_row *a = first;
    const usp_row *b = second;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order ? order : (a->function > b->function) - (a->function < b->function);
}

static int by_total(const void *first, const void *second) {
    const usp_row *a = first;
    const usp_row *b = second;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return by_self(a, b);
}

bool usp_table_init(usp_table *table, const usp_profile *profile, size_t column,
                    const usp_row_choice *choice) {
    *table = usp_table_outline(profile, column);
    if (!add_rows(table, profile, column, choice))
        return false;
    for (size_t i = 0; i < table->amount_count; i++)
        if (!fill_amount(table, profile, i, choice))
            return false;
    if (table->rows.count)
        qsort(table->rows.items, table->rows.count, sizeof *table->rows.items,
              choice->sorts_by_total ? by_total : by_self);
    table->printed_count = (size_t)usp_min(table->printed_count, usp_printed_rows(choice));
    return true;
}

void usp_table_deinit(usp_table *table) {
    usp_vector_deinit(table->allocator, &table->rows);
}
