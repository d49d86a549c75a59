#include "stack/builder.h"

/* Addresses this close together share a slot among the recent mappings. */
enum { NEIGHBOURHOOD_BITS = 19 };

void usp_stack_builder_deinit(usp_stack_builder *builder) {
    usp_vector_deinit(builder->allocator, &builder->entries);
    usp_vector_deinit(builder->allocator, &builder->addresses);
}

static usp_entry find_entry(usp_recent_mapping *recent, const usp_address_space *space,
                            usp_jit *jit, const usp_frame *frame) {
    usp_entry entry = usp_entry_of_frame(space, jit, frame);
    if (entry.kind == USP_OWNER_MODULE) {
        uint64_t address = usp_frame_lookup_address(frame);
        const usp_mapping *mapping = usp_address_space_mapping_at(space, address);
        *recent = (usp_recent_mapping){space->table->generation, mapping->start,
                                       mapping->end - mapping->start, address - entry.place,
                                       mapping->module};
    }
    return entry;
}

/* An address that was in no mapping can be mapped without a new generation, so its entry is never
 * reused. Nor is a JIT's: a new JIT may have taken the memory of one that was released. */
static size_t count_unchanged(const usp_stack_builder *builder, const usp_frame *frames,
                              size_t count) {
    size_t limit = (size_t)usp_min(builder->addresses.count, count);
    size_t depth = 0;
    for (; depth < limit; depth++) {
        const usp_frame *frame = &frames[count - 1 - depth];
        const usp_entry *entry = &builder->entries.items[depth];
        if (builder->addresses.items[depth] != usp_frame_lookup_address(frame) ||
            entry->method != frame->method || entry->kind != USP_OWNER_MODULE)
            break;
    }
    return depth;
}

/* Gives what usp_entry_of_frame gives, without a search where a neighbour was seen lately. */
static void add_entries(usp_stack_builder *builder, const usp_address_space *space, usp_jit *jit,
                        const usp_frame *frames, size_t count) {
    uint64_t generation = builder->generation;
    uint64_t *addresses = builder->addresses.items;
    usp_entry *entries = builder->entries.items;
    for (size_t depth = builder->unchanged_count; depth < count; depth++) {
        const usp_frame *frame = &frames[count - 1 - depth];
        uint64_t address = usp_frame_lookup_address(frame);
        usp_recent_mapping *recent =
            &builder->recent[(address >> NEIGHBOURHOOD_BITS) % USP_RECENT_MAPPINGS];
        addresses[depth] = address;
        if (recent->generation == generation && address - recent->start < recent->size)
            entries[depth] = (usp_entry){
                {recent->module}, address - recent->load_address, USP_OWNER_MODULE, frame->method};
        else
            entries[depth] = find_entry(recent, space, jit, frame);
    }
}

bool usp_stack_builder_start(usp_stack_builder *builder, const usp_address_space *space,
                             usp_jit *jit, const usp_frame *frames, size_t count) {
    if (!usp_vector_reserve(builder->allocator, &builder->entries, count) ||
        !usp_vector_reserve(builder->allocator, &builder->addresses, count))
        return false;
    bool is_same_code = builder->generation == space->table->generation;
    builder->unchanged_count = is_same_code ? count_unchanged(builder, frames, count) : 0;
    builder->generation = space->table->generation;
    add_entries(builder, space, jit, frames, count);
    builder->entries.count = builder->addresses.count = count;
    return true;
}

bool usp_stack_builder_replace(usp_stack_builder *builder, const usp_entry *entries, size_t count) {
    builder->entries.count = builder->addresses.count = builder->unchanged_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!usp_stack_builder_push(builder, entries[i]))
            return false;
    return true;
}
