/* An HTTP server for GET requests, through libmicrohttpd, which is loaded on first use. It works
 * only within usp_server_wait, and never blocks on a client. One thread uses it.
 *
 * No client can take up the server: when connections or unsent answers are at their limit, the
 * oldest connection that is not being held makes room. */
#ifndef USP_NET_LINUX_SERVER_H
#define USP_NET_LINUX_SERVER_H

#include "base/bytes.h"
#include "base/error.h"

enum { USP_MAX_HELD_REQUESTS = 32 };

typedef struct usp_server usp_server;

typedef struct usp_request {
    const char *path;
    const char *host;      /* as its header names the server; NULL if it does not */
    uint64_t arrival_time; /* by usp_monotonic_ns */
    bool is_last_call;     /* the server is closing, so the request cannot be held any longer */
    void *note;            /* the handler's own; NULL at first */
} usp_request;

/* `begin` and `resume` either answer the request or hold it. */
typedef struct usp_request_handler {
    void (*begin)(void *state, usp_request *request);
    void (*resume)(void *state, usp_request *request);
    /* Frees a note that is not NULL, once its request is answered or given up. May be NULL. */
    void (*forget)(void *note);
    void *state;
} usp_request_handler;

/* `address` is "PORT", ":PORT" or "HOST:PORT"; USP_E_ARG if it is none of those. Without a host,
 * the server listens on loopback. Errors name the address. */
usp_status usp_server_create(const char *address, usp_request_handler handler, usp_server **server,
                             usp_error *err);
/* Resumes the held requests for a last time, and gives their answers a second to leave. */
void usp_server_destroy(usp_server *server);

/* As in "http://127.0.0.1:6060". */
const char *usp_server_url(const usp_server *server);

/* Waits for at most `wait_ns`, and serves what is ready. */
void usp_server_wait(usp_server *server, uint64_t wait_ns);
/* Ends the current or the next wait early. Any thread may call this. */
void usp_server_wake(const usp_server *server);

/* Goes through the held requests. Start `position` at 0. NULL after the last. */
usp_request *usp_server_next_held(usp_server *server, size_t *position);

/* The value of a parameter in the query, or NULL. */
const char *usp_request_parameter(const usp_request *request, const char *name);

/* Holds the request until `due_time`, when the handler's `resume` gets it. If too many are held
 * already, the request is refused instead. */
void usp_request_hold(usp_request *request, uint64_t due_time);

/* The body is copied. */
void usp_request_answer(usp_request *request, unsigned status, const char *type, usp_bytes body);
void usp_request_answer_text(usp_request *request, unsigned status, const char *text);

#endif
