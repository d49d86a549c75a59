/* Sends the calls of a library's function to another function, without exporting its name. */
#ifndef USP_HEAP_PRELOAD_REDIRECT_H
#define USP_HEAP_PRELOAD_REDIRECT_H

#include <stddef.h>
#include <stdint.h>

typedef struct usp_redirection {
    const char *name;
    uintptr_t original; /* as dlsym gives it; 0 to leave the name alone */
    uintptr_t replacement;
} usp_redirection;

/* Covers the libraries that are loaded, those that will be, and dlsym. */
void usp_redirect(const usp_redirection *redirections, size_t count);

#endif
