#include "locate/servers.h"

#include "locate/download.h"
#include "locate/stand_ins.h"
#include "locate/store_keys.h"
#include "net/urls.h"

static usp_outcome fetch_key(const usp_proposer *p, usp_place *place, const char *key,
                             usp_incoming_file *file) {
    char url[USP_PATH_SIZE];
    return usp_join_url(place->location, key, url) ? usp_download(p, &place->server, url, file)
                                                   : USP_OUTCOME_FAILED;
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
    usp_incoming_file file;
    return usp_cache_propose(p) ||
           (!p->request->is_local_only && usp_searcher_may_wait(p->searcher) &&
            usp_download(p, &place->server, target, &file) == USP_OUTCOME_FILE &&
            usp_cache_keep(p, &file));
}

bool usp_propose_pointed_url(const usp_proposer *p, const char *origin, const char *target) {
    usp_mutex_lock(&p->places->download_lock);
    bool is_taken = follow_pointer(p, origin, target);
    usp_mutex_unlock(&p->places->download_lock);
    return is_taken;
}

static bool ask_for_stand_ins(const usp_proposer *p, usp_place *place, const char *store_key) {
    char key[USP_KEY_SIZE];
    usp_incoming_file file;
    usp_cabinet_key(store_key, key);
    usp_outcome outcome = fetch_key(p, place, key, &file);
    if (outcome == USP_OUTCOME_FILE) {
        bool is_taken = usp_cache_unpack(p, file.output.temporary, file.origin);
        usp_output_file_discard(&file.output);
        return is_taken;
    }
    usp_pointer_key(store_key, key);
    if (outcome != USP_OUTCOME_ABSENT || fetch_key(p, place, key, &file) != USP_OUTCOME_FILE)
        return false;
    char target[USP_PATH_SIZE];
    bool has_target = usp_read_store_pointer(p, file.output.temporary, file.origin, target);
    usp_output_file_discard(&file.output);
    return has_target && follow_pointer(p, file.origin, target);
}

/* The layout that would have the file, or 0 if there is nothing to ask for it by. */
static unsigned layout_for(const usp_proposer *p) {
    if (p->names.build_id[0])
        return USP_SERVES_BUILD_IDS;
    if (!p->names.store_key[0])
        return 0;
    return p->request->role == USP_ROLE_BREAKPAD ? USP_SERVES_BREAKPAD : USP_SERVES_MICROSOFT;
}

static bool ask_by_build_id(const usp_proposer *p, usp_place *place) {
    char key[USP_KEY_SIZE];
    usp_debuginfod_key(&p->names, p->request->role, key);
    usp_incoming_file file;
    usp_outcome outcome = fetch_key(p, place, key, &file);
    place->server.knows_build_ids |= outcome != USP_OUTCOME_FAILED;
    return outcome == USP_OUTCOME_FILE && usp_cache_keep(p, &file);
}

static bool ask_store(const usp_proposer *p, usp_place *place) {
    usp_store_keys keys;
    usp_store_keys_init(&keys, &p->names, p->request);
    for (size_t i = 0; i < keys.count; i++) {
        usp_incoming_file file;
        usp_outcome outcome = fetch_key(p, place, keys.items[i], &file);
        place->server.knows_stores |= outcome != USP_OUTCOME_FAILED;
        if (outcome != USP_OUTCOME_ABSENT)
            return outcome == USP_OUTCOME_FILE && usp_cache_keep(p, &file);
        if (layout_for(p) == USP_SERVES_MICROSOFT && ask_for_stand_ins(p, place, keys.items[i]))
            return true;
    }
    return false;
}

static bool ask(const usp_proposer *p, usp_place *place) {
    return layout_for(p) == USP_SERVES_BUILD_IDS ? ask_by_build_id(p, place) : ask_store(p, place);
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
    if (would_add_nothing(p))
        return usp_cache_propose_doubtful(p);
    if (!usp_searcher_may_wait(p->searcher))
        return false;
    usp_mutex_lock(&places->download_lock);
    bool is_taken = usp_cache_propose(p); /* another thread may have fetched it meanwhile */
    for (size_t i = 0; i < places->list.count && !is_taken; i++)
        is_taken = serves(&places->list.items[i], layout) && ask(p, &places->list.items[i]);
    usp_mutex_unlock(&places->download_lock);
    return is_taken || usp_cache_propose_doubtful(p);
}
