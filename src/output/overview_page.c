/* The groups of a triage as one HTML page. Text from inputs only ever stands between tags, and the
 * page's policy forbids scripts and requests besides. */
#include "output/overview.h"

#include "base/text.h"
#include "output/overview_words.h"
#include "output/text.h"

#include <inttypes.h>

enum { SHARES_SHOWN = 20, INPUTS_SHOWN = 100, GROUPS_OPENED = 3 };

/* triage_page/overview.css, which the build turns into an array. */
extern const unsigned char usp_embedded_overview_css[];

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\"\n"
    "      content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

/* Writes nothing if there is no text. */
static void put(FILE *out, const char *before, const char *text, const char *after) {
    if (!text || !text[0])
        return;
    fputs(before, out);
    usp_write_xml_text(out, text);
    fputs(after, out);
}

static void put_rest(FILE *out, size_t count, size_t shown) {
    char number[USP_GROUPED_NUMBER_SIZE];
    if (count > shown)
        fprintf(out, "<li class=\"faint\">and %s more, which --json lists</li>",
                usp_format_grouped(count - shown, number));
}

static void put_shares(FILE *out, const usp_group *group, usp_facet facet) {
    size_t count = group->shares[facet].count;
    char number[USP_GROUPED_NUMBER_SIZE];
    if (count == 0)
        return;
    fprintf(out, "<dt>%s</dt><dd><ul class=\"shares\">", usp_facet_name(facet));
    for (size_t i = 0; i < usp_min(count, SHARES_SHOWN); i++) {
        const usp_share *share = &group->shares[facet].items[i];
        put(out, "<li><bdi>", share->value, "</bdi> ");
        fprintf(out, "<span class=\"faint\">%s</span></li>",
                usp_format_grouped(share->count, number));
    }
    put_rest(out, count, SHARES_SHOWN);
    fputs("</ul></dd>\n", out);
}

static void put_call(FILE *out, const usp_example *example, size_t index) {
    const usp_example_call *call = &example->calls[index];
    bool is_passed_over =
        index < example->blamed_call && example->blamed_call < example->call_count;
    const char *style = is_passed_over ? " class=\"faint\"" : "";
    fprintf(out, "<tr%s><td class=\"number\">%zu</td><td>",
            index == example->blamed_call ? " class=\"blamed\"" : style, call->frame);
    if (call->function)
        put(out, "<bdi>", call->function, "</bdi>");
    else
        fprintf(out, "0x%" PRIx64, call->offset);
    if (call->is_inlined)
        fputs(" <span class=\"mark\">inlined</span>", out);
    if (call->is_guess)
        fputs(" <span class=\"mark doubt\">a guess</span>", out);
    fputs("</td><td>", out);
    put(out, "<bdi>", call->file, "</bdi>");
    if (call->file && call->line)
        fprintf(out, ":%" PRIu32, call->line);
    fputs("</td><td class=\"module\">", out);
    put(out, "", call->module, "");
    fputs("</td></tr>\n", out);
}

static void put_stack(FILE *out, const usp_example *example) {
    char end[USP_PHRASE_SIZE];
    fputs("<table class=\"stack\">\n", out);
    for (size_t i = 0; i < example->call_count; i++)
        put_call(out, example, i);
    put(out, "<tr class=\"faint\"><td></td><td colspan=\"3\">",
        usp_format_example_end(example, end), "</td></tr>\n");
    fputs("</table>\n", out);
}

static void put_inputs(FILE *out, const usp_group *group) {
    char text[USP_PHRASE_SIZE];
    fprintf(out, "<details class=\"inputs\"><summary>%s</summary><ul>\n",
            usp_format_count_of(group->inputs.count, "input", text));
    for (size_t i = 0; i < usp_min(group->inputs.count, INPUTS_SHOWN); i++)
        put(out, "<li>", group->inputs.items[i], "</li>\n");
    put_rest(out, group->inputs.count, INPUTS_SHOWN);
    fputs("</ul></details>\n", out);
}

