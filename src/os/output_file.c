#include "os/output_file.h"

#include "os/file.h"
#include "os/host.h"
#include "os/thread.h"
#include "os/unnamed_file.h"

#include <errno.h>
#include <unistd.h>

#define TEMPORARY_PREFIX ".unspool-"
#define TEMPORARY_SUFFIX ".tmp"

enum { MAX_NAME_ATTEMPTS = 100 };

static usp_status fail_to_write(const char *path, int system_error, usp_error *err) {
    usp_status status = usp_fail_system(err, system_error, "cannot be written");
    usp_error_add_subject(err, "%s", path);
    return status;
}

static int folder_length(const usp_output_file *file) {
    return (int)(usp_base_name(file->path) - file->path);
}

/* Gives a free name to the file `unnamed`, or to a new one if that is -1. Returns its descriptor.
 */
static int claim_temporary_name(usp_output_file *file, int unnamed) {
    usp_opening opening = file->is_private ? USP_OPEN_NEW_PRIVATE : USP_OPEN_NEW;
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        errno = ENAMETOOLONG;
        if (!usp_format(file->temporary, sizeof file->temporary,
                        "%.*s" TEMPORARY_PREFIX "%ld-%d" TEMPORARY_SUFFIX, folder_length(file),
                        file->path, (long)usp_process_id(), attempt))
            break;
        int descriptor = unnamed;
        if (unnamed < 0 ? (descriptor = usp_host_open_for_writing(file->temporary, opening)) >= 0
                        : usp_unnamed_file_link(unnamed, file->temporary))
            return descriptor;
        if (errno != EEXIST)
            break;
    }
    file->temporary[0] = '\0';
    return -1;
}

static int create_temporary(usp_output_file *file) {
    char folder[USP_PATH_SIZE];
    int descriptor = usp_format(folder, sizeof folder, "%.*s.", folder_length(file), file->path)
                         ? usp_unnamed_file_create(folder, file->is_private)
                         : -1;
    file->is_unnamed = descriptor >= 0;
    return file->is_unnamed ? descriptor : claim_temporary_name(file, -1);
}

static usp_status open_output(usp_output_file *file, const char *path, usp_error *err) {
    file->stream = NULL;
    file->is_unnamed = false;
    file->temporary[0] = '\0';
    usp_file_kind kind = usp_path_kind(path);
    /* Replace what a link points to, not the link. */
    bool is_resolved =
        kind == USP_FILE_REGULAR && usp_path_resolve(path, file->path, sizeof file->path);
    if (!is_resolved && !usp_format(file->path, sizeof file->path, "%s", path))
        return fail_to_write(path, ENAMETOOLONG, err);

    bool is_direct = kind == USP_FILE_STREAM || kind == USP_FILE_FOLDER;
    int descriptor =
        is_direct ? usp_host_open_for_writing(path, USP_OPEN_EXISTING) : create_temporary(file);
    if (descriptor < 0)
        return fail_to_write(path, errno, err);
    file->stream = fdopen(descriptor, "wb");
    if (!file->stream) {
        close(descriptor);
        usp_output_file_discard(file);
        return usp_fail_memory(err);
    }
    return USP_OK;
}

usp_status usp_output_file_open(usp_output_file *file, const char *path, usp_error *err) {
    file->is_private = false;
    return open_output(file, path, err);
}

usp_status usp_output_file_open_private(usp_output_file *file, const char *path, usp_error *err) {
    file->is_private = true;
    return open_output(file, path, err);
}

usp_status usp_output_file_flush(usp_output_file *file, usp_error *err) {
    if (fflush(file->stream) != 0 || ferror(file->stream) ||
        (file->is_unnamed && claim_temporary_name(file, fileno(file->stream)) < 0)) {
        usp_status status = fail_to_write(file->path, errno ? errno : EIO, err);
        usp_output_file_discard(file);
        return status;
    }
    file->is_unnamed = false;
    return USP_OK;
}

usp_status usp_output_file_commit(usp_output_file *file, usp_error *err) {
    USP_TRY(usp_output_file_flush(file, err));
    bool is_closed = fclose(file->stream) == 0;
    file->stream = NULL;
    if (!is_closed || (file->temporary[0] && !usp_host_rename(file->temporary, file->path))) {
        usp_status status = fail_to_write(file->path, errno, err);
        usp_output_file_discard(file);
        return status;
    }
    file->temporary[0] = '\0';
    return USP_OK;
}

void usp_output_file_discard(usp_output_file *file) {
    if (file->stream)
        fclose(file->stream);
    if (file->temporary[0])
        usp_host_remove(file->temporary);
    file->stream = NULL;
    file->temporary[0] = '\0';
}

uint32_t usp_output_file_writer_of(const char *name) {
    if (!usp_starts_with(name, TEMPORARY_PREFIX) || !usp_ends_with(name, TEMPORARY_SUFFIX))
        return 0;
    const char *digits = name + strlen(TEMPORARY_PREFIX);
    uint64_t pid = 0;
    bool is_number =
        usp_parse_decimal((usp_bytes){(const uint8_t *)digits, strcspn(digits, "-")}, &pid);
    return is_number && pid <= INT32_MAX ? (uint32_t)pid : 0;
}

usp_status usp_output_file_check(const char *path, usp_error *err) {
    /* Opening a pipe and closing it again would end its reader. */
    if (usp_path_kind(path) == USP_FILE_STREAM)
        return usp_host_may_write(path) ? USP_OK : fail_to_write(path, errno, err);
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    usp_output_file_discard(&file);
    return USP_OK;
}
