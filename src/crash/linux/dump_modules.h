/* The modules of this process's minidump. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_DUMP_MODULES_H
#define USP_CRASH_LINUX_DUMP_MODULES_H

#include "format/minidump/writer.h"

uint32_t usp_own_dump_count_modules(void);
/* Adds the modules, and one range of memory: the vDSO, which has no file. */
void usp_own_dump_add_modules(usp_minidump_writer *writer);

#endif
