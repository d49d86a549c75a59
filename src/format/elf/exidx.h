/* The index table (.ARM.exidx) and unwind opcodes of ARM EHABI. Borrows the file's bytes.
 * Specification: Arm's "Exception Handling ABI for the Arm Architecture" (EHABI32).
 * Entries carry no length, and linkers drop one that repeats the entry before it. */
#ifndef USP_FORMAT_ELF_EXIDX_H
#define USP_FORMAT_ELF_EXIDX_H

#include "base/cursor.h"

enum {
    USP_EHABI_MAX_OPCODES = 3 + 4 * UINT8_MAX, /* bytes */
};

typedef struct usp_exidx {
    usp_bytes bytes;
    uint32_t address;
} usp_exidx;

typedef enum usp_exidx_kind {
    USP_EXIDX_CANNOT_UNWIND,
    USP_EXIDX_INLINE,
    USP_EXIDX_IN_EXTAB,
} usp_exidx_kind;

typedef struct usp_exidx_entry {
    uint32_t start;
    uint32_t next_start; /* UINT32_MAX for the last */
    usp_exidx_kind kind;
    uint32_t words_address; /* where its opcodes are, in either section */
} usp_exidx_entry;

/* The last entry that starts at or before the address. */
bool usp_exidx_find(const usp_exidx *table, uint64_t address, usp_exidx_entry *entry);

/* Puts the opcodes at `words`, the bytes from an entry's `words_address` on, in the order of their
 * execution. */
usp_status usp_ehabi_read_opcodes(usp_bytes words, uint8_t opcodes[USP_EHABI_MAX_OPCODES],
                                  size_t *size, usp_error *err);

typedef enum usp_ehabi_action {
    USP_EHABI_RELEASE, /* sp += value; pops of other registers than r0 to r15 are just that */
    USP_EHABI_POP,     /* value has a bit for each register; the lowest is popped first */
    USP_EHABI_SET_SP,  /* value is a register */
    USP_EHABI_REFUSE,
} usp_ehabi_action;

typedef struct usp_ehabi_step {
    usp_ehabi_action action;
    int64_t value;
} usp_ehabi_step;

/* False at "finish", at the end of the opcodes, or when the cursor fails. */
bool usp_ehabi_next_step(usp_cursor *opcodes, usp_ehabi_step *step);

#endif
