/* Prints a comparison for people: the functions that changed, and what was compared. */
#include "output/profile_formats.h"
#include "output/terminal.h"
#include "output/text.h"

enum { WEIGHT_WIDTH = 11 };

typedef struct writer {
    FILE *out;
    const usp_comparison *comparison;
    const usp_row_choice *choice;
    usp_terminal_style style;
} writer;

static void write_row(const writer *w, const usp_change *change) {
    const usp_profile *profile = &w->comparison->profile;
    double points = usp_change_in_points(change);
    fprintf(w->out, "%s%+6.*f%s  %5.1f%%  %5.1f%%  ", points > 0 ? w->style.red : w->style.blue,
            points > -0.1 && points < 0.1 ? 3 : 1, points, w->style.plain,
            100 * change->shares[USP_BEFORE], 100 * change->shares[USP_AFTER]);
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++) {
        char text[USP_GROUPED_NUMBER_SIZE];
        uint64_t weight = w->choice->sorts_by_total ? change->total[side] : change->self[side];
        fprintf(w->out, "%*s  ", WEIGHT_WIDTH,
                usp_format_amount(weight, profile->columns.items[side].unit, text));
    }
    usp_write_function(w->out, profile, change->function, &w->style);
    fputc('\n', w->out);
}

static void write_table(const writer *w) {
    const usp_comparison *comparison = w->comparison;
    if (comparison->printed_count == 0)
        return;
    fprintf(w->out, "%sChange  Before   After  %*s  %*s  Function%s\n", w->style.bold, WEIGHT_WIDTH,
            "Was", WEIGHT_WIDTH, "Is", w->style.plain);
    for (size_t i = 0; i < comparison->printed_count; i++)
        write_row(w, &comparison->changes.items[i]);
    fputc('\n', w->out);
}

static void write_verdict(const writer *w) {
    size_t count = w->comparison->changed_count;
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->out, "%s%s function%s changed by more than chance explains%s", w->style.bold,
            count ? usp_format_grouped(count, number) : "No", count > 1 ? "s" : "", w->style.plain);
    fprintf(w->out, " (in points of the whole, %s callees)\n",
            w->choice->sorts_by_total ? "with" : "without");
}

static void write_side(const writer *w, usp_side side) {
    const usp_comparison *comparison = w->comparison;
    char weight[USP_WEIGHT_TEXT_SIZE];
    uint64_t samples = comparison->sample_counts[side];
    uint64_t guess = comparison->guessed_sample_weights[side];
    fputs(side == USP_BEFORE ? "  Before: " : "  After:  ", w->out);
    fputs(comparison->is_estimate[side] ? "about " : "", w->out);
    usp_write_plain(w->out,
                    usp_format_weight(&comparison->profile, comparison->wholes[side], weight), "");
    if (samples && samples != comparison->wholes[side])
        fprintf(w->out, " in %s sample%s", usp_format_grouped(samples, weight),
                samples == 1 ? "" : "s");
    fputs(", from ", w->out);
    usp_write_plain(w->out, comparison->names[side], "");
    if (guess > 1)
        fprintf(w->out, ", which does not count its samples; each is taken to weigh %s",
                usp_format_amount(guess, comparison->profile.columns.items[side].unit, weight));
    fputc('\n', w->out);
}

/* The largest difference that chance explains tells how large a change the recordings may hide. */
static void write_largest_noise(const writer *w) {
    const usp_comparison *comparison = w->comparison;
    double largest = 0;
    for (size_t i = comparison->changed_count; i < comparison->changes.count; i++) {
        double points = usp_change_in_points(&comparison->changes.items[i]);
        double size = points < 0 ? -points : points;
        largest = size > largest ? size : largest;
    }
    if (largest >= 0.05)
        fprintf(w->out, "  Differences of up to %.1f points are left out as noise\n", largest);
}

void usp_write_comparison_summary(FILE *out, const usp_presentation *shown, bool with_colour) {
    writer w = {out, shown->comparison, &shown->view->rows, usp_terminal_style_of(with_colour)};
    write_table(&w);
    write_verdict(&w);
    for (usp_side side = 0; side < USP_SIDE_COUNT; side++)
        write_side(&w, side);
    write_largest_noise(&w);
}
