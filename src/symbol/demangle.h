/* Readable names for C++, MSVC, Rust and D symbols. Thread-safe for distinct arenas. */
#ifndef USP_SYMBOL_DEMANGLE_H
#define USP_SYMBOL_DEMANGLE_H

#include "base/arena.h"

/* Returns `name` itself if it is not mangled, or cannot be demangled; else text in the arena.
 * Without parameters, a name also loses its return type, its qualifiers, a clone's suffix and a
 * symbol version. x86 Windows' _f@8, @f@8 and f@@8 become f; the lone underscore that some formats
 * put before C names is for their readers to remove. */
const char *usp_demangle(const char *name, bool with_parameters, usp_arena *arena);

#endif
