/* Reads /proc/self/maps by raw system calls, through a buffer on the stack. Async-signal-safe. */
#ifndef USP_SELF_LINUX_MAPS_H
#define USP_SELF_LINUX_MAPS_H

#include "self/linux/reading.h"

bool usp_own_maps_open(usp_own_lines *reader);

/* Where the file that is mapped at `address` has its first byte mapped; 0 if there is none. `path`,
 * if not NULL, receives that file's path as the kernel shows it. */
uintptr_t usp_own_maps_find(uintptr_t address, char path[USP_PATH_SIZE]);

#endif
