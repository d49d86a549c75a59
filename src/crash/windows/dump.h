/* Writes this process as a minidump, without DbgHelp, the process's heap or the loader's lock. */
#ifndef USP_CRASH_WINDOWS_DUMP_H
#define USP_CRASH_WINDOWS_DUMP_H

#include "crash/windows/crash.h"
#include "crash/windows/dump_file.h"

/* Writes to the folder of `file->settings`, and leaves the dump's name or the failure in `file`.
 * The dump has the threads for which `is_wanted` holds. One call at a time. */
void usp_dump_write(const usp_windows_crash *crash, bool (*is_wanted)(DWORD thread),
                    usp_dump_file *file);

/* Lets the program's threads go on, if the thread that writes has got stuck or crashed. */
void usp_dump_abandon(void);

#endif
