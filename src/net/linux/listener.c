#include "net/linux/listener.h"

#include "base/text.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HOST_SIZE = 256, PORT_SIZE = 8, BACKLOG = 128 };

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

static void describe(usp_listener *listener) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[HOST_SIZE] = "";
    char port[PORT_SIZE] = "";
    if (getsockname(listener->socket, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_ipv6 = bound.ss_family == AF_INET6;
    usp_format(listener->url, sizeof listener->url, "http://%s%s%s:%s", is_ipv6 ? "[" : "", host,
               is_ipv6 ? "]" : "", port);
}

static usp_status listen_at(usp_listener *listener, const struct addrinfo *place, usp_error *err) {
    const int yes = 1;
    listener->socket = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->socket >= 0 &&
        setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(listener->socket, place->ai_addr, place->ai_addrlen) == 0 &&
        listen(listener->socket, BACKLOG) == 0) {
        describe(listener);
        return USP_OK;
    }
    usp_status status = usp_fail_system(err, errno, "cannot be listened on");
    if (listener->socket >= 0)
        close(listener->socket);
    return status;
}

usp_status usp_listener_open(usp_listener *listener, const char *address, usp_error *err) {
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
    usp_status status = listen_at(listener, chosen, err);
    freeaddrinfo(found);
    return status;
}
