/* What the destinations that are reached over HTTP share: their URL, TLS, and secret headers. */
#ifndef USP_AGENT_LINUX_RECEIVER_H
#define USP_AGENT_LINUX_RECEIVER_H

#include "agent/linux/destination.h"
#include "base/text.h"
#include "net/http_status.h"
#include "net/poster.h"

typedef struct usp_secret_file {
    const char *path; /* NULL if there is none */
    usp_buffer text;  /* as it was last read with success */
} usp_secret_file;

typedef struct usp_receiver {
    usp_destination destination;
    char url[USP_PATH_SIZE]; /* the base, with the protocol's path after it */
    usp_poster poster;
    usp_arena memory;
    usp_headers fixed_headers; /* those of the protocol and the environment */
    usp_secret_file headers_file, token_file;
    bool has_secrets;
} usp_receiver;

/* `path` is the protocol's, which the URL may have already. The poster's options may be all zero.
 * USP_E_ARG if the URL cannot be used. Close the receiver after a failure too. */
usp_status usp_receiver_open(usp_receiver *receiver, const usp_receiver_options *options,
                             const char *path, usp_poster_options poster, usp_error *err);
void usp_receiver_close(usp_destination *destination);

/* The value of the environment variable `name`, or else of `other`, which may be NULL. NULL if both
 * are unset or empty. */
const char *usp_first_setting(const char *name, const char *other);

/* If the environment variable is set, adds `header` with `scheme` and the variable's value. */
usp_status usp_receiver_add_setting(usp_receiver *receiver, const char *variable,
                                    const char *header, const char *scheme, usp_error *err);

/* False if no answer came; `failure` then says why. */
bool usp_receiver_post(usp_receiver *receiver, const char *url, const usp_parcel *parcel,
                       usp_post_reply *reply, usp_delivery *failure);

/* Makes a delivery whose note is `what`, the status, and the receiver's own `explanation`. The
 * explanation is left out if any secret was sent, since it might quote the secret. */
usp_delivery usp_receiver_describe(const usp_receiver *receiver, usp_delivery_outcome outcome,
                                   const usp_post_reply *reply, const char *what,
                                   usp_bytes explanation);
/* The same for a reply that is no success. `may_pass` says whether the protocol allows a retry. */
usp_delivery usp_receiver_describe_refusal(const usp_receiver *receiver, bool may_pass,
                                           const usp_post_reply *reply, usp_bytes explanation);

static inline bool usp_is_success(const usp_post_reply *reply) {
    return reply->status < USP_HTTP_FIRST_REDIRECT;
}

#endif
