/* Tells ARM code from Thumb code by its bytes, for where no register and no symbol says which. */
#ifndef USP_MACHINE_ARM_MODE_H
#define USP_MACHINE_ARM_MODE_H

#include "machine/memory.h"

typedef enum usp_arm_mode {
    USP_ARM_MODE_UNKNOWN,
    USP_ARM_MODE_ARM,
    USP_ARM_MODE_THUMB,
} usp_arm_mode;

/* The mode that an instruction's place or bytes prove, which they seldom do. In this call and the
 * next, `address` is where an instruction starts, without a Thumb bit. */
usp_arm_mode usp_arm_mode_proved(const usp_memory *code, uint64_t address);

/* The mode that the code around an instruction most resembles; unknown if it cannot be read. */
usp_arm_mode usp_arm_mode_guessed(const usp_memory *code, uint64_t address);

#endif
