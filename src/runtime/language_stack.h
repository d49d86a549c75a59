/* Where a runtime puts the frames of its language. Each distinct frame gets a number that lasts as
 * long as this object, so the target can run on before any frame is named. Not thread-safe. */
#ifndef USP_RUNTIME_LANGUAGE_STACK_H
#define USP_RUNTIME_LANGUAGE_STACK_H

#include "base/buffer.h"
#include "base/interner.h"

enum { USP_MAX_LANGUAGE_DEPTH = 1 << 15 };

/* How a frame says where it is, and so who can name it. */
typedef enum usp_language_place {
    USP_AT_MODULE_OFFSET,   /* `address` is an offset into the module, which a symbolizer names */
    USP_AT_RUNTIME_ADDRESS, /* `address` is in the runtime's own terms, and the runtime names it */
    USP_AT_SOURCE_LINE,     /* the walk has read `function`, `file` and `line` */
} usp_language_place;

enum {
    USP_FRAME_IS_INLINED_CALL = 1 << 0, /* a compiler has inlined it into the next frame */
    USP_FRAME_NAMES_STUB = 1 << 1,      /* the frame has only a `function`, the name of a stub */
};

/* Frames are compared as bytes, so there is no padding, and unused fields are 0. */
typedef struct usp_language_frame {
    uint64_t address;
    uint16_t place; /* a usp_language_place; in a process, always USP_AT_SOURCE_LINE */
    uint8_t traits;
    uint8_t instance;        /* of a process's runtimes; pushing the frame sets it */
    uint32_t function, file; /* numbers in the stack's `text` */
    uint32_t line;           /* 0 if it is not known */
} usp_language_frame;

typedef struct usp_language_stack {
    const usp_allocator *allocator;
    usp_interner frames, text; /* of all walks so far */

    /* The result of the latest walk. */
    USP_VECTOR(uint32_t) numbers; /* in `frames`, innermost first */
    bool is_out_of_memory;
    uint8_t instance; /* whose frames are being pushed */

    /* For the runtime's own use from one walk to the next. */
    usp_map memo;
    usp_buffer scratch;
} usp_language_stack;

void usp_language_stack_init(usp_language_stack *stack, const usp_allocator *allocator);
void usp_language_stack_deinit(usp_language_stack *stack);

/* Starts a new walk. */
void usp_language_stack_clear(usp_language_stack *stack);
/* Adds the next caller. False when the stack is at its greatest depth, or memory has run out. */
bool usp_language_stack_push(usp_language_stack *stack, usp_language_frame frame);
/* Gives the number of a function's or a file's name. Running out of memory is noted in the
 * stack. */
uint32_t usp_language_stack_add_text(usp_language_stack *stack, usp_bytes text);

static inline const usp_language_frame *usp_language_frame_at(const usp_language_stack *stack,
                                                              uint32_t number) {
    return usp_interner_get(&stack->frames, number);
}

#endif
