#include "module/search.h"

#include "base/crc32.h"
#include "base/text.h"
#include "module/context.h"
#include "os/read_all.h"

/* A failed search is made again after ten minutes: often enough for a program that runs for weeks
 * to see a newly installed debug file, and seldom enough to cost nothing. */
#define FAILURE_LIFETIME_NS (UINT64_C(600) * 1000 * 1000 * 1000)

static _Thread_local bool skips_servers, is_provisional;

void usp_search_skip_servers(bool skips) {
    skips_servers = skips;
}

void usp_search_be_provisional(bool is_on) {
    is_provisional = is_on;
}

bool usp_search_is_provisional(void) {
    return is_provisional;
}

bool usp_searcher_may_wait(const usp_searcher *s) {
    if (s->search && skips_servers)
        s->search->has_skipped_servers = true;
    return !skips_servers && !is_provisional;
}

bool usp_search_has_expired(const usp_search *search) {
    if (search->found || search->made_at == 0)
        return false;
    return (search->has_skipped_servers && !skips_servers) ||
           usp_monotonic_ns() - search->made_at > FAILURE_LIFETIME_NS;
}

/* Whether the file is not the one that the process had mapped. A different device proves nothing:
 * overlay file systems and other machines number their devices anew. */
static bool is_replaced(const usp_file_origin *origin, const usp_mapped_file *file) {
    if (origin->inode == 0 || origin->device != file->stamp.device)
        return false;
    return origin->inode != file->stamp.inode ||
           (origin->generation && file->has_generation && origin->generation != file->generation);
}

static const char *describe(const usp_identity *identity, const usp_identity *other, char *text) {
    bool goes_by_guid = identity->has_guid && other->has_guid && !other->build_id_size;
    if (goes_by_guid || !usp_identity_describe(identity, other, text)[0])
        usp_identity_debug_id(identity, text);
    return text[0] ? text : "(none)";
}

usp_status usp_fail_other_build(const usp_identity *wanted, const usp_identity *found,
                                usp_error *err) {
    char wanted_text[USP_IDENTITY_TEXT_SIZE];
    char found_text[USP_IDENTITY_TEXT_SIZE];
    usp_status status = usp_fail(err, USP_E_MISMATCH, "the file is of another build");
    usp_error_add_subject(err, "has id %s, not %s", describe(found, wanted, found_text),
                          describe(wanted, found, wanted_text));
    return status;
}

static usp_status check_identity(const usp_file_request *request, const usp_binary *binary,
                                 bool *is_verified, usp_error *err) {
    const usp_binary *code = request->code;
    bool has_checksum = request->role == USP_ROLE_DWARF && code && code->has_debug_crc;
    /* Stripping a Windows binary changes its timestamp and size, so a debug link knows better. */
    usp_identity found = binary->identity;
    if (has_checksum)
        found.image_size = 0;
    usp_match match = usp_identity_compare(&request->identity, &found);
    bool lacks_build_id = request->identity.build_id_size && binary->format == &usp_format_elf;
    if (match == USP_MATCH_DIFFERENT || (match == USP_MATCH_UNKNOWN && lacks_build_id))
        return usp_fail_other_build(&request->identity, &binary->identity, err);
    *is_verified = match == USP_MATCH_SAME;
    if (*is_verified)
        return USP_OK;

    if (has_checksum) {
        *is_verified = usp_crc32(binary->file->bytes) == code->debug_crc;
        if (!*is_verified)
            return usp_fail(err, USP_E_MISMATCH, "its checksum is not the one in the debug link");
    }
    if (request->role == USP_ROLE_CODE && strcmp(binary->path, request->path) == 0 &&
        is_replaced(&request->origin, binary->file))
        return usp_fail(err, USP_E_MISMATCH, "the file has been replaced since it was loaded");
    return USP_OK;
}

static usp_status check(const usp_file_request *request, const usp_binary *binary,
                        usp_evidence needed, bool *is_verified, usp_error *err) {
    if (!usp_binary_has_role(binary, request->role))
        return usp_fail(err, USP_E_MISSING, "is not the kind of file that is needed");
    USP_TRY(check_identity(request, binary, is_verified, err));
    if (request->cpu && binary->cpu && request->cpu != binary->cpu)
        return usp_fail(err, USP_E_MISMATCH, "the file is for another CPU");
    if (needed == USP_EVIDENCE_IDENTITY && !*is_verified)
        return usp_fail(err, USP_E_MISSING, "nothing shows that it belongs to the module");
    return USP_OK;
}

static bool was_tried(const usp_search *search, const char *path) {
    for (size_t i = 0; i < search->attempts.count; i++)
        if (strcmp(search->attempts.items[i].path, path) == 0)
            return true;
    return false;
}

/* The list only explains a search afterwards, so the search goes on without it. */
static void note_attempt(usp_search *search, const char *path, usp_status status) {
    const char *copy = usp_arena_copy(&search->paths, path, strlen(path));
    if (copy)
        (void)usp_vector_push(search->paths.allocator, &search->attempts,
                              (usp_attempt){copy, status});
}

