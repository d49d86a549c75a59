/* Makes one whole JSON object of the body of an .ips report, so that Jansson can parse it. As it
 * is pasted, the body may have a log's prefix on each line, and be cut short at either end. */
#ifndef USP_SOURCE_REPORT_IPS_BODY_H
#define USP_SOURCE_REPORT_IPS_BODY_H

#include "base/vector.h"
#include "source/report/scan.h"

enum { USP_IPS_MAX_DEPTH = 32 };

typedef struct usp_ips_body {
    const usp_allocator *allocator;
    USP_VECTOR(char) text;
    usp_log_prefix prefix;
    bool has_started, has_ended;
    bool is_out_of_memory, is_too_large;
    size_t value_count;
    size_t depth;
    char closers[USP_IPS_MAX_DEPTH];
    size_t whole_size; /* up to the end of the last whole value, or the last bracket */
} usp_ips_body;

static inline usp_bytes usp_ips_body_text(const usp_ips_body *body) {
    return (usp_bytes){(const uint8_t *)body->text.items, body->text.count};
}

/* Whether the line has a member that only the body of a crash report has. */
bool usp_ips_line_shows_body(usp_bytes line);

/* Passes over the lines before the body. */
void usp_ips_body_add_line(usp_ips_body *body, usp_bytes line);
/* Drops an unfinished value, and closes the brackets that are still open. Integers that Jansson
 * would refuse as too large have become strings. */
void usp_ips_body_finish(usp_ips_body *body);

#endif
