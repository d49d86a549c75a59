#include "profile/summary.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    /* Shares of the samples or of the CPU time, in percent, below which no advice is given. */
    COMMON_END = 1,
    MUCH_UNNAMED_CODE = 10,
    MUCH_UNSAMPLED_TIME = 10,
    /* A few samples are always missed where threads start and end. */
    LEAST_UNSAMPLED_INTERVALS = 10,
};

static bool exceeds_percent(uint64_t part, uint64_t whole, unsigned percent) {
    return (double)part * 100 > (double)whole * percent;
}

static const char *advice_for(const usp_profile *profile, const usp_summary_reason *reason) {
    const usp_profile_quality *quality = &profile->quality;
    switch (reason->end) {
    case USP_END_STACK_EXHAUSTED:
        if (quality->has_largest_stack_copy)
            return "'unspool record --wall' reads stacks of any depth";
        return quality->may_copy_more_stack ? "a larger stack copy may reach further" : NULL;
    case USP_END_NO_BINARY:
    case USP_END_TRACE_NO_BINARY:
        return "--symbols says where binaries are";
    case USP_END_OF_CHAIN:
    case USP_END_OF_BRANCHES:
    case USP_END_NOT_RECORDED:
        /* Even a recording with stack copies has a few samples without one. */
        return quality->is_recorded_by_perf &&
                       exceeds_percent(reason->samples, profile->sample_count, COMMON_END)
                   ? "record with 'perf record --call-graph dwarf'"
                   : NULL;
    default:
        return NULL;
    }
}

static bool ranks_before(const usp_profile_ending *a, const usp_profile_ending *b) {
    return a->samples > b->samples || (a->samples == b->samples && a < b);
}

/* The commonest module for this end, among those that rank after `previous`. */
static const usp_profile_ending *next_ending(const usp_profile *profile, usp_stack_end end,
                                             const usp_profile_ending *previous) {
    const usp_profile_ending *best = NULL;
    for (size_t i = 0; i < profile->quality.endings.count; i++) {
        const usp_profile_ending *ending = &profile->quality.endings.items[i];
        if (ending->end == end && ending->module_name &&
            (!previous || ranks_before(previous, ending)) && (!best || ranks_before(ending, best)))
            best = ending;
    }
    return best;
}

static void list_reasons(const usp_profile *profile, usp_summary *summary) {
    uint64_t samples_by_end[USP_STACK_END_LIMIT] = {0};
    summary->complete_samples = profile->sample_count;
    for (size_t i = 0; i < profile->quality.endings.count; i++) {
        const usp_profile_ending *ending = &profile->quality.endings.items[i];
        samples_by_end[ending->end] += ending->samples;
        summary->complete_samples -= ending->samples;
    }
    for (usp_stack_end end = 0; end < USP_STACK_END_LIMIT; end++) {
        if (samples_by_end[end] == 0)
            continue;
        usp_summary_reason *reason = &summary->reasons[summary->reason_count++];
        *reason = (usp_summary_reason){.end = end, .samples = samples_by_end[end]};
        reason->advice = advice_for(profile, reason);
        const usp_profile_ending *ending = NULL;
        for (size_t i = 0;
             i < USP_MODULES_FOR_A_REASON && (ending = next_ending(profile, end, ending)); i++)
            reason->modules[i] = usp_profile_text(profile, ending->module_name);
    }
}

static USP_PRINTF(2, 3) void add_finding(usp_summary *summary, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(summary->findings[summary->finding_count++], USP_FINDING_SIZE, format, arguments);
    va_end(arguments);
}

static void add_count(usp_summary *summary, uint64_t count, const char *text) {
    char number[USP_GROUPED_NUMBER_SIZE];
    if (count)
        add_finding(summary, "%s %s", usp_format_grouped(count, number), text);
}

