/* The part that a function or a library plays in a crash, told by its name. */
#ifndef USP_SNAPSHOT_SIGNATURE_PARTS_H
#define USP_SNAPSHOT_SIGNATURE_PARTS_H

#include <stdbool.h>

typedef enum usp_part {
    USP_PART_OWN,    /* the program's own code, or that of a library which may be to blame */
    USP_PART_HELPER, /* own code that fails on its caller's behalf, such as die() or xmalloc() */
    USP_PART_MAIN,   /* where the program starts, which is spelled differently on each system */
    USP_PART_SYSTEM, /* a system's or a language's library, which may call own code back */
    /* A system function whose callees only deal with the failure: a hook, a handler, or the inside
     * of an allocator. */
    USP_PART_DEAD_END,
    USP_PART_SIGNAL,   /* calls the handler of a signal or an exception */
    USP_PART_OVERFLOW, /* a runtime's report that the stack has overflowed */
} usp_part;

/* `name` is plain. `is_system_code` says that the function's library or source file is a
 * system's. */
usp_part usp_part_of_function(const char *name, bool is_system_code);

/* Whether the plain name suggests a handler of signals. */
bool usp_is_named_like_handler(const char *name);

/* `name` is a module's base name. */
bool usp_is_system_library(const char *name);

/* Whether a source file belongs to a language's library. */
bool usp_is_system_source(const char *path);

#endif
