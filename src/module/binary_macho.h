/* Mach-O images as binaries: programs, libraries, dSYM files and object files. The link base is the
 * address of __TEXT. A fat file's image is picked by identity, then by CPU. */
#ifndef USP_MODULE_BINARY_MACHO_H
#define USP_MODULE_BINARY_MACHO_H

#include "format/macho/macho.h"
#include "module/binary.h"

/* NULL for a binary of another format. */
static inline const usp_macho *usp_binary_macho(const usp_binary *binary) {
    return binary->format == &usp_format_macho ? binary->details : NULL;
}

#endif
