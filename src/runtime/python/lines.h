/* The line table of a CPython code object, from 3.11 on.
 * Specification: CPython's InternalDocs/code_objects.md, "The locations table". */
#ifndef USP_RUNTIME_PYTHON_LINES_H
#define USP_RUNTIME_PYTHON_LINES_H

#include "base/bytes.h"

/* The line of the instruction at code unit `unit`, in a function that starts at `first_line`. 0 if
 * the instruction has no line. */
uint32_t usp_python_find_line(usp_bytes table, uint32_t first_line, uint64_t unit);

#endif
