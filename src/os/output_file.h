/* An output that appears whole or not at all: it is written beside its destination, with no name
 * where the host allows and else a temporary one, then renamed. Devices and pipes are written
 * directly. */
#ifndef USP_OS_OUTPUT_FILE_H
#define USP_OS_OUTPUT_FILE_H

#include "base/text.h"

#include <stdio.h>

typedef struct usp_output_file {
    FILE *stream;
    char path[USP_PATH_SIZE];
    char temporary[USP_PATH_SIZE]; /* empty while it has no name, or if it is written directly */
    bool is_unnamed, is_private;
} usp_output_file;

/* Errors name the path. Follow a success with a commit or a discard. */
usp_status usp_output_file_open(usp_output_file *file, const char *path, usp_error *err);
/* As usp_output_file_open, for a file that only its owner may read where the host has Unix
 * permissions. */
usp_status usp_output_file_open_private(usp_output_file *file, const char *path, usp_error *err);
/* Flushing and committing report any write that failed on the way, and then leave nothing behind.
 * After a flush, what has been written can be read at `temporary`. */
usp_status usp_output_file_flush(usp_output_file *file, usp_error *err);
usp_status usp_output_file_commit(usp_output_file *file, usp_error *err);
void usp_output_file_discard(usp_output_file *file);

/* The id of the process whose temporary file has this name; 0 for any other name. */
uint32_t usp_output_file_writer_of(const char *name);

/* Tests whether an output could be written at `path`, and leaves no file behind. */
usp_status usp_output_file_check(const char *path, usp_error *err);

#endif
