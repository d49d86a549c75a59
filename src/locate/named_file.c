#include "locate/named_file.h"

#include "format/zip.h"
#include "module/context.h"

#include <strings.h>

/* How likely it is that a file was meant for a module. */
enum {
    RANK_ANY_MODULE = 1,
    RANK_SAME_STEM,
};

usp_status usp_named_file_open(usp_places *places, const char *path, usp_named_file *file,
                               usp_error *err) {
    *file = (usp_named_file){0};
    usp_mapped_file *mapped = NULL;
    usp_status status = usp_mapped_file_open(&places->context->files, path, &mapped, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", path);
        return status;
    }
    usp_error problem;
    file->is_archive = usp_zip_recognise(mapped->bytes);
    if (!file->is_archive &&
        usp_binary_open_part(mapped, mapped->bytes, path, NULL, &file->binary, &problem) != USP_OK)
        usp_places_warn(places, &problem);
    usp_mapped_file_release(mapped);
    return USP_OK;
}

void usp_named_file_close(const usp_places *places, usp_named_file *file) {
    if (!file->belongs_to_module && file->refusal_rank)
        usp_places_warn(places, &file->refusal);
    usp_binary_destroy(file->binary);
}

/* A fat file has an identity for each slice. */
static usp_match match_module(const usp_binary *file, const usp_file_request *request) {
    usp_match match = usp_identity_compare(&file->identity, &request->identity);
    if (match != USP_MATCH_DIFFERENT || file->bytes.size == file->file->bytes.size)
        return match;
    usp_binary *slice = NULL;
    usp_image_choice choice = {.cpu = request->cpu, .identity = &request->identity};
    if (usp_binary_open_part(file->file, file->file->bytes, file->path, &choice, &slice, NULL) ==
        USP_OK)
        match = usp_identity_compare(&slice->identity, &request->identity);
    usp_binary_destroy(slice);
    return match;
}

/* Where the input records no identity, a file called NAME.debug can be matched only by its name. */
static bool is_named_as_debug_file(const usp_proposer *p, const char *name) {
    const usp_identity *identity = &p->request->identity;
    return !usp_identity_is_known(identity) && usp_starts_with(name, p->names.binary) &&
           strcmp(name + strlen(p->names.binary), ".debug") == 0;
}

static bool is_named(const usp_proposer *p, const char *name) {
    int (*compare)(const char *, const char *) = p->names.ignores_case ? strcasecmp : strcmp;
    return compare(name, p->names.binary) == 0 || compare(name, p->names.file) == 0 ||
           is_named_as_debug_file(p, name);
}

static bool has_same_stem(const char *a, const char *b) {
    size_t size = strcspn(a, ".");
    return size == strcspn(b, ".") && strncasecmp(a, b, size) == 0;
}

static void note_refusal(const usp_proposer *p, usp_named_file *file, usp_match match) {
    const char *path = file->binary->path;
    unsigned rank =
        has_same_stem(usp_base_name(path), p->names.binary) ? RANK_SAME_STEM : RANK_ANY_MODULE;
    if (rank <= file->refusal_rank)
        return;
    file->refusal_rank = rank;
    usp_fail_other_build(&p->request->identity, &file->binary->identity, &file->refusal);
    if (match == USP_MATCH_UNKNOWN)
        file->refusal.why = "nothing shows that they belong together";
    usp_error_add_subject(&file->refusal, "%s was not used for %s%s", path, p->names.binary,
                          rank == RANK_ANY_MODULE ? " or any other module" : "");
}

bool usp_propose_named_file(const usp_proposer *p, const usp_place *place) {
    usp_named_file *file = place->file;
    bool has_right_name = is_named(p, usp_base_name(place->location));
    usp_match match = file->binary ? match_module(file->binary, p->request) : USP_MATCH_UNKNOWN;
    bool has_checksum = p->request->role == USP_ROLE_DWARF && p->request->code &&
                        p->request->code->has_debug_crc && file->binary;
    bool may_hold_it = file->is_archive && p->request->role == USP_ROLE_CODE;
    bool is_candidate = has_right_name || may_hold_it || match == USP_MATCH_SAME ||
                        (match == USP_MATCH_UNKNOWN && has_checksum);
    bool is_taken = is_candidate &&
                    usp_searcher_offer(p->searcher, place->location,
                                       has_right_name ? USP_EVIDENCE_NAME : USP_EVIDENCE_IDENTITY);
    if (file->binary) {
        usp_mutex_lock(&p->places->lock);
        if (is_taken || match == USP_MATCH_SAME)
            file->belongs_to_module = true;
        else if (p->searcher->search) /* the request is for a module, not for one of its parts */
            note_refusal(p, file, match);
        usp_mutex_unlock(&p->places->lock);
        if (has_right_name && match == USP_MATCH_DIFFERENT && p->searcher->search)
            p->searcher->search->has_warned = true;
    }
    return is_taken;
}
