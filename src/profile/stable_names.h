/* Names without the parts that change from one build or run of a program to the next. Each function
 * here shortens the name in place. */
#ifndef USP_PROFILE_STABLE_NAMES_H
#define USP_PROFILE_STABLE_NAMES_H

#include <stddef.h>

/* Takes off a compiler's suffixes such as .isra.0, a symbol's version, Rust's hashes, the numbers
 * and addresses of the JVM's generated classes, and the marks that other profilers add. */
void usp_stabilise_function_name(char *name);

/* Takes out versions and hashes, so that libfoo-1.2.so.3 and libfoo-1.3.so.4 read alike. */
void usp_stabilise_module_name(char *name);

/* The length of a C++ function's name without its parameters; the whole length if it has none. */
size_t usp_length_without_parameters(const char *name);

/* For code without a name, MODULE+0xOFFSET or a bare address, the length of MODULE. SIZE_MAX for
 * any other name. */
size_t usp_length_of_unnamed_module(const char *name);

#endif
