/* Readable names for C++, MSVC, Rust and D symbols. */
#ifndef USP_SYMBOL_DEMANGLE_H
#define USP_SYMBOL_DEMANGLE_H

#include "base/arena.h"

/* Returns `name` itself if it is not mangled, or cannot be demangled; else text in the arena. */
const char *usp_demangle(const char *name, bool with_parameters, usp_arena *arena);

#endif
