/* Finds the runtimes that a module holds, and passes questions on to them. Thread-safe. */
#ifndef USP_RUNTIME_TABLE_H
#define USP_RUNTIME_TABLE_H

#include "runtime/runtime.h"

typedef USP_VECTOR(usp_runtime) usp_runtimes;

/* Found on first use; empty for most modules. NULL when memory runs out. */
const usp_runtimes *usp_module_runtimes(usp_module *module);

/* The runtime that keeps a WebAssembly guest's stacks, whether or not its version can be read. NULL
 * for C, C++, Rust and other languages whose calls are plain WebAssembly calls. */
const usp_runtime *usp_runtimes_find_guest(const usp_runtimes *runtimes);

/* Whether a module of this name is worth opening to look for a language's runtime. */
bool usp_is_named_like_language_library(const char *name);

usp_rule_sources usp_runtime_rule_sources(const usp_rule_query *query);
/* Lets the runtimes of the query's module correct `found`. False when memory runs out. */
bool usp_runtime_amend_rule(const usp_rule_query *query, usp_found_rule *found);

/* Gives the names that the runtimes of the query's module have for its code. */
usp_symbol_source_fn usp_runtime_symbols;

bool usp_runtime_serves_system_calls(usp_module *module);

/* The loader that may have made this mapping as the header of an image; else NULL. */
const usp_loader *usp_find_loader_of_mapping(usp_context *context, const usp_file_mapping *mapping);
/* The loader that runs this module as a program; else NULL. */
const usp_loader *usp_find_loader_of_program(usp_module *module);

#endif
