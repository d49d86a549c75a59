#include "profile/longest_waits.h"

#include <stdlib.h>

/* A place is left out if all its waits together are this many times shorter than the longest. */
enum { LEAST_PART_OF_LONGEST = 50 };

/* In `places`, a frame is a function's number, or a thread's frame with this bit. */
#define THREAD_BIT 0x80000000U

/* Where a node of the profile belongs. */
typedef struct whereabouts {
    uint32_t place; /* USP_NO_NODE unless its thread waits */
    uint32_t thread_frame;
} whereabouts;

typedef struct finder {
    const usp_profile *profile;
    const usp_row_choice *choice;
    size_t column;
    whereabouts *of_node;
    /* The stacks that wait, by function, each with a child for every thread that waited there. */
    usp_call_tree places;
    usp_map stacks; /* by a thread's node in `places`: a node of the profile that adds to it */
    usp_map rows;   /* by place: 1 + an index into the result */
} finder;

static bool place_node(finder *f, uint32_t node) {
    const usp_profile *profile = f->profile;
    const usp_call_node *ours = &profile->tree.nodes.items[node];
    const usp_profile_frame *frame = &profile->frames.items[ours->frame];
    bool is_thread = ours->parent == USP_NO_NODE;
    whereabouts *at = &f->of_node[node];
    *at = is_thread ? (whereabouts){USP_NO_NODE, ours->frame} : f->of_node[ours->parent];
    if (is_thread ? !usp_thread_is_in_state(profile, frame, USP_STATE_WAITING)
                  : at->place == USP_NO_NODE)
        return true;
    if ((is_thread || usp_frame_has_row(profile, frame, f->choice)) &&
        !usp_call_tree_descend(&f->places, &at->place, frame->function))
        return false;
    const uint64_t *values = usp_call_tree_values(&profile->tree, node);
    if (!values)
        return true;
    uint32_t waiter = at->place;
    usp_map_value *stack = NULL;
    if (!usp_call_tree_descend(&f->places, &waiter, THREAD_BIT | at->thread_frame) ||
        !usp_call_tree_add(&f->places, waiter, &values[f->column]) ||
        !(stack = usp_map_insert(&f->stacks, waiter)))
        return false;
    stack->number = node;
    return true;
}

static bool add_waiter(finder *f, usp_longest_waits *waits, uint32_t waiter, uint64_t time) {
    usp_map_value *number = usp_map_insert(&f->rows, f->places.nodes.items[waiter].parent);
    if (!number)
        return false;
    if (number->number == 0) {
        if (!usp_vector_push(waits->allocator, &waits->rows, (usp_wait){0}))
            return false;
        number->number = waits->rows.count;
    }
    usp_wait *row = &waits->rows.items[number->number - 1];
    row->thread_count++;
    row->total += time;
    if (time >= row->longest) {
        row->longest = time;
        row->node = (uint32_t)usp_map_find(&f->stacks, waiter)->number;
    }
    return true;
}

static bool add_rows(finder *f, usp_longest_waits *waits) {
    for (uint32_t node = 0; node < f->profile->tree.nodes.count; node++)
        if (!place_node(f, node))
            return false;
    for (uint32_t node = 0; node < f->places.nodes.count; node++) {
        const uint64_t *time = usp_call_tree_values(&f->places, node);
        if (!time || *time == 0)
            continue;
        if (!add_waiter(f, waits, node, *time))
            return false;
    }
    return true;
}

static uint32_t parent_of(const usp_profile *profile, uint32_t node) {
    return profile->tree.nodes.items[node].parent;
}

/* NULL for the kernel's code, and for a frame that stands for a system call. */
static const usp_profile_module *user_module_of(const usp_profile *profile, uint32_t node) {
    const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
    bool is_user_code = usp_frame_is_code(frame) && frame->owner != USP_NO_OWNER &&
                        !profile->modules.items[frame->owner].is_kernel;
    return is_user_code ? &profile->modules.items[frame->owner] : NULL;
}

