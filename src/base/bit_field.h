/* Fields within the words of binary formats. */
#ifndef USP_BASE_BIT_FIELD_H
#define USP_BASE_BIT_FIELD_H

#include <stdint.h>

/* `width` bits (1 to 31) of `word`, from bit `lowest` up. */
static inline uint32_t usp_bit_field(uint32_t word, unsigned lowest, unsigned width) {
    return word >> lowest & ((1U << width) - 1);
}

#endif
