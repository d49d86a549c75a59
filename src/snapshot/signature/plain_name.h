/* A function's name without all that depends on the compiler, its options or the kind of symbols:
 * the return type, parameters, qualifiers, template arguments, anonymous namespaces, ABI tags,
 * hashes, decorations, and the suffixes of a compiler's copies. A lambda, closure or block takes
 * the name of the function that it is written in. */
#ifndef USP_SNAPSHOT_SIGNATURE_PLAIN_NAME_H
#define USP_SNAPSHOT_SIGNATURE_PLAIN_NAME_H

enum { USP_PLAIN_NAME_SIZE = 256 };

/* `name` is demangled, by any tool, and may be anything. The result is cut to fit, and is empty if
 * nothing is left. Returns `plain`. */
const char *usp_plain_name(const char *name, char plain[USP_PLAIN_NAME_SIZE]);

#endif
