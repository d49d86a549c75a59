/* What every fuzz target needs. A crash, a leak, a hang, a huge allocation or a sanitizer's finding
 * is the failure; so is a broken promise, which a target states with FUZZ_REQUIRE. */
#ifndef USP_FUZZ_HARNESS_H
#define USP_FUZZ_HARNESS_H

#include <stdlib.h>
#include <unspool/unspool.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(#promise, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *promise, const char *file, int line);

/* Its sysroot is empty, so the paths in an input lead to none of this machine's files. It reads
 * files into the heap, where the sanitizer sees a read past their end. */
usp_context *fuzz_context_create(void);

/* The path of a file that holds these bytes until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* The path of a file that fuzz/inputs/ built, such as "wasm/guest.wasm", until the next call. */
const char *fuzz_companion(const char *name);

/* A stream for writers, which discards what it is given. */
FILE *fuzz_sink(void);

/* Reads all of a string, which may be NULL, so that the sanitizer checks it. */
void fuzz_use_text(const char *text);

#endif
