/* What a Breakpad symbol file offers beyond the view that all binaries share. */
#ifndef USP_MODULE_BINARY_BREAKPAD_H
#define USP_MODULE_BINARY_BREAKPAD_H

#include "format/breakpad/index.h"
#include "module/binary.h"

/* `binary` has the role USP_ROLE_BREAKPAD. */

/* Built on first use. NULL when memory runs out. */
const usp_sym_index *usp_binary_breakpad_index(const usp_binary *binary);
usp_os usp_binary_breakpad_os(const usp_binary *binary);
/* The module's name, as the MODULE record has it. */
usp_bytes usp_binary_breakpad_module_name(const usp_binary *binary);

#endif
