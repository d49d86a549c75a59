/* Tells the parts of CPython's own machine code apart, even in a stripped binary: the interpreter's
 * loop, the rest of the interpreter, and a program that the interpreter is linked into. */
#ifndef USP_RUNTIME_PYTHON_NATIVE_CODE_H
#define USP_RUNTIME_PYTHON_NATIVE_CODE_H

#include "base/vector.h"
#include "module/module.h"

/* All places are offsets into the module. */
typedef struct usp_python_span {
    uint64_t start, size;
} usp_python_span;

typedef struct usp_python_global_function {
    usp_python_span span;
    bool is_pythons;
} usp_python_global_function;

typedef struct usp_python_native_code {
    usp_python_span loop, cold_loop; /* compilers put the loop's rare paths far from the rest */
    /* Sorted. It is empty where the module holds nothing but Python. */
    USP_VECTOR(usp_python_global_function) functions;
} usp_python_native_code;

/* `code` is zeroed. False when memory runs out. */
bool usp_python_native_code_init(usp_python_native_code *code, usp_module *module);
void usp_python_native_code_deinit(usp_python_native_code *code, const usp_allocator *allocator);

bool usp_python_is_in_loop(const usp_python_native_code *code, uint64_t offset);
/* False where the code may be the embedding program's. */
bool usp_python_is_interpreters_code(const usp_python_native_code *code, uint64_t offset);

/* Whether Python can import the module. */
bool usp_python_is_extension(usp_module *module);

#endif
