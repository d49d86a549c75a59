/* The valid addresses that are one bit away from a crash's address, or from a register that went
 * into it. Faulty memory causes such crashes. The rules and the weights are rust-minidump's. */
#ifndef USP_SNAPSHOT_BIT_FLIPS_H
#define USP_SNAPSHOT_BIT_FLIPS_H

#include "snapshot/inquest.h"

typedef struct usp_bit_flip {
    uint64_t address;            /* as it would have been without the flip */
    const char *source_register; /* NULL if it comes from the crash's address */
    bool was_non_canonical;
    bool was_low; /* the address would be null, but was small enough to be an ordinary number */
    bool has_poisoned_register; /* which suggests a use after free instead */
    unsigned nearby_registers;  /* how many point near the address */
    float confidence;           /* from 0 to 1 */
} usp_bit_flip;

typedef void usp_bit_flip_fn(void *context, const usp_bit_flip *flip);

/* Finds none in a 32-bit process, where too many addresses are valid by chance. */
void usp_visit_bit_flips(const usp_inquest *inquest, usp_bit_flip_fn *visit, void *context);

#endif
