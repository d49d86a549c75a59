/* From an offset into the image to what the linker put there: the section, the compile unit's
 * contribution and the public symbol. The linker sorted these tables, so they are searched where
 * they lie, and nothing is indexed. */
#ifndef USP_FORMAT_PDB_LAYOUT_H
#define USP_FORMAT_PDB_LAYOUT_H

#include "format/pdb/pdb.h"

/* Records name a place by a section, counted from 1, and an offset into it. */
typedef uint64_t usp_pdb_address;

static inline usp_pdb_address usp_pdb_address_of(uint16_t section, uint32_t offset) {
    return (uint64_t)section << 32 | offset;
}

/* Reads an address as most records store it: the offset, then the section. */
static inline usp_pdb_address usp_pdb_take_address(usp_cursor *c) {
    uint32_t offset = usp_cursor_u32(c);
    return usp_pdb_address_of(usp_cursor_u16(c), offset);
}

/* A `reach` is how many bytes the same answer holds for, whether or not anything was found. These
 * functions only ever lower it. */
static inline void usp_pdb_limit(uint64_t *reach, uint64_t bytes) {
    *reach = usp_min(*reach, bytes);
}

/* Where the linker had put the byte at `offset`; false if it was added later. */
bool usp_pdb_linked_offset(const usp_pdb *pdb, uint64_t offset, uint32_t *linked, uint64_t *reach);
/* False unless `offset` is in an executable section. */
bool usp_pdb_code_address(const usp_pdb *pdb, uint64_t offset, usp_pdb_address *address,
                          uint64_t *reach);
/* The image offset of an address, which reverses usp_pdb_code_address; USP_NO_OFFSET if it maps
 * nowhere. */
uint64_t usp_pdb_image_offset(const usp_pdb *pdb, usp_pdb_address address);

/* A piece of a section that came from one compile unit. */
typedef struct usp_pdb_contribution {
    usp_pdb_address start;
    uint32_t size;
    uint16_t unit;
    bool is_code;
} usp_pdb_contribution;

bool usp_pdb_find_contribution(const usp_pdb *pdb, usp_pdb_address address,
                               usp_pdb_contribution *found, uint64_t *reach);

typedef struct usp_pdb_public {
    usp_pdb_address start;
    uint32_t name_position; /* in the PDB's global symbols */
    bool is_shared;         /* another has the same address */
} usp_pdb_public;

/* Finds the last public symbol at or before `address` in its section. */
bool usp_pdb_find_public(const usp_pdb *pdb, usp_pdb_address address, usp_pdb_public *found,
                         uint64_t *reach);

#endif
