#include "locate/cache.h"

#include "locate/cabinet.h"
#include "module/context.h"
#include "net/urls.h"
#include "os/folder.h"

#include <inttypes.h>
#include <time.h>

enum { MISS_SECONDS = 3600 };

bool usp_cache_usual_path(const usp_places *places, const char *relative,
                          char path[USP_PATH_SIZE]) {
    if (places->options.cache_folder)
        return usp_format(path, USP_PATH_SIZE, "%s/%s", places->options.cache_folder, relative);
    char folder[USP_PATH_SIZE];
    return usp_user_cache_folder(folder) &&
           usp_format(path, USP_PATH_SIZE, "%s/unspool/%s", folder, relative);
}

static bool path_in_cache(const usp_places *places, const char *relative,
                          char path[USP_PATH_SIZE]) {
    if (!places->moved_cache_folder)
        return usp_cache_usual_path(places, relative, path);
    return usp_format(path, USP_PATH_SIZE, "%s/unspool/%s", places->moved_cache_folder, relative);
}

static bool key_of_request(const usp_proposer *p, char key[USP_KEY_SIZE]) {
    const char *id = p->names.build_id;
    if (!id[0])
        return p->names.store_key[0] && usp_format(key, USP_KEY_SIZE, "%s", p->names.store_key);
    return usp_format(key, USP_KEY_SIZE, ".build-id/%.2s/%s%s", id, id + 2,
                      p->request->role == USP_ROLE_CODE ? "" : ".debug");
}

/* A binary's headers say how long it is, but a Breakpad file is plain text and does not. */
static bool is_text(const usp_proposer *p) {
    return p->request->role == USP_ROLE_BREAKPAD;
}

static bool ends_within_line(const usp_proposer *p, const char *path) {
    usp_mapped_file *file = NULL;
    if (!is_text(p) ||
        usp_mapped_file_open(&p->places->context->files, path, &file, NULL) != USP_OK)
        return false;
    bool is_within_line = file->bytes.size && file->bytes.data[file->bytes.size - 1] != '\n';
    usp_mapped_file_release(file);
    return is_within_line;
}

/* The file is checked before it is offered, since a search tries each path only once, and a
 * download may yet put the right file there. */
static bool propose_path(const usp_proposer *p, const char *path, bool takes_doubtful) {
    return usp_path_kind(path) == USP_FILE_REGULAR &&
           (takes_doubtful || !ends_within_line(p, path)) &&
           usp_searcher_judge(p->searcher, path, path, &(usp_error){0}) == USP_OK &&
           usp_searcher_offer(p->searcher, path, USP_EVIDENCE_IDENTITY);
}

/* What was downloaded before the cache was moved is still of use. */
static bool propose(const usp_proposer *p, bool takes_doubtful) {
    char key[USP_KEY_SIZE];
    char path[USP_PATH_SIZE];
    if (!key_of_request(p, key))
        return false;
    if (path_in_cache(p->places, key, path) && propose_path(p, path, takes_doubtful))
        return true;
    return p->places->moved_cache_folder && usp_cache_usual_path(p->places, key, path) &&
           propose_path(p, path, takes_doubtful);
}

bool usp_cache_propose(const usp_proposer *p) {
    return propose(p, false);
}

bool usp_cache_propose_doubtful(const usp_proposer *p) {
    return is_text(p) && propose(p, true);
}

static usp_status create(const usp_places *places, const char *relative, usp_output_file *file,
                         usp_error *err) {
    char path[USP_PATH_SIZE];
    if (!path_in_cache(places, relative, path))
        return usp_fail(err, USP_E_MISSING, "there is no folder for downloads: set XDG_CACHE_HOME");
    USP_TRY(usp_folder_create_above(path, USP_FOLDER_PRIVATE, err));
    return usp_output_file_open(file, path, err);
}

usp_status usp_cache_start(const usp_places *places, usp_output_file *file, usp_error *err) {
    return create(places, ".incoming/file", file, err);
}

/* `*is_whole` says whether the file is proved to be whole. A file that is surely cut short
 * fails. */
static usp_status examine(const usp_proposer *p, usp_incoming_file *file, bool *is_whole,
                          usp_error *err) {
    USP_TRY(usp_output_file_flush(&file->output, err));
    USP_TRY(usp_searcher_judge(p->searcher, file->output.temporary, file->origin, err));
    bool is_within_line = ends_within_line(p, file->output.temporary);
    *is_whole = !is_text(p) || (file->is_end_marked && !is_within_line);
    if (file->is_end_marked || !is_within_line)
        return USP_OK;
    usp_status status = usp_fail(err, USP_E_MALFORMED, "the file is cut short");
    usp_error_add_subject(err, "%s", file->origin);
    return status;
}

