/* Reads of target memory. A read can fail; it never faults. All targets are little-endian. */
#ifndef USP_MACHINE_MEMORY_H
#define USP_MACHINE_MEMORY_H

#include "base/bytes.h"

#include <unspool/machine.h>

static inline bool usp_memory_read(const usp_memory *memory, uint64_t address, void *buffer,
                                   size_t size) {
    usp_bytes window = {memory->window, memory->window_size};
    usp_bytes part;
    if (usp_bytes_slice(window, address - memory->window_address, size, &part)) {
        memcpy(buffer, part.data, size);
        return true;
    }
    return memory->read && memory->read(memory->context, address, buffer, size);
}

static inline bool usp_memory_holds(const usp_memory *memory, uint64_t address) {
    uint8_t byte = 0;
    return usp_memory_read(memory, address, &byte, 1);
}

/* An unsigned integer of 1 to 8 bytes. */
static inline bool usp_memory_read_uint(const usp_memory *memory, uint64_t address, size_t size,
                                        uint64_t *value) {
    uint8_t bytes[8] = {0};
    bool is_read = size == 8 ? usp_memory_read(memory, address, bytes, 8)
                             : size < 8 && usp_memory_read(memory, address, bytes, size);
    *value = is_read ? usp_load_le64(bytes) : 0;
    return is_read;
}

#endif
