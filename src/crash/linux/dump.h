/* Writes the minidump of this process after a crash. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_DUMP_H
#define USP_CRASH_LINUX_DUMP_H

#include "base/safe_text.h"
#include "base/text.h"
#include "crash/annotations.h"
#include "crash/linux/crash.h"

enum { USP_DUMP_REMARK_SIZE = USP_PATH_SIZE + 512 };

/* Does nothing if the settings name no folder, or if a fatal crash has already had its dump.
 * `remark` gets the report's line on where the dump is, or why there is none. After a fatal crash
 * the other threads stay stopped. One thread at a time may call it, with signals blocked. */
void usp_dump_crash(const usp_own_crash *crash, const usp_annotation_copy *annotations,
                    uint64_t time, usp_safe_text *remark);

#endif
