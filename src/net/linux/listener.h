/* A socket that listens at an address which the user has named. */
#ifndef USP_NET_LINUX_LISTENER_H
#define USP_NET_LINUX_LISTENER_H

#include "base/error.h"

enum { USP_LISTENER_URL_SIZE = 320 };

typedef struct usp_listener {
    int socket;                      /* does not block */
    char url[USP_LISTENER_URL_SIZE]; /* as in "http://127.0.0.1:6060" */
} usp_listener;

/* `address` is "PORT", ":PORT" or "HOST:PORT"; USP_E_ARG if it is none of those. On success the
 * caller closes the socket. */
usp_status usp_listener_open(usp_listener *listener, const char *address, usp_error *err);

#endif
