#include "output/overview_words.h"

#include "base/date.h"
#include "base/text.h"

const char *usp_format_count_of(size_t count, const char *noun, char text[USP_PHRASE_SIZE]) {
    char number[USP_GROUPED_NUMBER_SIZE];
    usp_format(text, USP_PHRASE_SIZE, "%s %s%s", usp_format_grouped(count, number), noun,
               count == 1 ? "" : "s");
    return text;
}

const char *usp_format_overview_totals(const usp_overview *overview, char text[USP_PHRASE_SIZE]) {
    char inputs[USP_PHRASE_SIZE];
    char groups[USP_PHRASE_SIZE];
    usp_format(text, USP_PHRASE_SIZE, "%s in %s",
               usp_format_count_of(overview->input_count, "input", inputs),
               usp_format_count_of(overview->groups.count, "group", groups));
    return text;
}

double usp_group_percentage(const usp_overview *overview, const usp_group *group) {
    return 100.0 * (double)group->inputs.count / (double)overview->input_count;
}

const char *usp_format_time(uint64_t seconds, char text[USP_PHRASE_SIZE]) {
    usp_date date = usp_date_of_seconds(seconds);
    usp_format(text, USP_PHRASE_SIZE, "%04u-%02u-%02uT%02u:%02u:%02uZ", date.year, date.month,
               date.day, date.hour, date.minute, date.second);
    return text;
}

const char *usp_format_group_times(const usp_group *group, char text[USP_PHRASE_SIZE]) {
    char first[USP_PHRASE_SIZE];
    char last[USP_PHRASE_SIZE];
    const char *first_clock = strchr(usp_format_time(group->first_time, first), 'T') + 1;
    const char *last_clock = strchr(usp_format_time(group->last_time, last), 'T') + 1;
    if (group->last_time == 0)
        text[0] = '\0';
    else if (group->first_time == group->last_time)
        usp_format(text, USP_PHRASE_SIZE, "%.10s %.8s UTC", first, first_clock);
    else
        usp_format(text, USP_PHRASE_SIZE, "%.10s %.8s to %.10s %.8s UTC", first, first_clock, last,
                   last_clock);
    return text;
}

const char *usp_format_example_end(const usp_example *example, char text[USP_PHRASE_SIZE]) {
    if (example->repeating_frames > 1)
        usp_format(text, USP_PHRASE_SIZE, "[the %zu frames above repeat]",
                   example->repeating_frames);
    else if (example->repeating_frames == 1)
        usp_format(text, USP_PHRASE_SIZE, "[the frame above repeats]");
    else
        usp_format(text, USP_PHRASE_SIZE, "%s",
                   example->has_more_frames ? "[more frames follow]" : "");
    return text;
}

const char *usp_format_gain(const usp_missing_symbols *missing, char text[USP_PHRASE_SIZE]) {
    char stacks[USP_PHRASE_SIZE];
    char signatures[USP_PHRASE_SIZE] = "";
    if (missing->signature_count)
        usp_format_count_of(missing->signature_count, "better signature", signatures);
    usp_format(text, USP_PHRASE_SIZE, "%s for %s%s%s",
               missing->has_names ? "debug information" : "names",
               usp_format_count_of(missing->count, "stack", stacks), signatures[0] ? ", and " : "",
               signatures);
    return text;
}

const char *usp_facet_name(usp_facet facet) {
    static const char *const names[] = {
        [USP_FACET_VERSION] = "versions",
        [USP_FACET_CAUSE] = "causes",
        [USP_FACET_CALLER] = "callers",
        [USP_FACET_SYSTEM] = "systems",
    };
    return names[facet];
}
