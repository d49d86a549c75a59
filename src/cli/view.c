#include "cli/view.h"

#include "base/text.h"
#include "os/file.h"

#include <stdlib.h>

#define LONGEST_TIME_NS 1e19

enum { MESSAGE_SIZE = 1024 };

static double nanoseconds_in(usp_bytes unit) {
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    for (size_t i = 0; i < USP_COUNT_OF(units); i++)
        if (usp_text_is(unit, units[i].name))
            return units[i].ns;
    return 0;
}

/* Numbers with units, as in 1.5s or 1h30m. A plus sign before them counts from the start. */
static bool parse_time(const char *text, usp_time_limit *limit) {
    if (!text)
        return true;
    limit->origin = text[0] == '+' ? USP_TIME_AFTER_START : USP_TIME_BEFORE_END;
    text += text[0] == '+';
    if (strcmp(text, "0") == 0)
        return true;
    double ns = 0;
    do {
        char *end = NULL;
        double number = strtod(text, &end);
        usp_bytes unit = {(const uint8_t *)end, strcspn(end, "0123456789.")};
        if (end == text || end != text + strspn(text, "0123456789.") || nanoseconds_in(unit) == 0)
            return false;
        ns += number * nanoseconds_in(unit);
        text = end + unit.size;
    } while (text[0]);
    limit->ns = (uint64_t)(ns < LONGEST_TIME_NS ? ns + 0.5 : LONGEST_TIME_NS);
    return true;
}

static bool is_backwards(usp_time_limit since, usp_time_limit until) {
    if (since.origin != until.origin || since.origin == USP_TIME_IS_OPEN)
        return false;
    return since.origin == USP_TIME_AFTER_START ? since.ns >= until.ns : since.ns <= until.ns;
}

static bool parse_top(const char *text, size_t *top) {
    uint64_t number = 0;
    if (!cli_parse_count(text, &number))
        return false;
    *top = (size_t)usp_min(number, SIZE_MAX);
    return true;
}

static bool is_absent_or(const char *text, const char *one, const char *other) {
    return !text || strcmp(text, one) == 0 || strcmp(text, other) == 0;
}

static const char *parse_plain_options(cli_view *view) {
    usp_view *chosen = &view->chosen;
    if (!is_absent_or(chosen->state, USP_STATE_RUNNING, USP_STATE_WAITING))
        return "--state takes running or waiting";
    if (!is_absent_or(view->sort, "self", "total"))
        return "--sort takes self or total";
    chosen->rows.sorts_by_total = view->sort && strcmp(view->sort, "total") == 0;
    if (!parse_top(view->top, &chosen->rows.top))
        return "--top takes a number of rows, such as 30";
    if (!parse_time(view->since, &chosen->since) || !parse_time(view->until, &chosen->until))
        return "--since and --until take a time such as +2s, from the start, or 10m, back from the "
               "end; the units are ns, us, ms, s, m, h and d";
    if (is_backwards(chosen->since, chosen->until))
        return "--since must come before --until: +2s counts from the start, and 2s back from the "
               "end";
    return NULL;
}

/* Returns an exit status. */
static int compile(const cli_call *call, const char *option, const cli_words *expressions,
                   usp_patterns *patterns) {
    if (!usp_vector_reserve(NULL, patterns, expressions->count))
        return cli_fail_memory();
    usp_error err;
    for (; patterns->count < expressions->count; patterns->count++) {
        const char *expression = expressions->items[patterns->count];
        if (usp_pattern_create(NULL, expression, &patterns->items[patterns->count], &err) == USP_OK)
            continue;
        if (err.status != USP_E_ARG)
            return cli_fail(&err);
        char cause[MESSAGE_SIZE];
        return cli_fail_usage(call, "%s '%.200s' is a wrong regular expression: %s", option,
                              expression, usp_error_format(&err, cause, sizeof cause));
    }
    return CLI_EXIT_OK;
}

int cli_view_parse(cli_view *view, const cli_call *call) {
    usp_view *chosen = &view->chosen;
    const char *mistake = parse_plain_options(view);
    if (mistake)
        return cli_fail_usage(call, "%s", mistake);
    if (chosen->source_folder && usp_path_kind(chosen->source_folder) != USP_FILE_FOLDER)
        return cli_fail_usage(call, "--source takes a folder, and %s is none",
                              chosen->source_folder);
    int status = compile(call, "--focus", &view->focus, &chosen->focus);
    if (status == CLI_EXIT_OK)
        status = compile(call, "--ignore", &view->ignore, &chosen->ignore);
    if (status == CLI_EXIT_OK)
        status = compile(call, "--thread", &view->threads, &chosen->threads);
    return status;
}

static void destroy_patterns(cli_words *expressions, usp_patterns *patterns) {
    for (size_t i = 0; i < patterns->count; i++)
        usp_pattern_destroy(patterns->items[i]);
    usp_vector_deinit(NULL, patterns);
    usp_vector_deinit(NULL, expressions);
}

void cli_view_deinit(cli_view *view) {
    destroy_patterns(&view->focus, &view->chosen.focus);
    destroy_patterns(&view->ignore, &view->chosen.ignore);
    destroy_patterns(&view->threads, &view->chosen.threads);
}
