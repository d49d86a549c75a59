/* The code that a trace ran through, as blocks: runs of x86 instructions of which only the last may
 * branch. A block belongs to its module, so it is decoded once for all processes. Not
 * thread-safe. */
#ifndef USP_SOURCE_PT_CODE_H
#define USP_SOURCE_PT_CODE_H

#include "base/arena.h"
#include "base/map.h"
#include "module/address_space.h"
#include "source/pt/gap.h"

/* What a block's last instruction does. */
typedef enum usp_pt_exit {
    USP_PT_GOES_ON,
    USP_PT_BRANCHES, /* on a condition */
    USP_PT_JUMPS,
    USP_PT_CALLS,
    USP_PT_JUMPS_INDIRECTLY,
    USP_PT_CALLS_INDIRECTLY,
    USP_PT_RETURNS,
    USP_PT_GOES_FAR, /* as a system call does */
} usp_pt_exit;

typedef struct usp_pt_block {
    uint32_t number;  /* unique */
    int32_t distance; /* from its end to a direct branch's target */
    uint16_t size;
    uint8_t instruction_count;
    uint8_t exit;
    bool is_64_bit;
    bool is_entry; /* of a function */
    usp_module *module;
    uint64_t offset;
    uint64_t function;    /* the offset of its function's start, or USP_NO_OFFSET */
    const uint8_t *sizes; /* of its instructions */
} usp_pt_block;

/* Sets a block's `function` and `is_entry`. */
typedef void usp_pt_place_fn(usp_pt_block *block);

enum { USP_PT_RECENT_BLOCKS = 1 << 14 };

/* An entry of the cache of blocks. It repeats the fields that the flow needs, which saves a load
 * that the next step would have to wait for. */
typedef struct usp_pt_recent_block {
    uint64_t address, generation;
    const usp_pt_block *block;
    int32_t distance;
    uint16_t size;
    uint8_t exit;
    bool is_64_bit;
} usp_pt_recent_block;

typedef struct usp_pt_code {
    usp_pt_place_fn *place;
    usp_arena arena;
    usp_map modules; /* for each module, a map of its blocks */
    uint32_t block_count;
    usp_pt_recent_block recent[USP_PT_RECENT_BLOCKS];
} usp_pt_code;

/* `code` is zeroed. */
void usp_pt_code_init(usp_pt_code *code, const usp_allocator *allocator, usp_pt_place_fn *place);
void usp_pt_code_deinit(usp_pt_code *code);

static inline usp_pt_recent_block *usp_pt_code_slot(usp_pt_code *code, uint64_t address) {
    return &code->recent[(address ^ address / USP_PT_RECENT_BLOCKS) % USP_PT_RECENT_BLOCKS];
}

/* NULL unless the block at `address` was found lately in an address space of this generation. */
static inline const usp_pt_recent_block *usp_pt_code_recall(usp_pt_code *code, uint64_t generation,
                                                            uint64_t address, bool is_64_bit) {
    const usp_pt_recent_block *slot = usp_pt_code_slot(code, address);
    bool is_same =
        slot->address == address && slot->generation == generation && slot->is_64_bit == is_64_bit;
    return is_same ? slot : NULL;
}

/* The slow path of usp_pt_code_find. */
const usp_pt_block *usp_pt_code_search(usp_pt_code *code, const usp_address_space *space,
                                       uint64_t address, bool is_64_bit, usp_pt_gap *why);

/* Blocks last as long as `code`. On NULL, `why` gives the reason, and USP_PT_NO_GAP means that
 * memory ran out. */
static inline const usp_pt_block *usp_pt_code_find(usp_pt_code *code,
                                                   const usp_address_space *space, uint64_t address,
                                                   bool is_64_bit, usp_pt_gap *why) {
    const usp_pt_recent_block *recent =
        usp_pt_code_recall(code, space->table->generation, address, is_64_bit);
    return recent ? recent->block : usp_pt_code_search(code, space, address, is_64_bit, why);
}

/* Gives a block of the first `size` bytes of `whole`, or fails as usp_pt_code_find does. `size` may
 * be 0, and is less than the size of `whole`. */
const usp_pt_block *usp_pt_code_cut(usp_pt_code *code, const usp_pt_block *whole, uint64_t size,
                                    usp_pt_gap *why);

#endif
