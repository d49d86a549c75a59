/* Writes WebAssembly's binary format, and knows the numbers of what the rewriter appends.
 * Running out of memory is sticky. */
#ifndef USP_INSTRUMENT_EMITTER_H
#define USP_INSTRUMENT_EMITTER_H

#include "base/buffer.h"
#include "instrument/plan.h"

/* The functions that are appended, in order. The allocators' original bodies follow them. */
typedef enum usp_helper {
    USP_HELPER_START,     /* () */
    USP_HELPER_FREED,     /* (block) */
    USP_HELPER_SAMPLE,    /* (site, position) */
    USP_HELPER_STOP,      /* (site, position, reason) */
    USP_HELPER_ALLOCATED, /* (site, position, block, size) */
    USP_HELPER_COUNT,     /* each has as many parameters as its number, and a type of its own */
} usp_helper;

typedef enum usp_added_global {
    USP_GLOBAL_CALLS_SIZE,
    USP_GLOBAL_IS_ALLOCATING,
    USP_ADDED_GLOBAL_COUNT,
} usp_added_global;

typedef struct usp_emitter {
    const usp_wasm_plan *plan;
    usp_buffer bytes;
    bool has_failed;
} usp_emitter;

void usp_emit_bytes(usp_emitter *e, const void *data, size_t size);
void usp_emit_byte(usp_emitter *e, uint8_t byte);
void usp_emit_unsigned(usp_emitter *e, uint64_t value);

/* What is written between these two calls gets its size in front. Closing returns that size. */
size_t usp_emit_open_sized(usp_emitter *e);
size_t usp_emit_close_sized(usp_emitter *e, size_t start);

/* An instruction whose operand is an index. */
void usp_emit(usp_emitter *e, uint8_t opcode, uint64_t index);
void usp_emit_i32(usp_emitter *e, uint32_t value);
void usp_emit_i64(usp_emitter *e, int64_t value);
/* A load or store at `offset` into the mailbox, plus the address on the stack. */
void usp_emit_access(usp_emitter *e, uint8_t opcode, size_t offset);
/* Pushes the 32-bit field at `offset` into the mailbox. */
void usp_emit_field(usp_emitter *e, size_t offset);
/* Declares one more i32 after `groups` groups of locals, whose bytes are given. */
void usp_emit_locals_and_one(usp_emitter *e, uint32_t groups, usp_bytes declarations);

static inline void usp_emit_call_helper(usp_emitter *e, usp_helper helper) {
    usp_emit(e, USP_WASM_CALL, e->plan->wasm->functions.count + helper);
}

static inline void usp_emit_added_global(usp_emitter *e, uint8_t opcode, usp_added_global global) {
    usp_emit(e, opcode, e->plan->wasm->globals.count + global);
}

#endif
