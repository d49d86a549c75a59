/* Shared libraries that are loaded only when they are needed, and then stay. */
#ifndef USP_OS_LIBRARY_H
#define USP_OS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct usp_import {
    const char *name;
    void *pointer; /* to the function pointer that receives it */
} usp_import;

/* False unless the library is there and has all the functions. */
bool usp_library_load(const char *file_name, const usp_import *imports, size_t count);

#endif
