/* Where each version of CPython keeps what a walk needs.
 * Source: CPython's Include/internal/pycore_debug_offsets.h, and the structures that it names. */
#ifndef USP_RUNTIME_PYTHON_LAYOUT_H
#define USP_RUNTIME_PYTHON_LAYOUT_H

#include "machine/memory.h"
#include "runtime/python/lines.h"

/* Each is an offset into one of CPython's structures. */
typedef enum usp_python_field {
    USP_PY_RUNTIME_INTERPRETER,
    USP_PY_INTERPRETER_NEXT,
    USP_PY_INTERPRETER_THREAD,
    USP_PY_THREAD_NEXT,
    USP_PY_THREAD_FRAME,
    USP_PY_THREAD_PTHREAD, /* only for 64-bit builds */

    USP_PY_C_FRAME_CURRENT,
    USP_PY_C_FRAME_PREVIOUS,

    USP_PY_FRAME_PREVIOUS,
    USP_PY_FRAME_CODE,
    USP_PY_FRAME_INSTRUCTION,
    USP_PY_FRAME_OWNER,
    USP_PY_FRAME_BYTECODE_COPY,

    USP_PY_CODE_FILE,
    USP_PY_CODE_NAME,
    USP_PY_CODE_LINE_TABLE,
    USP_PY_CODE_FIRST_LINE,
    USP_PY_CODE_BYTECODE,
    USP_PY_CODE_BYTECODE_COPIES, /* 0 unless each thread runs a copy of its own */
    USP_PY_CODE_SERIAL,          /* 0 unless code objects are numbered as they are made */

    USP_PY_OBJECT_LENGTH, /* of both bytes and strings */
    USP_PY_BYTES_CONTENTS,
    USP_PY_STRING_STATE,
    USP_PY_STRING_ASCII_TEXT,
    USP_PY_STRING_OTHER_TEXT,

    USP_PY_FIELD_COUNT,
} usp_python_field;

/* Whether the field changes as the thread calls and returns. */
static inline bool usp_python_is_fleeting(usp_python_field field) {
    return field == USP_PY_THREAD_FRAME ||
           (field >= USP_PY_C_FRAME_CURRENT && field <= USP_PY_FRAME_BYTECODE_COPY);
}

/* A run is one native call of the interpreter's loop. This says how its frames are told apart from
 * those of the run that has called it. */
typedef enum usp_python_run_form {
    USP_PY_FRAME_FOR_EACH_RUN, /* up to 3.10 */
    /* Each run has a _PyCFrame on the native stack, which points at its innermost frame. */
    USP_PY_C_FRAME_FOR_EACH_RUN,
    /* From 3.13 on, each run's outermost frame is a shim that lies on the native stack. */
    USP_PY_SHIM_FOR_EACH_RUN,
} usp_python_run_form;

typedef struct usp_python_layout {
    uint8_t word_size;
    usp_python_run_form run_form;
    usp_python_line_form line_form;
    /* Builds differ in USP_PY_RUNTIME_INTERPRETER, which is then only the first place to look. */
    bool interpreter_pointer_varies;
    uint8_t string_width_shift; /* of the bits in a string's state that say how it is stored */
    uint32_t offsets[USP_PY_FIELD_COUNT];
} usp_python_layout;

/* `version` is as PY_VERSION_HEX, and `runtime` is the address of _PyRuntime in `memory`. False if
 * this version is not known for this word size, or its table of offsets cannot be read. */
bool usp_python_layout_init(usp_python_layout *layout, uint32_t version, uint8_t word_size,
                            const usp_memory *memory, uint64_t runtime);

#endif
