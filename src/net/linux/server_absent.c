/* For a build without libmicrohttpd. Creating a server fails, so nothing else here is reached. */
#include "net/linux/server.h"

#if !USP_HAVE_MICROHTTPD

usp_status usp_server_create(const char *address, usp_request_handler handler, usp_server **server,
                             usp_error *err) {
    (void)address, (void)handler;
    *server = NULL;
    return usp_fail(err, USP_E_UNSUPPORTED, "this build has no libmicrohttpd, which --http needs");
}

void usp_server_destroy(usp_server *server) {
    (void)server;
}

const char *usp_server_url(const usp_server *server) {
    (void)server;
    return "";
}

void usp_server_wait(usp_server *server, uint64_t wait_ns) {
    (void)server, (void)wait_ns;
}

void usp_server_wake(const usp_server *server) {
    (void)server;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
usp_request *usp_server_next_held(usp_server *server, size_t *position) {
    (void)server, (void)position;
    return NULL;
}

const char *usp_request_parameter(const usp_request *request, const char *name) {
    (void)request, (void)name;
    return NULL;
}

void usp_request_hold(usp_request *request, uint64_t due_time) {
    (void)request, (void)due_time;
}

void usp_request_answer(usp_request *request, unsigned status, const char *type, usp_bytes body) {
    (void)request, (void)status, (void)type, (void)body;
}

void usp_request_answer_text(usp_request *request, unsigned status, const char *text) {
    (void)request, (void)status, (void)text;
}

#endif
