#include "source/perf/linux/host.h"

#include "base/text.h"
#include "os/read_all.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_CPUS = 1 << 16, USUAL_HIGHEST_RATE = 100000 };

static const char event_sources[] = "/sys/bus/event_source/devices";

/* The contents end in a zero byte, which is not counted. False if the file cannot be read. */
static bool read_text(const usp_allocator *allocator, const char *path, usp_buffer *text) {
    if (usp_read_all(allocator, path, text, NULL) != USP_OK || !usp_vector_push(allocator, text, 0))
        return false;
    text->count--;
    return true;
}

static bool read_number(const usp_allocator *allocator, const char *path, uint64_t *number) {
    usp_buffer text = {0};
    bool is_read = read_text(allocator, path, &text);
    usp_bytes rest = usp_buffer_bytes(&text);
    usp_bytes line = {0};
    is_read = is_read && usp_take_line(&rest, &line) && usp_parse_decimal(line, number);
    usp_vector_deinit(allocator, &text);
    return is_read;
}

/* Takes the next range off a list such as "0-3,8". */
static bool next_range(const char **list, long *first, long *last) {
    char *end = NULL;
    *first = *last = strtol(*list, &end, 10);
    if (end == *list)
        return false;
    if (*end == '-')
        *last = strtol(end + 1, &end, 10);
    *list = end + (*end == ',');
    return *first >= 0 && *last < MAX_CPUS;
}

static bool add_cpus(const usp_allocator *allocator, usp_host_cpus *cpus, long first, long last) {
    for (long number = first; number <= last; number++)
        if (!usp_vector_push(allocator, cpus, (usp_host_cpu){.number = (int)number}))
            return false;
    return true;
}

typedef struct kind_search {
    const usp_allocator *allocator;
    usp_host_cpus *cpus;
    size_t kind_count;
    usp_buffer text;
} kind_search;

/* Of the event sources in /sys, only the counters of a kind of core have a file "cpus". */
static bool note_kind_of_core(void *context, const char *name) {
    kind_search *search = context;
    char path[USP_PATH_SIZE];
    uint64_t type = 0;
    if (!usp_format(path, sizeof path, "%s/%s/type", event_sources, name) ||
        !read_number(search->allocator, path, &type) ||
        !usp_format(path, sizeof path, "%s/%s/cpus", event_sources, name) ||
        !read_text(search->allocator, path, &search->text))
        return true;
    search->kind_count++;
    const char *list = (const char *)search->text.items;
    for (long first = 0, last = 0; next_range(&list, &first, &last);)
        for (size_t i = 0; i < search->cpus->count; i++)
            if (search->cpus->items[i].number >= first && search->cpus->items[i].number <= last)
                search->cpus->items[i].counters_type = (uint32_t)type;
    return true;
}

static void find_kinds_of_core(const usp_allocator *allocator, usp_host_cpus *cpus) {
    kind_search search = {allocator, cpus, 0, {0}};
    usp_folder_list(event_sources, note_kind_of_core, &search);
    usp_vector_deinit(allocator, &search.text);
    for (size_t i = 0; search.kind_count < 2 && i < cpus->count; i++)
        cpus->items[i].counters_type = 0;
}

/* A container may have no /sys. Opening an event on a CPU that is not there then fails
 * harmlessly. */
usp_status usp_host_list_cpus(const usp_allocator *allocator, usp_host_cpus *cpus, usp_error *err) {
    usp_buffer text = {0};
    bool is_listed = read_text(allocator, "/sys/devices/system/cpu/online", &text);
    const char *list = is_listed ? (const char *)text.items : "";
    bool has_memory = true;
    for (long first = 0, last = 0; has_memory && next_range(&list, &first, &last);)
        has_memory = add_cpus(allocator, cpus, first, last);
    usp_vector_deinit(allocator, &text);
    if (has_memory && cpus->count == 0) {
        long count = sysconf(_SC_NPROCESSORS_CONF);
        has_memory = add_cpus(allocator, cpus, 0, count > 0 ? count - 1 : 0);
    }
    if (!has_memory)
        return usp_fail_memory(err);
    find_kinds_of_core(allocator, cpus);
    return USP_OK;
}

uint32_t usp_host_highest_rate(const usp_allocator *allocator) {
    uint64_t rate = 0;
    if (!read_number(allocator, "/proc/sys/kernel/perf_event_max_sample_rate", &rate) || rate == 0)
        return USUAL_HIGHEST_RATE;
    return (uint32_t)usp_min(rate, USUAL_HIGHEST_RATE);
}

bool usp_host_find_tracepoint(const usp_allocator *allocator, const char *system, const char *name,
                              uint64_t *id) {
    static const char *const mounts[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    char path[USP_PATH_SIZE];
    for (size_t i = 0; i < USP_COUNT_OF(mounts); i++)
        if (usp_format(path, sizeof path, "%s/events/%s/%s/id", mounts[i], system, name) &&
            read_number(allocator, path, id))
            return true;
    return false;
}
