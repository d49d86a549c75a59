/* A host that is not Linux has no process, vDSO or kernel that a recording could refer to. */
#include "source/process/live.h"

static usp_status fail(usp_error *err) {
    return usp_fail(err, USP_E_UNSUPPORTED, "running processes can be read only on Linux");
}

usp_status usp_live_read_file(const usp_allocator *allocator, uint32_t pid, const char *name,
                              usp_buffer *contents, usp_error *err) {
    (void)allocator, (void)pid, (void)name, (void)contents;
    return fail(err);
}

usp_bytes usp_live_thread_text(const usp_allocator *allocator, uint32_t tid, const char *name,
                               usp_buffer *text) {
    (void)allocator, (void)tid, (void)name, (void)text;
    return (usp_bytes){0};
}

usp_status usp_live_list_threads(const usp_allocator *allocator, uint32_t pid, usp_thread_ids *ids,
                                 usp_error *err) {
    (void)allocator, (void)pid, (void)ids;
    return fail(err);
}

uint32_t usp_live_find_reader(uint32_t pid) {
    return pid;
}

bool usp_live_has_own_root(uint32_t pid) {
    (void)pid;
    return false;
}

bool usp_live_find_reach(const usp_allocator *allocator, uint32_t tid, usp_reach *reach) {
    (void)allocator, (void)tid, (void)reach;
    return false;
}

bool usp_live_has_ended(uint32_t pid) {
    (void)pid;
    return true;
}

bool usp_live_read_memory(uint32_t pid, uint64_t address, void *buffer, size_t size) {
    (void)pid, (void)address, (void)buffer, (void)size;
    return false;
}

usp_live_access usp_live_check_access(uint32_t tid) {
    (void)tid;
    return USP_LIVE_GONE;
}

usp_bytes usp_live_own_vdso(void) {
    return (usp_bytes){0};
}

void usp_live_describe_kernel(const usp_allocator *allocator, usp_kernel *kernel) {
    (void)allocator;
    *kernel = (usp_kernel){0};
}
