#include "locate/download.h"

#include "net/urls.h"

enum {
    MAX_ERRORS_IN_A_ROW = 3,
    REST_SECONDS = 300,
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 8000, /* unless the server asks for more */
    NAP_MS = 50,             /* between looks at whether the program has cancelled */
    MS_PER_SECOND = 1000,
};

static bool is_resting(const usp_server *server, usp_role role) {
    return usp_monotonic_ns() < server->resting_until_ns[role];
}

static void rest(usp_server *server, usp_role role, uint64_t seconds) {
    server->resting_until_ns[role] = usp_monotonic_ns() + seconds * USP_NS_PER_SECOND;
    server->errors_in_a_row[role] = 0;
}

static void rest_in_all_roles(usp_server *server, uint64_t seconds) {
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++)
        rest(server, role, seconds);
}

/* debuginfod answers a request in another layout with 503, and still serves its own. */
static bool may_lack_layout(const usp_proposer *p, const usp_server *server) {
    return server->knows_build_ids && !server->knows_stores && !p->names.build_id[0];
}

/* How long one file's pauses may take in all. */
static uint64_t patience_ms(const usp_places *places) {
    long seconds = places->http.patience_seconds ? places->http.patience_seconds : REST_SECONDS;
    if (places->http.max_seconds && places->http.max_seconds < seconds)
        seconds = places->http.max_seconds;
    return (uint64_t)seconds * MS_PER_SECOND;
}

static uint64_t asked_pause_ms(usp_reply reply) {
    return usp_min(reply.retry_after_seconds, UINT32_MAX) * MS_PER_SECOND;
}

/* False if the program cancelled meanwhile. */
static bool pause_for(const usp_http *http, uint64_t ms) {
    uint64_t end_ns = usp_monotonic_ns() + ms * USP_NS_PER_MS;
    while (!usp_http_is_cancelled(http)) {
        if (usp_monotonic_ns() >= end_ns)
            return true;
        usp_sleep_ms(NAP_MS);
    }
    return false;
}

static usp_reply request_once(const usp_proposer *p, const usp_server *server, const char *url,
                              usp_output_file *file, usp_error *err) {
    if (usp_cache_start(p->places, file, err) != USP_OK)
        return (usp_reply){.kind = USP_REPLY_UNREACHABLE};
    usp_reply reply = usp_http_get(&p->places->http, url, server->headers, file->stream, err);
    bool is_written = reply.kind == USP_REPLY_FILE || ferror(file->stream);
    if (is_written && usp_output_file_flush(file, err) != USP_OK)
        reply.kind = USP_REPLY_ERROR;
    if (reply.kind != USP_REPLY_FILE)
        usp_output_file_discard(file);
    return reply;
}

/* `own_pause_ms` applies if the server names no time. */
static uint64_t pause_after(const usp_proposer *p, const usp_server *server, usp_reply reply,
                            uint64_t own_pause_ms) {
    if (reply.retry_after_seconds)
        return asked_pause_ms(reply);
    bool is_in_vain = reply.is_unavailable && may_lack_layout(p, server);
    return reply.kind == USP_REPLY_BUSY && !is_in_vain ? own_pause_ms : 0;
}

static usp_reply request_until_answered(const usp_proposer *p, const usp_server *server,
                                        const char *url, usp_output_file *file, usp_error *err) {
    uint64_t left_ms = patience_ms(p->places);
    uint64_t own_pause_ms = FIRST_PAUSE_MS;
    for (unsigned retries = 0;; retries++) {
        usp_reply reply = request_once(p, server, url, file, err);
        bool may_pass = reply.kind == USP_REPLY_BUSY || reply.kind == USP_REPLY_BROKEN;
        uint64_t pause_ms = pause_after(p, server, reply, own_pause_ms);
        if (!may_pass || retries == p->places->retry_limit || pause_ms > left_ms)
            return reply;
        if (!pause_for(&p->places->http, pause_ms))
            return (usp_reply){.kind = USP_REPLY_CANCELLED};
        left_ms -= pause_ms;
        own_pause_ms = usp_min(2 * own_pause_ms, LONGEST_PAUSE_MS);
    }
}

