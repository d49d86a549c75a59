/* A fast path that equals the steps by packed rules of self/walk.c. It serves return addresses in
 * code that has unwind tables and is never unloaded, on CPUs where a call pushes them.
 *
 * Each step waits for the one before, so what counts is the time from one return address to the
 * next: a mask, a load from the table, and a load from the stack. An entry is one atomic word, so
 * threads and signal handlers need no lock:
 *
 *   63         32 | 31       25 | 24       19 | 18     16 | 15            2 | 1  | 0
 *   pc, bits 47-16  second depth  first depth   pc, bits 2-0  CFA offset / 4       based on fp
 *
 * The pc's other bits are the index. A depth says how many words below the CFA a hot register is
 * saved, and is 0 if the register keeps its value. */
#ifndef USP_SELF_SHORT_STEPS_H
#define USP_SELF_SHORT_STEPS_H

#include "self/cpu.h"
#include "unwind/callers_frames.h"
#include "unwind/packed_rule.h"

#include <stdatomic.h>

enum {
    USP_SHORT_INDEX_MASK = 0xfff8, /* gives an entry's offset in bytes */
    USP_SHORT_PC_SHIFT = 16,
    USP_SHORT_FIRST_SHIFT = 19,
    USP_SHORT_SECOND_SHIFT = 25,
    USP_SHORT_DEEPEST = 63,
    USP_SHORT_IS_ON_FP = 1,
};

enum { USP_SHORT_STEP_COUNT = USP_SHORT_INDEX_MASK / sizeof(uint64_t) + 1 };

/* `sizes` repeats each entry's low 16 bits, which saves the wait for taking them out of the entry.
 * The two are not written at once, so a step makes sure that they agree. */
typedef struct usp_short_step_words {
    _Atomic uint64_t entries[USP_SHORT_STEP_COUNT], sizes[USP_SHORT_STEP_COUNT];
} usp_short_step_words;

extern usp_short_step_words usp_short_steps;

/* Keeps the rule for a return address, if it has a short form. The rule must find the return
 * address just below the CFA, and read nothing outside its frame. */
void usp_short_steps_keep(uintptr_t pc, usp_packed_rule rule);

typedef struct usp_hot_frame {
    uintptr_t pc, sp, first, second;
} usp_hot_frame;

__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t
usp_own_load(uintptr_t at) {
    typedef uintptr_t __attribute__((aligned(1), may_alias)) any_word;
    return *(const any_word *)at;
}

static inline _Atomic uint64_t *usp_short_word(_Atomic uint64_t *words, uintptr_t pc) {
    return (_Atomic uint64_t *)(void *)((char *)words + (pc & USP_SHORT_INDEX_MASK));
}

/* Keeps the compiler from working a value out in some way that takes longer. */
static inline uintptr_t usp_as_it_is(uintptr_t value) {
    __asm__("" : "+r"(value));
    return value;
}

static inline uintptr_t usp_short_depth(uint64_t step, unsigned shift) {
    return (uintptr_t)(step >> shift & USP_SHORT_DEEPEST) * sizeof(void *);
}

/* A hot register's value. `step` is the latest step that restored it, or 0 if none has. */
static inline uintptr_t usp_short_restore(uint64_t step, unsigned shift, uintptr_t cfa,
                                          uintptr_t unchanged) {
    return step ? usp_own_load(cfa - usp_short_depth(step, shift)) : unchanged;
}

/* Where callers are listed: as bare pcs, or as usp_frames. */
typedef struct usp_caller_list {
    void *items;
    size_t stride, capacity;
    bool has_frames;
} usp_caller_list;

/* Steps for as long as the table serves, and adds the callers to the `count` that are listed. The
 * stack can be read from the frame's sp to `readable_to`. Returns the new count. */
static USP_ALWAYS_INLINE size_t usp_short_steps_run(usp_hot_frame *frame, uintptr_t readable_to,
                                                    usp_caller_list list, size_t count) {
    uintptr_t pc = frame->pc;
    uintptr_t sp = frame->sp;
    uint64_t first_step = 0; /* the latest step that restored the register */
    uint64_t second_step = 0;
    uintptr_t first_cfa = 0;
    uintptr_t second_cfa = 0;
    if (sp > readable_to || pc <= UINT16_MAX)
        return count;
    uintptr_t room = readable_to - sp;
    _Atomic uint64_t *sizes = (void *)usp_as_it_is((uintptr_t)usp_short_steps.sizes);
    while (count != list.capacity) {
        uint64_t step =
            atomic_load_explicit(usp_short_word(usp_short_steps.entries, pc), memory_order_relaxed);
        uintptr_t size =
            (uintptr_t)atomic_load_explicit(usp_short_word(sizes, pc), memory_order_relaxed);
        if ((step >> USP_SHORT_PC_SHIFT ^ pc) & ~(uint64_t)USP_SHORT_INDEX_MASK ||
            usp_as_it_is(size) != (uint16_t)step)
            break;
        if (__builtin_expect((size & USP_SHORT_IS_ON_FP) != 0, false)) {
            uintptr_t fp =
                usp_short_restore(first_step, USP_SHORT_FIRST_SHIFT, first_cfa, frame->first);
            size += fp - USP_SHORT_IS_ON_FP - sp;
            if (size < sizeof(void *) || size < usp_short_depth(step, USP_SHORT_FIRST_SHIFT) ||
                size < usp_short_depth(step, USP_SHORT_SECOND_SHIFT))
                break;
        }
        if (__builtin_sub_overflow(room, size, &room))
            break;
        uintptr_t caller = usp_own_load(usp_as_it_is(sp - sizeof(void *)) + size);
        if (caller <= UINT16_MAX) /* such a pc would match an empty entry */
            break;
        pc = caller;
        sp += size;
        void *item = (uint8_t *)list.items + count++ * list.stride;
        if (list.has_frames)
            usp_frame_store(item, list.stride, (usp_frame){pc, sp, USP_METHOD_TABLE, 0});
        else
            *(void **)item = (void *)pc;
        if (step & USP_SHORT_DEEPEST << USP_SHORT_FIRST_SHIFT) {
            first_step = step;
            first_cfa = sp;
        }
        if (step & USP_SHORT_DEEPEST << USP_SHORT_SECOND_SHIFT) {
            second_step = step;
            second_cfa = sp;
        }
    }
    *frame = (usp_hot_frame){
        pc, sp, usp_short_restore(first_step, USP_SHORT_FIRST_SHIFT, first_cfa, frame->first),
        usp_short_restore(second_step, USP_SHORT_SECOND_SHIFT, second_cfa, frame->second)};
    return count;
}

#endif
