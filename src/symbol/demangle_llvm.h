/* The border between our C and the C++ that drives LLVM's demanglers. */
#ifndef USP_SYMBOL_DEMANGLE_LLVM_H
#define USP_SYMBOL_DEMANGLE_LLVM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { USP_MAX_DEMANGLED_SIZE = 1 << 20 };

typedef enum usp_mangling {
    USP_MANGLING_NONE,
    USP_MANGLING_ITANIUM,
    USP_MANGLING_MSVC,
    USP_MANGLING_RUST,
    USP_MANGLING_D,
} usp_mangling;

typedef struct usp_mangled_name {
    const char *text; /* not terminated */
    size_t size;
    usp_mangling scheme;
    bool with_parameters;
} usp_mangled_name;

/* Runs only under demangle_limits.c, which owns all that it allocates. NULL on failure. */
const char *usp_llvm_demangle(const usp_mangled_name *name);

/* Abandons the name. */
__attribute__((noreturn)) void usp_demangler_give_up(void);
/* The lowest address of the stack that may be used. */
uintptr_t usp_demangler_stack_limit(void);

#ifdef __cplusplus
}
#endif

#endif
