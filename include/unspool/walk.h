/* Unwinding: from one thread's registers and memory to its frames. */
#ifndef UNSPOOL_WALK_H
#define UNSPOOL_WALK_H

#include <unspool/module.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How a frame was found. */
typedef enum usp_method {
    USP_METHOD_REGISTERS,     /* it is the innermost */
    USP_METHOD_TABLE,         /* from its callee's unwind data */
    USP_METHOD_ANALYSIS,      /* from its callee's instructions */
    USP_METHOD_FRAME_POINTER, /* a callee that keeps no frame pointer hides its caller */
    USP_METHOD_SCAN,          /* a guess */
    USP_METHOD_LISTED,        /* by whatever wrote the crash report that lists it */
} usp_method;

/* Why a walk ended. Only USP_END_ROOT means that the stack is whole. */
typedef enum usp_end {
    USP_END_ROOT,
    USP_END_STACK_EXHAUSTED, /* the memory that was given does not reach the next frame */
    USP_END_NO_MODULE,       /* the last frame is in no module */
    USP_END_NO_BINARY,       /* its module's file is missing, damaged or of another build */
    USP_END_NO_RULE,         /* nothing describes its instruction */
    USP_END_BAD_RULE,        /* its unwind data is damaged, or leads to an impossible frame */
    USP_END_LOST_REGISTER,   /* its rule needs a register whose value is not known */
    USP_END_CANNOT_UNWIND,   /* ARM's mark for both roots and code without tables */
    USP_END_DEPTH_LIMIT,
    USP_END_OF_LIST, /* a crash report lists no more frames, and does not say why */
} usp_end;

/* Static text, such as "frame_pointer" and "stack bytes ran out". */
USP_API const char *usp_method_name(usp_method method);
USP_API const char *usp_end_name(usp_end end);

enum {
    USP_FRAME_EXACT = 1 << 0, /* the pc is the next instruction to run, not a return address */
    USP_FRAME_THUMB = 1 << 1,
    /* The rule that found this frame rests on an assumption that the code does not prove, such as
     * that a call returns. Frame pointers and scanning always assume, and say so by the method. */
    USP_FRAME_ASSUMED = 1 << 2,
};

typedef struct usp_frame {
    uint64_t pc; /* without signature or Thumb bit */
    uint64_t sp;
    usp_method method;
    uint32_t flags;
} usp_frame;

/* The address to symbolize: a return address may already belong to the next line or function. */
static inline uint64_t usp_frame_lookup_address(const usp_frame *frame) {
    return frame->flags & USP_FRAME_EXACT ? frame->pc : frame->pc - 1;
}

/* Holds a cache of unwind rules, so keep it for many walks, of any address spaces. Not thread-safe:
 * give each thread its own. */
typedef struct usp_walker usp_walker;

enum {
    USP_WALKER_SCAN = 1 << 0, /* when all else fails, search the stack for return addresses */
};

typedef struct usp_walker_options {
    uint32_t size;
    uint32_t flags;
} usp_walker_options;

/* `options` may be NULL. */
USP_API usp_status usp_walker_create(usp_context *context, const usp_walker_options *options,
                                     usp_walker **walker, usp_error *err);
USP_API void usp_walker_destroy(usp_walker *walker);

/* One walk's input and result. Pointers are borrowed for the call. */
typedef struct usp_walk {
    uint32_t size;
    uint32_t frame_stride; /* the caller's sizeof(usp_frame) */
    const usp_address_space *space;
    const usp_registers *registers;
    const usp_memory *memory;
    usp_frame *frames; /* filled innermost first */
    uint32_t frame_capacity;
    uint32_t frame_count; /* result */
    usp_end end;          /* result */
    uint32_t reserved;    /* 0 */
    /* NULL, or room for `frame_capacity` results: each frame's registers. A caller has only those
     * that the platform's calls preserve, and that could be restored. Such a walk is much slower.
     */
    usp_registers *frame_registers;
} usp_walk;

/* Fails only on a wrong argument. Whatever the target's state, the walk has a frame and an end. */
USP_API usp_status usp_walker_walk(usp_walker *walker, usp_walk *walk, usp_error *err);

/* The same results for an array of walks, sooner: they are interleaved, so that each waits for its
 * stack memory while the others work. */
USP_API usp_status usp_walker_walk_batch(usp_walker *walker, usp_walk *walks, size_t count,
                                         usp_error *err);

/* What a walker has done since it was created. The counts explain its speed, and may differ between
 * versions of the library. */
typedef struct usp_walker_counters {
    uint32_t size;
    uint32_t reserved;

    /* Look-ups in the walker's own cache that... */
    uint64_t hits;         /* found the rule */
    uint64_t empty_misses; /* did not, where there was room for it */
    uint64_t full_misses;  /* did not, where it had to take another rule's place */

    /* Rules that came... */
    uint64_t common_rules;  /* straight from a common form of .eh_frame */
    uint64_t module_hits;   /* from their module's cache, which all walkers share */
    uint64_t module_misses; /* from their module's other tables, or its instructions */

    uint64_t general_steps; /* steps that the walker's cache could not serve */
    uint64_t full_walks;    /* walks that were run, or run again, with all registers */
} usp_walker_counters;

/* Fills in as much of `counters` as its `size` covers, with 0 for fields that this version lacks.
 */
USP_API usp_status usp_walker_get_counters(const usp_walker *walker, usp_walker_counters *counters,
                                           usp_error *err);

#ifdef __cplusplus
}
#endif

#endif