static void put_group(FILE *out, const usp_overview *overview, size_t index) {
    const usp_group *group = &overview->groups.items[index];
    const usp_example *example = &group->example;
    double percentage = usp_group_percentage(overview, group);
    char text[USP_PHRASE_SIZE];
    fprintf(out,
            "<details class=\"group\"%s><summary><span class=\"count\">%s</span>"
            "<span class=\"part\">%.1f%%<span class=\"bar\"><span style=\"width: %.1f%%\"></span>"
            "</span></span>",
            index < GROUPS_OPENED ? " open" : "", usp_format_grouped(group->inputs.count, text),
            percentage, percentage);
    put(out, "<span class=\"signature\">", group->signature, "</span>");
    put(out, "<span class=\"cause\">", example->cause ? example->cause : example->reason,
        "</span>");
    fputs("</summary>\n<dl>\n", out);
    for (usp_facet facet = 0; facet < USP_FACET_COUNT; facet++)
        if (facet != USP_FACET_CAUSE || group->shares[facet].count > 1)
            put_shares(out, group, facet);
    put(out, "<dt>seen</dt><dd>", usp_format_group_times(group, text), "</dd>\n");
    put(out, "<dt>example</dt><dd>", example->path, "</dd>\n");
    put(out, "<dt>warning</dt><dd class=\"doubt\">", example->warning, "</dd>\n");
    fputs("</dl>\n", out);
    put_stack(out, example);
    put_inputs(out, group);
    fputs("</details>\n", out);
}

static void put_missing(FILE *out, const usp_missing_list *list) {
    if (list->count == 0)
        return;
    fputs(
        "<h2 id=\"missing\">Missing symbols that would help most</h2>\n<table class=\"missing\">\n"
        "<tr><th>Module</th><th>Identity</th><th>Its symbols would give</th></tr>\n",
        out);
    for (size_t i = 0; i < list->count; i++) {
        char gain[USP_PHRASE_SIZE];
        fputs("<tr><td>", out);
        put(out, "<code>", list->items[i].module, "</code>");
        fputs("</td><td>", out);
        put(out, "<code>", list->items[i].identity, "</code>");
        fprintf(out, "</td><td>%s</td></tr>\n", usp_format_gain(&list->items[i], gain));
    }
    fputs("</table>\n", out);
}

static void put_refused(FILE *out, const usp_overview *overview) {
    if (overview->refused.count == 0)
        return;
    fputs("<h2 id=\"refused\">Files that could not be used</h2>\n<ul class=\"refused\">\n", out);
    for (size_t i = 0; i < overview->refused.count; i++)
        put(out, "<li>", overview->refused.items[i].problem, "</li>\n");
    fputs("</ul>\n", out);
}

static void put_heading(FILE *out, const usp_overview *overview) {
    char text[USP_PHRASE_SIZE];
    fprintf(out, "<header><h1>%s</h1>\n", usp_format_overview_totals(overview, text));
    if (overview->missing.count > 0)
        fprintf(out, "<a href=\"#missing\">%s without symbols</a>\n",
                usp_format_count_of(overview->missing.count, "module", text));
    if (overview->refused.count > 0)
        fprintf(out, "<a href=\"#refused\">%s could not be used</a>\n",
                usp_format_count_of(overview->refused.count, "file", text));
    fputs("</header>\n", out);
}

void usp_write_overview_page(FILE *out, const usp_overview *overview) {
    char totals[USP_PHRASE_SIZE];
    fprintf(out, "%s<title>unspool triage: %s</title>\n<style>\n%s</style>\n</head>\n<body>\n",
            head, usp_format_overview_totals(overview, totals),
            (const char *)usp_embedded_overview_css);
    put_heading(out, overview);
    fputs("<main>\n", out);
    for (size_t i = 0; i < overview->groups.count; i++)
        put_group(out, overview, i);
    put_missing(out, &overview->missing);
    put_refused(out, overview);
    fputs("</main>\n</body>\n</html>\n", out);
}
