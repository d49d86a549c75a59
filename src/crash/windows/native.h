/* The system calls of ntdll that a dump needs. Their counterparts in kernel32 allocate from the
 * process's heap, which a crash may have left locked or damaged. */
#ifndef USP_CRASH_WINDOWS_NATIVE_H
#define USP_CRASH_WINDOWS_NATIVE_H

#include <stdbool.h>
#include <windows.h>
#include <winternl.h>

typedef struct usp_native_calls {
    NTSTATUS(NTAPI *create_file)
    (HANDLE *file, ACCESS_MASK access, OBJECT_ATTRIBUTES *attributes, IO_STATUS_BLOCK *result,
     LARGE_INTEGER *size, ULONG file_attributes, ULONG sharing, ULONG disposition, ULONG options,
     void *extended_attributes, ULONG extended_size);
    NTSTATUS(NTAPI *write_file)
    (HANDLE file, HANDLE event, void *routine, void *context, IO_STATUS_BLOCK *result,
     const void *bytes, ULONG size, LARGE_INTEGER *offset, ULONG *key);
    NTSTATUS(NTAPI *set_file)
    (HANDLE file, IO_STATUS_BLOCK *result, void *value, ULONG size, FILE_INFORMATION_CLASS kind);
    NTSTATUS(NTAPI *list_folder)
    (HANDLE folder, HANDLE event, void *routine, void *context, IO_STATUS_BLOCK *result,
     void *entries, ULONG size, FILE_INFORMATION_CLASS kind, BOOLEAN only_one,
     UNICODE_STRING *pattern, BOOLEAN restarts);
    NTSTATUS(NTAPI *next_thread)
    (HANDLE process, HANDLE previous, ACCESS_MASK access, ULONG attributes, ULONG flags,
     HANDLE *next);
    NTSTATUS(NTAPI *query_thread)(HANDLE thread, ULONG kind, void *value, ULONG size, ULONG *used);
    NTSTATUS(NTAPI *get_version)(OSVERSIONINFOW *version);
    bool is_wine;
} usp_native_calls;

extern usp_native_calls usp_native;

/* Fills in `usp_native`. It takes the loader's lock, so it must precede the crash. */
bool usp_native_load(void);

#endif
