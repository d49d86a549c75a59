#include "profile/columns.h"

#include "base/text.h"

const usp_memory_measure usp_memory_measures[USP_MEMORY_MEASURE_COUNT] = {
    [USP_ALLOCATED] = {"allocated", "Allocated", "alloc_space", "alloc_objects"},
    [USP_IN_USE] = {"in-use", "In use", "inuse_space", "inuse_objects"},
    [USP_PEAK] = {"peak", "Peak", "peak_space", "peak_objects"},
};

size_t usp_find_column(const usp_profile_column *columns, size_t count, const char *name) {
    const char *alias = name;
    for (size_t i = 0; i < USP_COUNT_OF(usp_memory_measures); i++)
        if (strcmp(name, usp_memory_measures[i].name) == 0)
            alias = usp_memory_measures[i].bytes_column;
    for (size_t i = 0; i < count; i++)
        if (strcmp(columns[i].type, name) == 0 || strcmp(columns[i].type, alias) == 0)
            return i;
    return USP_NO_COLUMN;
}

size_t usp_profile_time_column(const usp_profile *profile, size_t column) {
    bool is_timed = column == 0 && usp_profile_counts_samples(profile) &&
                    profile->columns.count > 1 &&
                    strcmp(profile->columns.items[1].unit, "nanoseconds") == 0;
    return is_timed ? 1 : column;
}

const char *usp_format_weight(const usp_profile *profile, uint64_t weight,
                              char text[USP_WEIGHT_TEXT_SIZE]) {
    const char *unit = usp_profile_weight_unit(profile);
    usp_format_amount(weight, unit, text);
    size_t used = strlen(text);
    if (!strchr(text, ' '))
        usp_format(text + used, USP_WEIGHT_TEXT_SIZE - used, " %s",
                   weight == 1 && strcmp(unit, "samples") == 0 ? "sample" : unit);
    return text;
}

uint64_t usp_profile_whole(const usp_profile *profile, size_t column) {
    uint64_t whole = 0;
    for (size_t i = column; i < profile->tree.values.count; i += profile->tree.column_count)
        whole += profile->tree.values.items[i];
    return whole;
}

uint32_t usp_profile_state_of(const usp_profile *profile, const usp_profile_frame *thread) {
    size_t count = 0;
    const usp_profile_label *labels = usp_profile_labels_of(profile, thread, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(usp_profile_text(profile, labels[i].key), USP_STATE_LABEL) == 0)
            return labels[i].value;
    return 0;
}

bool usp_thread_is_in_state(const usp_profile *profile, const usp_profile_frame *thread,
                            const char *state) {
    uint32_t own = usp_profile_state_of(profile, thread);
    return own && strcmp(usp_profile_text(profile, own), state) == 0;
}

bool usp_profile_has_state(const usp_profile *profile, const char *state) {
    bool has_labels = profile->label_sets.entries.count > 1;
    for (uint32_t node = 0; has_labels && node < profile->tree.nodes.count; node++)
        if (profile->tree.nodes.items[node].parent == USP_NO_NODE &&
            usp_thread_is_in_state(profile, usp_profile_frame_of(profile, node), state))
            return true;
    return false;
}
