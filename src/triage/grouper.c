#include "triage/grouper.h"

#include "triage/example.h"

/* The lists that are not a facet's. */
enum { LIST_OF_GROUPS = USP_FACET_COUNT, LIST_OF_MISSING };

static const size_t whole_overview = SIZE_MAX;

typedef struct row_key {
    size_t group; /* or `whole_overview` */
    size_t list;
    const char *text, *more_text;
} row_key;

void usp_grouper_init(usp_grouper *grouper, usp_overview *overview) {
    *grouper = (usp_grouper){.overview = overview};
    usp_interner_init(&grouper->keys, overview->arena.allocator);
}

void usp_grouper_deinit(usp_grouper *grouper) {
    const usp_allocator *allocator = grouper->overview->arena.allocator;
    usp_interner_deinit(&grouper->keys);
    usp_vector_deinit(allocator, &grouper->indexes);
    usp_vector_deinit(allocator, &grouper->ranks);
    usp_vector_deinit(allocator, &grouper->key);
}

static bool extend_key(usp_grouper *grouper, const void *data, size_t size) {
    return usp_vector_append(grouper->overview->arena.allocator, &grouper->key, data, size);
}

/* Gives the index of a row in a list of `row_count`. For a new row that is `row_count`, and the
 * caller adds the row. */
static bool find_row(usp_grouper *grouper, row_key key, size_t row_count, size_t *index) {
    size_t numbers[] = {key.group, key.list};
    uint32_t id = 0;
    grouper->key.count = 0;
    if (!extend_key(grouper, numbers, sizeof numbers) ||
        !extend_key(grouper, key.text, strlen(key.text) + 1) ||
        (key.more_text && !extend_key(grouper, key.more_text, strlen(key.more_text))) ||
        !usp_interner_add(&grouper->keys, grouper->key.items, grouper->key.count, &id))
        return false;
    if (id == grouper->indexes.count &&
        !usp_vector_push(grouper->overview->arena.allocator, &grouper->indexes, row_count))
        return false;
    *index = grouper->indexes.items[id];
    return true;
}

static const char *keep(usp_grouper *grouper, const char *text) {
    return usp_arena_copy(&grouper->overview->arena, text, strlen(text));
}

static bool find_group(usp_grouper *grouper, const char *signature, size_t *index) {
    usp_overview *overview = grouper->overview;
    const usp_allocator *allocator = overview->arena.allocator;
    row_key key = {whole_overview, LIST_OF_GROUPS, signature, NULL};
    if (!find_row(grouper, key, overview->groups.count, index))
        return false;
    if (*index < overview->groups.count)
        return true;
    usp_group group = {.signature = keep(grouper, signature), .example.arena.allocator = allocator};
    return group.signature && usp_vector_push(allocator, &grouper->ranks, (usp_example_rank){0}) &&
           usp_vector_push(allocator, &overview->groups, group);
}

static bool count_share(usp_grouper *grouper, size_t group_index, size_t facet, const char *value) {
    usp_group *group = &grouper->overview->groups.items[group_index];
    size_t index = 0;
    if (!find_row(grouper, (row_key){group_index, facet, value, NULL}, group->shares[facet].count,
                  &index))
        return false;
    if (index == group->shares[facet].count) {
        usp_share share = {.value = keep(grouper, value)};
        if (!share.value ||
            !usp_vector_push(grouper->overview->arena.allocator, &group->shares[facet], share))
            return false;
    }
    group->shares[facet].items[index].count++;
    return true;
}

static bool count_missing(usp_grouper *grouper, size_t group_index, usp_missing_list *list,
                          const usp_missing_symbols *found) {
    row_key key = {group_index, LIST_OF_MISSING, found->module, found->identity};
    size_t index = 0;
    if (!find_row(grouper, key, list->count, &index))
        return false;
    if (index == list->count) {
        usp_missing_symbols row = {.module = keep(grouper, found->module),
                                   .identity = keep(grouper, found->identity)};
        if (!row.module || !row.identity ||
            !usp_vector_push(grouper->overview->arena.allocator, list, row))
            return false;
    }
    list->items[index].has_names |= found->has_names;
    list->items[index].count += found->count;
    list->items[index].signature_count += found->signature_count;
    return true;
}

/* The example is the input that shows most, and of those the newest. */
static bool is_better_example(const usp_finding *finding, const usp_group *group,
                              usp_example_rank rank) {
    if (!group->example.path)
        return true;
    if (finding->merit != rank.merit)
        return finding->merit > rank.merit;
    if (finding->time != rank.time)
        return finding->time > rank.time;
    return strcmp(finding->input->path, group->example.path) > 0;
}

static void add_time(usp_group *group, uint64_t time) {
    if (time && (!group->first_time || time < group->first_time))
        group->first_time = time;
    group->last_time = usp_max(group->last_time, time);
}

bool usp_grouper_add(usp_grouper *grouper, const usp_finding *finding) {
    usp_overview *overview = grouper->overview;
    size_t index = 0;
    if (!find_group(grouper, finding->stacks->signature, &index))
        return false;
    usp_group *group = &overview->groups.items[index];
    if (!usp_vector_push(overview->arena.allocator, &group->inputs, finding->input->path))
        return false;
    overview->input_count++;
    add_time(group, finding->time);
    for (size_t facet = 0; facet < USP_FACET_COUNT; facet++)
        if (finding->facets[facet] && !count_share(grouper, index, facet, finding->facets[facet]))
            return false;
    for (size_t i = 0; i < finding->missing_count; i++)
        if (!count_missing(grouper, index, &group->missing, &finding->missing[i]) ||
            !count_missing(grouper, whole_overview, &overview->missing, &finding->missing[i]))
            return false;
    if (!is_better_example(finding, group, grouper->ranks.items[index]))
        return true;
    grouper->ranks.items[index] = (usp_example_rank){finding->merit, finding->time};
    return usp_example_set(&group->example, finding);
}
