/* What the targets for binaries and debug files share: they use a module as the commands do.
 *
 * An input is one file, or two with the line "--companion--" between them. The second stands for
 * any file that the first leads to: a debug file, .dwo, .dwp, dwz supplement, PDB or object. */
#ifndef USP_FUZZ_BINARY_DRIVER_H
#define USP_FUZZ_BINARY_DRIVER_H

#include "harness.h"
#include "module/module.h"

typedef struct fuzz_binary {
    usp_context *context;
    usp_module *module; /* NULL if the file cannot be opened */
    usp_locator usual_locator;
} fuzz_binary;

void fuzz_binary_open(fuzz_binary *binary, const uint8_t *data, size_t size);
void fuzz_binary_close(fuzz_binary *binary);

/* Inspects it, symbolizes its code, asks for unwind rules, and writes it as a .sym file. */
void fuzz_use_module(usp_module *module);

/* All of that, if the input is of this format. */
void fuzz_binary_of_format(const usp_binary_format *format, const uint8_t *data, size_t size);

/* libFuzzer's own mutator, and its hook for ours. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

#endif
