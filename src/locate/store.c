#include "locate/store.h"

#include "locate/store_keys.h"
#include "machine/arch.h"
#include "os/folder.h"
#include "os/host.h"
#include "os/output_file.h"

/* One file on its way into the store. */
typedef struct addition {
    const usp_store *store;
    const usp_binary *binary;
    char copy[USP_PATH_SIZE]; /* where the store has these very bytes, or "" if nowhere yet */
} addition;

static bool are_equal(usp_bytes first, usp_bytes second) {
    return first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
}

/* Microsoft's stores of two tiers file a name below its first two letters. */
static bool path_of_key(const char *folder, const char *key, char path[USP_PATH_SIZE]) {
    bool has_tier = !usp_starts_with(key, "buildid/") && !usp_starts_with(key, "..") &&
                    usp_store_has_two_tiers(folder);
    return has_tier ? usp_format(path, USP_PATH_SIZE, "%s/%.2s/%s", folder, key, key)
                    : usp_format(path, USP_PATH_SIZE, "%s/%s", folder, key);
}

/* Decides whether the new file takes the place of what is at `path`. */
static usp_status judge_place(addition *a, const char *path, bool *is_wanted, usp_error *err) {
    const usp_binary *binary = a->binary;
    usp_binary *stored = NULL;
    usp_status status = USP_OK;
    *is_wanted = usp_binary_open(a->store->files, path, NULL, &stored, NULL) != USP_OK ||
                 stored->damage.status != USP_OK;
    if (!*is_wanted && are_equal(stored->bytes, binary->bytes)) {
        usp_format(a->copy, sizeof a->copy, "%s", path);
    } else if (!*is_wanted && binary->identity.has_guid && stored->identity.has_guid &&
               usp_identity_compare(&stored->identity, &binary->identity) == USP_MATCH_SAME) {
        *is_wanted = binary->bytes.size > stored->bytes.size;
    } else if (!*is_wanted) {
        status = usp_fail(err, USP_E_MISMATCH,
                          "another build has the same name, timestamp and size; link with a "
                          "timestamp or a build ID");
        usp_error_add_subject(err, "%s: %s is taken", binary->path, path);
    }
    usp_binary_destroy(stored);
    return status;
}

static usp_status write_copy(const usp_binary *binary, const char *path, usp_error *err) {
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    fwrite(binary->bytes.data, 1, binary->bytes.size, file.stream);
    if (!usp_mapped_file_has_changed(binary->file))
        return usp_output_file_commit(&file, err);
    usp_output_file_discard(&file);
    return usp_fail_changed_file(binary->file, err);
}

/* A file's keys share one copy where the file system has hard links. The source itself is never
 * linked to, since the next build may write over it. */
static usp_status add_at(addition *a, const char *key, usp_error *err) {
    char path[USP_PATH_SIZE];
    if (!path_of_key(a->store->folder, key, path))
        return usp_fail(err, USP_E_LIMIT, "the store's path is too long");
    bool is_wanted = false;
    USP_TRY(judge_place(a, path, &is_wanted, err));
    if (is_wanted) {
        USP_TRY(usp_folder_create_above(path, USP_FOLDER_SHARED, err));
        if (!a->copy[0] || !usp_host_link(a->copy, path))
            USP_TRY(write_copy(a->binary, path, err));
        usp_format(a->copy, sizeof a->copy, "%s", path);
    }
    a->store->on_key(a->store->listener, a->binary->path, key, is_wanted);
    return USP_OK;
}

/* A package of split DWARF has no identity of its own, and is sought beside its binary. */
static usp_status add_package(const usp_store *store, const char *binary_path, const char *key,
                              usp_error *err) {
    char path[USP_PATH_SIZE];
    char package_key[USP_PATH_SIZE];
    if (!usp_format(path, sizeof path, "%s.dwp", binary_path) ||
        usp_path_kind(path) != USP_FILE_REGULAR)
        return USP_OK;
    usp_binary *package = NULL;
    USP_TRY(usp_binary_open(store->files, path, NULL, &package, err));
    usp_format(package_key, sizeof package_key, "%s.dwp", key);
    usp_status status = add_at(&(addition){.store = store, .binary = package}, package_key, err);
    usp_binary_destroy(package);
    return status;
}

static usp_status refuse(const usp_binary *binary, usp_status status, const char *why,
                         usp_error *err) {
    usp_fail(err, status, why);
    usp_error_add_subject(err, "%s", binary->path);
    return status;
}

static usp_status add_image(const usp_store *store, const usp_binary *binary, usp_error *err) {
    usp_store_keys keys;
    usp_store_keys_of_file(&keys, binary);
    bool is_linked = usp_binary_has_role(binary, USP_ROLE_CODE) && binary->segments.count > 0 &&
                     !usp_ends_with(binary->path, ".o");
    if (binary->damage.status != USP_OK && (keys.count > 0 || is_linked)) {
        *err = binary->damage;
        return err->status = USP_E_MALFORMED;
    }
    if (keys.count == 0 && is_linked)
        return refuse(binary, USP_E_MISSING, "has no build ID; link it with --build-id", err);
    if (keys.count == 0)
        return refuse(binary, USP_E_UNSUPPORTED, "is not a linked binary, and has no identity",
                      err);
    addition a = {.store = store, .binary = binary};
    for (size_t i = 0; i < keys.count; i++)
        USP_TRY(add_at(&a, keys.items[i], err));
    return add_package(store, binary->path, keys.items[keys.count - 1], err);
}

static usp_status add_other_images(const usp_store *store, const usp_binary *first,
                                   usp_error *err) {
    usp_status status = USP_OK;
    for (size_t i = 0; i < USP_NATIVE_CPU_COUNT && status == USP_OK; i++) {
        usp_cpu cpu = usp_native_cpus[i];
        usp_binary *other = NULL;
        usp_image_choice choice = {.cpu = cpu};
        if (cpu != first->cpu &&
            usp_binary_open_part(first->file, first->file->bytes, first->path, &choice, &other,
                                 NULL) == USP_OK &&
            other->cpu == cpu)
            status = add_image(store, other, err);
        usp_binary_destroy(other);
    }
    return status;
}

usp_status usp_store_add(const usp_store *store, const char *path, usp_error *err) {
    usp_mapped_file *file = NULL;
    usp_status status = usp_mapped_file_open(store->files, path, &file, err);
    if (status == USP_OK && file->bytes.size == 0)
        status = usp_fail(err, USP_E_UNSUPPORTED, "is empty");
    usp_binary *binary = NULL;
    if (status == USP_OK)
        status = usp_binary_open_part(file, file->bytes, path, NULL, &binary, err);
    else
        usp_error_add_subject(err, "%s", path);
    if (status == USP_OK)
        status = add_image(store, binary, err);
    if (status == USP_OK && binary->bytes.size < file->bytes.size)
        status = add_other_images(store, binary, err);
    usp_binary_destroy(binary);
    usp_mapped_file_release(file);
    return status;
}
