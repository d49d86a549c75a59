#include "locate/cache.h"

#include "locate/cabinet.h"
#include "module/context.h"
#include "os/folder.h"

#include <inttypes.h>
#include <time.h>

enum {
    MISS_SECONDS = 3600,
    NS_PER_SECOND = 1000000000,
};

static bool path_in_cache(const usp_places *places, const char *relative,
                          char path[USP_PATH_SIZE]) {
    if (places->options.cache_folder)
        return usp_format(path, USP_PATH_SIZE, "%s/%s", places->options.cache_folder, relative);
    char folder[USP_PATH_SIZE];
    return usp_user_cache_folder(folder) &&
           usp_format(path, USP_PATH_SIZE, "%s/unspool/%s", folder, relative);
}

static bool path_of_request(const usp_proposer *p, char path[USP_PATH_SIZE]) {
    const char *id = p->names.build_id;
    if (!id[0])
        return p->names.store_key[0] && path_in_cache(p->places, p->names.store_key, path);
    char key[USP_KEY_SIZE];
    usp_format(key, sizeof key, ".build-id/%.2s/%s%s", id, id + 2,
               p->request->role == USP_ROLE_CODE ? "" : ".debug");
    return path_in_cache(p->places, key, path);
}

/* Looks first, since a search tries each path only once and the file may yet arrive. */
bool usp_cache_propose(const usp_proposer *p) {
    char path[USP_PATH_SIZE];
    return path_of_request(p, path) && usp_path_kind(path) == USP_FILE_REGULAR &&
           usp_searcher_judge(p->searcher, path, path, &(usp_error){0}) == USP_OK &&
           usp_searcher_offer(p->searcher, path, USP_EVIDENCE_IDENTITY);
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

static usp_status move_into_place(const usp_proposer *p, usp_output_file *file, const char *origin,
                                  usp_error *err) {
    USP_TRY(usp_output_file_flush(file, err));
    USP_TRY(usp_searcher_judge(p->searcher, file->temporary, origin, err));
    if (!path_of_request(p, file->path))
        return usp_fail(err, USP_E_LIMIT, "the cache's path is too long");
    USP_TRY(usp_folder_create_above(file->path, USP_FOLDER_PRIVATE, err));
    return usp_output_file_commit(file, err);
}

static bool report(const usp_proposer *p, const char *origin, const usp_error *failure) {
    usp_searcher_note(p->searcher, origin, failure);
    usp_proposer_warn(p, failure);
    return false;
}

bool usp_cache_keep(const usp_proposer *p, usp_output_file *file, const char *origin) {
    usp_error err;
    if (move_into_place(p, file, origin, &err) == USP_OK)
        return usp_searcher_offer(p->searcher, file->path, USP_EVIDENCE_IDENTITY);
    usp_output_file_discard(file);
    return report(p, origin, &err);
}

bool usp_cache_unpack(const usp_proposer *p, const char *path, const char *origin) {
    usp_error err;
    usp_output_file file;
    if (usp_cache_start(p->places, &file, &err) != USP_OK)
        return report(p, origin, &err);
    usp_mapped_file *cabinet = NULL;
    usp_status status = usp_mapped_file_open(&p->places->context->files, path, &cabinet, &err);
    if (status == USP_OK)
        status = usp_cabinet_unpack(cabinet->bytes, file.stream, &err);
    usp_mapped_file_release(cabinet);
    if (status == USP_OK)
        return usp_cache_keep(p, &file, origin);
    usp_output_file_discard(&file);
    usp_error_add_subject(&err, "%s", origin);
    return report(p, origin, &err);
}

/* By hash, since a URL may hold a password. */
static const char *miss_key(const char *url, char key[USP_KEY_SIZE]) {
    usp_format(key, USP_KEY_SIZE, ".misses/%016" PRIx64, usp_hash_bytes(url, strlen(url)));
    return key;
}

/* If this fails, the server is merely asked again. */
void usp_cache_note_miss(const usp_places *places, const char *url) {
    char key[USP_KEY_SIZE];
    usp_output_file file;
    if (create(places, miss_key(url, key), &file, NULL) == USP_OK)
        usp_output_file_commit(&file, NULL);
}

bool usp_cache_has_miss(const usp_places *places, const char *url) {
    char key[USP_KEY_SIZE];
    char path[USP_PATH_SIZE];
    usp_file file;
    if (!path_in_cache(places, miss_key(url, key), path) ||
        usp_file_open_regular(path, &file, NULL) != USP_OK)
        return false;
    usp_file_stamp stamp;
    usp_file_describe(file, &stamp);
    usp_file_close(file);
    int64_t age = (int64_t)time(NULL) - stamp.modified_ns / NS_PER_SECOND;
    return age > -MISS_SECONDS && age < MISS_SECONDS;
}
