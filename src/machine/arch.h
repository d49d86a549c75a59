/* What differs between CPUs, as data. Each table has its own file and is built on every host.
 * Shared code reads a field and never tests which CPU it is. */
#ifndef USP_MACHINE_ARCH_H
#define USP_MACHINE_ARCH_H

#include "base/bytes.h"

#include <unspool/machine.h>

enum {
    USP_NO_REGISTER = 63, /* has a bit in a validity mask, which is never set */
    USP_HOT_REGISTERS = 2,
};

/* Where a function keeps the pair (caller's frame pointer, return address). */
typedef enum usp_frame_record {
    USP_FRAME_RECORD_NONE,     /* compilers disagree, so no chain can be followed */
    USP_FRAME_RECORD_AT_TOP,   /* the caller's sp is just above it */
    USP_FRAME_RECORD_ANYWHERE, /* it gives only a lower bound for the caller's sp */
} usp_frame_record;

enum { USP_NO_SIGNAL_CONTEXT = UINT16_MAX };

/* Code that Linux makes a signal handler return to; or, with USP_NO_SIGNAL_CONTEXT, that glibc's
 * makecontext or Boost's make_fcontext makes a coroutine return to. */
typedef struct usp_trampoline {
    uint8_t code[12];
    uint8_t size;
    uint8_t pc_offset;       /* where in `code` the pc stands */
    uint16_t context_offset; /* from sp to the first of `signal_context` */
} usp_trampoline;

/* See machine/instruction.h. */
struct usp_instruction;
typedef bool usp_decode_fn(const usp_memory *code, uint64_t address,
                           struct usp_instruction *instruction);

/* How much some code resembles the start of a function, before it has touched the stack. */
typedef enum usp_likeness {
    USP_UNLIKE_ENTRY,
    USP_MAYBE_ENTRY, /* but much code within functions looks the same */
    USP_LIKE_ENTRY,
} usp_likeness;
typedef usp_likeness usp_entry_test_fn(const usp_memory *code, uint64_t address);

/* What a function may assume of those that it calls. */
typedef struct usp_convention {
    uint64_t preserved;     /* registers, besides sp */
    uint8_t call_alignment; /* of sp at a call, where all compilers keep to one; else 0 */
    bool pushes_arguments;  /* so sp moves throughout a function's body */
    bool callees_pop;       /* many remove their own arguments */
} usp_convention;

typedef struct usp_arch {
    usp_cpu cpu;
    const char *name;
    uint8_t word_size;
    uint8_t register_count;
    const char *const *register_names;

    uint8_t pc, sp, fp;
    uint8_t link;                   /* where a call leaves its return address, or USP_NO_REGISTER */
    uint8_t hot[USP_HOT_REGISTERS]; /* those besides sp that frame addresses are usually based on */

    uint8_t thumb_bit; /* 1 where bit 0 of a code address picks the instruction set */
    bool has_pointer_auth;
    /* CFI is often wrong between calls: LLVM moves saves and restores away from it on aarch64, and
     * glibc's string functions miscount their pushes on x86. */
    bool has_loose_cfi;
    usp_frame_record frame_record;

    usp_decode_fn *decode;
    usp_entry_test_fn *test_entry;
    uint8_t smallest_instruction;
    uint8_t call_sizes[8]; /* likeliest first, then 0 */
    /* The first byte of a direct call, on a CPU whose code often has no unwind tables to bound its
     * functions, so that the targets of calls must; else 0. */
    uint8_t call_opcode;
    usp_convention convention, windows_convention;
    uint8_t probe_register;       /* tells a stack probe the frame's size */
    uint8_t system_call_register; /* tells Linux which call to make */
    uint8_t result_register;      /* holds what a system call gave */
    uint8_t exit_call;            /* the system call that ends a thread */

    const usp_trampoline *trampolines;
    size_t trampoline_count;
    const uint8_t *signal_context; /* the register in each word of Linux's sigcontext */
    size_t signal_context_count;
} usp_arch;

extern const usp_arch usp_arch_x86_64, usp_arch_x86, usp_arch_aarch64, usp_arch_arm;

/* The CPUs that have a `usp_arch`. */
enum { USP_NATIVE_CPU_COUNT = 4 };
extern const usp_cpu usp_native_cpus[USP_NATIVE_CPU_COUNT];

/* NULL for a CPU that we do not know. */
const usp_arch *usp_arch_of(usp_cpu cpu);
/* The word size is known for WebAssembly too, which has no table. */
uint8_t usp_cpu_word_size(usp_cpu cpu);
/* Takes the usual spellings, such as "amd64", "i686", "arm64" and "armv7l". */
usp_cpu usp_cpu_from_name(const char *name);
/* What a process runs as under a kernel for `kernel_cpu`. */
usp_cpu usp_process_cpu(usp_cpu kernel_cpu, bool is_64_bit);

static inline const usp_convention *usp_arch_convention(const usp_arch *arch, bool is_windows) {
    return is_windows ? &arch->windows_convention : &arch->convention;
}

static inline uint64_t usp_arch_word_mask(const usp_arch *arch) {
    return arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;
}

static inline bool usp_registers_has(const usp_registers *registers, unsigned number) {
    return registers->valid >> number & 1;
}

#endif
