#include "triage/overview.h"

#include <stdlib.h>

enum { MESSAGE_SIZE = 1024 };

void usp_overview_deinit(usp_overview *overview) {
    const usp_allocator *allocator = overview->arena.allocator;
    for (size_t i = 0; i < overview->groups.count; i++) {
        usp_group *group = &overview->groups.items[i];
        usp_vector_deinit(allocator, &group->inputs);
        for (size_t facet = 0; facet < USP_FACET_COUNT; facet++)
            usp_vector_deinit(allocator, &group->shares[facet]);
        usp_vector_deinit(allocator, &group->missing);
        usp_arena_deinit(&group->example.arena);
    }
    usp_vector_deinit(allocator, &overview->groups);
    usp_vector_deinit(allocator, &overview->missing);
    usp_vector_deinit(allocator, &overview->refused);
    usp_arena_deinit(&overview->paths);
    usp_arena_deinit(&overview->arena);
}

bool usp_overview_refuse(usp_overview *overview, const char *path, bool was_named,
                         const usp_error *problem) {
    char message[MESSAGE_SIZE];
    usp_error_format(problem, message, sizeof message);
    usp_refused_input refused = {usp_arena_copy(&overview->arena, path, strlen(path)),
                                 usp_arena_copy(&overview->arena, message, strlen(message)),
                                 was_named};
    return refused.path && refused.problem &&
           usp_vector_push(overview->arena.allocator, &overview->refused, refused);
}

static int larger_first(size_t first, size_t second) {
    return (first < second) - (first > second);
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static int compare_shares(const void *first_share, const void *second_share) {
    const usp_share *first = first_share;
    const usp_share *second = second_share;
    int order = larger_first(first->count, second->count);
    return order ? order : strcmp(first->value, second->value);
}

static int compare_missing(const void *first_missing, const void *second_missing) {
    const usp_missing_symbols *first = first_missing;
    const usp_missing_symbols *second = second_missing;
    int order = larger_first(first->signature_count, second->signature_count);
    if (order == 0)
        order = larger_first(first->count, second->count);
    if (order == 0)
        order = strcmp(first->module, second->module);
    return order ? order : strcmp(first->identity, second->identity);
}

static int compare_groups(const void *first_group, const void *second_group) {
    const usp_group *first = first_group;
    const usp_group *second = second_group;
    int order = larger_first(first->inputs.count, second->inputs.count);
    return order ? order : strcmp(first->signature, second->signature);
}

static int compare_refused(const void *first, const void *second) {
    return strcmp(((const usp_refused_input *)first)->path,
                  ((const usp_refused_input *)second)->path);
}

static void sort(void *items, size_t count, size_t item_size,
                 int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, item_size, compare);
}

#define SORT(vector, compare)                                                                      \
    sort((void *)(vector).items, (vector).count, sizeof *(vector).items, compare)

void usp_overview_sort(usp_overview *overview) {
    for (size_t i = 0; i < overview->groups.count; i++) {
        usp_group *group = &overview->groups.items[i];
        SORT(group->inputs, compare_paths);
        for (size_t facet = 0; facet < USP_FACET_COUNT; facet++)
            SORT(group->shares[facet], compare_shares);
        SORT(group->missing, compare_missing);
    }
    SORT(overview->groups, compare_groups);
    SORT(overview->missing, compare_missing);
    SORT(overview->refused, compare_refused);
}
