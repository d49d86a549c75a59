#include "cli/input_list.h"

#include "base/date.h"
#include "base/text.h"
#include "cli/cli.h"
#include "os/thread.h"
#include "saved/interval_name.h"

static bool find_interval(const usp_listed_file *file, usp_interval *interval) {
    return usp_parse_interval_name(usp_base_name(file->path), interval);
}

static bool is_interval(const usp_listed_file *file) {
    return find_interval(file, &(usp_interval){0});
}

static bool is_pprof(const usp_listed_file *file) {
    return usp_ends_with(file->path, ".pb.gz") && usp_base_name(file->path)[0] != '.';
}

/* Of the files from `first` on, keeps the profiles, and the folders that could not be read. Beside
 * an agent's files, any other profile is likely to be their sum, and would count them twice. */
static void keep_profiles(usp_file_list *list, size_t first) {
    bool has_intervals = false;
    for (size_t i = first; i < list->files.count; i++)
        has_intervals |= is_interval(&list->files.items[i]);
    size_t kept = first;
    for (size_t i = first; i < list->files.count; i++) {
        const usp_listed_file *file = &list->files.items[i];
        if (file->was_named || file->problem ||
            (has_intervals ? is_interval(file) : is_pprof(file)))
            list->files.items[kept++] = *file;
    }
    list->files.count = kept;
}

static usp_status add_operand(usp_file_list *list, const char *path, usp_error *err) {
    size_t first = list->files.count;
    bool has_memory =
        strcmp(path, "-") == 0
            ? usp_vector_push(NULL, &list->files, (usp_listed_file){path, .was_named = true})
            : usp_file_list_add(list, path);
    if (!has_memory)
        return usp_fail_memory(err);
    keep_profiles(list, first);
    for (size_t i = first; i < list->files.count; i++) {
        if (list->files.items[i].problem) {
            *err = *list->files.items[i].problem;
            return err->status;
        }
    }
    if (list->files.count > first)
        return USP_OK;
    usp_fail(err, USP_E_MISSING,
             "the folder holds no .pb.gz files, such as 'unspool agent' writes");
    usp_error_add_subject(err, "%s", path);
    return USP_E_MISSING;
}

/* From the first interval's start to the last one's end. False unless all files are intervals. */
static bool find_span(const usp_file_list *list, usp_interval *span) {
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t i = 0; i < list->files.count; i++) {
        usp_interval interval;
        if (!find_interval(&list->files.items[i], &interval))
            return false;
        start = usp_min(start, interval.start_ms);
        end = usp_max(end, interval.start_ms + interval.duration_ms);
    }
    *span = (usp_interval){start, end - start};
    return true;
}

static uint64_t time_of(usp_time_limit limit, usp_interval span, uint64_t if_open) {
    uint64_t ms = usp_min(limit.ns / USP_NS_PER_MS, span.duration_ms);
    if (limit.origin == USP_TIME_IS_OPEN)
        return if_open;
    return span.start_ms + (limit.origin == USP_TIME_AFTER_START ? ms : span.duration_ms - ms);
}

/* An interval belongs to the range that holds the interval's middle, so ranges that adjoin share
 * none. A range that is shorter than an interval also gets the interval that holds the range's
 * middle. */
static bool is_in_range(usp_interval interval, uint64_t since, uint64_t until) {
    uint64_t middle = interval.start_ms + interval.duration_ms / 2;
    bool is_shorter = since < until && until - since < interval.duration_ms;
    return (middle >= since && middle < until) ||
           (is_shorter && since + (until - since) / 2 - interval.start_ms < interval.duration_ms);
}

/* Tells the user which time was chosen: a range counts from the files' own times, which may lie
 * long ago. */
static void tell_of_span(const usp_file_list *list) {
    usp_interval span = {0};
    find_span(list, &span);
    usp_date start = usp_date_of_seconds(span.start_ms * USP_NS_PER_MS / USP_NS_PER_SECOND);
    char length[USP_GROUPED_NUMBER_SIZE];
    cli_say("the range covers %s from %04u-%02u-%02u %02u:%02u:%02u UTC",
            usp_format_amount(span.duration_ms * USP_NS_PER_MS, "nanoseconds", length), start.year,
            start.month, start.day, start.hour, start.minute, start.second);
}

static usp_status keep_range(usp_file_list *list, usp_view *view, usp_interval span,
                             usp_error *err) {
    uint64_t since = time_of(view->since, span, 0);
    uint64_t until = time_of(view->until, span, span.start_ms + span.duration_ms + 1);
    size_t kept = 0;
    for (size_t i = 0; i < list->files.count; i++) {
        usp_interval interval;
        if (find_interval(&list->files.items[i], &interval) && is_in_range(interval, since, until))
            list->files.items[kept++] = list->files.items[i];
    }
    list->files.count = kept;
    if (kept > 0 &&
        (view->since.origin != USP_TIME_IS_OPEN || view->until.origin != USP_TIME_IS_OPEN))
        tell_of_span(list);
    view->since = view->until = (usp_time_limit){USP_TIME_IS_OPEN, 0};
    if (kept > 0)
        return USP_OK;
    char length[USP_GROUPED_NUMBER_SIZE];
    usp_fail(err, USP_E_MISSING, "no interval lies in that range of time");
    usp_error_add_subject(
        err, "the profiles span %s",
        usp_format_amount(span.duration_ms * USP_NS_PER_MS, "nanoseconds", length));
    return USP_E_MISSING;
}

usp_status cli_list_inputs(const char *const *paths, size_t count, usp_view *view,
                           usp_file_list *list, usp_error *err) {
    for (size_t i = 0; i < count; i++)
        USP_TRY(add_operand(list, paths[i], err));
    usp_interval span;
    return find_span(list, &span) ? keep_range(list, view, span, err) : USP_OK;
}
