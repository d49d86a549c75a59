/* Gives each place in code a 32-bit number, the same in every process that loads it: the number of
 * its page, then its offset in that page. Nothing is stored for a place, only for its page, and
 * sorting locations brings neighbours together. */
#ifndef USP_PROFILE_LOCATIONS_H
#define USP_PROFILE_LOCATIONS_H

#include "base/interner.h"
#include "profile/call_tree.h"
#include "source/sample.h"

typedef enum usp_region_kind {
    USP_REGION_MODULE,
    USP_REGION_GENERATED, /* one anonymous mapping of one process */
    USP_REGION_KERNEL,    /* the kernel, or one of its modules */
    USP_REGION_UNKNOWN,
    USP_REGION_LABELS, /* no code: an "offset" is a frame of the profile */
} usp_region_kind;

/* Its bytes are its identity, so it has no padding. */
typedef struct usp_region {
    uint32_t kind;
    uint32_t pid;   /* for generated code */
    uint64_t start; /* what offsets count from, except in a module */
    union {
        usp_module *module; /* borrowed from the source; for the kernel it may be NULL */
        const char *jit_dump;
        uint64_t bits;
    } of;
} usp_region;

enum {
    USP_LOCATION_PAGE_BITS = 12,
    USP_MAX_LOCATION_PAGES = 1 << (32 - USP_LOCATION_PAGE_BITS),
    USP_RECENT_PAGES = 4096,
};

typedef struct usp_location_page {
    uint64_t offset;
    uint32_t region;
} usp_location_page;

typedef struct usp_recent_page {
    uint64_t address;
    uint32_t generation; /* of its address space; 0 if the slot is empty */
    uint32_t location;
} usp_recent_page;

typedef struct usp_locations {
    usp_interner regions;
    USP_VECTOR(usp_map) pages_by_offset; /* one for each region */
    USP_VECTOR(usp_location_page) pages;
    usp_recent_page recent[USP_RECENT_PAGES];
} usp_locations;

/* `locations` is zeroed. */
void usp_locations_init(usp_locations *locations, const usp_allocator *allocator);
void usp_locations_deinit(usp_locations *locations);

/* Frees all page numbers for reuse. Regions keep theirs. */
void usp_locations_forget_pages(usp_locations *locations);

/* Each is false when memory or page numbers run out. */
bool usp_locations_in_process(usp_locations *locations, const usp_process *process,
                              uint64_t address, uint32_t *location);
bool usp_locations_in_kernel(usp_locations *locations, const usp_address_space *kernel,
                             uint64_t address, uint32_t *location);
bool usp_locations_in_region(usp_locations *locations, usp_region region, uint64_t offset,
                             uint32_t *location);

/* Moves `*node` to its child for a frame that the profile already has, such as a thread's. */
bool usp_locations_descend_to_label(usp_locations *locations, usp_call_tree *tree, uint32_t *node,
                                    uint32_t frame);

/* Returns the number of the location's region. */
uint32_t usp_locations_resolve(const usp_locations *locations, uint32_t location, uint64_t *offset);

static inline const usp_region *usp_locations_region(const usp_locations *locations,
                                                     uint32_t region) {
    return usp_interner_get(&locations->regions, region);
}

/* Lasts as long as the source. */
const char *usp_region_name(const usp_region *region);

#endif
