/* ELF files as binaries. Where a file has no section headers, ".eh_frame_hdr" and ".ARM.exidx" are
 * found through its segments. */
#ifndef USP_MODULE_BINARY_ELF_H
#define USP_MODULE_BINARY_ELF_H

#include "format/elf/elf.h"
#include "module/binary.h"

/* NULL for a binary of another format. */
static inline const usp_elf *usp_binary_elf(const usp_binary *binary) {
    return binary->format == &usp_format_elf ? binary->details : NULL;
}

/* Sets a debug file's link base so that its offsets are those of `code`, even if that binary was
 * changed after the debug file was split off. Does nothing unless both are ELF files. */
void usp_binary_elf_align(usp_binary *debug, const usp_binary *code);

#endif
