/* Only on Linux are running processes read, and only there do JITs share /tmp with other users. */
#include "stack/jit_host.h"

usp_jit_process usp_jit_describe_process(const usp_allocator *allocator, uint32_t pid) {
    (void)allocator;
    return (usp_jit_process){.own_pid = pid};
}

bool usp_jit_open_tmp(uint32_t pid, usp_file *folder) {
    (void)pid, (void)folder;
    return false;
}

usp_status usp_jit_open_in(usp_file folder, const char *name, usp_file *file, usp_error *err) {
    (void)folder, (void)name, (void)file;
    return usp_fail(err, USP_E_MISSING, "no such file");
}

bool usp_jit_has_trusted_owner(usp_file file, uint32_t user) {
    (void)file, (void)user;
    return true;
}
