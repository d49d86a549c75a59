/* For a build without Capstone. */
#include "disassembly/disassembly.h"

#if !USP_HAVE_CAPSTONE

usp_status usp_disassemble(const usp_registers *registers, const usp_memory *memory,
                           usp_disassembly *result, usp_error *err) {
    (void)registers, (void)memory;
    *result = (usp_disassembly){0};
    return usp_fail(err, USP_E_UNSUPPORTED,
                    "showing an instruction needs Capstone, and this build is without it: install "
                    "libcapstone-dev and build again");
}

#endif
