/* What the C library's loader can tell without taking its lock. Async-signal-safe. */
#ifndef USP_SELF_LINUX_LOADER_H
#define USP_SELF_LINUX_LOADER_H

#include <stdbool.h>
#include <stdint.h>

/* Where the ELF header of the library at `address` should be; 0 if none is there. */
uintptr_t usp_loader_find_header(uintptr_t address);
/* The path by which the library at `address` was opened, or NULL. */
const char *usp_loader_path(uintptr_t address);
/* Whether the library with this bias can never be unloaded. */
bool usp_loader_keeps(uintptr_t bias);
/* Calls `visit` with an address in each image. Without glibc's list of images it visits nothing. */
void usp_loader_list(void (*visit)(void *visitor, uintptr_t address), void *visitor);

#endif
