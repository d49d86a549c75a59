#include "format/perf/event.h"

#include "base/text.h"

enum { LONGEST_PMU_NAME = 64 };

const char *usp_perf_usual_name(const usp_perf_attributes *attributes) {
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
    if (attributes->type == USP_PERF_TYPE_HARDWARE && attributes->config < USP_COUNT_OF(hardware))
        return hardware[attributes->config];
    if (attributes->type == USP_PERF_TYPE_SOFTWARE && attributes->config < USP_COUNT_OF(software))
        return software[attributes->config];
    return NULL;
}

/* What follows "PMU/" in the event's name, or NULL unless that PMU is one kind of core's. */
static const char *name_after_core(const usp_perf_event *event) {
    static const char *const families[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    for (size_t i = 0; i < USP_COUNT_OF(families); i++) {
        if (!usp_starts_with(event->name, families[i]))
            continue;
        for (size_t at = 0; at < LONGEST_PMU_NAME && event->name[at]; at++)
            if (event->name[at] == '/')
                return event->name + at + 1;
    }
    return NULL;
}

void usp_perf_plain_name(const usp_perf_event *event, char plain[USP_PERF_PLAIN_NAME_SIZE]) {
    const char *rest = name_after_core(event);
    usp_format(plain, USP_PERF_PLAIN_NAME_SIZE, "%s", rest ? rest : event->name);
    char *before_modifiers = rest ? strchr(plain, '/') : NULL;
    if (before_modifiers)
        *before_modifiers = before_modifiers[1] ? ':' : '\0';
}

static bool starts_with_name(const char *text, const char *name) {
    return usp_starts_with(text, name) && strchr(":/,", text[strlen(name)]);
}

bool usp_perf_event_is_named(const usp_perf_event *event, const char *name) {
    char plain[USP_PERF_PLAIN_NAME_SIZE];
    usp_perf_plain_name(event, plain);
    return starts_with_name(event->name, name) || starts_with_name(plain, name);
}

static bool are_twins_by_attributes(const usp_perf_attributes *a, const usp_perf_attributes *b) {
    return a->core_kind && b->core_kind && a->core_kind != b->core_kind && a->type == b->type &&
           a->config == b->config;
}

/* An event that is not generic has its PMU's own type and numbering, so only its name tells. */
static bool are_twins_by_name(const usp_perf_event *a, const usp_perf_event *b) {
    const char *rest_of_a = name_after_core(a);
    const char *rest_of_b = name_after_core(b);
    return rest_of_a && rest_of_b && a->attributes.type != b->attributes.type &&
           strncmp(rest_of_a, rest_of_b, USP_PERF_PLAIN_NAME_SIZE) == 0;
}

bool usp_perf_events_are_twins(const usp_perf_event *a, const usp_perf_event *b) {
    const usp_perf_attributes *of_a = &a->attributes;
    const usp_perf_attributes *of_b = &b->attributes;
    bool are_sampled_alike = of_a->excludes_kernel == of_b->excludes_kernel &&
                             of_a->excludes_user == of_b->excludes_user &&
                             of_a->counts_nanoseconds == of_b->counts_nanoseconds &&
                             (of_a->interval_ns != 0) == (of_b->interval_ns != 0);
    return are_sampled_alike && (are_twins_by_attributes(of_a, of_b) || are_twins_by_name(a, b));
}
