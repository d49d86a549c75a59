/* The names of the generated code in a core or a dump. Such a file may be from another machine, or
 * from a process whose id has been used again, so a JIT's file is believed only if it fits the
 * process's memory. Each process is laid out at random, so the functions of another process fall
 * outside this one's mappings. */
#ifndef USP_SOURCE_SAVED_JIT_H
#define USP_SOURCE_SAVED_JIT_H

#include "source/snapshot.h"

/* Call this once the modules are added. False if the process has no generated code, and so gets no
 * JIT. */
bool usp_saved_jit_create(usp_snapshot *snapshot, uint32_t user);

/* Call this for each file that the process had mapped. Only jitdump files are noted. */
void usp_saved_jit_note_file(usp_snapshot *snapshot, const char *path, uint64_t start,
                             uint64_t size);

typedef bool usp_is_mapped_fn(const void *context, uint64_t address);

/* Reads the JIT's files, and keeps those that fit. */
void usp_saved_jit_read(usp_snapshot *snapshot, usp_is_mapped_fn *is_mapped, const void *context);

#endif
