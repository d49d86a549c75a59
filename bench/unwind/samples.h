/* The samples of a one-process x86_64 recording, in memory, and the unwinders that run on them. */
#ifndef USP_BENCH_UNWIND_SAMPLES_H
#define USP_BENCH_UNWIND_SAMPLES_H

#include "base/vector.h"
#include "machine/memory.h"

#include <unspool/walk.h>

enum { MAX_FRAMES = 2100 };

typedef struct bench_sample {
    usp_registers registers;
    usp_memory memory;
} bench_sample;

typedef struct bench_module {
    char *path;
    uint64_t start, end; /* of its executable mapping */
    uint64_t load_address;
    uint64_t bias; /* from the file's addresses to the process's */
} bench_module;

typedef struct bench_input {
    USP_VECTOR(bench_sample) samples;
    USP_VECTOR(bench_module) modules;
} bench_input;

/* Receives each stack as its length, then its addresses, innermost first. */
typedef struct bench_output {
    uint64_t *next;
    usp_walker_counters counters; /* of unspool; its size stays 0 for a peer */
} bench_output;

/* The vDSO is written to `vdso_path`, since the peers want files. Exits on failure. */
void load_samples(const char *recording, const char *vdso_path, bench_input *input);

/* Each opens the modules and unwinds every sample once. */
typedef void bench_unwinder(const bench_input *input, bench_output *output);
bench_unwinder unwind_with_unspool, unwind_with_unspool_singly, unwind_with_libunwind,
    unwind_with_libdw;

_Noreturn void die(const char *why);

#endif
