/* The name of the file that holds one interval's profile, as in 20270101T060543.123Z-15000ms.pb.gz.
 * Such names sort by time, and tell which files a range of time needs without any being opened. */
#ifndef USP_SAVED_INTERVAL_NAME_H
#define USP_SAVED_INTERVAL_NAME_H

#include <stdbool.h>
#include <stdint.h>

enum { USP_INTERVAL_NAME_SIZE = 64 };

typedef struct usp_interval {
    uint64_t start_ms; /* since 1970; first, as the key for sorting */
    uint64_t duration_ms;
} usp_interval;

/* Returns `name`. */
const char *usp_format_interval_name(usp_interval interval, char name[USP_INTERVAL_NAME_SIZE]);
/* False unless usp_format_interval_name would give exactly this name. */
bool usp_parse_interval_name(const char *name, usp_interval *interval);

#endif