void usp_searcher_note(const usp_searcher *s, const char *place, const usp_error *failure) {
    if (!s->search)
        return;
    note_attempt(s->search, place, failure->status);
    s->search->has_met_shortage |= usp_error_is_shortage(failure);
    /* A file of another build says more than any other fault. */
    usp_status known = s->search->problem.status;
    if (failure->status == USP_E_MISMATCH
            ? known != USP_E_MISMATCH
            : failure->status != USP_E_MISSING && known == USP_E_MISSING)
        s->search->problem = *failure;
}

/* Destroys the binary if the check fails. */
static usp_status check_opened(const usp_searcher *s, usp_evidence needed, usp_binary **binary,
                               bool *is_verified, usp_error *err) {
    usp_status status = check(s->request, *binary, needed, is_verified, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", (*binary)->path);
        usp_binary_destroy(*binary);
        *binary = NULL;
    }
    return status;
}

static usp_image_choice choice_for(const usp_file_request *request) {
    return (usp_image_choice){.cpu = request->cpu, .identity = &request->identity};
}

/* Takes or refuses the file at `path`, given how opening it as the search's `found` went. */
static bool conclude(const usp_searcher *s, const char *path, usp_evidence needed,
                     usp_status opening, usp_error *err) {
    usp_search *search = s->search;
    if (opening != USP_OK ||
        check_opened(s, needed, &search->found, &search->is_verified, err) != USP_OK) {
        /* Neither a wrong guess nor a store's folder of the same name is a fault. */
        if (err->status == USP_E_UNSUPPORTED &&
            (needed == USP_EVIDENCE_IDENTITY || usp_path_kind(path) == USP_FILE_FOLDER))
            err->status = USP_E_MISSING;
        usp_searcher_note(s, path, err);
        return false;
    }
    note_attempt(search, path, USP_OK);
    search->problem.status = USP_OK;
    return true;
}

bool usp_searcher_offer(const usp_searcher *s, const char *path, usp_evidence needed) {
    if (s->offer)
        return s->offer(s->offer_state, path);
    usp_search *search = s->search;
    if (search->found || was_tried(search, path))
        return search->found != NULL;
    usp_error err;
    usp_image_choice choice = choice_for(s->request);
    usp_status status = usp_binary_open_within(&s->context->files, s->request->reach, path, &choice,
                                               &search->found, &err);
    return conclude(s, path, needed, status, &err);
}

static usp_status open_copy(const usp_searcher *s, const char *path, const char *origin,
                            usp_binary **binary, usp_error *err) {
    usp_buffer copy = {0};
    usp_status status = usp_read_all(s->context->allocator, path, &copy, err);
    if (status != USP_OK) {
        usp_vector_deinit(s->context->allocator, &copy);
        return status;
    }
    usp_mapped_file *file = NULL;
    USP_TRY(usp_mapped_file_adopt(&s->context->files, origin, copy.items, copy.count, &file, err));
    usp_image_choice choice = choice_for(s->request);
    status = usp_binary_open_part(file, file->bytes, origin, &choice, binary, err);
    usp_mapped_file_release(file);
    return status;
}

bool usp_searcher_offer_copy(const usp_searcher *s, const char *path, const char *origin) {
    if (s->offer)
        return s->offer(s->offer_state, path);
    usp_error err;
    usp_status status = open_copy(s, path, origin, &s->search->found, &err);
    return conclude(s, origin, USP_EVIDENCE_IDENTITY, status, &err);
}

void usp_searcher_note_url(const usp_searcher *s, const char *url) {
    if (s->search)
        s->search->url = usp_arena_copy(&s->search->paths, url, strlen(url));
}

usp_status usp_searcher_judge(const usp_searcher *s, const char *path, const char *origin,
                              usp_error *err) {
    usp_mapped_file *file = NULL;
    usp_status status = usp_mapped_file_open(&s->context->files, path, &file, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", origin);
        return status;
    }
    usp_binary *binary = NULL;
    usp_image_choice choice = choice_for(s->request);
    status = usp_binary_open_part(file, file->bytes, origin, &choice, &binary, err);
    usp_mapped_file_release(file);
    USP_TRY(status);
    USP_TRY(check_opened(s, USP_EVIDENCE_IDENTITY, &binary, &(bool){false}, err));
    status = binary->damage.status;
    if (status != USP_OK)
        *err = binary->damage;
    usp_binary_destroy(binary);
    return status;
}

void usp_search_run(usp_search *search, usp_context *context, const usp_file_request *request) {
    *search = (usp_search){.made_at = usp_monotonic_ns(), .paths.allocator = context->allocator};
    usp_fail(&search->problem, USP_E_MISSING,
             request->role == USP_ROLE_CODE ? "the file was not found" : "no debug file was found");
    usp_error_add_subject(&search->problem, "%s", request->path);
    usp_error not_found = search->problem;

    usp_searcher s = {.context = context, .request = request, .search = search};
    for (size_t i = 0; i < request->hint_count; i++)
        if (usp_searcher_offer(&s, request->hints[i], USP_EVIDENCE_NAME))
            return;
    search->problem = not_found; /* hints often need privilege; their failures would mislead */
    context->locator.find(context->locator.state, &s);
}

void usp_search_deinit(usp_search *search) {
    usp_binary_destroy(search->found);
    usp_vector_deinit(search->paths.allocator, &search->attempts);
    usp_arena_deinit(&search->paths);
}
