#include "heap/preload/allocator_hooks.h"

#include "base/bytes.h"
#include "heap/preload/events.h"
#include "heap/preload/redirect.h"

#include <dlfcn.h>

/* How the C++ ABI spells size_t. */
#if SIZE_MAX > UINT32_MAX
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NO_THROW "RKSt9nothrow_t"

/* Each function in these lists takes a size or a block, and then at most two more words. All our
 * CPUs let a function be called with more words than it takes, so one form of hook serves each
 * list. */
#define ALLOCATING_FUNCTIONS(X)                                                                    \
    X(new, "_Znw" SIZE)                                                                            \
    X(new_array, "_Zna" SIZE)                                                                      \
    X(new_no_throw, "_Znw" SIZE NO_THROW)                                                          \
    X(new_array_no_throw, "_Zna" SIZE NO_THROW)                                                    \
    X(new_aligned, "_Znw" SIZE ALIGNED)                                                            \
    X(new_array_aligned, "_Zna" SIZE ALIGNED)                                                      \
    X(new_aligned_no_throw, "_Znw" SIZE ALIGNED NO_THROW)                                          \
    X(new_array_aligned_no_throw, "_Zna" SIZE ALIGNED NO_THROW)                                    \
    X(mallocx, "mallocx")

#define FREEING_FUNCTIONS(X)                                                                       \
    X(delete, "_ZdlPv")                                                                            \
    X(delete_array, "_ZdaPv")                                                                      \
    X(delete_sized, "_ZdlPv" SIZE)                                                                 \
    X(delete_array_sized, "_ZdaPv" SIZE)                                                           \
    X(delete_no_throw, "_ZdlPv" NO_THROW)                                                          \
    X(delete_array_no_throw, "_ZdaPv" NO_THROW)                                                    \
    X(delete_aligned, "_ZdlPv" ALIGNED)                                                            \
    X(delete_array_aligned, "_ZdaPv" ALIGNED)                                                      \
    X(delete_sized_aligned, "_ZdlPv" SIZE ALIGNED)                                                 \
    X(delete_array_sized_aligned, "_ZdaPv" SIZE ALIGNED)                                           \
    X(delete_aligned_no_throw, "_ZdlPv" ALIGNED NO_THROW)                                          \
    X(delete_array_aligned_no_throw, "_ZdaPv" ALIGNED NO_THROW)                                    \
    X(dallocx, "dallocx")                                                                          \
    X(sdallocx, "sdallocx")                                                                        \
    X(free_sized, "free_sized")                                                                    \
    X(free_aligned_sized, "free_aligned_sized")

#define RESIZING_FUNCTIONS(X) X(rallocx, "rallocx") X(xallocx, "xallocx")
#define ALL_FUNCTIONS(X) ALLOCATING_FUNCTIONS(X) FREEING_FUNCTIONS(X) RESIZING_FUNCTIONS(X)

#define NUMBER(id, name) number_of_##id,
enum { ALL_FUNCTIONS(NUMBER) FUNCTION_COUNT };

static uintptr_t originals[FUNCTION_COUNT];

#define ALLOCATING_HOOK(id, name)                                                                  \
    static void *hook_##id(size_t size, size_t second, size_t third) {                             \
        void *(*original)(size_t, size_t, size_t) =                                                \
            (void *(*)(size_t, size_t, size_t))originals[number_of_##id];                          \
        usp_count_mark mark = usp_mark_count();                                                    \
        return usp_note_outer_allocation(mark, original(size, second, third), size);               \
    }
ALLOCATING_FUNCTIONS(ALLOCATING_HOOK)

#define FREEING_HOOK(id, name)                                                                     \
    static void hook_##id(void *block, size_t second, size_t third) {                              \
        usp_note_free(block);                                                                      \
        ((void (*)(void *, size_t, size_t))originals[number_of_##id])(block, second, third);       \
    }
FREEING_FUNCTIONS(FREEING_HOOK)

static void *hook_rallocx(void *block, size_t size, int flags) {
    bool is_reported = usp_may_be_sampled(block) && usp_note_release(block, USP_RECORD_MOVE);
    usp_count_mark mark = usp_mark_count();
    void *moved =
        ((void *(*)(void *, size_t, int))originals[number_of_rallocx])(block, size, flags);
    if (is_reported && !moved)
        usp_note_stay(block);
    return usp_note_outer_allocation(mark, moved, size);
}

/* The block never moves. A result below `size` says that it could not be resized. */
static size_t hook_xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t result = ((size_t(*)(void *, size_t, size_t, int))originals[number_of_xallocx])(
        block, size, extra, flags);
    if (result >= size) {
        usp_note_free(block);
        usp_note_outer_allocation(usp_mark_count(), block, size);
    }
    return result;
}

void usp_hook_allocator(void) {
    if (!usp_program.allocator_end)
        return;
#define ROW(id, name) {name, 0, (uintptr_t)hook_##id},
    usp_redirection rows[] = {ALL_FUNCTIONS(ROW)};
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        void *found = dlsym(RTLD_NEXT, rows[i].name);
        originals[i] = rows[i].original = usp_is_in_allocator(found) ? (uintptr_t)found : 0;
    }
    /* Clears dlsym's message about a missing name. The first call takes it, and the second frees
     * it. */
    dlerror();
    dlerror();
    usp_redirect(rows, USP_COUNT_OF(rows));
}