/* Errors count for each role by itself, since a server may fail in one layout only. A server that
 * has answered before is not given up for one request that it is silent about. */
static void count_error(const usp_proposer *p, usp_server *server, usp_reply reply) {
    usp_role role = p->request->role;
    if (reply.kind == USP_REPLY_UNREACHABLE && !server->has_answered && !server->has_forbidden)
        rest_in_all_roles(server, REST_SECONDS);
    else if (asked_pause_ms(reply) > patience_ms(p->places))
        rest_in_all_roles(server, usp_min(reply.retry_after_seconds, REST_SECONDS));
    else if (++server->errors_in_a_row[role] == MAX_ERRORS_IN_A_ROW)
        rest(server, role, REST_SECONDS);
}

static bool is_absence(usp_reply reply) {
    return reply.kind == USP_REPLY_NOT_FOUND || reply.kind == USP_REPLY_FORBIDDEN;
}

static void learn_from(const usp_proposer *p, usp_server *server, usp_reply reply) {
    if (reply.kind != USP_REPLY_FILE && reply.kind != USP_REPLY_OVER_LIMIT && !is_absence(reply)) {
        count_error(p, server, reply);
        return;
    }
    server->errors_in_a_row[p->request->role] = 0;
    if (reply.kind == USP_REPLY_FORBIDDEN)
        server->has_forbidden = true;
    else
        server->has_answered = true;
}

static usp_outcome report(const usp_proposer *p, const usp_server *server, usp_reply reply,
                          const char *origin, usp_error *failure) {
    usp_error_add_subject(failure, "%s", origin);
    usp_searcher_note(p->searcher, origin, failure);
    if (is_absence(reply))
        return USP_OUTCOME_ABSENT;
    if (!(reply.is_unavailable && may_lack_layout(p, server)))
        usp_proposer_warn(p, failure);
    return USP_OUTCOME_FAILED;
}

static usp_outcome report_cancellation(const usp_proposer *p, const char *origin) {
    usp_error err;
    usp_fail(&err, USP_E_MISSING, "downloads were interrupted, so some names may be missing");
    usp_searcher_note(p->searcher, origin, &err);
    if (!p->places->has_announced_cancellation)
        usp_places_warn(p->places, &err);
    p->places->has_announced_cancellation = true;
    return USP_OUTCOME_FAILED;
}

usp_outcome usp_download(const usp_proposer *p, usp_server *server, const char *url,
                         usp_incoming_file *file) {
    usp_error err;
    usp_reply reply = {.kind = USP_REPLY_NOT_FOUND};
    usp_show_url(url, file->origin);
    if (is_resting(server, p->request->role))
        return USP_OUTCOME_FAILED;
    if (usp_cache_has_miss(p->places, url, server->headers)) {
        usp_fail(&err, USP_E_MISSING, "the server did not have it a while ago");
        return report(p, server, reply, file->origin, &err);
    }
    if (usp_http_is_cancelled(&p->places->http))
        return report_cancellation(p, file->origin);

    reply = request_until_answered(p, server, url, &file->output, &err);
    if (reply.kind == USP_REPLY_CANCELLED)
        return report_cancellation(p, file->origin);
    learn_from(p, server, reply);
    file->is_end_marked = reply.is_end_marked;
    if (reply.kind == USP_REPLY_FILE)
        return USP_OUTCOME_FILE;
    if (reply.kind == USP_REPLY_NOT_FOUND)
        usp_cache_note_miss(p->places, url, server->headers);
    return report(p, server, reply, file->origin, &err);
}

void usp_warn_if_forbidding(const usp_places *places, const usp_place *place) {
    if (!place->server.has_forbidden || place->server.has_answered)
        return;
    usp_error err;
    char shown[USP_PATH_SIZE];
    usp_fail(&err, USP_E_MISSING,
             "every request was refused with HTTP status 403: the server lacks those files, or "
             "wants credentials, which DEBUGINFOD_HEADERS_FILE can give");
    usp_error_add_subject(&err, "%s", usp_show_url(place->location, shown));
    usp_places_warn(places, &err);
}
