/* Sends POST requests over http or https. It follows no redirect, which could take the headers'
 * secrets elsewhere. Not thread-safe. */
#ifndef USP_NET_POSTER_H
#define USP_NET_POSTER_H

#include "net/headers.h"

#include <stdatomic.h>

/* All is borrowed, for as long as the poster lives. Any pointer may be NULL. */
typedef struct usp_poster_options {
    const char *authorities; /* a PEM file of certificates to trust in place of the system's */
    const char *certificate, *key; /* PEM files by which the client proves itself */
    const char *user, *password;   /* for basic authentication */
    /* By usp_monotonic_ns. Another thread may lower it, to end a request that is under way. */
    const _Atomic uint64_t *deadline;
} usp_poster_options;

typedef struct usp_poster {
    usp_poster_options options;
    struct usp_curl *curl;
    usp_buffer reply;
} usp_poster;

typedef struct usp_post_reply {
    unsigned status;
    uint64_t retry_after_seconds; /* the pause that the server asks for, or 0 */
    usp_bytes body;               /* its first 64 KiB; valid until the next request */
} usp_post_reply;

/* Deinitialise the poster after a failure too. */
usp_status usp_poster_init(usp_poster *poster, const usp_poster_options *options, usp_error *err);
void usp_poster_deinit(usp_poster *poster);

/* Succeeds if the server has answered, with any status. Errors leave out the URL. */
usp_status usp_poster_post(usp_poster *poster, const char *url, const usp_header_line *headers,
                           usp_bytes body, usp_post_reply *reply, usp_error *err);

#endif
