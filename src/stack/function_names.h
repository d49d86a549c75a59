/* Numbers the distinct names that sources of symbols give to functions, and spells each for people
 * on request. A spelling is valid until the next one is asked for. Not thread-safe. */
#ifndef USP_STACK_FUNCTION_NAMES_H
#define USP_STACK_FUNCTION_NAMES_H

#include "base/interner.h"

#define USP_NO_FUNCTION UINT32_MAX

typedef enum usp_name_style {
    USP_NAME_AS_SHOWN,    /* by a JIT, the kernel or an interpreter */
    USP_NAME_FROM_LINKER, /* may be mangled */
    USP_NAME_FROM_PDB,    /* may be mangled, or be readable and end in its parameters */
} usp_name_style;

typedef struct usp_function_names {
    usp_interner names;
    USP_VECTOR(uint8_t) styles; /* a usp_name_style for each name */
    usp_arena spellings;
} usp_function_names;

void usp_function_names_init(usp_function_names *functions, const usp_allocator *allocator);
void usp_function_names_deinit(usp_function_names *functions);

/* False when memory runs out. */
bool usp_function_names_add(usp_function_names *functions, const char *name, usp_name_style style,
                            uint32_t *function);

/* As in "int ns::f<int>(char) const (.cold)". */
const char *usp_function_full_name(usp_function_names *functions, uint32_t function);
/* As in "ns::f<int>". */
const char *usp_function_short_name(usp_function_names *functions, uint32_t function);
/* As in "ns::f<int>(char) const", which tells overloads apart, but not a function from the copies
 * that a compiler made of it. NULL if the name does not give the parameters. */
const char *usp_function_signature(usp_function_names *functions, uint32_t function);

#endif
