/* Keeps the latest profiles in a folder, a file for each. It removes the oldest to stay within its
 * size, and never touches a file whose name is not an interval's. */
#include "os/folder.h"
#include "agent/linux/destination.h"
#include "base/sorted.h"
#include "module/cache_folder.h"
#include "os/host.h"
#include "os/output_file.h"
#include "saved/interval_name.h"
#include "source/process/live.h"

#include <errno.h>

/* On a full disk the oldest files are removed, but this many of the latest stay, since they may
 * show what filled the disk. */
enum { FILES_KEPT_ON_FULL_DISK = 240 };

typedef struct kept_file {
    usp_interval interval; /* first, as the key for sorting */
    uint64_t size;         /* in whole blocks */
} kept_file;

typedef struct folder {
    usp_destination destination;
    /* The oldest first. The folder is listed only once, since it may hold weeks of files. */
    USP_VECTOR(kept_file) files;
    uint64_t size;
    bool is_out_of_memory;
} folder;

static bool is_wanted(const usp_agent_options *options) {
    return options->folder != NULL;
}

static bool path_of(const folder *f, const char *name, char path[USP_PATH_SIZE]) {
    return usp_format(path, USP_PATH_SIZE, "%s/%s", f->destination.place, name);
}

/* A writer that is killed between two steps leaves its file under a temporary name. */
static bool is_left_over(const char *name) {
    uint32_t writer = usp_output_file_writer_of(name);
    return writer && usp_live_has_ended(writer);
}

static bool take_stock_of(void *state, const char *name) {
    folder *f = state;
    char path[USP_PATH_SIZE];
    usp_interval interval;
    usp_file_stamp stamp;
    if (!path_of(f, name, path))
        return true;
    if (is_left_over(name))
        usp_host_remove(path);
    if (!usp_parse_interval_name(name, &interval) || !usp_path_stamp(path, &stamp))
        return true;
    kept_file kept = {interval, usp_cache_size_on_disk(stamp.size)};
    f->size += kept.size;
    f->is_out_of_memory = !usp_vector_push(NULL, &f->files, kept);
    return !f->is_out_of_memory;
}

static bool is_disk_full(const usp_error *err) {
    return err->system_error == ENOSPC || err->system_error == EDQUOT;
}

/* A folder that cannot be written fails at once. A full disk does not, since room may come
 * later. */
static usp_status open_folder(usp_destination *destination, usp_error *err) {
    folder *f = (folder *)destination;
    char name[USP_INTERVAL_NAME_SIZE];
    char path[USP_PATH_SIZE];
    destination->place = destination->options->folder;
    if (!path_of(f, usp_format_interval_name((usp_interval){0}, name), path))
        return usp_fail(err, USP_E_LIMIT, "the folder's path is too long");
    USP_TRY(usp_folder_create_above(path, USP_FOLDER_SHARED, err));
    if (usp_output_file_check(path, err) != USP_OK && !is_disk_full(err)) {
        usp_fail_system(err, err->system_error, "profiles cannot be written there");
        usp_error_add_subject(err, "%s", destination->place);
        return USP_E_SYSTEM;
    }
    usp_folder_list(destination->place, take_stock_of, f);
    return !f->is_out_of_memory && usp_vector_sort(NULL, &f->files) ? USP_OK : usp_fail_memory(err);
}

static void close_folder(usp_destination *destination) {
    usp_vector_deinit(NULL, &((folder *)destination)->files);
}

/* Removes the oldest files until one of this size fits within the limit. */
static void make_room(folder *f, uint64_t size, uint64_t limit, size_t least_files) {
    size_t removed = 0;
    for (; removed + least_files < f->files.count && f->size + size > limit; removed++) {
        char name[USP_INTERVAL_NAME_SIZE];
        char path[USP_PATH_SIZE];
        if (path_of(f, usp_format_interval_name(f->files.items[removed].interval, name), path))
            usp_host_remove(path);
        f->size -= f->files.items[removed].size;
    }
    f->files.count -= removed;
    if (removed > 0)
        memmove(f->files.items, f->files.items + removed, f->files.count * sizeof *f->files.items);
}

static usp_status write_file(folder *f, kept_file kept, usp_bytes contents, usp_error *err) {
    char name[USP_INTERVAL_NAME_SIZE];
    char path[USP_PATH_SIZE];
    usp_output_file file;
    if (!usp_vector_reserve(NULL, &f->files, f->files.count + 1))
        return usp_fail_memory(err);
    path_of(f, usp_format_interval_name(kept.interval, name), path);
    USP_TRY(usp_folder_create_above(path, USP_FOLDER_SHARED, err));
    USP_TRY(usp_output_file_open(&file, path, err));
    fwrite(contents.data, 1, contents.size, file.stream);
    USP_TRY(usp_output_file_commit(&file, err));
    f->files.items[f->files.count++] = kept;
    f->size += kept.size;
    return USP_OK;
}

/* The latest profile is kept even if it is larger than the folder may be. */
static usp_delivery deliver(usp_destination *destination, const usp_parcel *parcel) {
    folder *f = (folder *)destination;
    kept_file kept = {
        {parcel->start_calendar_ns / USP_NS_PER_MS, parcel->duration_ns / USP_NS_PER_MS},
        usp_cache_size_on_disk(parcel->body.count)};
    usp_error err;
    make_room(f, kept.size, destination->options->folder_size, 0);
    if (write_file(f, kept, usp_buffer_bytes(&parcel->body), &err) == USP_OK)
        return (usp_delivery){.outcome = USP_DELIVERED};
    if (is_disk_full(&err))
        make_room(f, kept.size, f->size, FILES_KEPT_ON_FULL_DISK);
    err.subject[0] = '\0'; /* so that one cause is told once, and not for each file */
    return usp_delivery_of_error(USP_DELIVERY_FAILED, &err);
}

const usp_destination_kind usp_destination_folder = {.name = "dir",
                                                     .size = sizeof(folder),
                                                     .is_wanted = is_wanted,
                                                     .open = open_folder,
                                                     .close = close_folder,
                                                     .deliver = deliver};
