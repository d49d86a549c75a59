#include "locate/locator.h"

#include "locate/download.h"
#include "locate/layouts.h"
#include "locate/named_file.h"
#include "locate/servers.h"
#include "locate/store_keys.h"
#include "module/context.h"
#include "net/urls.h"

enum { DEFAULT_RETRY_LIMIT = 2 };

static const char *keep(usp_places *places, const char *text) {
    return usp_arena_copy(&places->text, text, strlen(text));
}

/* Some servers refuse a doubled slash. */
static const char *keep_without_end_slash(usp_places *places, const char *text) {
    size_t size = strlen(text);
    while (size > 0 && text[size - 1] == '/')
        size--;
    return usp_arena_copy(&places->text, text, size);
}

static usp_status fail_place(usp_status status, const char *place, const char *why,
                             usp_error *err) {
    usp_fail(err, status, why);
    usp_error_add_subject(err, "%s", place);
    return status;
}

usp_status usp_places_init(usp_places *places, usp_context *context,
                           const usp_context_options *options, usp_error *err) {
    *places =
        (usp_places){.context = context, .options = *options, .text.allocator = context->allocator};
    places->options.allocator = context->allocator;
    usp_listings_init(&places->listings, context->allocator);
    usp_mutex_init(&places->lock);
    usp_mutex_init(&places->download_lock);
    places->retry_limit = DEFAULT_RETRY_LIMIT;
    usp_http_init(&places->http, &places->options);
    if (options->sysroot && usp_path_kind(options->sysroot) != USP_FILE_FOLDER)
        return fail_place(USP_E_MISSING, options->sysroot, "the sysroot is not a folder", err);
    places->sysroot = options->sysroot ? keep_without_end_slash(places, options->sysroot) : "";
    if (options->cache_folder &&
        !(places->options.cache_folder = keep(places, options->cache_folder)))
        return usp_fail_memory(err);
    return places->sysroot ? USP_OK : usp_fail_memory(err);
}

void usp_places_deinit(usp_places *places) {
    for (size_t i = 0; i < places->list.count; i++) {
        const usp_place *place = &places->list.items[i];
        if (place->file)
            usp_named_file_close(places, place->file);
        if (place->subfolders) {
            usp_subfolders_deinit(place->subfolders);
            usp_subfolders_deinit(place->provisional_subfolders);
        }
        usp_warn_if_forbidding(places, place);
    }
    usp_http_deinit(&places->http);
    usp_mutex_deinit(&places->download_lock);
    usp_mutex_deinit(&places->lock);
    usp_listings_deinit(&places->listings);
    usp_vector_deinit(places->text.allocator, &places->list);
    usp_arena_deinit(&places->text);
}

static usp_status append(usp_places *places, usp_place place, usp_error *err) {
    bool is_added = place.location && usp_vector_push(places->text.allocator, &places->list, place);
    return is_added ? USP_OK : usp_fail_memory(err);
}

usp_status usp_places_add_server(usp_places *places, const char *url, unsigned layouts,
                                 const usp_header_line *headers, usp_error *err) {
    if (!usp_is_http_url(url))
        return fail_place(USP_E_UNSUPPORTED, url,
                          "a server's URL must be http or https, or file:///PATH", err);
    places->served_layouts |= layouts;
    usp_place added = {.kind = USP_PLACE_SERVER,
                       .location = keep_without_end_slash(places, url),
                       .server = {.layouts = layouts, .headers = headers}};
    for (size_t i = 0; added.location && i < places->list.count; i++) {
        if (strcmp(places->list.items[i].location, added.location) == 0) {
            places->list.items[i].server.layouts |= layouts;
            if (headers)
                places->list.items[i].server.headers = headers;
            return USP_OK;
        }
    }
    return append(places, added, err);
}

usp_status usp_places_add_store(usp_places *places, const char *folder, usp_error *err) {
    usp_place added = {.kind = USP_PLACE_FOLDER,
                       .location = keep_without_end_slash(places, folder)};
    added.has_two_tiers = usp_store_has_two_tiers(folder);
    return append(places, added, err);
}

static usp_status add_folder(usp_places *places, const char *folder, usp_error *err) {
    USP_TRY(usp_places_add_store(places, folder, err));
    usp_place *added = &places->list.items[places->list.count - 1];
    added->subfolders = usp_arena_alloc(&places->text, 2, sizeof *added->subfolders);
    if (!added->subfolders)
        return usp_fail_memory(err);
    added->provisional_subfolders = added->subfolders + 1;
    usp_subfolders_init(added->subfolders, added->location, places->text.allocator);
    usp_subfolders_init(added->provisional_subfolders, added->location, places->text.allocator);
    return USP_OK;
}

static usp_status add_file(usp_places *places, const char *path, usp_error *err) {
    usp_place added = {.kind = USP_PLACE_FILE,
                       .location = keep(places, path),
                       .file = usp_arena_alloc(&places->text, 1, sizeof *added.file)};
    if (!added.location || !added.file ||
        !usp_vector_reserve(places->text.allocator, &places->list, places->list.count + 1))
        return usp_fail_memory(err);
    USP_TRY(usp_named_file_open(places, path, added.file, err));
    return append(places, added, err);
}

usp_status usp_places_add(usp_places *places, const char *place, usp_error *err) {
    char path[USP_PATH_SIZE];
    if (usp_path_of_file_url(place, path))
        place = path;
    usp_file_kind kind = usp_path_kind(place);
    if (kind == USP_FILE_FOLDER)
        return add_folder(places, place, err);
    if (kind != USP_FILE_ABSENT)
        return add_file(places, place, err);
    if (strstr(place, "://"))
        return usp_places_add_server(places, place, USP_SERVES_ANY, NULL, err);
    return fail_place(USP_E_MISSING, place, "no such file or folder of symbols", err);
}

void usp_places_find(void *state, const usp_searcher *searcher) {
    usp_proposer p = {.places = state, .searcher = searcher, .request = searcher->request};
    if (p.places->ignored_roles >> p.request->role & 1 || !usp_file_names_init(&p.names, p.request))
        return;
    if (p.request->is_only_in_own_root) {
        usp_propose_in_own_root(&p);
        return;
    }
    if (p.request->is_only_in_sysroot) {
        if (p.places->sysroot[0])
            usp_propose_in_system(&p);
        return;
    }
    for (size_t i = 0; i < p.places->list.count; i++) {
        const usp_place *place = &p.places->list.items[i];
        if ((place->kind == USP_PLACE_FILE && usp_propose_named_file(&p, place)) ||
            (place->kind == USP_PLACE_FOLDER && usp_propose_in_folder(&p, place)))
            return;
    }
    if (usp_propose_in_system(&p) || usp_propose_in_own_root(&p))
        return;
    for (size_t i = 0; i < p.places->list.count; i++)
        if (usp_propose_in_subfolders(&p, &p.places->list.items[i]))
            return;
    if (!p.request->is_local_only)
        usp_propose_from_servers(&p);
}

void usp_places_propose(void *state, const usp_file_request *request, usp_offer_fn *offer,
                        void *offer_state) {
    usp_searcher searcher = {((usp_places *)state)->context, request, NULL, offer, offer_state};
    usp_places_find(state, &searcher);
}
