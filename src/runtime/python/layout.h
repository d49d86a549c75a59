/* Where each version of CPython keeps what a walk needs.
 * Source: CPython's Include/internal/pycore_debug_offsets.h, and the structures that it names. */
#ifndef USP_RUNTIME_PYTHON_LAYOUT_H
#define USP_RUNTIME_PYTHON_LAYOUT_H

#include "machine/memory.h"

/* Each is an offset into one of CPython's structures. */
typedef enum usp_python_field {
    USP_PY_RUNTIME_INTERPRETER,
    USP_PY_INTERPRETER_THREAD,
    USP_PY_THREAD_FRAME,

    USP_PY_FRAME_PREVIOUS,
    USP_PY_FRAME_CODE,
    USP_PY_FRAME_INSTRUCTION,
    USP_PY_FRAME_OWNER,

    USP_PY_CODE_FILE,
    USP_PY_CODE_NAME,
    USP_PY_CODE_LINE_TABLE,
    USP_PY_CODE_FIRST_LINE,
    USP_PY_CODE_BYTECODE,

    USP_PY_OBJECT_LENGTH, /* of both bytes and strings */
    USP_PY_BYTES_CONTENTS,
    USP_PY_STRING_STATE,
    USP_PY_STRING_ASCII_TEXT,
    USP_PY_STRING_OTHER_TEXT,

    USP_PY_FIELD_COUNT,
} usp_python_field;

typedef struct usp_python_layout {
    uint8_t word_size;
    /* A thread points at a _PyCFrame, whose second word is the innermost frame. */
    bool has_c_frames;
    /* Builds differ in USP_PY_RUNTIME_INTERPRETER, which is then only the first place to look. */
    bool interpreter_pointer_varies;
    uint32_t offsets[USP_PY_FIELD_COUNT];
} usp_python_layout;

/* `version` is as PY_VERSION_HEX, and `runtime` is the address of _PyRuntime in `memory`. False if
 * this version is not known for this word size, or its table of offsets cannot be read. */
bool usp_python_layout_init(usp_python_layout *layout, uint32_t version, uint8_t word_size,
                            const usp_memory *memory, uint64_t runtime);

#endif
