/* An output that appears whole or not at all: it is written under a temporary name beside its
 * destination, then renamed. Devices and pipes are written directly. */
#ifndef USP_OS_OUTPUT_FILE_H
#define USP_OS_OUTPUT_FILE_H

#include "base/text.h"

#include <stdio.h>

typedef struct usp_output_file {
    FILE *stream;
    char path[USP_PATH_SIZE];
    char temporary[USP_PATH_SIZE]; /* empty when written directly */
} usp_output_file;

/* Errors name the path. Follow a success with one of the two calls below. */
usp_status usp_output_file_open(usp_output_file *file, const char *path, usp_error *err);
/* Reports any write that failed on the way, and then leaves nothing behind. */
usp_status usp_output_file_commit(usp_output_file *file, usp_error *err);
void usp_output_file_discard(usp_output_file *file);

/* Whether an output could be written there, without leaving a trace. */
usp_status usp_output_file_check(const char *path, usp_error *err);

#endif
