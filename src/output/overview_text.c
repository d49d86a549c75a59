/* The groups of a triage as text for people. */
#include "output/overview.h"

#include "base/text.h"
#include "output/overview_words.h"
#include "output/styled_text.h"

#include <inttypes.h>

enum { SHARES_SHOWN = 5, MODULES_SHOWN = 10, LABEL_WIDTH = 10 };

static void put_label(const usp_styled_stream *to, const char *label) {
    char text[USP_PHRASE_SIZE];
    usp_format(text, sizeof text, "%-*s", LABEL_WIDTH, label);
    usp_write_styled(to, "  ", USP_TEXT_FAINT, text);
}

static void put_row(const usp_styled_stream *to, const char *label, usp_text_style style,
                    const char *text) {
    if (!text || !text[0])
        return;
    put_label(to, label);
    usp_write_styled(to, "", style, text);
    putc('\n', to->out);
}

/* The start of a build's identity, or of a commit's hash, tells it from others. */
static const char *shortened(const char *value, char text[USP_PHRASE_SIZE]) {
    enum { SHORTEST_HASH = 32, DIGITS_SHOWN = 12 };
    size_t digits = strspn(value, "0123456789abcdefABCDEF");
    if (digits < SHORTEST_HASH || value[digits] != '\0')
        return value;
    usp_format(text, USP_PHRASE_SIZE, "%.*s", DIGITS_SHOWN, value);
    return text;
}

/* Causes are long, so each has a line. */
static void put_shares(const usp_styled_stream *to, const usp_group *group, usp_facet facet) {
    size_t count = group->shares[facet].count;
    char number[USP_GROUPED_NUMBER_SIZE];
    char text[USP_PHRASE_SIZE];
    for (size_t i = 0; i < usp_min(count, SHARES_SHOWN); i++) {
        const usp_share *share = &group->shares[facet].items[i];
        if (i > 0)
            fputs(facet == USP_FACET_CAUSE ? "\n" : ", ", to->out);
        if (i == 0 || facet == USP_FACET_CAUSE)
            put_label(to, i == 0 ? usp_facet_name(facet) : "");
        usp_write_styled(to, "", USP_TEXT_PLAIN, shortened(share->value, text));
        fprintf(to->out, " (%s)", usp_format_grouped(share->count, number));
    }
    if (count > SHARES_SHOWN)
        fprintf(to->out, " and %s more", usp_format_grouped(count - SHARES_SHOWN, number));
    if (count > 0)
        putc('\n', to->out);
}

static void put_call(const usp_styled_stream *to, const usp_example_call *call, bool is_blamed) {
    fprintf(to->out, "  %c %4zu  ", is_blamed ? '>' : ' ', call->frame);
    if (call->function) {
        usp_write_styled(to, "", is_blamed ? USP_TEXT_STRONG : USP_TEXT_PLAIN, call->function);
    } else {
        usp_write_styled(to, "", USP_TEXT_PLAIN, call->module);
        fprintf(to->out, "%s0x%" PRIx64, call->module ? "+" : "", call->offset);
    }
    usp_write_styled(to, " at ", USP_TEXT_PLAIN, call->file);
    if (call->file && call->line)
        fprintf(to->out, ":%" PRIu32, call->line);
    if (call->is_inlined)
        usp_write_styled(to, "  ", USP_TEXT_FAINT, "(inlined)");
    else if (call->function)
        usp_write_styled(to, " in ", USP_TEXT_FAINT, call->module);
    if (call->is_guess)
        usp_write_styled(to, "  ", USP_TEXT_DOUBTFUL, "(a guess)");
    putc('\n', to->out);
}

/* Of the calls that the signature passes over, only the one that the program made is shown. */
static void put_example(const usp_styled_stream *to, const usp_example *example) {
    put_row(to, "example", USP_TEXT_PLAIN, example->path);
    put_row(to, "warning", USP_TEXT_DOUBTFUL, example->warning);
    bool passes_over = example->blamed_call > 0 && example->blamed_call < example->call_count;
    for (size_t i = passes_over ? example->blamed_call - 1 : 0; i < example->call_count; i++)
        put_call(to, &example->calls[i], i == example->blamed_call);
    char end[USP_PHRASE_SIZE];
    usp_write_styled(to, "          ", USP_TEXT_FAINT, usp_format_example_end(example, end));
    if (end[0])
        putc('\n', to->out);
}

static void put_group(const usp_styled_stream *to, const usp_overview *overview,
                      const usp_group *group) {
    const usp_example *example = &group->example;
    char text[USP_PHRASE_SIZE];
    usp_write_styled(to, "\n", USP_TEXT_STRONG, usp_format_grouped(group->inputs.count, text));
    fprintf(to->out, " (%.1f%%)", usp_group_percentage(overview, group));
    usp_write_styled(to, "  ", USP_TEXT_ALARMING, group->signature);
    putc('\n', to->out);
    if (group->shares[USP_FACET_CAUSE].count > 1)
        put_shares(to, group, USP_FACET_CAUSE);
    else
        put_row(to, "cause", USP_TEXT_PLAIN, example->cause ? example->cause : example->reason);
    put_shares(to, group, USP_FACET_VERSION);
    put_shares(to, group, USP_FACET_SYSTEM);
    if (group->shares[USP_FACET_CALLER].count > 1)
        put_shares(to, group, USP_FACET_CALLER);
    put_row(to, "seen", USP_TEXT_PLAIN, usp_format_group_times(group, text));
    put_example(to, example);
}

static void put_missing(const usp_styled_stream *to, const usp_missing_list *list) {
    char text[USP_PHRASE_SIZE];
    if (list->count > 0)
        fputs("\nMissing symbols that would help most; give them with --symbols:\n", to->out);
    for (size_t i = 0; i < usp_min(list->count, MODULES_SHOWN); i++) {
        usp_write_styled(to, "  ", USP_TEXT_STRONG, list->items[i].module);
        usp_write_styled(to, " ", USP_TEXT_FAINT, list->items[i].identity);
        fprintf(to->out, "\n      %s\n", usp_format_gain(&list->items[i], text));
    }
    if (list->count > MODULES_SHOWN)
        fprintf(to->out, "  and %s\n",
                usp_format_count_of(list->count - MODULES_SHOWN, "more module", text));
}

void usp_write_overview_text(FILE *out, const usp_overview *overview, bool is_coloured) {
    usp_styled_stream to = {out, is_coloured};
    char text[USP_PHRASE_SIZE];
    fprintf(out, "%s\n", usp_format_overview_totals(overview, text));
    for (size_t i = 0; i < overview->groups.count; i++)
        put_group(&to, overview, &overview->groups.items[i]);
    put_missing(&to, &overview->missing);
    if (overview->refused.count > 0)
        fprintf(out, "\n%s could not be used:\n",
                usp_format_count_of(overview->refused.count, "file", text));
    for (size_t i = 0; i < overview->refused.count; i++) {
        usp_write_styled(&to, "  ", USP_TEXT_DOUBTFUL, overview->refused.items[i].problem);
        putc('\n', out);
    }
}
