/* Reads the function, file and line at which a CPython frame stands. Code objects are freed and
 * their addresses reused, so the cache knows a code object by what it holds, and never by its
 * address alone. */
#ifndef USP_RUNTIME_PYTHON_CODE_H
#define USP_RUNTIME_PYTHON_CODE_H

#include "runtime/python/target.h"

enum { USP_PYTHON_CACHED_PLACES = 2048 };

typedef struct usp_python_cached_place {
    uint64_t key; /* a hash of the code object and the instruction */
    uint32_t function, file, line;
} usp_python_cached_place;

/* It starts as all zero, and belongs with one language stack. */
typedef struct usp_python_code_cache {
    usp_python_cached_place places[USP_PYTHON_CACHED_PLACES];
} usp_python_code_cache;

/* False if the frame runs no code of the program's, or if the reader has failed. */
bool usp_python_describe_frame(usp_python_target *target, uint64_t frame,
                               usp_language_frame *described);

#endif