static usp_status move_into_place(const usp_proposer *p, usp_output_file *file, usp_error *err) {
    char key[USP_KEY_SIZE];
    if (!key_of_request(p, key) || !path_in_cache(p->places, key, file->path))
        return usp_fail(err, USP_E_LIMIT, "the cache's path is too long");
    USP_TRY(usp_folder_create_above(file->path, USP_FOLDER_PRIVATE, err));
    return usp_output_file_commit(file, err);
}

static bool report(const usp_proposer *p, const char *origin, const usp_error *failure) {
    usp_searcher_note(p->searcher, origin, failure);
    usp_proposer_warn(p, failure);
    return false;
}

static bool keep_and_offer(const usp_proposer *p, usp_incoming_file *file) {
    usp_error err;
    bool is_whole = false;
    usp_status status = examine(p, file, &is_whole, &err);
    if (status == USP_OK && !is_whole) {
        bool is_taken = usp_searcher_offer_copy(p->searcher, file->output.temporary, file->origin);
        usp_output_file_discard(&file->output);
        return is_taken;
    }
    if (status == USP_OK && move_into_place(p, &file->output, &err) == USP_OK)
        return usp_searcher_offer(p->searcher, file->output.path, USP_EVIDENCE_IDENTITY);
    usp_output_file_discard(&file->output);
    return report(p, file->origin, &err);
}

bool usp_cache_keep(const usp_proposer *p, usp_incoming_file *file) {
    bool is_taken = keep_and_offer(p, file);
    if (is_taken && usp_is_http_url(file->origin))
        usp_searcher_note_url(p->searcher, file->origin);
    return is_taken;
}

bool usp_cache_unpack(const usp_proposer *p, const char *path, const char *origin) {
    usp_error err;
    usp_incoming_file file = {.is_end_marked = true};
    usp_format(file.origin, sizeof file.origin, "%s", origin);
    if (usp_cache_start(p->places, &file.output, &err) != USP_OK)
        return report(p, origin, &err);
    usp_mapped_file *cabinet = NULL;
    usp_status status = usp_mapped_file_open(&p->places->context->files, path, &cabinet, &err);
    if (status == USP_OK)
        status = usp_cabinet_unpack(cabinet->bytes, file.output.stream, &err);
    usp_mapped_file_release(cabinet);
    if (status == USP_OK)
        return usp_cache_keep(p, &file);
    usp_output_file_discard(&file.output);
    usp_error_add_subject(&err, "%s", origin);
    return report(p, origin, &err);
}

/* A miss is filed under a hash, since a URL or a header may hold a password. */
static const char *miss_key(const char *url, const usp_header_line *headers,
                            char key[USP_KEY_SIZE]) {
    uint64_t hash = usp_hash_bytes(url, strlen(url));
    for (const usp_header_line *line = headers; line; line = line->next)
        hash = usp_hash_u64(hash) ^ usp_hash_bytes(line->text, strlen(line->text));
    usp_format(key, USP_KEY_SIZE, ".misses/%016" PRIx64, hash);
    return key;
}

/* If this fails, the server is merely asked again. */
void usp_cache_note_miss(const usp_places *places, const char *url,
                         const usp_header_line *headers) {
    char key[USP_KEY_SIZE];
    usp_output_file file;
    if (create(places, miss_key(url, headers, key), &file, NULL) == USP_OK)
        usp_output_file_commit(&file, NULL);
}

bool usp_cache_has_miss(const usp_places *places, const char *url, const usp_header_line *headers) {
    char key[USP_KEY_SIZE];
    char path[USP_PATH_SIZE];
    usp_file file;
    if (!path_in_cache(places, miss_key(url, headers, key), path) ||
        usp_file_open_regular(path, &file, NULL) != USP_OK)
        return false;
    usp_file_stamp stamp;
    usp_file_describe(file, &stamp);
    usp_file_close(file);
    int64_t age = (int64_t)time(NULL) - stamp.modified_ns / (int64_t)USP_NS_PER_SECOND;
    return age > -MISS_SECONDS && age < MISS_SECONDS;
}
