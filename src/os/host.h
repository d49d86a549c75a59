/* What the portable files of this folder ask of each host. Paths are UTF-8; failures set errno. */
#ifndef USP_OS_HOST_H
#define USP_OS_HOST_H

#include "base/text.h"

typedef enum usp_opening {
    USP_OPEN_EXISTING,
    USP_OPEN_NEW,         /* the file must not exist */
    USP_OPEN_NEW_PRIVATE, /* likewise, and owner-only where the host has Unix permissions */
} usp_opening;

/* A descriptor of the C library for writing bytes, or -1. */
int usp_host_open_for_writing(const char *path, usp_opening opening);
bool usp_host_may_write(const char *path);
/* Replaces what is at `to`. */
bool usp_host_rename(const char *from, const char *to);
/* Gives a file a second name, which must be free. */
bool usp_host_link(const char *from, const char *to);
void usp_host_remove(const char *path);
bool usp_host_create_folder(const char *path, bool is_shared);

#endif
