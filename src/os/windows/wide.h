/* Converts between our UTF-8 and errno, and Windows' UTF-16 and error codes. */
#ifndef USP_OS_WINDOWS_WIDE_H
#define USP_OS_WINDOWS_WIDE_H

#include "base/text.h"

#include <windows.h>

/* A long path gets the prefix that lifts the limit of MAX_PATH. Sets the last error on failure. */
bool usp_widen_path(const char *path, wchar_t wide[USP_PATH_SIZE]);
bool usp_narrow(const wchar_t *wide, char *text, size_t size);
/* As usp_narrow, and takes off the prefix that usp_widen_path adds. */
bool usp_narrow_path(const wchar_t *wide, char *path, size_t size);

/* The errno that is nearest to the last error. */
int usp_last_errno(void);

#endif
