/* Breakpad files are not read yet. */
#include "module/binary.h"

static bool recognise(usp_bytes file) {
    (void)file;
    return false;
}

const usp_binary_format usp_format_breakpad = {.name = "Breakpad", .recognise = recognise};