static void find_unsampled_time(const usp_profile *profile, usp_summary *summary) {
    const usp_profile_quality *quality = &profile->quality;
    uint64_t unsampled = quality->cpu_ns - usp_min(quality->cpu_ns, quality->sampled_cpu_ns);
    if (!exceeds_percent(unsampled, quality->cpu_ns, MUCH_UNSAMPLED_TIME) ||
        unsampled < LEAST_UNSAMPLED_INTERVALS * profile->interval_ns)
        return;
    add_finding(summary,
                "%.0f%% of the CPU time was not sampled: it was spent %s%sin threads that ended "
                "between two samples",
                100 * (double)unsampled / (double)quality->cpu_ns,
                quality->excludes_kernel ? "in the kernel, or " : "",
                quality->lost_samples ? "in lost samples, or " : "");
}

static void tell_of_filters(const usp_profile *profile, usp_summary *summary) {
    const usp_profile_quality *quality = &profile->quality;
    uint64_t kept = usp_profile_whole(profile, profile->main_column);
    char number[USP_WEIGHT_TEXT_SIZE];
    if (quality->lacks_stacks && !quality->is_filtered)
        add_finding(summary, "Filters dropped stacks before the profile was saved");
    if (!quality->is_filtered || quality->unfiltered_weight == 0)
        return;
    if (profile->tree.nodes.count == 0)
        add_finding(summary, "The filters keep no stack");
    else
        add_finding(summary, "The filters keep %.1f%% of %s; shares are of what they keep",
                    100 * (double)kept / (double)quality->unfiltered_weight,
                    usp_format_weight(profile, quality->unfiltered_weight, number));
}

static void tell_why_empty(const usp_profile *profile, usp_summary *summary) {
    if (strcmp(profile->event, "off-cpu") == 0)
        add_finding(summary,
                    "No thread was found waiting. See where the time goes without --off-cpu");
    else if (strcmp(profile->event, "allocations") == 0)
        add_finding(summary, "No allocation was sampled");
    else if (profile->interval_ns)
        add_finding(summary, "Nothing ran for long enough to be sampled. Raise the rate with -F, "
                             "or see where threads wait with 'unspool record --wall'");
    else
        add_finding(summary, "The event did not occur often enough to be sampled");
}

static void list_findings(const usp_profile *profile, usp_summary *summary) {
    const usp_profile_quality *quality = &profile->quality;
    uint64_t all_samples =
        quality->is_filtered ? quality->unfiltered_samples : profile->sample_count;
    tell_of_filters(profile, summary);
    if (quality->estimated_samples)
        add_finding(summary, "The numbers are estimates: the range of time is from a page that "
                             "kept the times of only some samples");
    if (all_samples == 0 && quality->lost_samples == 0 &&
        (quality->is_filtered || !quality->lacks_stacks))
        tell_why_empty(profile, summary);
    add_count(summary, quality->samples_by_frame_pointer,
              "relied on frame pointers, which can hide a caller");
    if (exceeds_percent(quality->samples_in_unnamed_jit_code, all_samples, MUCH_UNNAMED_CODE))
        add_count(summary, quality->samples_in_unnamed_jit_code,
                  "pass through generated code that has no names; have the JIT write a perf map "
                  "(node --perf-basic-prof, java -XX:+UnlockDiagnosticVMOptions "
                  "-XX:+DumpPerfMapAtExit)");
    add_count(summary, quality->samples_with_doubtful_names,
              "pass through addresses that a JIT used for several functions, and got the last "
              "name; 'unspool record' tells them apart by a jitdump file (node --perf-prof)");
    add_count(summary, quality->lost_samples, "more were lost: they could not be taken in time");
    add_count(summary, quality->torn_reads,
              "have only native frames: their language's frames changed while they were read");
    find_unsampled_time(profile, summary);
    add_count(summary, quality->other_event_samples, "more belong to other events; see --event");
    if (quality->lacks_kernel_names)
        add_finding(summary, "The kernel's frames have no names: its kallsyms is not at hand");
}

bool usp_summary_init(usp_summary *summary, const usp_profile *profile,
                      const usp_row_choice *choice) {
    summary->reason_count = summary->finding_count = 0;
    summary->weight_unit = profile->main_column > 0 && usp_profile_counts_samples(profile)
                               ? usp_profile_weight_unit(profile)
                               : NULL;
    list_reasons(profile, summary);
    list_findings(profile, summary);
    return usp_longest_waits_init(&summary->waits, profile, choice);
}

void usp_summary_deinit(usp_summary *summary) {
    usp_longest_waits_deinit(&summary->waits);
}
