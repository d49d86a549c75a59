/* The program that copies frames, as it is loaded in the kernel. libbpf loads it, and is itself
 * loaded on first use. */
#ifndef USP_SOURCE_PERF_LINUX_BPF_PROGRAM_H
#define USP_SOURCE_PERF_LINUX_BPF_PROGRAM_H

#include "source/perf/linux/bpf/copies.h"

typedef struct usp_bpf_program usp_bpf_program;

/* Why this build cannot load the program, or NULL if it can. */
const char *usp_bpf_program_absence(void);

/* The program's chunks will go to `copies`, through a ring of `ring_size` bytes, a power of two. On
 * NULL, `*obstacle` is static text that says why. */
usp_bpf_program *usp_bpf_program_load(usp_frame_copies *copies, uint32_t ring_size,
                                      const char **obstacle);
void usp_bpf_program_destroy(usp_bpf_program *program);

int usp_bpf_program_descriptor(const usp_bpf_program *program);
void usp_bpf_program_set_plan(const usp_bpf_program *program, const usp_program_key *key,
                              const usp_copy_plan *plan);
/* Moves what the ring holds to the copies. */
void usp_bpf_program_collect(const usp_bpf_program *program);

#endif
