/* Registers as dumps and kernels store them: consecutive words, in an order of their own. */
#ifndef USP_MACHINE_REGISTER_BLOCK_H
#define USP_MACHINE_REGISTER_BLOCK_H

#include "base/cursor.h"
#include "machine/arch.h"

/* `order` gives the register in each word, or USP_NO_REGISTER. NULL stands for DWARF's order. */
static inline void usp_registers_read(usp_cursor *c, const usp_arch *arch, const uint8_t *order,
                                      unsigned count, usp_registers *registers) {
    *registers = (usp_registers){.cpu = arch->cpu};
    for (unsigned i = 0; i < count; i++) {
        unsigned number = order ? order[i] : i;
        uint64_t value = usp_cursor_uint(c, arch->word_size);
        if (number != USP_NO_REGISTER)
            usp_registers_set(registers, number, value);
    }
}

#endif
