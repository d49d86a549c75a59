/* Builtins are the code that V8's own compiler made when V8 was built: the interpreter, the
 * standard library and the glue between calls. They lie in one block of the module, and have no
 * unwind tables. Read-only once found, so threads share them. */
#ifndef USP_RUNTIME_V8_BUILTINS_H
#define USP_RUNTIME_V8_BUILTINS_H

#include "base/vector.h"
#include "module/module.h"

typedef enum usp_v8_role {
    USP_V8_WORKER,      /* does work that a profile should show */
    USP_V8_GLUE,        /* runs a bytecode, or only passes a call on */
    USP_V8_INTERPRETER, /* its frame is that of a function that is not optimised */
    USP_V8_DEOPTIMISER, /* runs in the frame of the optimised code that called it */
    USP_V8_UNNAMED,     /* the module has no symbols, so the role is not known */
} usp_v8_role;

typedef struct usp_v8_builtin {
    uint64_t offset;  /* in the module */
    const char *name; /* the module's; NULL with USP_V8_UNNAMED */
    usp_v8_role role;
} usp_v8_builtin;

typedef struct usp_v8_builtins {
    uint64_t offset; /* of the block in the module */
    usp_bytes code;  /* empty if the block was not found */
    USP_VECTOR(usp_v8_builtin) list;
    usp_bytes bytecode_sizes; /* empty if the module does not name that table */
} usp_v8_builtins;

/* `builtins` is zeroed. False when memory runs out. */
bool usp_v8_builtins_find(usp_v8_builtins *builtins, usp_module *module);
void usp_v8_builtins_deinit(usp_v8_builtins *builtins, const usp_allocator *allocator);

static inline bool usp_v8_builtins_hold(const usp_v8_builtins *builtins, uint64_t offset) {
    return offset - builtins->offset < builtins->code.size;
}

usp_v8_builtin usp_v8_builtin_at(const usp_v8_builtins *builtins, uint64_t offset);

/* Whether `offset` is where bytecodes return to the interpreter. This needs no symbols. */
bool usp_v8_is_return_to_interpreter(const usp_v8_builtins *builtins, uint64_t offset);

/* The builtins as memory, whose addresses are offsets into the module. */
static inline usp_memory usp_v8_builtins_memory(const usp_v8_builtins *builtins) {
    return (usp_memory){.window = builtins->code.data,
                        .window_address = builtins->offset,
                        .window_size = builtins->code.size};
}

/* V8 maps the block again beside its generated code, or copies it there if the file system does not
 * allow that. If `address` is in such a copy, gives what to subtract for an offset into the
 * module. */
bool usp_v8_find_copy_of_builtins(const usp_v8_builtins *builtins, const usp_memory *memory,
                                  uint64_t address, uint64_t *bias);

/* Whether a copy that was found earlier has since given way to something else at `address`. */
bool usp_v8_copy_is_gone(const usp_v8_builtins *builtins, const usp_memory *memory,
                         uint64_t address, uint64_t bias);

#endif
