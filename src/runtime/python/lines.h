/* The line table of a CPython code object. Specifications: CPython's InternalDocs/code_objects.md,
 * "The locations table", and for versions up to 3.10 its Objects/lnotab_notes.txt. */
#ifndef USP_RUNTIME_PYTHON_LINES_H
#define USP_RUNTIME_PYTHON_LINES_H

#include "base/bytes.h"

enum { USP_PYTHON_CODE_UNIT_SIZE = 2 };

typedef enum usp_python_line_form {
    USP_PY_LINE_LOCATIONS, /* from 3.11 on */
    USP_PY_LINE_RANGES,    /* 3.10 */
    USP_PY_LINE_STEPS,     /* 3.9 */
} usp_python_line_form;

/* The line of the instruction at code unit `unit`, in a function that starts at `first_line`. 0 if
 * the instruction has no line. */
uint32_t usp_python_find_line(usp_python_line_form form, usp_bytes table, uint32_t first_line,
                              uint64_t unit);

#endif
