/* Prints a profile's summary for people. */
#include "output/profile_formats.h"
#include "output/text.h"
#include "profile/summary.h"

enum { LONGEST_NAME = 100 }; /* bytes */

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    const char *bold, *faint, *plain;
    usp_summary summary;
} writer;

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

/* Inlined code is never called, so it gets a dash. */
static void write_exact_counts(FILE *out, const usp_hot_function *function) {
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(out, "%15s  ", usp_format_grouped(function->self, number));
    fprintf(out, "%13s  ", function->calls ? usp_format_grouped(function->calls, number) : "-");
}

static void write_hottest(const writer *w) {
    const usp_profile *profile = w->profile;
    const usp_hottest *hottest = &w->summary.hottest;
    if (hottest->count == 0)
        return;
    double percent = 100.0 / (double)hottest->whole;
    fprintf(w->out, "%s  Self   Total  %sFunction%s\n", w->bold,
            hottest->has_calls ? "   Instructions          Calls  " : "", w->plain);
    for (size_t i = 0; i < hottest->count; i++) {
        const usp_hot_function *hot = &hottest->functions[i];
        const usp_profile_function *function = &profile->functions.items[hot->function];
        fprintf(w->out, "%5.1f%%  %5.1f%%  ", (double)hot->self * percent,
                (double)hot->total * percent);
        if (hottest->has_calls)
            write_exact_counts(w->out, hot);
        write_name(w->out, usp_profile_text(profile, function->name));
        if (function->module_name) {
            fprintf(w->out, "  %s(", w->faint);
            write_name(w->out, usp_profile_text(profile, function->module_name));
            fprintf(w->out, ")%s", w->plain);
        }
        fputc('\n', w->out);
    }
    fputc('\n', w->out);
}

static void write_totals(const writer *w) {
    const usp_profile *profile = w->profile;
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->out, "%s%s %s%s", w->bold, usp_format_grouped(profile->sample_count, number),
            profile->noun, profile->sample_count == 1 ? "" : "s");
    if (w->summary.hottest.has_calls)
        fprintf(w->out, ", %s calls", usp_format_grouped(w->summary.hottest.all_calls, number));
    if (profile->sample_count) {
        /* The share is rounded down, so that 100% means all. */
        unsigned tenths = (unsigned)(w->summary.complete_samples * 1000 / profile->sample_count);
        fprintf(w->out, ", %u.%u%% complete", tenths / 10, tenths % 10);
    }
    fprintf(w->out, "%s (", w->plain);
    write_name(w->out, profile->event);
    bool counts_time = !w->summary.hottest.has_calls;
    fputs(counts_time && profile->quality.excludes_kernel ? "; time in the kernel is left out)\n"
                                                          : ")\n",
          w->out);
    if (w->summary.weight_unit) {
        fprintf(w->out, "  The samples differ in weight, so shares and counts are of %s ",
                usp_format_grouped(w->summary.hottest.whole, number));
        write_name(w->out, w->summary.weight_unit);
        fputc('\n', w->out);
    }
}

static void write_reason(const writer *w, const usp_summary_reason *reason) {
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->out, "  %s %sincomplete: %s", usp_format_grouped(reason->samples, number),
            w->summary.hottest.has_calls ? "instructions " : "", usp_stack_end_name(reason->end));
    for (size_t i = 0; i < USP_MODULES_FOR_A_REASON && reason->modules[i]; i++) {
        fputs(i == 0 ? ", in " : ", ", w->out);
        write_name(w->out, reason->modules[i]);
    }
    if (reason->advice)
        fprintf(w->out, "; %s", reason->advice);
    fputc('\n', w->out);
}

static void write_line(const writer *w, const char *line) {
    fputs("  ", w->out);
    usp_write_plain(w->out, line, "");
    fputc('\n', w->out);
}

static void write_quality(const writer *w) {
    const usp_profile_quality *quality = &w->profile->quality;
    for (size_t i = 0; i < w->summary.reason_count; i++)
        write_reason(w, &w->summary.reasons[i]);
    for (size_t i = 0; i < w->summary.finding_count; i++)
        write_line(w, w->summary.findings[i]);
    for (size_t i = 0; i < quality->remarks.count; i++)
        write_line(w, quality->remarks.items[i]);
    if (quality->problems.count)
        fprintf(w->out, "\n%sBinaries that are missing, replaced or damaged%s\n", w->bold,
                w->plain);
    for (size_t i = 0; i < quality->problems.count; i++)
        write_line(w, quality->problems.items[i]);
}

usp_status usp_write_profile_summary(FILE *out, const usp_profile *profile, bool with_colour,
                                     usp_error *err) {
    writer w = {.out = out,
                .profile = profile,
                .bold = with_colour ? "\033[1m" : "",
                .faint = with_colour ? "\033[2m" : "",
                .plain = with_colour ? "\033[0m" : ""};
    if (!usp_profile_summarise(profile, &w.summary))
        return usp_fail_memory(err);
    write_hottest(&w);
    write_totals(&w);
    write_quality(&w);
    return USP_OK;
}
