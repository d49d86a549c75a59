/* Address spaces, from the inside. */
#ifndef USP_MODULE_ADDRESS_SPACE_H
#define USP_MODULE_ADDRESS_SPACE_H

#include "module/mapping_list.h"

/* Shared between a space and its clones until one of them changes. */
typedef struct usp_mapping_table {
    atomic_size_t references;
    /* Unique in this process. While it stays the same, an address that was once mapped keeps its
     * meaning, so what was learnt about it may be cached. */
    uint64_t generation;
    usp_mapping_list mappings;
} usp_mapping_table;

struct usp_address_space {
    const usp_allocator *allocator;
    usp_os os;
    bool has_pointer_auth_mask;
    uint64_t pointer_auth_mask;
    usp_mapping_table *table;
};

/* NULL if the address is not mapped. Valid until the space changes. */
const usp_mapping *usp_address_space_mapping_at(const usp_address_space *space, uint64_t address);

/* For going through all mappings in order. `previous` is NULL for the first. */
const usp_mapping *usp_address_space_next_mapping(const usp_address_space *space,
                                                  const usp_mapping *previous);

static inline bool usp_address_space_is_empty(const usp_address_space *space) {
    return space->table->mappings.runs.count == 0;
}

/* The load address of a mapping's module, which is not NULL. Opens the binary if its segments are
 * needed; without them, offsets into the module are offsets into its file. */
uint64_t usp_address_space_load_address(const usp_address_space *space, const usp_mapping *mapping);

uint64_t usp_address_space_pointer_auth_mask(const usp_address_space *space);

#endif
