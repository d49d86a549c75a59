/* The packed tables that V8 keeps beside bytecode and machine code. These readers know only bytes,
 * and allocate nothing. */
#ifndef USP_RUNTIME_V8_TABLES_H
#define USP_RUNTIME_V8_TABLES_H

#include "runtime/v8/layout.h"

typedef struct usp_v8_position {
    int32_t in_script; /* negative if it is not known */
    int32_t inlining;  /* which of the code's inlined calls it is in; negative if in none */
} usp_v8_position;

usp_v8_position usp_v8_unpack_position(uint64_t packed);

/* The position of the bytecode or the instruction at `offset`. `is_last`, if given, says whether
 * the table has none for any later offset. */
usp_v8_position usp_v8_find_position(const usp_v8_release *release, usp_bytes table, int64_t offset,
                                     bool *is_last);

/* The offset of the bytecode from which the baseline code at `code_offset` was made; -1 for the
 * prologue. `sizes` is V8's table of the sizes of bytecodes. False if the tables do not agree. */
bool usp_v8_find_baseline_bytecode(usp_bytes table, usp_bytes bytecode, usp_bytes sizes,
                                   uint64_t code_offset, int64_t *bytecode_offset);

/* A call that the deoptimiser would give a frame. */
typedef struct usp_v8_translated_call {
    int64_t bytecode_offset;
    int64_t literal; /* the index of its function among the code's literals */
} usp_v8_translated_call;

/* Lists the calls of the translation that starts at `start`, outermost first. Returns their count,
 * which is 0 if the translation is damaged or has more than `capacity`. */
size_t usp_v8_translate(const usp_v8_opcodes *opcodes, usp_bytes translations, uint64_t start,
                        usp_v8_translated_call *calls, size_t capacity);

/* Maglev's table of safepoints, which are the return addresses in its code. */
typedef struct usp_v8_safepoints {
    uint32_t count;
    uint8_t entry_size, offset_size, index_size;
} usp_v8_safepoints;

enum { USP_V8_SAFEPOINTS_HEADER_SIZE = 16 };

/* The count is 0 if no safepoint can be deoptimised. */
usp_v8_safepoints usp_v8_read_safepoints(const usp_v8_release *release, usp_bytes header);

/* `entries` follow the header. False if that safepoint has no point of deoptimisation. */
bool usp_v8_safepoint_at(const usp_v8_safepoints *safepoints, usp_bytes entries, size_t index,
                         uint64_t *code_offset, uint64_t *point);

#endif
