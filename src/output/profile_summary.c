/* Prints a profile's summary for people. */
#include "output/profile_formats.h"
#include "output/terminal.h"
#include "output/text.h"
#include "profile/summary.h"

#include <ctype.h>

enum { AMOUNT_WIDTH = 9, COUNT_WIDTH = 15 };

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    const usp_table *table;
    const usp_amount *calls; /* NULL unless the profile counts them */
    usp_terminal_style style;
    usp_summary summary;
} writer;

static const usp_profile_column *column_of(const writer *w, const usp_amount *amount) {
    return &w->profile->columns.items[amount->column];
}

static int width_of(const writer *w, const usp_amount *amount) {
    if (amount == w->calls)
        return COUNT_WIDTH - 2;
    return strcmp(column_of(w, amount)->unit, "count") == 0 ? COUNT_WIDTH : AMOUNT_WIDTH;
}

static void write_row(const writer *w, const usp_row *row) {
    const usp_table *table = w->table;
    double percent = 100.0 / (double)table->whole;
    fprintf(w->out, "%5.1f%%  %5.1f%%  ", (double)row->self * percent,
            (double)row->total * percent);
    for (size_t i = 0; i < table->amount_count; i++) {
        char text[USP_GROUPED_NUMBER_SIZE];
        usp_format_amount(row->amounts[i], column_of(w, &table->amounts[i])->unit, text);
        fprintf(w->out, "%*s  ", width_of(w, &table->amounts[i]), row->amounts[i] ? text : "-");
    }
    usp_write_function(w->out, w->profile, row->function, &w->style);
    fputc('\n', w->out);
}

static void write_table(const writer *w) {
    const usp_table *table = w->table;
    if (table->printed_count == 0)
        return;
    fprintf(w->out, "%s  Self   Total  ", w->style.bold);
    for (size_t i = 0; i < table->amount_count; i++)
        fprintf(w->out, "%*s  ", width_of(w, &table->amounts[i]), table->amounts[i].heading);
    fprintf(w->out, "Function%s\n", w->style.plain);
    for (size_t i = 0; i < table->printed_count; i++)
        write_row(w, &table->rows.items[i]);
    fputc('\n', w->out);
}

static void write_wait(const writer *w, const usp_wait *wait) {
    char text[USP_GROUPED_NUMBER_SIZE];
    const char *unit = w->summary.waits.unit;
    fprintf(w->out, "%7s  ", usp_format_grouped(wait->thread_count, text));
    fprintf(w->out, "%*s  ", AMOUNT_WIDTH, usp_format_amount(wait->longest, unit, text));
    fprintf(w->out, "%*s  ", AMOUNT_WIDTH, usp_format_amount(wait->total, unit, text));
    for (size_t i = 0; i < USP_FUNCTIONS_OF_A_WAIT && wait->functions[i]; i++) {
        fputs(i ? " < " : "", w->out);
        usp_write_short_name(w->out, wait->functions[i]);
    }
    fprintf(w->out, "  %s(", w->style.faint);
    usp_write_short_name(w->out, wait->thread_name);
    fprintf(w->out, ")%s\n", w->style.plain);
}

static void write_waits(const writer *w) {
    const usp_longest_waits *waits = &w->summary.waits;
    if (waits->rows.count == 0)
        return;
    fprintf(w->out, "%sThreads    Longest        All  Waiting in < called by  (thread)%s\n",
            w->style.bold, w->style.plain);
    for (size_t i = 0; i < waits->rows.count; i++)
        write_wait(w, &waits->rows.items[i]);
    fputc('\n', w->out);
}

