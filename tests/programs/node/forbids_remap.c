/* When preloaded, keeps V8 from finding the file of its builtins, as some file systems do. V8 then
 * copies them beside its generated code, instead of mapping them there. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

FILE *fopen64(const char *path, const char *mode) {
    if (strcmp(path, "/proc/self/maps") == 0) {
        errno = EACCES;
        return NULL;
    }
    FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen64");
    return next(path, mode);
}
