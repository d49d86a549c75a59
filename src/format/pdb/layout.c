#include "format/pdb/layout.h"

#include "format/pe/pe.h"

enum {
    CONTRIBUTION_HEAD_SIZE = 18,
    PUBLIC_ADDRESS_OFFSET = 8,
    PUBLIC_NAME_OFFSET = 14,
};

typedef uint64_t key_fn(const void *table, size_t index);

/* How many items have a key of at most `key`. Lowers `reach` to the distance to the next key. */
static inline size_t count_up_to(const void *table, size_t count, key_fn *key_at, uint64_t key,
                                 uint64_t *reach) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t found = key_at(table, middle);
        if (found <= key) {
            low = middle + 1;
        } else {
            high = middle;
            usp_pdb_limit(reach, found - key);
        }
    }
    return low;
}

static uint64_t omap_key(const void *table, size_t index) {
    return usp_msf_u32(table, index * USP_PDB_OMAP_ENTRY_SIZE, UINT32_MAX);
}

/* Each OMAP entry moves the bytes up to the next entry. A target of 0 means that those bytes have
 * no place in the other layout. */
static bool translate(const usp_msf_stream *omap, uint64_t offset, uint32_t *result,
                      uint64_t *reach) {
    size_t count = count_up_to(omap, omap->size / USP_PDB_OMAP_ENTRY_SIZE, omap_key, offset, reach);
    if (count == 0)
        return false;
    uint64_t target = usp_msf_u32(omap, (count - 1) * USP_PDB_OMAP_ENTRY_SIZE + 4, 0);
    uint64_t moved = target + (offset - omap_key(omap, count - 1));
    *result = (uint32_t)moved;
    return target != 0 && moved <= UINT32_MAX;
}

bool usp_pdb_linked_offset(const usp_pdb *pdb, uint64_t offset, uint32_t *linked, uint64_t *reach) {
    *linked = (uint32_t)offset;
    return offset <= UINT32_MAX &&
           (pdb->placement.image_to_linked.size == 0 ||
            translate(&pdb->placement.image_to_linked, offset, linked, reach));
}

bool usp_pdb_code_address(const usp_pdb *pdb, uint64_t offset, usp_pdb_address *address,
                          uint64_t *reach) {
    uint32_t linked = 0;
    if (!usp_pdb_linked_offset(pdb, offset, &linked, reach))
        return false;
    for (size_t i = 0; i < pdb->placement.linked_sections.count; i++) {
        usp_pdb_section section = pdb->placement.linked_sections.items[i];
        if (linked < section.rva) {
            usp_pdb_limit(reach, section.rva - linked);
        } else if (linked - section.rva < section.size) {
            usp_pdb_limit(reach, section.size - (linked - section.rva));
            *address = usp_pdb_address_of((uint16_t)(i + 1), linked - section.rva);
            return section.is_executable;
        }
    }
    return false;
}

uint64_t usp_pdb_image_offset(const usp_pdb *pdb, usp_pdb_address address) {
    uint64_t index = (address >> 32) - 1;
    if (index >= pdb->placement.linked_sections.count)
        return USP_NO_OFFSET;
    uint64_t linked = (uint64_t)pdb->placement.linked_sections.items[index].rva + (uint32_t)address;
    if (pdb->placement.image_to_linked.size == 0)
        return linked;
    uint32_t offset = 0;
    uint64_t reach = 0;
    return translate(&pdb->placement.linked_to_image, linked, &offset, &reach) ? offset
                                                                               : USP_NO_OFFSET;
}

static inline usp_pdb_contribution contribution_at(const usp_pdb *pdb, size_t index) {
    uint8_t buffer[CONTRIBUTION_HEAD_SIZE];
    usp_cursor c =
        usp_msf_cursor(&pdb->contributions, index * pdb->contribution_size, buffer, sizeof buffer);
    if (c.size < sizeof buffer)
        return (usp_pdb_contribution){.start = UINT64_MAX};
    return (usp_pdb_contribution){
        .start = usp_pdb_address_of(usp_load_le16(c.data), usp_load_le32(c.data + 4)),
        .size = usp_load_le32(c.data + 8),
        .is_code = usp_pe_is_code(usp_load_le32(c.data + 12)),
        .unit = usp_load_le16(c.data + 16)};
}

static inline uint64_t contribution_key(const void *pdb, size_t index) {
    return contribution_at(pdb, index).start;
}

bool usp_pdb_find_contribution(const usp_pdb *pdb, usp_pdb_address address,
                               usp_pdb_contribution *found, uint64_t *reach) {
    size_t count = pdb->contributions.size / pdb->contribution_size;
    count = count_up_to(pdb, count, contribution_key, address, reach);
    /* Empty contributions may follow the one that has the bytes at their address. */
    while (count > 0 && (*found = contribution_at(pdb, count - 1)).size == 0)
        count--;
    if (count == 0 || address - found->start >= found->size)
        return false;
    usp_pdb_limit(reach, found->size - (address - found->start));
    return true;
}

static inline uint64_t public_position(const usp_pdb *pdb, size_t index) {
    return usp_msf_u32(&pdb->public_order, index * sizeof(uint32_t), UINT32_MAX);
}

static inline uint64_t public_key(const void *table, size_t index) {
    const usp_pdb *pdb = table;
    uint8_t buffer[PUBLIC_NAME_OFFSET - PUBLIC_ADDRESS_OFFSET];
    uint64_t position = public_position(pdb, index) + PUBLIC_ADDRESS_OFFSET;
    usp_cursor c = usp_msf_cursor(&pdb->global_symbols, position, buffer, sizeof buffer);
    return c.size == sizeof buffer ? usp_pdb_take_address(&c) : UINT64_MAX;
}

bool usp_pdb_find_public(const usp_pdb *pdb, usp_pdb_address address, usp_pdb_public *found,
                         uint64_t *reach) {
    size_t count = pdb->public_order.size / sizeof(uint32_t);
    count = count_up_to(pdb, count, public_key, address, reach);
    if (count == 0)
        return false;
    found->start = public_key(pdb, count - 1);
    found->name_position = (uint32_t)public_position(pdb, count - 1) + PUBLIC_NAME_OFFSET;
    found->is_shared = count > 1 && public_key(pdb, count - 2) == found->start;
    return found->start >> 32 == address >> 32;
}
