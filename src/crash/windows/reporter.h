/* The two steps of a crash's report. One crash at a time. */
#ifndef USP_CRASH_WINDOWS_REPORTER_H
#define USP_CRASH_WINDOWS_REPORTER_H

#include "crash/windows/crash.h"

bool usp_reporter_prepare(void);

/* Prints all that a later naming needs, and writes a dump of the threads for which `is_wanted`
 * holds, unless that is NULL. Takes none of the locks that the program's threads may hold. */
void usp_reporter_record(usp_windows_crash *crash, bool (*is_wanted)(DWORD thread));

/* Prints the recorded frames with their names. Windows uses the process's heap to open files. */
void usp_reporter_name(void);

/* Prints the recorded frames as module and offset, unless they have been printed; and then what
 * became of the dump. */
void usp_reporter_finish(void);

#endif
