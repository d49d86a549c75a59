/* The registers of another process's thread, in the mode that it runs in. */
#ifndef USP_SOURCE_PROCESS_LINUX_REGISTERS_H
#define USP_SOURCE_PROCESS_LINUX_REGISTERS_H

#include "base/bytes.h"
#include "machine/arch.h"

/* From the text of /proc/TID/syscall: the pc, sp and a system call's arguments. False if the thread
 * is running. */
bool usp_parse_blocked_registers(usp_bytes text, usp_cpu cpu, usp_registers *registers);

/* The functions below are for a thread that the calling thread traces, and that has stopped. */

enum { USP_REGISTER_BLOCK_SIZE = 512 };

/* The registers as ptrace lays them out. */
typedef struct usp_register_block {
    const usp_arch *arch;
    size_t size;
    uint8_t bytes[USP_REGISTER_BLOCK_SIZE];
} usp_register_block;

static inline uint64_t usp_register_slot(const usp_register_block *block, size_t slot) {
    const uint8_t *word = block->bytes + slot * block->arch->word_size;
    return block->arch->word_size == 8 ? usp_load_le64(word) : usp_load_le32(word);
}

bool usp_read_register_block(uint32_t tid, usp_register_block *block);
bool usp_write_register_block(uint32_t tid, usp_register_block *block);

/* `flags` receives the status register. */
bool usp_read_stopped_registers(uint32_t tid, usp_registers *registers, uint32_t *flags);
bool usp_read_pointer_auth_mask(uint32_t tid, uint64_t *mask);

#endif
