#include "net/linux/server.h"

#include "base/alloc.h"
#include "base/text.h"
#include "net/http_status.h"
#include "net/linux/listener.h"
#include "os/thread.h"

#if USP_HAVE_MICROHTTPD

#include "net/linux/microhttpd.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 2 * USP_MAX_HELD_REQUESTS,
    MAX_UNSENT_BYTES = 16 << 20,
    CLIENT_MEMORY = 16 << 10, /* which has to hold the request */
    IDLE_SECONDS = 10,
};

typedef enum phase { VACANT, READING, HELD, WRITING, EVICTED } phase;

/* A connection, which carries one request. */
typedef struct client {
    usp_request request; /* first, so that a pointer to it leads to the rest */
    usp_server *server;
    struct MHD_Connection *connection;
    phase phase;
    uint64_t number; /* in the order of arrival */
    uint64_t due_time;
    size_t answer_size;
} client;

struct usp_server {
    usp_microhttpd library;
    usp_request_handler handler;
    usp_listener listener;
    struct MHD_Daemon *daemon;
    int events, wake_ups;
    bool has_work; /* that `events` does not show */
    uint64_t client_count;
    client clients[MAX_CLIENTS];
};

static size_t count_clients(const usp_server *server, phase wanted) {
    size_t count = 0;
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        count += server->clients[i].phase == wanted;
    return count;
}

