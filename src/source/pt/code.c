#include "source/pt/code.h"

#include "machine/x86_encoding.h"

enum {
    MAX_INSTRUCTIONS = UINT8_MAX - 1,
    WHOLE = UINT8_MAX, /* in place of the count of a block that is cut */
};

typedef struct module_blocks {
    usp_module *module; /* a reference, since blocks outlast the processes that ran them */
    usp_map blocks;
} module_blocks;

void usp_pt_code_init(usp_pt_code *code, const usp_allocator *allocator, usp_pt_place_fn *place) {
    code->place = place;
    code->arena.allocator = code->modules.allocator = allocator;
}

void usp_pt_code_deinit(usp_pt_code *code) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&code->modules, &position));) {
        module_blocks *known = value->pointer;
        if (known) {
            usp_map_deinit(&known->blocks);
            usp_module_release(known->module);
        }
    }
    usp_map_deinit(&code->modules);
    usp_arena_deinit(&code->arena);
}

static usp_pt_exit exit_of_plain(const usp_x86_fields *f) {
    static const usp_pt_exit by_extension[8] = {[2] = USP_PT_CALLS_INDIRECTLY,
                                                [3] = USP_PT_GOES_FAR,
                                                [4] = USP_PT_JUMPS_INDIRECTLY,
                                                [5] = USP_PT_GOES_FAR};
    if (f->opcode >> 4 == 0x7 || (f->opcode >= 0xe0 && f->opcode <= 0xe3)) /* Jcc, LOOP, JCXZ */
        return USP_PT_BRANCHES;
    switch (f->opcode) {
    case 0xe8: /* a call of the next instruction only fetches the pc, and the CPU knows that too */
        return f->immediate ? USP_PT_CALLS : USP_PT_GOES_ON;
    case 0xe9:
    case 0xeb:
        return USP_PT_JUMPS;
    case 0xc2:
    case 0xc3:
        return USP_PT_RETURNS;
    case 0xff:
        return by_extension[f->reg & 7];
    case 0x9a: /* far CALL */
    case 0xea: /* far JMP */
    case 0xca: /* far RET */
    case 0xcb:
    case 0xcc: /* INT */
    case 0xcd:
    case 0xf1:
    case 0xcf: /* IRET */
        return USP_PT_GOES_FAR;
    default:
        return USP_PT_GOES_ON;
    }
}

static usp_pt_exit exit_of(const usp_x86_fields *f) {
    if (f->is_vector || f->map > USP_X86_MAP_0F)
        return USP_PT_GOES_ON;
    if (f->map == USP_X86_MAP_PLAIN)
        return exit_of_plain(f);
    if (f->opcode == 0x05 || f->opcode == 0x34) /* SYSCALL, SYSENTER */
        return USP_PT_GOES_FAR;
    return f->opcode >> 4 == 0x8 ? USP_PT_BRANCHES : USP_PT_GOES_ON;
}

static void decode(usp_bytes bytes, usp_pt_block *block, uint8_t sizes[MAX_INSTRUCTIONS]) {
    while (block->exit == USP_PT_GOES_ON && block->instruction_count < MAX_INSTRUCTIONS) {
        uint8_t padded[USP_X86_LOOKAHEAD] = {0};
        usp_bytes next = usp_bytes_clip(bytes, block->size, USP_X86_MAX_SIZE);
        usp_x86_fields fields;
        if (next.size == 0)
            return;
        memcpy(padded, next.data, next.size);
        if (!usp_x86_split(padded, block->is_64_bit, &fields) || fields.size > next.size)
            return;
        sizes[block->instruction_count++] = fields.size;
        block->size += fields.size;
        block->exit = (uint8_t)exit_of(&fields);
        block->distance = (int32_t)fields.immediate;
    }
}

/* The block's slot in its module's map, whose pointer is NULL until the block is kept. NULL when
 * memory runs out. */
static usp_map_value *place_of(usp_pt_code *code, const usp_pt_block *block, uint8_t count) {
    usp_map_value *value = usp_map_insert(&code->modules, (uintptr_t)block->module);
    if (value && !value->pointer) {
        module_blocks added = {block->module, {.allocator = code->arena.allocator}};
        value->pointer = usp_arena_copy(&code->arena, &added, sizeof added);
        if (value->pointer)
            usp_module_retain(block->module);
    }
    module_blocks *known = value ? value->pointer : NULL;
    uint64_t key = (block->offset << 1 | block->is_64_bit) << 8 | count;
    return known ? usp_map_insert(&known->blocks, key) : NULL;
}

static const usp_pt_block *keep(usp_pt_code *code, usp_map_value *place, usp_pt_block block) {
    block.number = code->block_count++;
    place->pointer = usp_arena_copy(&code->arena, &block, sizeof block);
    return place->pointer;
}

static const usp_pt_block *find_in_module(usp_pt_code *code, usp_pt_block block, usp_pt_gap *why) {
    const usp_binary *binary = usp_module_file(block.module, USP_ROLE_CODE);
    *why = binary ? USP_PT_NO_GAP : USP_PT_GAP_NO_BINARY;
    usp_map_value *place = binary ? place_of(code, &block, WHOLE) : NULL;
    if (!place || place->pointer)
        return place ? place->pointer : NULL;
    uint8_t sizes[MAX_INSTRUCTIONS];
    decode(usp_binary_bytes_at(binary, binary->link_base + block.offset), &block, sizes);
    if (block.instruction_count == 0) {
        *why = USP_PT_GAP_UNKNOWN_INSTRUCTION;
        return NULL;
    }
    code->place(&block);
    block.sizes = usp_arena_copy(&code->arena, sizes, block.instruction_count);
    return block.sizes ? keep(code, place, block) : NULL;
}

const usp_pt_block *usp_pt_code_search(usp_pt_code *code, const usp_address_space *space,
                                       uint64_t address, bool is_64_bit, usp_pt_gap *why) {
    const usp_mapping *mapping = usp_address_space_mapping_at(space, address);
    if (!mapping || !mapping->module) {
        *why = mapping ? USP_PT_GAP_GENERATED_CODE : USP_PT_GAP_NO_MAPPING;
        return NULL;
    }
    usp_pt_block wanted = {.module = mapping->module,
                           .offset = address - usp_address_space_load_address(space, mapping),
                           .is_64_bit = is_64_bit};
    const usp_pt_block *block = find_in_module(code, wanted, why);
    if (block)
        *usp_pt_code_slot(code, address) = (usp_pt_recent_block){
            address,  space->table->generation, block, block->distance, block->size, block->exit,
            is_64_bit};
    return block;
}

const usp_pt_block *usp_pt_code_cut(usp_pt_code *code, const usp_pt_block *whole, uint64_t size,
                                    usp_pt_gap *why) {
    usp_pt_block part = *whole;
    part.exit = USP_PT_GOES_ON;
    part.size = part.instruction_count = 0;
    while (part.size < size)
        part.size += whole->sizes[part.instruction_count++];
    *why = part.size == size ? USP_PT_NO_GAP : USP_PT_GAP_DAMAGE;
    usp_map_value *place = *why ? NULL : place_of(code, whole, part.instruction_count);
    if (!place || place->pointer)
        return place ? place->pointer : NULL;
    return keep(code, place, part);
}
