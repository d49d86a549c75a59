#include "base/text.h"
#include "output/profile_formats.h"
#include "output/text.h"
#include "output/trace_summary.h"
#include "profile/hottest.h"

enum {
    LONGEST_NAME = 100, /* bytes */
    MODULES_FOR_A_REASON = 3,
    MESSAGE_SIZE = 1024,
};

typedef struct summary {
    FILE *out;
    const usp_profile *profile;
    bool has_calls;
    const char *bold, *faint, *plain;
} summary;

static void write_name(FILE *out, const char *name) {
    if (strlen(name) <= LONGEST_NAME) {
        usp_write_plain(out, name, "");
        return;
    }
    int length = LONGEST_NAME;
    while (length > 0 && (name[length] & 0xc0) == 0x80) /* within a UTF-8 character */
        length--;
    char start[LONGEST_NAME + 4];
    usp_format(start, sizeof start, "%.*s...", length, name);
    usp_write_plain(out, start, "");
}

/* Inlined code is never called. */
static void write_exact_counts(FILE *out, const usp_hot_function *function) {
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(out, "%15s  ", usp_format_grouped(function->self, number));
    fprintf(out, "%13s  ", function->calls ? usp_format_grouped(function->calls, number) : "-");
}

static void write_hottest(const summary *s) {
    const usp_profile *profile = s->profile;
    usp_hottest hottest;
    if (!usp_profile_find_hottest(profile, &hottest) || hottest.count == 0)
        return;
    double percent = 100.0 / (double)hottest.whole;
    if (s->has_calls)
        usp_hottest_count_calls(&hottest, profile, USP_TRACE_CALLS);
    fprintf(s->out, "%s  Self   Total  %sFunction%s\n", s->bold,
            s->has_calls ? "   Instructions          Calls  " : "", s->plain);
    for (size_t i = 0; i < hottest.count; i++) {
        const usp_hot_function *function = &hottest.functions[i];
        fprintf(s->out, "%5.1f%%  %5.1f%%  ", (double)function->self * percent,
                (double)function->total * percent);
        if (s->has_calls)
            write_exact_counts(s->out, function);
        write_name(s->out, usp_profile_text(profile, function->name));
        if (function->module != USP_NO_OWNER) {
            fprintf(s->out, "  %s(", s->faint);
            write_name(s->out,
                       usp_profile_text(profile, profile->modules.items[function->module].name));
            fprintf(s->out, ")%s", s->plain);
        }
        fputc('\n', s->out);
    }
    fputc('\n', s->out);
}

static bool ranks_before(const usp_profile_ending *a, const usp_profile_ending *b) {
    return a->samples > b->samples || (a->samples == b->samples && a < b);
}

/* The commonest place for this end, among those that rank after `previous`. */
static const usp_profile_ending *next_ending(const usp_profile *profile, unsigned end,
                                             const usp_profile_ending *previous) {
    const usp_profile_ending *best = NULL;
    for (size_t i = 0; i < profile->endings.count; i++) {
        const usp_profile_ending *ending = &profile->endings.items[i];
        if (ending->end == end && (!previous || ranks_before(previous, ending)) &&
            (!best || ranks_before(ending, best)))
            best = ending;
    }
    return best;
}

static const char *advice_for(const usp_profile *profile, unsigned end) {
    /* Even a recording with stack copies has a few samples without, as from within exec. */
    bool is_common = profile->samples_by_end[end] > profile->sample_count / 100;
    switch (end) {
    case USP_END_STACK_EXHAUSTED:
        return "; a larger stack copy may reach further";
    case USP_END_NO_BINARY:
        return "; --symbols says where binaries are";
    case USP_END_OF_CHAIN:
    case USP_END_NOT_RECORDED:
        return is_common ? "; record with 'perf record --call-graph dwarf'" : "";
    default:
        return "";
    }
}

static void write_reason(const summary *s, unsigned end) {
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(s->out, "  %s incomplete: %s",
            usp_format_grouped(s->profile->samples_by_end[end], number), usp_sample_end_name(end));
    const usp_profile_ending *ending = NULL;
    for (int i = 0; i < MODULES_FOR_A_REASON && (ending = next_ending(s->profile, end, ending));
         i++) {
        fputs(i == 0 ? ", in " : ", ", s->out);
        write_name(s->out, ending->module);
    }
    fprintf(s->out, "%s\n", advice_for(s->profile, end));
}

