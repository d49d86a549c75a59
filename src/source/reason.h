/* Why a process crashed, in the spelling of rust-minidump, by which its users group their crashes.
 * A code that has no name here is given as a number. The results last as long as the snapshot. */
#ifndef USP_SOURCE_REASON_H
#define USP_SOURCE_REASON_H

#include "format/minidump/minidump.h"
#include "source/snapshot.h"

/* `code` is si_code. */
const char *usp_linux_reason(usp_snapshot *snapshot, uint32_t signal, uint32_t code);
const char *usp_macos_reason(usp_snapshot *snapshot, const usp_minidump_exception *exception);
const char *usp_windows_reason(usp_snapshot *snapshot, const usp_minidump_exception *exception);
const char *usp_unknown_reason(usp_snapshot *snapshot, uint32_t code, uint32_t flags);
/* The name of a thread's last error, or else its number. */
const char *usp_windows_error_text(usp_snapshot *snapshot, uint32_t code);

/* The bare names that make up a reason, for crash handlers. Each is static text, or NULL if there
 * is no name. */
const char *usp_linux_signal_name(uint32_t signal);
const char *usp_linux_code_name(uint32_t signal, uint32_t code);
const char *usp_windows_status_name(uint32_t code);
/* `code` is a result of GetLastError. */
const char *usp_windows_error_name(uint32_t code);

/* From names back to codes, for reports in text. The first two give 0 for a name that they do not
 * know. */
uint32_t usp_windows_status_code(usp_bytes name);
uint32_t usp_macos_exception_kind(const char *name);
bool usp_macos_exception_code(uint32_t kind, const char *name, uint32_t *code);

/* Whether the signal comes with the address of a fault. */
bool usp_linux_signal_has_address(uint32_t signal, uint32_t code);
/* Whether a process sent the signal, so that it comes with that process's id. */
bool usp_linux_signal_has_sender(uint32_t code);
/* The address that could not be accessed, or else that of the instruction. */
uint64_t usp_windows_crash_address(const usp_minidump_exception *exception);

#endif
