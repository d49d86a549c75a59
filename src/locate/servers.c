#include "locate/servers.h"

#include "locate/cache.h"
#include "locate/stand_ins.h"

enum {
    MAX_ERRORS_IN_A_ROW = 3,
    REST_SECONDS = 300,
    NS_PER_SECOND = 1000000000,
};

typedef struct download {
    usp_output_file file;
    char origin[USP_PATH_SIZE]; /* the URL, fit to be shown */
} download;

static bool is_resting(const usp_server *server, usp_role role) {
    return usp_monotonic_ns() < server->resting_until_ns[role];
}

static void rest(usp_server *server, usp_role role) {
    server->resting_until_ns[role] = usp_monotonic_ns() + (uint64_t)REST_SECONDS * NS_PER_SECOND;
    server->errors_in_a_row[role] = 0;
}

/* Errors count for each role by itself: a server may answer a layout that it lacks with an error,
 * as debuginfod does, and still serve the others. Such an error is no news to the user either. */
static void note_failure(const usp_proposer *p, usp_server *server, usp_reply reply,
                         const usp_error *failure) {
    usp_role role = p->request->role;
    if (reply == USP_REPLY_UNREACHABLE) {
        for (usp_role each = 0; each < USP_ROLE_COUNT; each++)
            rest(server, each);
    } else if (++server->errors_in_a_row[role] == MAX_ERRORS_IN_A_ROW) {
        rest(server, role);
    }
    bool is_foreign = reply == USP_REPLY_ERROR && server->knows_build_ids && !p->names.build_id[0];
    if (!is_foreign)
        usp_proposer_warn(p, failure);
}

/* After USP_REPLY_FILE, the caller keeps or discards the file. */
static usp_reply fetch(const usp_proposer *p, usp_server *server, const char *url, download *d) {
    usp_role role = p->request->role;
    usp_error err;
    usp_reply reply = USP_REPLY_UNREACHABLE;
    usp_show_url(url, d->origin);
    if (is_resting(server, role))
        return reply;
    if (usp_cache_has_miss(p->places, url)) {
        usp_fail(&err, USP_E_MISSING, "the server did not have it a while ago");
        reply = USP_REPLY_NOT_FOUND;
    } else if (usp_cache_start(p->places, &d->file, &err) == USP_OK) {
        reply = usp_http_get(&p->places->http, url, d->file.stream, &err);
        bool is_written = reply == USP_REPLY_FILE || ferror(d->file.stream);
        if (is_written && usp_output_file_flush(&d->file, &err) != USP_OK)
            reply = USP_REPLY_ERROR;
        if (reply == USP_REPLY_FILE || reply == USP_REPLY_NOT_FOUND)
            server->errors_in_a_row[role] = 0;
        if (reply == USP_REPLY_FILE)
            return reply;
        usp_output_file_discard(&d->file);
        if (reply == USP_REPLY_NOT_FOUND)
            usp_cache_note_miss(p->places, url);
    }
    usp_error_add_subject(&err, "%s", d->origin);
    usp_searcher_note(p->searcher, d->origin, &err);
    if (reply != USP_REPLY_NOT_FOUND)
        note_failure(p, server, reply, &err);
    return reply;
}

static bool is_unreserved(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           strchr("-._~/", c);
}

static usp_reply fetch_key(const usp_proposer *p, usp_place *place, const char *key, download *d) {
    char url[USP_PATH_SIZE];
    bool fits = usp_format(url, sizeof url, "%s/", place->location);
    for (size_t used = strlen(url); fits && *key; used += strlen(url + used), key++)
        fits = is_unreserved(*key)
                   ? usp_format(url + used, sizeof url - used, "%c", *key)
                   : usp_format(url + used, sizeof url - used, "%%%02X", (uint8_t)*key);
    return fits ? fetch(p, &place->server, url, d) : USP_REPLY_ERROR;
}

/* Dots, however they are spelled, could lead above the part of the server that was named. */
static usp_place *server_of(const usp_places *places, const char *url) {
    if (strstr(url, "/..") || strstr(url, "%2e") || strstr(url, "%2E"))
        return NULL;
    for (size_t i = 0; i < places->list.count; i++) {
        usp_place *place = &places->list.items[i];
        if (place->kind == USP_PLACE_SERVER && usp_starts_with(url, place->location) &&
            url[strlen(place->location)] == '/')
            return place;
    }
    return NULL;
}

static bool follow_pointer(const usp_proposer *p, const char *origin, const char *target) {
    usp_place *place = server_of(p->places, target);
    if (!place) {
        usp_error err;
        usp_fail(&err, USP_E_UNSUPPORTED, "a file.ptr is followed only within the symbol places");
        usp_error_add_subject(&err, "%s: points to %s", origin, target);
        usp_searcher_note(p->searcher, origin, &err);
        usp_proposer_warn(p, &err);
        return false;
    }
    download d;
    return usp_cache_propose(p) ||
           (!p->request->is_local_only && usp_searcher_may_download(p->searcher) &&
            fetch(p, &place->server, target, &d) == USP_REPLY_FILE &&
            usp_cache_keep(p, &d.file, d.origin));
}

