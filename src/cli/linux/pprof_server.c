#include "cli/linux/pprof_server.h"

#include "base/text.h"
#include "os/thread.h"
#include "output/profile_formats.h"
#include "profile/aggregator.h"
#include "source/wasm/guest.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)

enum {
    MAX_CLIENTS = 32,
    REQUEST_SIZE = 8192,
    CLIENT_SECONDS = 10, /* for sending a request, and for each part of the answer */
    DEFAULT_SECONDS = 30,
    MAX_SECONDS = 24 * 60 * 60,
    HOST_SIZE = 256,
    PORT_SIZE = 8,
};

static const char index_page[] = "/debug/pprof/profile?seconds=30  CPU time\n"
                                 "/debug/pprof/allocs              all allocations so far\n"
                                 "/debug/pprof/heap                those still in use\n";

typedef enum phase { VACANT, READING, MEASURING, WRITING } phase;

typedef struct client {
    phase phase;
    int socket;
    uint64_t deadline;
    usp_aggregator *cpu; /* of the samples since `start_time`, while measuring */
    uint64_t start_time;
    char *answer; /* from the C library */
    size_t answer_size, done;
    char request[REQUEST_SIZE];
} client;

struct cli_pprof_server {
    usp_context *context;
    usp_profile_options options;
    const usp_source *source;
    usp_aggregator *allocations; /* since the start */
    int socket;
    char url[HOST_SIZE + 64];
    client clients[MAX_CLIENTS];
};

/* An IPv6 host comes in brackets. */
static bool split_address(const char *address, char host[HOST_SIZE], const char **port) {
    const char *colon = strrchr(address, ':');
    int length = colon ? (int)(colon - address) : 0;
    int brackets = length > 2 && address[0] == '[' && address[length - 1] == ']';
    uint64_t number = 0;
    *port = colon ? colon + 1 : address;
    return usp_parse_decimal(usp_bytes_of_string(*port), &number) && number <= UINT16_MAX &&
           (length ? usp_format(host, HOST_SIZE, "%.*s", length - 2 * brackets, address + brackets)
                   : usp_format(host, HOST_SIZE, "127.0.0.1"));
}

static void describe_socket(cli_pprof_server *server) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[HOST_SIZE] = "";
    char port[PORT_SIZE] = "";
    if (getsockname(server->socket, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_ipv6 = bound.ss_family == AF_INET6;
    usp_format(server->url, sizeof server->url, "http://%s%s%s:%s/debug/pprof/", is_ipv6 ? "[" : "",
               host, is_ipv6 ? "]" : "", port);
}

static usp_status listen_at(cli_pprof_server *server, const char *address, usp_error *err) {
    char host[HOST_SIZE];
    const char *port = NULL;
    if (!split_address(address, host, &port))
        return usp_fail(err, USP_E_ARG, "is not an address such as :6060 or localhost:6060");
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, port, &wanted, &found) != 0 || !found)
        return usp_fail(err, USP_E_MISSING, "no such host");
    const struct addrinfo *chosen = found; /* IPv4, if a name has both */
    for (const struct addrinfo *other = found; other; other = other->ai_next)
        if (other->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = other;
    const int yes = 1;
    server->socket = socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_listening =
        server->socket >= 0 &&
        setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(server->socket, chosen->ai_addr, chosen->ai_addrlen) == 0 &&
        listen(server->socket, MAX_CLIENTS) == 0;
    int failure = errno;
    freeaddrinfo(found);
    if (!is_listening)
        return usp_fail_system(err, failure, "cannot be listened on");
    describe_socket(server);
    return USP_OK;
}

static const usp_profile_format *pprof_format(void) {
    return usp_profile_format_of(".pb.gz");
}

usp_status cli_pprof_server_create(const char *address, usp_context *context, bool with_inlines,
                                   cli_pprof_server **server, usp_error *err) {
    *server = usp_alloc(NULL, 1, sizeof **server);
    if (!*server)
        return usp_fail_memory(err);
    (*server)->context = context;
    (*server)->options = (usp_profile_options){pprof_format()->detail, with_inlines, USP_NAME_LATE};
    (*server)->socket = -1;
    usp_status status = listen_at(*server, address, err);
    if (status == USP_OK)
        status = usp_aggregator_create(context, &(*server)->options, &(*server)->allocations, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", address);
        cli_pprof_server_destroy(*server);
        *server = NULL;
    }
    return status;
}

