/* The names and lines of Java methods. A method's memory is reused once its class is unloaded, so
 * what was read is checked against the process for as long as that can be read. */
#ifndef USP_RUNTIME_HOTSPOT_METHODS_H
#define USP_RUNTIME_HOTSPOT_METHODS_H

#include "runtime/hotspot/jvm.h"

typedef struct usp_jvm_line {
    uint16_t first_bytecode, line;
} usp_jvm_line;

typedef struct usp_jvm_method {
    uint64_t fingerprint, epoch; /* `epoch` is when the fingerprint was last checked */
    uint64_t code;               /* the address of its bytecodes */
    uint32_t code_size;
    uint32_t function, file; /* numbers in the language stack's text */
    uint32_t line_count;
    usp_jvm_line lines[];
} usp_jvm_method;

typedef struct usp_jvm_methods {
    usp_map by_address;
    usp_arena arena;
    size_t size; /* of all that has been put into the arena */
} usp_jvm_methods;

void usp_jvm_methods_init(usp_jvm_methods *methods, const usp_allocator *allocator);
void usp_jvm_methods_deinit(usp_jvm_methods *methods);

/* NULL unless `address` is that of a Method. The result lasts as long as `methods`. */
const usp_jvm_method *usp_jvm_find_method(usp_jvm_methods *methods, const usp_jvm *jvm,
                                          uint64_t address);

/* The frame of a method that stands at this offset in its bytecodes. */
usp_language_frame usp_jvm_frame_at(const usp_jvm_method *method, uint32_t bytecode);

#endif