bool usp_propose_pointed_url(const usp_proposer *p, const char *origin, const char *target) {
    usp_mutex_lock(&p->places->download_lock);
    bool is_taken = follow_pointer(p, origin, target);
    usp_mutex_unlock(&p->places->download_lock);
    return is_taken;
}

static bool ask_for_stand_ins(const usp_proposer *p, usp_place *place) {
    char key[USP_KEY_SIZE];
    download d;
    usp_cabinet_key(p->names.store_key, key);
    usp_reply reply = fetch_key(p, place, key, &d);
    if (reply == USP_REPLY_FILE) {
        bool is_taken = usp_cache_unpack(p, d.file.temporary, d.origin);
        usp_output_file_discard(&d.file);
        return is_taken;
    }
    usp_pointer_key(p->names.store_key, key);
    if (reply != USP_REPLY_NOT_FOUND || fetch_key(p, place, key, &d) != USP_REPLY_FILE)
        return false;
    char target[USP_PATH_SIZE];
    bool has_target = usp_read_store_pointer(p, d.file.temporary, d.origin, target);
    usp_output_file_discard(&d.file);
    return has_target && follow_pointer(p, d.origin, target);
}

/* The layout that would have the file, or 0 if there is nothing to ask for it by. */
static unsigned layout_for(const usp_proposer *p) {
    if (p->names.build_id[0])
        return USP_SERVES_BUILD_IDS;
    if (!p->names.store_key[0])
        return 0;
    return p->request->role == USP_ROLE_BREAKPAD ? USP_SERVES_BREAKPAD : USP_SERVES_MICROSOFT;
}

static bool ask(const usp_proposer *p, usp_place *place) {
    unsigned layout = layout_for(p);
    char key[USP_KEY_SIZE];
    if (layout == USP_SERVES_BUILD_IDS)
        usp_format(key, sizeof key, "buildid/%s/%s", p->names.build_id,
                   p->request->role == USP_ROLE_CODE ? "executable" : "debuginfo");
    else
        usp_format(key, sizeof key, "%s", p->names.store_key);
    download d;
    usp_reply reply = fetch_key(p, place, key, &d);
    if (layout == USP_SERVES_BUILD_IDS && (reply == USP_REPLY_FILE || reply == USP_REPLY_NOT_FOUND))
        place->server.knows_build_ids = true;
    if (reply == USP_REPLY_FILE)
        return usp_cache_keep(p, &d.file, d.origin);
    return reply == USP_REPLY_NOT_FOUND && layout == USP_SERVES_MICROSOFT &&
           ask_for_stand_ins(p, place);
}

static bool can_find(const usp_proposer *p, usp_role role, bool is_local_only) {
    usp_file_request request = *p->request;
    request.role = role;
    request.is_local_only = is_local_only;
    usp_search search;
    usp_search_run(&search, p->places->context, &request);
    bool is_found = search.found != NULL;
    usp_search_deinit(&search);
    return is_found;
}

/* Code that a JIT compiler wrote to a file has an id that no server has seen. */
static bool is_generated(const usp_proposer *p) {
    const char *name = p->names.binary;
    return usp_starts_with(name, "jitted-") || usp_starts_with(name, "memfd:") ||
           (usp_starts_with(name, "jit-") && usp_ends_with(name, ".dump"));
}

/* A .sym file and the debug file that it was made from say the same. */
static bool would_add_nothing(const usp_proposer *p) {
    const usp_binary *code = p->request->code;
    switch (p->request->role) {
    case USP_ROLE_CODE:
        return false;
    case USP_ROLE_BREAKPAD: /* without the binary, its stack rules are always of use */
        return code && (usp_binary_has_role(code, USP_ROLE_DWARF) ||
                        can_find(p, USP_ROLE_DWARF, false) || can_find(p, USP_ROLE_PDB, false));
    case USP_ROLE_PDB: /* GNU ld writes an id with no name, and no PDB */
        if (code && (!code->debug_name || !code->debug_name[0] || code->has_debug_crc))
            return true;
        return can_find(p, USP_ROLE_BREAKPAD, true);
    default:
        return can_find(p, USP_ROLE_BREAKPAD, true);
    }
}

static bool serves(const usp_place *place, unsigned layout) {
    return place->kind == USP_PLACE_SERVER && place->server.layouts & layout;
}

bool usp_propose_from_servers(const usp_proposer *p) {
    usp_places *places = p->places;
    unsigned layout = layout_for(p);
    if (!(places->served_layouts & layout) || is_generated(p))
        return false;
    if (usp_cache_propose(p))
        return true;
    if (would_add_nothing(p) || !usp_searcher_may_download(p->searcher))
        return false;
    usp_mutex_lock(&places->download_lock);
    bool is_taken = usp_cache_propose(p); /* another thread may have fetched it meanwhile */
    for (size_t i = 0; i < places->list.count && !is_taken; i++)
        is_taken = serves(&places->list.items[i], layout) && ask(p, &places->list.items[i]);
    usp_mutex_unlock(&places->download_lock);
    return is_taken;
}