static int socket_of(const client *c) {
    return c->server->library.describe_connection(c->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

static void drop_note(client *c) {
    if (c->request.note && c->server->handler.forget)
        c->server->handler.forget(c->request.note);
    c->request.note = NULL;
}

/* A held client's connection is suspended, and has to be resumed for any other phase. */
static void enter(client *c, phase next) {
    if (c->phase == HELD)
        c->server->library.resume(c->connection);
    c->server->has_work = true;
    c->phase = next;
}

/* The library finds the socket closed, and lets go of the connection. */
static void evict(client *c) {
    shutdown(socket_of(c), SHUT_RDWR);
    drop_note(c);
    enter(c, EVICTED);
}

/* Evicts the oldest client that is neither held nor `spared`. False if there is none. */
static bool evict_oldest(usp_server *server, bool must_be_writing, const client *spared) {
    client *oldest = NULL;
    for (client *c = server->clients; c < server->clients + MAX_CLIENTS; c++)
        if (c != spared && (c->phase == WRITING || (c->phase == READING && !must_be_writing)) &&
            (!oldest || c->number < oldest->number))
            oldest = c;
    if (oldest)
        evict(oldest);
    return oldest != NULL;
}

static size_t count_unsent_bytes(const usp_server *server) {
    size_t size = 0;
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        size += server->clients[i].phase == WRITING ? server->clients[i].answer_size : 0;
    return size;
}

static bool queue_answer(const client *c, unsigned status, const char *type, usp_bytes body) {
    const usp_microhttpd *library = &c->server->library;
    struct MHD_Response *response =
        library->create_response(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return false;
    bool is_queued = library->add_header(response, "Content-Type", type) &&
                     library->add_header(response, "X-Content-Type-Options", "nosniff") &&
                     library->add_header(response, "Connection", "close") &&
                     library->queue_response(c->connection, status, response);
    library->destroy_response(response);
    return is_queued;
}

void usp_request_answer(usp_request *request, unsigned status, const char *type, usp_bytes body) {
    client *c = (client *)request;
    if (!queue_answer(c, status, type, body)) {
        evict(c);
        return;
    }
    drop_note(c);
    c->answer_size = body.size;
    enter(c, WRITING);
    while (count_unsent_bytes(c->server) > MAX_UNSENT_BYTES && evict_oldest(c->server, true, c))
        continue;
}

void usp_request_answer_text(usp_request *request, unsigned status, const char *text) {
    usp_request_answer(request, status, "text/plain", usp_bytes_of_string(text));
}

/* A client that has closed its side may still be listening, so it goes only when room is needed. */
static void evict_those_that_hung_up(usp_server *server) {
    for (client *c = server->clients; c < server->clients + MAX_CLIENTS; c++)
        if (c->phase == HELD && poll(&(struct pollfd){socket_of(c), POLLRDHUP, 0}, 1, 0) > 0)
            evict(c);
}

static bool has_room_to_hold(usp_server *server) {
    if (count_clients(server, HELD) == USP_MAX_HELD_REQUESTS)
        evict_those_that_hung_up(server);
    return count_clients(server, HELD) < USP_MAX_HELD_REQUESTS;
}

void usp_request_hold(usp_request *request, uint64_t due_time) {
    client *c = (client *)request;
    c->due_time = due_time;
    if (c->phase == HELD)
        return;
    if (request->is_last_call || !has_room_to_hold(c->server)) {
        usp_request_answer_text(request, USP_HTTP_TOO_MANY_REQUESTS,
                                "Too many requests are waiting for a profile.\n");
        return;
    }
    c->phase = HELD;
    c->server->library.suspend(c->connection);
}

const char *usp_request_parameter(const usp_request *request, const char *name) {
    const client *c = (const client *)request;
    return c->server->library.look_up(c->connection, MHD_GET_ARGUMENT_KIND, name);
}

usp_request *usp_server_next_held(usp_server *server, size_t *position) {
    while (*position < MAX_CLIENTS)
        if (server->clients[(*position)++].phase == HELD)
            return &server->clients[*position - 1].request;
    return NULL;
}

/* The library accepts no more connections than there are clients, so one is vacant. */
static client *admit(usp_server *server, struct MHD_Connection *connection) {
    client *c = server->clients;
    while (c->phase != VACANT)
        c++;
    *c = (client){.server = server,
                  .connection = connection,
                  .phase = READING,
                  .number = server->client_count++};
    if (count_clients(server, VACANT) + count_clients(server, EVICTED) == 0)
        evict_oldest(server, false, c);
    return c;
}

static void on_connection(void *server, struct MHD_Connection *connection, void **its_client,
                          enum MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *its_client = admit(server, connection);
        return;
    }
    /* A library that was at its limit listens again only when it is next run. */
    client *gone = *its_client;
    gone->phase = VACANT;
    gone->server->has_work = true;
}

/* NOLINTBEGIN(readability-non-const-parameter): the library's type */
static enum MHD_Result on_request(void *state, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **request_state) {
    /* NOLINTEND(readability-non-const-parameter) */
    (void)version, (void)body, (void)body_size, (void)request_state;
    usp_server *server = state;
    client *c = server->library.describe_connection(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
                    ->socket_context;
    if (c->phase != READING)
        return MHD_NO;
    c->request = (usp_request){.path = path,
                               .host = server->library.look_up(connection, MHD_HEADER_KIND, "Host"),
                               .arrival_time = usp_monotonic_ns()};
    if (strcmp(method, "GET") == 0)
        server->handler.begin(server->handler.state, &c->request);
    else
        usp_request_answer_text(&c->request, USP_HTTP_METHOD_NOT_ALLOWED, "Only GET is served.\n");
    return c->phase == EVICTED ? MHD_NO : MHD_YES;
}

static usp_status start(usp_server *server, const char *address, usp_error *err) {
    if (!usp_microhttpd_load(&server->library))
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "serving needs libmicrohttpd: install libmicrohttpd12");
    server->wake_ups = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->wake_ups < 0)
        return usp_fail_system(err, errno, "cannot be served");
    USP_TRY(usp_listener_open(&server->listener, address, err));
    server->daemon = server->library.start(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, server->listener.socket, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, server, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CLIENTS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_MEMORY, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return usp_fail(err, USP_E_SYSTEM, "cannot be served");
    server->events =
        server->library.describe_daemon(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    return USP_OK;
}

usp_status usp_server_create(const char *address, usp_request_handler handler, usp_server **server,
                             usp_error *err) {
    *server = usp_alloc(NULL, 1, sizeof **server);
    if (!*server)
        return usp_fail_memory(err);
    (*server)->handler = handler;
    (*server)->wake_ups = -1;
    usp_status status = start(*server, address, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", address);
        usp_server_destroy(*server);
        *server = NULL;
    }
    return status;
}

const char *usp_server_url(const usp_server *server) {
    return server->listener.url;
}

/* When the library or a held request next needs attention. */
static uint64_t next_due_time(const usp_server *server, uint64_t now) {
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    uint64_t due_time = UINT64_MAX;
    if (server->has_work || server->library.get_timeout(server->daemon, &timeout_ms))
        due_time = now + timeout_ms * USP_NS_PER_MS;
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (server->clients[i].phase == HELD)
            due_time = usp_min(due_time, server->clients[i].due_time);
    return usp_max(due_time, now);
}

static void resume_due_requests(usp_server *server, uint64_t time) {
    for (client *c = server->clients; c < server->clients + MAX_CLIENTS; c++)
        if (c->phase == HELD && c->due_time <= time)
            server->handler.resume(server->handler.state, &c->request);
}

void usp_server_wait(usp_server *server, uint64_t wait_ns) {
    uint64_t now = usp_monotonic_ns();
    uint64_t due_time = next_due_time(server, now);
    wait_ns = usp_min(wait_ns, due_time - now);
    struct timespec wait = {(time_t)(wait_ns / USP_NS_PER_SECOND),
                            (long)(wait_ns % USP_NS_PER_SECOND)};
    struct pollfd watched[] = {{server->events, POLLIN, 0}, {server->wake_ups, POLLIN, 0}};
    if (ppoll(watched, USP_COUNT_OF(watched), &wait, NULL) <= 0 && usp_monotonic_ns() < due_time)
        return;
    if (watched[1].revents)
        eventfd_read(server->wake_ups, &(eventfd_t){0});
    resume_due_requests(server, usp_monotonic_ns());
    server->has_work = false;
    server->library.run(server->daemon);
}

void usp_server_wake(const usp_server *server) {
    eventfd_write(server->wake_ups, 1);
}

static void evict_held(usp_server *server) {
    for (client *c = server->clients; c < server->clients + MAX_CLIENTS; c++)
        if (c->phase == HELD)
            evict(c);
}

/* The library must not be stopped while it holds a connection. */
static void close_daemon(usp_server *server) {
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        server->clients[i].request.is_last_call = true;
    resume_due_requests(server, UINT64_MAX);
    for (uint64_t end = usp_monotonic_ns() + USP_NS_PER_SECOND;
         count_clients(server, WRITING) > 0 && usp_monotonic_ns() < end;)
        usp_server_wait(server, USP_NS_PER_SECOND / 10);
    evict_held(server);
    server->library.stop(server->daemon);
}

void usp_server_destroy(usp_server *server) {
    if (!server)
        return;
    if (server->daemon)
        close_daemon(server);
    if (server->wake_ups >= 0)
        close(server->wake_ups);
    usp_free(NULL, server);
}

#endif
