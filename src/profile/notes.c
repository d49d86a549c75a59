#include "profile/notes.h"

#include "base/text.h"

#include <inttypes.h>

typedef struct quality_field {
    const char *key;
    size_t offset;
} quality_field;

static const quality_field counts[] = {
    {"by-frame-pointer", offsetof(usp_profile_quality, samples_by_frame_pointer)},
    {"in-unnamed-jit-code", offsetof(usp_profile_quality, samples_in_unnamed_jit_code)},
    {"with-doubtful-names", offsetof(usp_profile_quality, samples_with_doubtful_names)},
    {"lost", offsetof(usp_profile_quality, lost_samples)},
    {"torn-reads", offsetof(usp_profile_quality, torn_reads)},
    {"of-other-events", offsetof(usp_profile_quality, other_event_samples)},
    {"estimated", offsetof(usp_profile_quality, estimated_samples)},
    {"cpu-ns", offsetof(usp_profile_quality, cpu_ns)},
    {"sampled-cpu-ns", offsetof(usp_profile_quality, sampled_cpu_ns)},
};

static const quality_field flags[] = {
    {"filtered", offsetof(usp_profile_quality, lacks_stacks)},
    {"excludes-kernel", offsetof(usp_profile_quality, excludes_kernel)},
    {"lacks-kernel-names", offsetof(usp_profile_quality, lacks_kernel_names)},
    {"recorded-by-perf", offsetof(usp_profile_quality, is_recorded_by_perf)},
    {"may-copy-more-stack", offsetof(usp_profile_quality, may_copy_more_stack)},
    {"largest-stack-copy", offsetof(usp_profile_quality, has_largest_stack_copy)},
    {"unmarked-stacks", offsetof(usp_profile_quality, has_unmarked_stacks)},
};

static uint64_t count_in(const usp_profile_quality *quality, const quality_field *field) {
    return *(const uint64_t *)((const char *)quality + field->offset);
}

static bool flag_in(const usp_profile_quality *quality, const quality_field *field) {
    return *(const bool *)((const char *)quality + field->offset);
}

static void add_to_count(usp_profile_quality *quality, const quality_field *field, uint64_t more) {
    *(uint64_t *)((char *)quality + field->offset) += more;
}

static void set_flag(usp_profile_quality *quality, const quality_field *field) {
    *(bool *)((char *)quality + field->offset) = true;
}

void usp_quality_add(usp_profile_quality *sum, const usp_profile_quality *part) {
    for (size_t i = 0; i < USP_COUNT_OF(counts); i++)
        add_to_count(sum, &counts[i], count_in(part, &counts[i]));
    for (size_t i = 0; i < USP_COUNT_OF(flags); i++)
        if (flag_in(part, &flags[i]))
            set_flag(sum, &flags[i]);
}

static void give_number(usp_note_taker *take, void *state, const char *key, uint64_t number) {
    char text[USP_GROUPED_NUMBER_SIZE];
    if (number && usp_format(text, sizeof text, "%" PRIu64, number))
        take(state, key, text);
}

void usp_profile_give_notes(const usp_profile *profile, usp_note_taker *take, void *state) {
    const usp_profile_quality *quality = &profile->quality;
    take(state, "event", profile->event);
    give_number(take, state, "interval-ns", profile->interval_ns);
    give_number(take, state, "interval-bytes", profile->interval_bytes);
    for (size_t i = 0; i < profile->columns.count; i++)
        if (profile->columns.items[i].counts_calls)
            take(state, "calls", profile->columns.items[i].type);
    for (size_t i = 0; i < USP_COUNT_OF(counts); i++)
        give_number(take, state, counts[i].key, count_in(quality, &counts[i]));
    for (size_t i = 0; i < USP_COUNT_OF(flags); i++)
        give_number(take, state, flags[i].key, flag_in(quality, &flags[i]));
    for (size_t i = 0; i < quality->remarks.count; i++)
        take(state, "remark", quality->remarks.items[i]);
    /* A problem may name a binary whose stacks the user has filtered out. */
    for (size_t i = 0; !quality->is_filtered && i < quality->problems.count; i++)
        take(state, "problem", quality->problems.items[i]);
}

bool usp_profile_add_note(usp_profile *profile, const char *key, const char *value) {
    usp_profile_quality *quality = &profile->quality;
    uint64_t number = 0;
    usp_parse_decimal(usp_bytes_of_string(value), &number);
    for (size_t i = 0; i < USP_COUNT_OF(counts); i++)
        if (strcmp(key, counts[i].key) == 0)
            add_to_count(quality, &counts[i], number);
    for (size_t i = 0; i < USP_COUNT_OF(flags); i++)
        if (strcmp(key, flags[i].key) == 0)
            set_flag(quality, &flags[i]);
    for (size_t i = 0; i < profile->columns.count; i++)
        if (strcmp(key, "calls") == 0 && strcmp(value, profile->columns.items[i].type) == 0)
            profile->columns.items[i].counts_calls = true;
    if (strcmp(key, "interval-ns") == 0)
        profile->interval_ns = usp_min(number, INT64_MAX);
    if (strcmp(key, "interval-bytes") == 0)
        profile->interval_bytes = usp_min(number, INT64_MAX);
    if (strcmp(key, "remark") == 0)
        return usp_profile_add_line(profile, &quality->remarks, value);
    if (strcmp(key, "problem") == 0)
        return usp_profile_add_line(profile, &quality->problems, value);
    if (strcmp(key, "event") != 0)
        return true;
    profile->event = value;
    return usp_profile_keep_words(profile, &profile->event);
}
