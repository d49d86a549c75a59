#include "saved/interval_name.h"

#include "base/date.h"
#include "base/text.h"

#include <inttypes.h>

enum { MS_PER_SECOND = 1000, MOST_DURATION_DIGITS = 12 };

const char *usp_format_interval_name(usp_interval interval, char name[USP_INTERVAL_NAME_SIZE]) {
    usp_date date = usp_date_of_seconds(interval.start_ms / MS_PER_SECOND);
    usp_format(name, USP_INTERVAL_NAME_SIZE, "%04u%02u%02uT%02u%02u%02u.%03uZ-%" PRIu64 "ms.pb.gz",
               date.year, date.month, date.day, date.hour, date.minute, date.second,
               (unsigned)(interval.start_ms % MS_PER_SECOND), interval.duration_ms);
    return name;
}

/* Passes over anything else before the digits, and takes at most `most` of them. */
static uint64_t take_number(const char **text, size_t most) {
    static const char digits[] = "0123456789";
    *text += strcspn(*text, digits);
    usp_bytes taken = {(const uint8_t *)*text, (size_t)usp_min(strspn(*text, digits), most)};
    uint64_t number = 0;
    usp_parse_decimal(taken, &number);
    *text += taken.size;
    return number;
}

bool usp_parse_interval_name(const char *name, usp_interval *interval) {
    const char *rest = name;
    usp_date date = {.year = (unsigned)take_number(&rest, strlen("2027"))};
    unsigned *const pairs[] = {&date.month, &date.day, &date.hour, &date.minute, &date.second};
    for (size_t i = 0; i < USP_COUNT_OF(pairs); i++)
        *pairs[i] = (unsigned)take_number(&rest, strlen("01"));
    interval->start_ms =
        usp_date_to_seconds(date) * MS_PER_SECOND + take_number(&rest, strlen("123"));
    interval->duration_ms = take_number(&rest, MOST_DURATION_DIGITS);
    char proper[USP_INTERVAL_NAME_SIZE];
    return strcmp(name, usp_format_interval_name(*interval, proper)) == 0;
}
