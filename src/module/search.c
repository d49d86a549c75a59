#include "module/search.h"

#include "base/crc32.h"
#include "base/text.h"
#include "module/context.h"

typedef struct searcher {
    usp_search *search;
    usp_context *context;
    const usp_file_request *request;
} searcher;

/* Another device says nothing: overlay file systems and other machines number theirs anew. */
static bool is_replaced(const usp_file_origin *origin, const usp_mapped_file *file) {
    if (origin->inode == 0 || origin->device != file->stamp.device)
        return false;
    return origin->inode != file->stamp.inode ||
           (origin->generation && file->has_generation && origin->generation != file->generation);
}

static usp_status fail_other_build(const usp_identity *wanted, const usp_identity *found,
                                   usp_error *err) {
    char wanted_text[USP_IDENTITY_TEXT_SIZE];
    char found_text[USP_IDENTITY_TEXT_SIZE];
    usp_status status = usp_fail(err, USP_E_MISMATCH, "the file is of another build");
    usp_identity_describe(found, wanted, found_text);
    usp_error_add_subject(err, "has id %s, not %s", found_text[0] ? found_text : "(none)",
                          usp_identity_describe(wanted, found, wanted_text));
    return status;
}

static usp_status check_identity(const usp_file_request *request, const usp_binary *binary,
                                 bool *is_verified, usp_error *err) {
    usp_match match = usp_identity_compare(&request->identity, &binary->identity);
    bool lacks_build_id = request->identity.build_id_size && binary->format == &usp_format_elf;
    if (match == USP_MATCH_DIFFERENT || (match == USP_MATCH_UNKNOWN && lacks_build_id))
        return fail_other_build(&request->identity, &binary->identity, err);
    *is_verified = match == USP_MATCH_SAME;
    if (*is_verified)
        return USP_OK;

    const usp_binary *code = request->code;
    if (request->role == USP_ROLE_DWARF && code && code->has_debug_crc) {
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
                        bool *is_verified, usp_error *err) {
    if (!usp_binary_has_role(binary, request->role))
        return usp_fail(err, USP_E_MISSING, "is not the kind of file that is needed");
    USP_TRY(check_identity(request, binary, is_verified, err));
    if (request->cpu && binary->cpu && request->cpu != binary->cpu)
        return usp_fail(err, USP_E_MISMATCH, "the file is for another CPU");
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

static bool offer(void *state, const char *path) {
    const searcher *s = state;
    usp_search *search = s->search;
    if (search->found || was_tried(search, path))
        return search->found != NULL;

    usp_error err;
    usp_binary *binary = NULL;
    usp_image_choice choice = {s->request->cpu, &s->request->identity};
    usp_status status = usp_binary_open(&s->context->files, path, &choice, &binary, &err);
    if (status == USP_OK) {
        status = check(s->request, binary, &search->is_verified, &err);
        if (status != USP_OK)
            usp_error_add_subject(&err, "%s", path);
    }
    note_attempt(search, path, status);
    if (status == USP_OK) {
        search->found = binary;
        search->problem.status = USP_OK;
        return true;
    }
    usp_binary_destroy(binary);
    if (status != USP_E_MISSING && search->problem.status == USP_E_MISSING)
        search->problem = err;
    return false;
}

void usp_search_run(usp_search *search, usp_context *context, const usp_file_request *request) {
    *search = (usp_search){.paths.allocator = context->allocator};
    usp_fail(&search->problem, USP_E_MISSING,
             request->role == USP_ROLE_CODE ? "the file was not found" : "no debug file was found");
    usp_error_add_subject(&search->problem, "%s", request->path);
    usp_error not_found = search->problem;

    searcher s = {search, context, request};
    for (size_t i = 0; i < request->hint_count; i++)
        if (offer(&s, request->hints[i]))
            return;
    search->problem = not_found; /* hints often need privilege; their failures would mislead */
    context->locator.propose(context->locator.state, request, offer, &s);
}

void usp_search_deinit(usp_search *search) {
    usp_binary_destroy(search->found);
    usp_vector_deinit(search->paths.allocator, &search->attempts);
    usp_arena_deinit(&search->paths);
}
