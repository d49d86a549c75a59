/* What POSIX systems each spell in their own way. */
#ifndef USP_OS_POSIX_FILE_H
#define USP_OS_POSIX_FILE_H

#include "os/file.h"

#include <sys/stat.h>

usp_file_stamp usp_host_stamp(const struct stat *status);
int64_t usp_host_change_time(const struct stat *status);

#endif