/* All waits end in the same few functions of a library. What tells them apart is the function
 * through which that library was entered, such as pthread_mutex_lock. */
static uint32_t find_waiting_call(const usp_profile *profile, uint32_t leaf) {
    uint32_t innermost = leaf;
    while (innermost != USP_NO_NODE && !user_module_of(profile, innermost))
        innermost = parent_of(profile, innermost);
    if (innermost == USP_NO_NODE)
        return leaf;
    const usp_profile_module *library = user_module_of(profile, innermost);
    if (library->is_program || library->is_language)
        return innermost;
    uint32_t call = innermost;
    while (user_module_of(profile, parent_of(profile, call)) == library)
        call = parent_of(profile, call);
    return user_module_of(profile, parent_of(profile, call)) ? call : innermost;
}

static bool has_language_frames(const usp_profile *profile, uint32_t node) {
    for (; node != USP_NO_NODE; node = parent_of(profile, node))
        if (usp_frame_is_in_language(profile, usp_profile_frame_of(profile, node)))
            return true;
    return false;
}

static void describe(const finder *f, usp_wait *wait) {
    const usp_profile *profile = f->profile;
    const usp_profile_frame *thread = &profile->frames.items[f->of_node[wait->node].thread_frame];
    wait->thread_name = usp_profile_text(profile, thread->owner == USP_NO_OWNER
                                                      ? usp_profile_name_of(profile, thread)
                                                      : profile->threads.items[thread->owner].name);
    bool prefers_language = has_language_frames(profile, wait->node);
    size_t count = 0;
    for (uint32_t node = find_waiting_call(profile, wait->node);
         node != USP_NO_NODE && count < USP_FUNCTIONS_OF_A_WAIT; node = parent_of(profile, node)) {
        const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
        bool is_shown =
            usp_frame_has_row(profile, frame, f->choice) &&
            (count == 0 || !prefers_language || usp_frame_is_in_language(profile, frame));
        if (is_shown)
            wait->functions[count++] =
                usp_profile_text(profile, usp_profile_name_of(profile, frame));
    }
}

static int by_longest(const void *first, const void *second) {
    const usp_wait *a = first;
    const usp_wait *b = second;
    if (a->longest != b->longest)
        return a->longest > b->longest ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static void choose_rows(const finder *f, usp_longest_waits *waits) {
    usp_wait *rows = waits->rows.items;
    if (waits->rows.count)
        qsort(rows, waits->rows.count, sizeof *rows, by_longest);
    size_t count = 0;
    for (size_t i = 0; i < waits->rows.count && count < usp_printed_rows(f->choice); i++) {
        if (rows[i].total < rows[0].longest / LEAST_PART_OF_LONGEST)
            continue;
        rows[count] = rows[i];
        describe(f, &rows[count++]);
    }
    waits->rows.count = count;
}

bool usp_longest_waits_init(usp_longest_waits *waits, const usp_profile *profile,
                            const usp_row_choice *choice) {
    const usp_allocator *allocator = profile->tree.allocator;
    size_t column = usp_profile_time_column(profile, profile->main_column);
    *waits =
        (usp_longest_waits){.allocator = allocator, .unit = profile->columns.items[column].unit};
    if (!usp_profile_has_state(profile, USP_STATE_WAITING))
        return true;
    finder f = {.profile = profile,
                .choice = choice,
                .column = column,
                .of_node = usp_alloc(allocator, profile->tree.nodes.count, sizeof *f.of_node),
                .places = {.allocator = allocator, .column_count = 1},
                .stacks.allocator = allocator,
                .rows.allocator = allocator};
    bool has_memory = f.of_node && add_rows(&f, waits);
    if (has_memory)
        choose_rows(&f, waits);
    usp_free(allocator, f.of_node);
    usp_call_tree_deinit(&f.places);
    usp_map_deinit(&f.stacks);
    usp_map_deinit(&f.rows);
    return has_memory;
}

void usp_longest_waits_deinit(usp_longest_waits *waits) {
    usp_vector_deinit(waits->allocator, &waits->rows);
}
