/* Remembers where each living C++ exception was thrown. A note is found by its exception's address,
 * so it follows the exception through rethrows and to other threads, and goes with its destructor.
 * The table has no lock, since a child of fork must be able to throw whatever other threads were
 * doing. */
#include "base/alloc.h"
#include "base/map.h"
#include "crash/own_trace.h"
#include "self/backtrace_record.h"
#include "self/cpu.h"

#include <errno.h>
#include <stdatomic.h>

enum {
    SLOT_COUNT = 1 << 14,
    SLOTS_FOR_AN_ADDRESS = 16, /* an exception that finds them all taken gets no note */
    MAX_FRAMES = USP_BACKTRACE_MAX_SHOWN,
    MAX_HOOK_FRAMES = 4, /* between the walk's start and the thrower */
};

typedef struct note {
    usp_destructor *destructor; /* may be NULL */
    size_t first, count;        /* of the frames, without those of the hook */
    usp_end end;
    usp_frame frames[MAX_FRAMES];
} note;

/* Only the code that holds an exception reads its note, and that cannot run before the throw or
 * after the destructor. So the key alone is contended. */
typedef struct slot {
    _Atomic(const void *) exception;
    note *note;
} slot;

static slot slots[SLOT_COUNT];

static slot *slot_for(const void *exception, size_t attempt) {
    return &slots[(usp_hash_u64((uintptr_t)exception) + attempt) % SLOT_COUNT];
}

static slot *find_slot(const void *exception) {
    for (size_t i = 0; exception && i < SLOTS_FOR_AN_ADDRESS; i++)
        if (atomic_load(&slot_for(exception, i)->exception) == exception)
            return slot_for(exception, i);
    return NULL;
}

static slot *claim_slot(const void *exception) {
    for (size_t i = 0; i < SLOTS_FOR_AN_ADDRESS; i++) {
        const void *vacant = NULL;
        if (atomic_compare_exchange_strong(&slot_for(exception, i)->exception, &vacant, exception))
            return slot_for(exception, i);
    }
    return NULL;
}

static void destroy_exception(void *exception) {
    slot *found = find_slot(exception);
    usp_destructor *destructor = found->note->destructor;
    usp_free(NULL, found->note);
    atomic_store_explicit(&found->exception, NULL, memory_order_release);
    if (destructor)
        destructor(exception);
}

static size_t count_hook_frames(const note *n, size_t frame_count, const void *thrower) {
    uintptr_t pc = (uintptr_t)thrower & ~(uintptr_t)USP_OWN_ARCH.thumb_bit;
    for (size_t i = 0; i < frame_count && i <= MAX_HOOK_FRAMES; i++)
        if (n->frames[i].pc == pc)
            return i;
    return 0;
}

usp_destructor *usp_note_exception(void *exception, usp_destructor *destructor,
                                   const void *thrower) {
    /* Two hooks may see one throw, as when a program and its library each have one. */
    if (!exception || find_slot(exception))
        return destructor;
    int saved_errno = errno;
    note *n = usp_resize(NULL, NULL, 1, sizeof *n);
    errno = saved_errno;
    slot *claimed = n ? claim_slot(exception) : NULL;
    if (!claimed) {
        usp_free(NULL, n);
        return destructor;
    }
    size_t frame_count = usp_capture(NULL, n->frames, sizeof *n->frames, MAX_FRAMES, &n->end);
    n->first = count_hook_frames(n, frame_count, thrower);
    n->count = frame_count - n->first;
    n->frames[n->first].sp = 0; /* the stack will be gone when it is named */
    n->destructor = destructor;
    claimed->note = n;
    return destroy_exception;
}

usp_status usp_trace_from_exception(usp_context *context, const void *exception, usp_trace **trace,
                                    usp_error *err) {
    *trace = NULL;
    const slot *found = find_slot(exception);
    if (!found)
        return usp_fail(err, USP_E_MISSING, "where the exception was thrown has not been noted");
    note *n = found->note;
    usp_own_walk walk = {.frames = n->frames + n->first, .count = n->count, .end = n->end};
    return usp_trace_from_own_walk(context, &walk, trace, err);
}