const char *cli_pprof_server_url(const cli_pprof_server *server) {
    return server->url;
}

void cli_pprof_server_set_source(cli_pprof_server *server, const usp_source *source) {
    server->source = source;
}

usp_status cli_pprof_server_add(cli_pprof_server *server, const usp_sample *sample,
                                usp_error *err) {
    if (sample->measure == usp_guest_allocation_measure(server->source))
        return usp_aggregator_add(server->allocations, sample, &sample->stack, err);
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (server->clients[i].phase == MEASURING)
            USP_TRY(usp_aggregator_add(server->clients[i].cpu, sample, &sample->stack, err));
    return USP_OK;
}

static void dismiss(client *c) {
    close(c->socket);
    free(c->answer);
    usp_aggregator_destroy(c->cpu);
    *c = (client){.phase = VACANT};
}

static void enter(client *c, phase next, uint64_t seconds) {
    c->phase = next;
    c->deadline = usp_monotonic_ns() + seconds * SECOND;
}

/* When memory runs out the answer is empty. */
static void answer(client *c, const char *status, const char *type, usp_bytes body) {
    FILE *out = open_memstream(&c->answer, &c->answer_size);
    if (out) {
        fprintf(out,
                "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
                status, type, body.size);
        fwrite(body.data, 1, body.size, out);
        fclose(out);
    }
    c->done = 0;
    enter(c, WRITING, CLIENT_SECONDS);
}

static void answer_text(client *c, const char *status, const char *text) {
    answer(c, status, "text/plain", usp_bytes_of_string(text));
}

/* `profile` is NULL if it could not be made. */
static void answer_profile(client *c, const usp_profile *profile) {
    char *body = NULL;
    size_t size = 0;
    FILE *out = profile ? open_memstream(&body, &size) : NULL;
    usp_presentation shown = {.profile = profile};
    bool is_written = out && usp_write_profile(out, pprof_format(), &shown, NULL) == USP_OK;
    if (out)
        fclose(out);
    if (body && is_written)
        answer(c, "200 OK", "application/octet-stream", (usp_bytes){(uint8_t *)body, size});
    else
        answer_text(c, "500 Internal Server Error", "The profile cannot be made.\n");
    free(body);
}

/* NULL if the profile cannot be made. */
static usp_profile *view(const cli_pprof_server *server, usp_aggregator *aggregator,
                         const usp_measure *measure, uint64_t start_time) {
    usp_account account = {.measure = measure,
                           .start_time = start_time,
                           .end_time = usp_monotonic_ns(),
                           .clock_to_calendar_ns = server->source->account.clock_to_calendar_ns};
    usp_profile *profile = NULL;
    usp_aggregator_view(aggregator, &account, &profile, NULL);
    return profile;
}

static void answer_cpu(const cli_pprof_server *server, client *c) {
    answer_profile(c, view(server, c->cpu, usp_guest_cpu_measure(server->source), c->start_time));
}

static void answer_allocations(const cli_pprof_server *server, client *c, size_t main_column) {
    usp_profile *profile =
        view(server, server->allocations, usp_guest_allocation_measure(server->source),
             server->source->account.start_time);
    if (profile && main_column < profile->columns.count)
        profile->main_column = main_column;
    answer_profile(c, profile);
}

static void start_measuring(const cli_pprof_server *server, client *c, uint64_t seconds) {
    c->start_time = usp_monotonic_ns();
    if (usp_aggregator_create(server->context, &server->options, &c->cpu, NULL) == USP_OK)
        enter(c, MEASURING, seconds);
    else
        dismiss(c);
}

/* False if the query has a duration that cannot be used. */
static bool find_seconds(const char *query, uint64_t *seconds) {
    static const char key[] = "seconds=";
    *seconds = DEFAULT_SECONDS;
    for (; *query; query += strcspn(query, "&"), query += *query == '&') {
        if (!usp_starts_with(query, key))
            continue;
        usp_bytes digits = {(const uint8_t *)query + strlen(key),
                            strcspn(query, "&") - strlen(key)};
        return usp_parse_decimal(digits, seconds) && *seconds >= 1 && *seconds <= MAX_SECONDS;
    }
    return true;
}

