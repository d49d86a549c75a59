/* What the memory manager says of an address. Unlike asking the loader, this takes no lock that a
 * crashed thread could hold. */
#ifndef USP_SELF_WINDOWS_REGION_H
#define USP_SELF_WINDOWS_REGION_H

#include <stdbool.h>
#include <stdint.h>
#include <windows.h>

static inline bool usp_region_find(uintptr_t address, MEMORY_BASIC_INFORMATION *region) {
    DWORD saved_error = GetLastError();
    bool is_found = VirtualQuery((void *)address, region, sizeof *region) == sizeof *region;
    SetLastError(saved_error);
    return is_found;
}

static inline bool usp_region_is_readable(const MEMORY_BASIC_INFORMATION *region) {
    return region->State == MEM_COMMIT && region->Protect != 0 &&
           !(region->Protect & (PAGE_NOACCESS | PAGE_GUARD | PAGE_EXECUTE));
}

/* The calling thread's TEB. */
static inline const NT_TIB *usp_own_environment_block(void) {
    /* GCC takes the segment-relative load for one from a null pointer. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
    return (const NT_TIB *)NtCurrentTeb();
#pragma GCC diagnostic pop
}

#endif
