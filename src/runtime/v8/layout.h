/* Where V8 keeps what a walk needs. Most of it is read from the v8dbg_ constants that node exports
 * for debuggers, and the rest is a row of data for each release. Offsets are from an object's first
 * byte. Only builds for x86_64 without compressed pointers are described. */
#ifndef USP_RUNTIME_V8_LAYOUT_H
#define USP_RUNTIME_V8_LAYOUT_H

#include "base/bytes.h"

enum {
    USP_V8_WORD = 8,
    USP_V8_NO_TYPE = 0x10000, /* stands for a type that a release lacks */
    USP_V8_MAX_OPCODES = 48,
};

/* The instructions of a translation, which tells the deoptimiser what frames to build. */
typedef struct usp_v8_opcodes {
    uint8_t count;             /* the last one repeats instructions of an earlier translation */
    uint8_t begin;             /* the first of the two that start a translation */
    uint8_t interpreted_frame; /* the first of the two that stand for a JavaScript call */
    uint8_t operand_counts[USP_V8_MAX_OPCODES];
} usp_v8_opcodes;

/* What the v8dbg_ constants leave out. */
typedef struct usp_v8_release {
    uint32_t major, minor;
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t regexp_kind;
    uint8_t bytecode_positions;
    uint8_t scope_flags;
    uint8_t maglev_safepoint_count; /* its offset in the header of the table of safepoints */
    bool has_breakable_positions;   /* a position's offset has two flags below it, and no sign */
    const usp_v8_opcodes *opcodes;
} usp_v8_release;

typedef struct usp_v8_layout {
    const usp_v8_release *release;

    struct {
        uint32_t bytecode, code, debug_info, feedback_vector, function, interpreter_data;
        uint32_t scope_info, script, shared, shared_wrapper, first_nonstring;
        uint32_t byte_array, trusted_byte_array;
    } types;

    uint32_t map_type;
    uint32_t function_shared, function_context;
    uint32_t shared_name, shared_script;
    uint32_t script_source, script_name;
    uint32_t scope_local_count_index, scope_locals_index;
    uint32_t bytecode_header_size, stream_header_size;
    uint32_t baseline_kind, kind_mask;
    uint32_t literals_index, inlinings_index; /* in deoptimisation data */
    uint32_t entry_frame, construct_entry_frame, regexp_frame, wasm_frame;
} usp_v8_layout;

/* Gives the value of the constant "v8dbg_NAME". False if there is none. */
typedef bool usp_v8_constant_fn(void *context, const char *name, uint32_t *value);

/* False if the release or the way in which it was built is not known. */
bool usp_v8_layout_init(usp_v8_layout *layout, uint32_t major, uint32_t minor,
                        usp_v8_constant_fn *find_constant, void *context);

#endif
