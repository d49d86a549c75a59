/* Files, folders and file mappings. Paths are UTF-8. Errors leave the subject to the caller. */
#ifndef USP_OS_FILE_H
#define USP_OS_FILE_H

#include "base/bytes.h"
#include "base/error.h"

typedef struct usp_file {
    intptr_t handle;
} usp_file;

typedef enum usp_file_kind {
    USP_FILE_ABSENT,
    USP_FILE_REGULAR,
    USP_FILE_FOLDER,
    USP_FILE_STREAM, /* a pipe, socket or device */
} usp_file_kind;

/* Tells one version of one file from all others on this machine. */
typedef struct usp_file_stamp {
    uint64_t device; /* major << 32 | minor */
    uint64_t inode;
    uint64_t size;
    int64_t modified_ns;
} usp_file_stamp;

usp_file_kind usp_path_kind(const char *path);
bool usp_path_stamp(const char *path, usp_file_stamp *stamp);

/* Whether the path names a place on this machine, wherever the current folder is. */
bool usp_path_is_absolute(const char *path);
/* The absolute path with no links in it, and with forward slashes. */
bool usp_path_resolve(const char *path, char *resolved, size_t size);

/* Opens whatever the user named, so it waits for a pipe's writer. USP_E_MISSING if it is absent. */
usp_status usp_file_open(const char *path, usp_file *file, usp_error *err);
/* For paths that an input named: refuses all but regular files, and never waits. */
usp_status usp_file_open_regular(const char *path, usp_file *file, usp_error *err);
usp_status usp_file_open_standard_input(usp_file *file, usp_error *err);
/* An empty file with no name, which goes when it is closed and unmapped. */
usp_status usp_file_create_scratch(usp_file *file, usp_error *err);
void usp_file_close(usp_file file);

usp_file_kind usp_file_describe(usp_file file, usp_file_stamp *stamp);

/* Tells apart files that have had the same inode. False where the file system does not. */
bool usp_file_generation(usp_file file, uint32_t *generation);

/* One read: `*count` is 0 only at the end. */
usp_status usp_file_read(usp_file file, void *buffer, size_t capacity, size_t *count,
                         usp_error *err);

/* Sets where the next read starts. */
bool usp_file_seek(usp_file file, uint64_t offset);

usp_status usp_file_write(usp_file file, usp_bytes bytes, usp_error *err);

/* Maps the file's first `size` bytes, read-only. The mapping outlives the handle. */
bool usp_file_map(usp_file file, uint64_t size, usp_bytes *mapping);
void usp_file_unmap(usp_bytes mapping);
/* Gives back the memory behind a part of a mapping. The part stays readable. */
void usp_file_drop_pages(usp_bytes part);

/* Calls `visit` with each entry's name, except "." and "..", until it returns false. */
bool usp_folder_list(const char *path, bool (*visit)(void *context, const char *name),
                     void *context);

#endif