static void write_count(const summary *s, uint64_t count, const char *what) {
    char number[USP_GROUPED_NUMBER_SIZE];
    if (count)
        fprintf(s->out, "  %s %s\n", usp_format_grouped(count, number), what);
}

/* Rounded down, so that 100% means all. */
static void write_complete_share(const summary *s, uint64_t complete, uint64_t all) {
    if (all == 0)
        return;
    unsigned tenths = (unsigned)(complete * 1000 / all);
    fprintf(s->out, ", %u.%u%% complete", tenths / 10, tenths % 10);
}

static void write_completeness(const summary *s) {
    const usp_profile *profile = s->profile;
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(s->out, "%s%s sample%s", s->bold, usp_format_grouped(profile->sample_count, number),
            profile->sample_count == 1 ? "" : "s");
    write_complete_share(s, profile->samples_by_end[USP_END_ROOT], profile->sample_count);
    fprintf(s->out, "%s (", s->plain);
    write_name(s->out, profile->event);
    fputs(profile->excludes_kernel ? "; time in the kernel is left out)\n" : ")\n", s->out);

    for (unsigned end = 0; end < USP_SAMPLE_END_COUNT; end++)
        if (end != USP_END_ROOT && profile->samples_by_end[end])
            write_reason(s, end);
    write_count(s, profile->samples_by_frame_pointer,
                "relied on frame pointers, which can hide a caller");
    write_count(s, profile->lost_samples, "more were lost: they could not be taken in time");
    write_count(s, profile->throttlings, "times the kernel paused sampling: the rate is too high");
    write_count(s, profile->other_event_samples, "more belong to other events; see --event");
}

static void write_trace_completeness(const summary *s, const usp_traced_profile *trace) {
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(s->out, "%s%s instructions, ", s->bold,
            usp_format_grouped(trace->instruction_count, number));
    fprintf(s->out, "%s calls", usp_format_grouped(trace->call_count, number));
    write_complete_share(s, trace->instructions_by_reason[USP_PT_NO_GAP], trace->instruction_count);
    fprintf(s->out, "%s (", s->plain);
    write_name(s->out, s->profile->event);
    fputs(")\n", s->out);

    for (unsigned reason = USP_PT_NO_GAP + 1; reason < USP_TRACE_REASON_COUNT; reason++) {
        uint64_t gaps = reason < USP_PT_GAP_COUNT ? trace->gaps[reason] : 0;
        const char *name = usp_trace_reason_name(reason);
        if (gaps)
            fprintf(s->out, "  %s gap%s: %s%s\n", usp_format_grouped(gaps, number),
                    gaps == 1 ? "" : "s", name,
                    reason == USP_PT_GAP_NO_BINARY ? advice_for(s->profile, USP_END_NO_BINARY)
                                                   : "");
        if (trace->instructions_by_reason[reason])
            fprintf(s->out, "  %s instructions incomplete: %s\n",
                    usp_format_grouped(trace->instructions_by_reason[reason], number), name);
    }
    write_count(s, trace->lost_records, "records were lost, so threads or mappings may be wrong");
}

static void write_problems(const summary *s) {
    if (s->profile->lacks_kernel_names)
        fputs("  The kernel's frames have no names: its kallsyms is not at hand\n", s->out);
    if (s->profile->problems.count)
        fprintf(s->out, "\n%sBinaries that are missing, replaced or damaged%s\n", s->bold,
                s->plain);
    for (size_t i = 0; i < s->profile->problems.count; i++) {
        char message[MESSAGE_SIZE];
        fputs("  ", s->out);
        usp_write_plain(
            s->out, usp_error_format(s->profile->problems.items[i], message, sizeof message), "");
        fputc('\n', s->out);
    }
}

static summary start_summary(FILE *out, const usp_profile *profile, bool with_colour) {
    return with_colour ? (summary){out, profile, false, "\033[1m", "\033[2m", "\033[0m"}
                       : (summary){out, profile, false, "", "", ""};
}

void usp_write_profile_summary(FILE *out, const usp_profile *profile, bool with_colour) {
    summary s = start_summary(out, profile, with_colour);
    write_hottest(&s);
    write_completeness(&s);
    write_problems(&s);
}

void usp_write_trace_summary(FILE *out, const usp_traced_profile *trace, bool with_colour) {
    summary s = start_summary(out, &trace->profile, with_colour);
    s.has_calls = true;
    write_hottest(&s);
    write_trace_completeness(&s, trace);
    write_problems(&s);
}
