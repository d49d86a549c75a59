#include "base/date.h"

#include "base/bytes.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTHS = 12 };
enum { FIRST_YEAR = 1970, LAST_DAY = 2932896 }; /* LAST_DAY is 9999-12-31, in days since 1970 */

static bool is_leap(unsigned year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static unsigned days_in_year(unsigned year) {
    return is_leap(year) ? 366 : 365;
}

/* From the start of year 1 to the start of `year`. */
static uint64_t days_before(unsigned year) {
    uint64_t whole_years = year - 1;
    return 365 * whole_years + whole_years / 4 - whole_years / 100 + whole_years / 400;
}

static unsigned days_in_month(unsigned year, unsigned month) {
    static const unsigned days[MONTHS] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && is_leap(year));
}

usp_date usp_date_of_seconds(uint64_t seconds) {
    unsigned days = (unsigned)usp_min(seconds / DAY, LAST_DAY);
    unsigned second = (unsigned)(seconds % DAY);
    usp_date date = {FIRST_YEAR, 1, 1, second / HOUR, second % HOUR / MINUTE, second % MINUTE};
    for (; days >= days_in_year(date.year); date.year++)
        days -= days_in_year(date.year);
    for (; days >= days_in_month(date.year, date.month); date.month++)
        days -= days_in_month(date.year, date.month);
    date.day += days;
    return date;
}

uint64_t usp_date_to_seconds(usp_date date) {
    uint64_t days = usp_max(date.day, 1) - 1;
    if (date.year > FIRST_YEAR)
        days += days_before(date.year) - days_before(FIRST_YEAR);
    for (unsigned month = 1; month < usp_min(date.month, MONTHS); month++)
        days += days_in_month(date.year, month);
    return days * DAY + (uint64_t)date.hour * HOUR + (uint64_t)date.minute * MINUTE + date.second;
}
