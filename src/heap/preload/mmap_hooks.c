/* Stands in for mmap, munmap and mremap. Each call costs a system call anyway, so all are reported.
 * The calls that an allocator such as jemalloc makes are left out, since its blocks count already.
 * The C library's own calls do not pass through here. */
#include "heap/preload/events.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

/* The headers may rename mmap to mmap64, so the hooks get their names from the assembler. */
USP_API void *hook_mmap(void *hint, size_t size, int protection, int flags, int file,
                        long offset) __asm__("mmap");
USP_API void *hook_mmap64(void *hint, size_t size, int protection, int flags, int file,
                          int64_t offset) __asm__("mmap64");
USP_API int hook_munmap(void *start, size_t size) __asm__("munmap");
USP_API void *hook_mremap(void *start, size_t old_size, size_t size, int flags,
                          ...) __asm__("mremap");

static uint64_t in_whole_pages(size_t size) {
    uint64_t page = (uint64_t)getpagesize();
    return (size + page - 1) / page * page;
}

static void write_record(const usp_visit *visit, usp_record_header header, const uint64_t *words) {
    if (usp_ring_lock(visit->process)) {
        usp_ring_write(visit->process, header, words);
        usp_ring_unlock(visit->process);
    }
}

static void note_shrinking(void) {
    if (usp_program.process)
        usp_program.process->shrink_count++;
}

static void note_unmapping(const void *start, size_t size) {
    usp_visit visit;
    if (!usp_program.process || usp_program.process->stage != USP_PROCESS_RECORDED ||
        !usp_visit_begin(&visit))
        return;
    const uint64_t words[] = {(uintptr_t)start, in_whole_pages(size)};
    write_record(&visit, (usp_record_header){USP_RECORD_UNMAP, .word_count = 2}, words);
    usp_visit_end(&visit);
}

/* A mapping that allows no access only reserves addresses. Returns `start`. */
static void *note_mapping(const void *caller, void *start, size_t size, int protection, int flags) {
    if (flags & MAP_FIXED)
        note_shrinking();
    if (start == MAP_FAILED || usp_is_in_allocator(caller))
        return start;
    usp_visit visit;
    if (!(flags & MAP_ANONYMOUS) || protection == PROT_NONE) {
        if (flags & MAP_FIXED)
            note_unmapping(start, size);
    } else if (usp_visit_begin(&visit)) {
        const uint64_t words[] = {usp_visit_take_sample(&visit), (uintptr_t)start,
                                  in_whole_pages(size)};
        write_record(&visit, (usp_record_header){USP_RECORD_MAP, .word_count = 3}, words);
        usp_visit_end(&visit);
    }
    return start;
}

void *hook_mmap(void *hint, size_t size, int protection, int flags, int file, long offset) {
    usp_start();
    void *start = usp_next.mmap(hint, size, protection, flags, file, offset);
    return note_mapping(__builtin_return_address(0), start, size, protection, flags);
}

void *hook_mmap64(void *hint, size_t size, int protection, int flags, int file, int64_t offset) {
    usp_start();
    void *start = usp_next.mmap64(hint, size, protection, flags, file, offset);
    return note_mapping(__builtin_return_address(0), start, size, protection, flags);
}

int hook_munmap(void *start, size_t size) {
    usp_start();
    note_shrinking();
    if (!usp_is_in_allocator(__builtin_return_address(0)) &&
        (uintptr_t)start % (uintptr_t)getpagesize() == 0)
        note_unmapping(start, size);
    return usp_next.munmap(start, size);
}

/* The lock is held over the call, so that no other thread reports the old addresses first. */
static void *remap(usp_visit *visit, void *start, size_t old_size, size_t size, int flags,
                   void *wanted) {
    enum { KEEPS_OLD_RANGE = 4 }; /* MREMAP_DONTUNMAP, which older headers lack */
    uint64_t key = usp_visit_take_sample(visit);
    bool is_locked = usp_ring_lock(visit->process);
    void *moved = usp_next.mremap(start, old_size, size, flags, wanted);
    const uint64_t words[] = {key, (uintptr_t)moved, in_whole_pages(size), (uintptr_t)start,
                              flags & KEEPS_OLD_RANGE ? 0 : in_whole_pages(old_size)};
    if (moved == MAP_FAILED)
        visit->saved_errno = errno;
    else if (is_locked)
        usp_ring_write(visit->process, (usp_record_header){USP_RECORD_REMAP, .word_count = 5},
                       words);
    if (is_locked)
        usp_ring_unlock(visit->process);
    return moved;
}

void *hook_mremap(void *start, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    usp_start();
    note_shrinking();
    usp_visit visit;
    if (usp_is_in_allocator(__builtin_return_address(0)) || !usp_visit_begin(&visit))
        return usp_next.mremap(start, old_size, size, flags, wanted);
    void *moved = remap(&visit, start, old_size, size, flags, wanted);
    usp_visit_end(&visit);
    return moved;
}
