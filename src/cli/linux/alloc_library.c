#include "cli/linux/alloc_library.h"

__asm__(".pushsection .rodata.cli_alloc_library, \"a\", %progbits\n"
        "cli_alloc_library_start:\n"
        ".incbin \"" USP_ALLOC_LIBRARY_PATH "\"\n"
        "cli_alloc_library_end:\n"
        ".popsection");

extern __attribute__((visibility("hidden"))) const uint8_t cli_alloc_library_start[];
extern __attribute__((visibility("hidden"))) const uint8_t cli_alloc_library_end[];

usp_bytes cli_alloc_library(void) {
    return (usp_bytes){cli_alloc_library_start,
                       (uintptr_t)cli_alloc_library_end - (uintptr_t)cli_alloc_library_start};
}