/* As in "Allocated 1.50 GiB, in use 12.0 MiB, peak 310 MiB". */
static void write_amounts(const writer *w) {
    const usp_table *table = w->table;
    if (w->calls || table->amount_count == 0)
        return;
    for (size_t i = 0; i < table->amount_count; i++) {
        const usp_amount *amount = &table->amounts[i];
        char text[USP_GROUPED_NUMBER_SIZE];
        fprintf(w->out, "%s%c%s %s", i ? ", " : "  ",
                i ? tolower((unsigned char)amount->heading[0]) : amount->heading[0],
                amount->heading + 1,
                usp_format_amount(amount->whole, column_of(w, amount)->unit, text));
    }
    fputc('\n', w->out);
}

/* Whether the line of amounts has the whole weight already, as it has for memory. */
static bool has_weight_among_amounts(const writer *w) {
    for (size_t i = 0; !w->calls && i < w->table->amount_count; i++)
        if (w->table->amounts[i].column == w->profile->main_column && !w->table->amounts[i].state)
            return strcmp(w->summary.weight_unit, "nanoseconds") != 0;
    return false;
}

static void write_weight_unit(const writer *w) {
    const char *unit = w->summary.weight_unit;
    char number[USP_GROUPED_NUMBER_SIZE];
    char amount[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->out, "  The samples differ in weight, so shares and counts are of %s ",
            usp_format_grouped(w->table->whole, number));
    usp_write_short_name(w->out, unit);
    if (w->table->amount_count == 0 &&
        strcmp(number, usp_format_amount(w->table->whole, unit, amount)) != 0)
        fprintf(w->out, " (%s)", amount);
    fputc('\n', w->out);
}

static void write_totals(const writer *w) {
    const usp_profile *profile = w->profile;
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->out, "%s%s %s%s", w->style.bold, usp_format_grouped(profile->sample_count, number),
            profile->noun, profile->sample_count == 1 ? "" : "s");
    if (w->calls)
        fprintf(w->out, ", %s calls", usp_format_grouped(w->calls->whole, number));
    if (profile->sample_count && !profile->quality.has_unmarked_stacks) {
        /* The share is rounded down, so that 100% means all. */
        unsigned tenths =
            (unsigned)usp_scale(1000, w->summary.complete_samples, profile->sample_count);
        fprintf(w->out, ", %u.%u%% complete", tenths / 10, tenths % 10);
    }
    fprintf(w->out, "%s (", w->style.plain);
    usp_write_short_name(w->out, profile->event);
    bool counts_time = !w->calls;
    fputs(counts_time && profile->quality.excludes_kernel ? "; time in the kernel is left out)\n"
                                                          : ")\n",
          w->out);
    write_amounts(w);
    if (w->summary.weight_unit && w->table->whole && !has_weight_among_amounts(w))
        write_weight_unit(w);
}

static void write_reason(const writer *w, const usp_summary_reason *reason) {
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->out, "  %s %sincomplete: %s", usp_format_grouped(reason->samples, number),
            w->calls ? "instructions " : "", usp_stack_end_name(reason->end));
    for (size_t i = 0; i < USP_MODULES_FOR_A_REASON && reason->modules[i]; i++) {
        fputs(i == 0 ? ", in " : ", ", w->out);
        usp_write_short_name(w->out, reason->modules[i]);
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
        fprintf(w->out, "\n%sBinaries that are missing, replaced or damaged%s\n", w->style.bold,
                w->style.plain);
    for (size_t i = 0; i < quality->problems.count; i++)
        write_line(w, quality->problems.items[i]);
}

usp_status usp_write_profile_summary(FILE *out, const usp_presentation *shown, bool with_colour,
                                     usp_error *err) {
    writer w = {.out = out,
                .profile = shown->profile,
                .table = shown->table,
                .style = usp_terminal_style_of(with_colour)};
    for (size_t i = 0; i < w.table->amount_count; i++)
        if (column_of(&w, &w.table->amounts[i])->counts_calls)
            w.calls = &w.table->amounts[i];
    bool has_memory = usp_summary_init(&w.summary, w.profile, &shown->view->rows);
    if (has_memory) {
        write_table(&w);
        write_waits(&w);
        write_totals(&w);
        write_quality(&w);
    }
    usp_summary_deinit(&w.summary);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
