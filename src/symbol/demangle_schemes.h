/* The demanglers behind usp_demangle. Each gives text in the arena, or NULL. */
#ifndef USP_SYMBOL_DEMANGLE_SCHEMES_H
#define USP_SYMBOL_DEMANGLE_SCHEMES_H

#include "base/arena.h"
#include "base/bytes.h"
#include "symbol/demangle_llvm.h"

/* NULL also if the name does not end in Rust's hash. */
const char *usp_demangle_legacy_rust(usp_bytes name, usp_arena *arena);

/* LLVM reads hardly any of D's names, so they have a demangler of their own. */
const char *usp_demangle_d(const usp_mangled_name *name, usp_arena *arena);

/* With whichever library the build has. */
const char *usp_demangle_by_library(const usp_mangled_name *name, usp_arena *arena);

#endif
