/* Dates in UTC from 1970 on. gmtime() is not thread-safe, and on 32-bit hosts it ends in 2038. */
#ifndef USP_BASE_DATE_H
#define USP_BASE_DATE_H

#include <stdint.h>

typedef struct usp_date {
    unsigned year, month, day; /* January is 1, and so is its first day */
    unsigned hour, minute, second;
} usp_date;

/* A time after the year 9999 falls on its last day. */
usp_date usp_date_of_seconds(uint64_t seconds);
/* Seconds since 1970, for a year of at most four digits. The fields are not validated: to test a
 * date, convert the result back and compare. */
uint64_t usp_date_to_seconds(usp_date date);

#endif
