/* The kernel's auxiliary vector. It lies above the first thread's frames, where the overrun of a
 * buffer destroys it, so the crash handler keeps a copy. */
#ifndef USP_SELF_LINUX_AUXILIARY_H
#define USP_SELF_LINUX_AUXILIARY_H

#include <stdint.h>
#include <sys/auxv.h>

void usp_auxiliary_remember(void);

/* As getauxval. Async-signal-safe, and keeps errno. */
uintptr_t usp_auxiliary_value(unsigned long type);

#endif