static void route(const cli_pprof_server *server, client *c) {
    if (!usp_starts_with(c->request, "GET ")) {
        answer_text(c, "405 Method Not Allowed", "Only GET is served.\n");
        return;
    }
    char *path = c->request + strlen("GET ");
    path[strcspn(path, " \r\n")] = '\0';
    char *query = path + strcspn(path, "?");
    if (*query)
        *query++ = '\0';
    uint64_t seconds = 0;
    if (strcmp(path, "/debug/pprof/allocs") == 0)
        answer_allocations(server, c, USP_ALLOCATED_BYTES_COLUMN);
    else if (strcmp(path, "/debug/pprof/heap") == 0)
        answer_allocations(server, c, USP_BYTES_IN_USE_COLUMN);
    else if (strcmp(path, "/debug/pprof/profile") != 0)
        answer_text(c, strcmp(path, "/debug/pprof/") == 0 ? "200 OK" : "404 Not Found", index_page);
    else if (!find_seconds(query, &seconds))
        answer_text(c, "400 Bad Request", "seconds is a whole number from 1 to 86400.\n");
    else
        start_measuring(server, c, seconds);
}

static bool should_retry(ssize_t count) {
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

static void receive(const cli_pprof_server *server, client *c) {
    ssize_t count = recv(c->socket, c->request + c->done, REQUEST_SIZE - 1 - c->done, 0);
    if (count <= 0) {
        if (!should_retry(count))
            dismiss(c);
        return;
    }
    c->done += (size_t)count;
    if (strstr(c->request, "\r\n\r\n") || strstr(c->request, "\n\n"))
        route(server, c);
    else if (c->done == REQUEST_SIZE - 1)
        answer_text(c, "431 Request Header Fields Too Large", "The request is too long.\n");
}

static void transmit(client *c) {
    ssize_t count = send(c->socket, c->answer + c->done, c->answer_size - c->done, MSG_NOSIGNAL);
    if (should_retry(count))
        return;
    if (count <= 0 || (c->done += (size_t)count) == c->answer_size)
        dismiss(c);
    else
        enter(c, WRITING, CLIENT_SECONDS);
}

static void attend(const cli_pprof_server *server, client *c, bool is_ready, uint64_t now) {
    if (c->phase == MEASURING && now >= c->deadline)
        answer_cpu(server, c);
    else if (c->phase == READING && is_ready)
        receive(server, c);
    else if (c->phase == WRITING && is_ready)
        transmit(c);
    else if (c->phase != VACANT && (is_ready || now >= c->deadline))
        dismiss(c);
}

void cli_pprof_server_wait(cli_pprof_server *server, uint64_t wait_ns) {
    static const short events[] = {[READING] = POLLIN, [MEASURING] = 0, [WRITING] = POLLOUT};
    struct pollfd watched[MAX_CLIENTS + 1];
    client *vacant = NULL;
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        client *c = &server->clients[i];
        watched[i] =
            (struct pollfd){.fd = c->phase == VACANT ? -1 : c->socket, .events = events[c->phase]};
        vacant = c->phase == VACANT ? c : vacant;
    }
    watched[MAX_CLIENTS] = (struct pollfd){.fd = vacant ? server->socket : -1, .events = POLLIN};
    struct timespec wait = {(time_t)(wait_ns / SECOND), (long)(wait_ns % SECOND)};
    if (ppoll(watched, USP_COUNT_OF(watched), &wait, NULL) < 0)
        return;
    uint64_t now = usp_monotonic_ns();
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        attend(server, &server->clients[i], watched[i].revents != 0, now);
    if (vacant && watched[MAX_CLIENTS].revents &&
        (vacant->socket = accept4(server->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
        enter(vacant, READING, CLIENT_SECONDS);
}

static bool is_writing(const cli_pprof_server *server) {
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (server->clients[i].phase == WRITING)
            return true;
    return false;
}

void cli_pprof_server_destroy(cli_pprof_server *server) {
    if (!server)
        return;
    if (server->socket >= 0)
        close(server->socket);
    server->socket = -1;
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (server->clients[i].phase == MEASURING)
            answer_cpu(server, &server->clients[i]);
    for (uint64_t end = usp_monotonic_ns() + SECOND;
         is_writing(server) && usp_monotonic_ns() < end;)
        cli_pprof_server_wait(server, SECOND / 10);
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (server->clients[i].phase != VACANT)
            dismiss(&server->clients[i]);
    usp_aggregator_destroy(server->allocations);
    usp_free(NULL, server);
}
