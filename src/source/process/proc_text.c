#include "source/process/proc_text.h"

#include "base/map.h"
#include "base/text.h"

/* The second field is the name in brackets, which may itself hold anything. */
usp_bytes usp_stat_field(usp_bytes stat, unsigned number) {
    size_t after_name = stat.size;
    while (after_name > 0 && stat.data[after_name - 1] != ')')
        after_name--;
    usp_bytes rest = usp_bytes_clip(stat, after_name, UINT64_MAX);
    usp_bytes field = {0};
    for (unsigned i = USP_STAT_STATE; i <= number; i++)
        field = usp_take_word(&rest);
    return field;
}

usp_bytes usp_status_values(usp_bytes status, const char *key) {
    for (usp_bytes line; usp_take_line(&status, &line);)
        if (usp_bytes_start_with(usp_take_word(&line), key, strlen(key)))
            return line;
    return (usp_bytes){0};
}

static usp_bytes status_value(usp_bytes status, const char *key) {
    usp_bytes values = usp_status_values(status, key);
    return usp_take_word(&values);
}

bool usp_status_has_signal(usp_bytes status, const char *key, int signal) {
    uint64_t set = 0;
    return usp_parse_hex(status_value(status, key), &set) && (set >> (signal - 1) & 1);
}

uint64_t usp_status_number(usp_bytes status, const char *key) {
    uint64_t number = 0;
    return usp_parse_decimal(status_value(status, key), &number) ? number : 0;
}

uint64_t usp_schedule_stamp(usp_bytes schedstat) {
    static const char no_counts[] = "0 0 0";
    if (schedstat.size == 0 || usp_bytes_start_with(schedstat, no_counts, strlen(no_counts)))
        return 0;
    return usp_hash_bytes(schedstat.data, schedstat.size) | 1;
}

bool usp_stat_shows_exit(usp_bytes stat) {
    enum { KERNEL_FLAG_EXITING = 4 };
    uint64_t flags = 0;
    return !usp_parse_decimal(usp_stat_field(stat, USP_STAT_FLAGS), &flags) ||
           (flags & KERNEL_FLAG_EXITING);
}
