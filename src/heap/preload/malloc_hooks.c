/* Stands in for malloc's family. The C library's other functions that allocate, such as strdup and
 * reallocarray, call these, and so do C++'s operator new and Rust's system allocator. */
#include "heap/preload/events.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */

/* The slow paths of malloc, calloc, realloc and free are functions of their own, so that the fast
 * paths need no frame and end in a jump. */

static __attribute__((noinline)) void *malloc_slowly(size_t size) {
    if (!usp_start())
        return NULL;
    void *block = usp_next.malloc(size);
    usp_note_allocation(block, size, __builtin_return_address(0));
    return block;
}

USP_API void *malloc(size_t size) {
    return usp_lets_pass(size) ? usp_next.malloc(size) : malloc_slowly(size);
}

static __attribute__((noinline)) void *calloc_slowly(size_t count, size_t size) {
    if (!usp_start())
        return NULL;
    usp_count_mark mark = usp_mark_count();
    return usp_note_outer_allocation(mark, usp_next.calloc(count, size), count * size);
}

USP_API void *calloc(size_t count, size_t size) {
    return usp_lets_pass(count * size) ? usp_next.calloc(count, size) : calloc_slowly(count, size);
}

static __attribute__((noinline)) void *realloc_slowly(void *block, size_t size) {
    if (!usp_start())
        return NULL;
    bool is_reported = usp_may_be_sampled(block) && usp_note_release(block, USP_RECORD_MOVE);
    usp_count_mark mark = usp_mark_count();
    void *moved = usp_next.realloc(block, size);
    if (is_reported && !moved && size > 0)
        usp_note_stay(block);
    return usp_note_outer_allocation(mark, moved, size);
}

USP_API void *realloc(void *block, size_t size) {
    return !usp_may_be_sampled(block) && usp_lets_pass(size) ? usp_next.realloc(block, size)
                                                             : realloc_slowly(block, size);
}

static __attribute__((noinline)) void free_slowly(void *block) {
    usp_note_release(block, USP_RECORD_FREE);
    usp_next.free(block);
}

USP_API void free(void *block) {
    if (usp_may_be_sampled(block))
        free_slowly(block);
    else
        usp_next.free(block);
}

USP_API int posix_memalign(void **block, size_t alignment, size_t size) {
    usp_start();
    usp_count_mark mark = usp_mark_count();
    int failure = usp_next.posix_memalign(block, alignment, size);
    usp_note_outer_allocation(mark, failure ? NULL : *block, size);
    return failure;
}

USP_API void *aligned_alloc(size_t alignment, size_t size) {
    usp_start();
    usp_count_mark mark = usp_mark_count();
    return usp_note_outer_allocation(mark, usp_next.aligned_alloc(alignment, size), size);
}

USP_API void *memalign(size_t alignment, size_t size) {
    usp_start();
    usp_count_mark mark = usp_mark_count();
    return usp_note_outer_allocation(mark, usp_next.memalign(alignment, size), size);
}

USP_API void *valloc(size_t size) {
    usp_start();
    usp_count_mark mark = usp_mark_count();
    return usp_note_outer_allocation(mark, usp_next.valloc(size), size);
}

/* musl neither declares nor has pvalloc. */
USP_API void *hook_pvalloc(size_t size) __asm__("pvalloc");

void *hook_pvalloc(size_t size) {
    usp_start();
    if (!usp_next.pvalloc) {
        errno = ENOSYS;
        return NULL;
    }
    usp_count_mark mark = usp_mark_count();
    return usp_note_outer_allocation(mark, usp_next.pvalloc(size), size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
