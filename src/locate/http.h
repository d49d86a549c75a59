/* Fetches URLs through libcurl. Only http and https are spoken, after a redirect too. Not
 * thread-safe. */
#ifndef USP_LOCATE_HTTP_H
#define USP_LOCATE_HTTP_H

#include "base/text.h"
#include "net/headers.h"

#include <stdio.h>
#include <unspool/module.h>

typedef struct usp_http {
    const usp_context_options *options; /* borrowed, for its callbacks */
    long patience_seconds;              /* with a server that sends next to nothing; 0 for no end */
    long max_seconds;                   /* for one download; 0 for no limit */
    uint64_t max_size;
    /* An optional callback that hears how each request ended. `failure` is NULL if a file came. */
    void (*on_reply)(const char *url, const usp_error *failure);
    struct usp_curl *curl;
} usp_http;

typedef enum usp_reply_kind {
    USP_REPLY_FILE,
    USP_REPLY_NOT_FOUND,
    USP_REPLY_FORBIDDEN,   /* which is also how a store on S3 says that it lacks a file */
    USP_REPLY_OVER_LIMIT,  /* the file is larger, or takes longer, than the user allows */
    USP_REPLY_BUSY,        /* the same request may succeed after a pause */
    USP_REPLY_BROKEN,      /* the same request may succeed at once */
    USP_REPLY_ERROR,       /* the same request would fail again */
    USP_REPLY_UNREACHABLE, /* no answer came */
    USP_REPLY_CANCELLED,
} usp_reply_kind;

typedef struct usp_reply {
    usp_reply_kind kind;
    /* The reply said where its file ends. Otherwise a lost connection looks like that end. */
    bool is_end_marked;
    bool is_unavailable;          /* the status was 503 */
    uint64_t retry_after_seconds; /* the pause that a busy server asks for, or 0 */
} usp_reply;

void usp_http_init(usp_http *http, const usp_context_options *options);
void usp_http_deinit(usp_http *http);

/* `headers` may be NULL. Fills `err` unless the reply is a file, and leaves the URL out of it. */
usp_reply usp_http_get(usp_http *http, const char *url, const usp_header_line *headers, FILE *out,
                       usp_error *err);

/* Whether the program has asked for no more waiting. */
static inline bool usp_http_is_cancelled(const usp_http *http) {
    return http->options->cancels_downloads &&
           http->options->cancels_downloads(http->options->listener);
}

#endif
