/* Fetches URLs through libcurl, which is loaded on first use: linking it would slow every start.
 * Only http and https are spoken, after a redirect too. Not thread-safe. */
#ifndef USP_LOCATE_HTTP_H
#define USP_LOCATE_HTTP_H

#include "base/text.h"

#include <stdio.h>
#include <unspool/module.h>

typedef struct usp_http {
    const usp_context_options *options; /* borrowed, for the progress callback */
    long patience_seconds;              /* with a server that sends next to nothing */
    long max_seconds;                   /* for one download; 0 for no limit */
    uint64_t max_size;
    struct usp_curl *curl;
} usp_http;

typedef enum usp_reply {
    USP_REPLY_FILE,
    USP_REPLY_NOT_FOUND,
    USP_REPLY_ERROR,       /* says nothing of other requests */
    USP_REPLY_UNREACHABLE, /* other requests would fare no better */
} usp_reply;

void usp_http_init(usp_http *http, const usp_context_options *options);
void usp_http_deinit(usp_http *http);

/* Fills `err` unless the reply is a file, and leaves the URL out of it. */
usp_reply usp_http_get(usp_http *http, const char *url, FILE *out, usp_error *err);

bool usp_is_http_url(const char *text);
/* Without its user and password, for messages. Returns `shown`. */
const char *usp_show_url(const char *url, char shown[USP_PATH_SIZE]);

#endif
