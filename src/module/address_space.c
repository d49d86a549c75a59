#include "module/address_space.h"

#include "module/context.h"

enum {
    LEAST_ADDRESS_BITS = 47,
    MAX_RIVALS = 8, /* executable segments in one mapping; each is weighed against all segments */
};

static uint64_t new_generation(void) {
    static atomic_uint_fast64_t last;
    return atomic_fetch_add(&last, 1) + 1;
}

static usp_mapping_table *create_table(const usp_allocator *allocator) {
    usp_mapping_table *table = usp_alloc(allocator, 1, sizeof *table);
    if (table) {
        atomic_init(&table->references, 1);
        table->generation = new_generation();
    }
    return table;
}

static void release_table(const usp_allocator *allocator, usp_mapping_table *table) {
    if (atomic_fetch_sub(&table->references, 1) != 1)
        return;
    usp_mapping_list_deinit(allocator, &table->mappings);
    usp_free(allocator, table);
}

usp_status usp_address_space_create(usp_context *context, usp_os os, usp_address_space **space,
                                    usp_error *err) {
    *space = usp_alloc(context->allocator, 1, sizeof **space);
    usp_mapping_table *table = *space ? create_table(context->allocator) : NULL;
    if (!table) {
        usp_free(context->allocator, *space);
        *space = NULL;
        return usp_fail_memory(err);
    }
    **space = (usp_address_space){.allocator = context->allocator, .os = os, .table = table};
    return USP_OK;
}

usp_status usp_address_space_clone(const usp_address_space *original, usp_address_space **space,
                                   usp_error *err) {
    *space = usp_alloc(original->allocator, 1, sizeof **space);
    if (!*space)
        return usp_fail_memory(err);
    **space = *original;
    atomic_fetch_add(&original->table->references, 1);
    return USP_OK;
}

void usp_address_space_destroy(usp_address_space *space) {
    if (!space)
        return;
    release_table(space->allocator, space->table);
    usp_free(space->allocator, space);
}

/* The copy has its own generation: two clones may map different code at one new address. */
static bool unshare(usp_address_space *space) {
    usp_mapping_table *shared = space->table;
    if (atomic_load(&shared->references) == 1)
        return true;
    usp_mapping_table *own = create_table(space->allocator);
    if (!own || !usp_mapping_list_copy(space->allocator, &shared->mappings, &own->mappings)) {
        usp_free(space->allocator, own);
        return false;
    }
    space->table = own;
    release_table(space->allocator, shared);
    return true;
}

static bool means_the_same(const usp_mapping *a, const usp_mapping *b) {
    return a->module == b->module &&
           (!a->module || (a->origin == b->origin && a->is_by_file_offset == b->is_by_file_offset));
}

/* Whether a mapped address of [start, end) would mean something else as part of `added`. */
static bool changes_meaning(const usp_mapping_list *list, uint64_t start, uint64_t end,
                            const usp_mapping *added) {
    for (const usp_mapping *old = usp_mapping_list_from(list, start); old && old->start < end;
         old = usp_mapping_list_from(list, old->end))
        if (!added || !means_the_same(old, added))
            return true;
    return false;
}

/* Puts `added`, which may be NULL, in the place of all that lies in the range. */
static usp_status replace(usp_address_space *space, uint64_t start, uint64_t size,
                          const usp_mapping *added, usp_error *err) {
    uint64_t end = start + size;
    if (end <= start)
        return usp_fail(err, USP_E_ARG, "a mapping is empty or wraps around");
    bool is_new_generation = changes_meaning(&space->table->mappings, start, end, added);
    if (!added && !is_new_generation)
        return USP_OK;
    if (!unshare(space) ||
        !usp_mapping_list_replace(space->allocator, &space->table->mappings, start, end, added))
        return usp_fail_memory(err);
    if (is_new_generation)
        space->table->generation = new_generation();
    return USP_OK;
}

usp_status usp_address_space_add_image(usp_address_space *space, usp_module *module,
                                       uint64_t load_address, uint64_t size, usp_error *err) {
    usp_mapping mapping = {load_address, load_address + size, module, load_address, false};
    return replace(space, load_address, size, &mapping, err);
}

usp_status usp_address_space_add_mapping(usp_address_space *space, usp_module *module,
                                         uint64_t address, uint64_t size, uint64_t file_offset,
                                         usp_error *err) {
    /* A library in an archive counts from its own start: the file that is found may be a copy. */
    file_offset -= module ? usp_module_archive_offset(module) : 0;
    usp_mapping mapping = {address, address + size, module, address - file_offset, true};
    return replace(space, address, size, &mapping, err);
}

usp_status usp_address_space_remove(usp_address_space *space, uint64_t address, uint64_t size,
                                    usp_error *err) {
    return replace(space, address, size, NULL, err);
}

const usp_mapping *usp_address_space_mapping_at(const usp_address_space *space, uint64_t address) {
    return usp_mapping_list_at(&space->table->mappings, address);
}

const usp_mapping *usp_address_space_next_mapping(const usp_address_space *space,
                                                  const usp_mapping *previous) {
    return usp_mapping_list_from(&space->table->mappings, previous ? previous->end : 0);
}

static uint64_t offset_in_file(const usp_binary *binary, const usp_segment *segment) {
    return binary->image_offset + segment->file_offset;
}

static bool maps_part_of(const usp_mapping *mapping, const usp_binary *binary,
                         const usp_segment *segment) {
    uint64_t start = offset_in_file(binary, segment);
    return start < mapping->end - mapping->origin &&
           start + segment->bytes.size > mapping->start - mapping->origin;
}

/* The load address, if `mapping` is a mapping of `segment`. */
static uint64_t load_address_by(const usp_mapping *mapping, const usp_binary *binary,
                                const usp_segment *segment) {
    return mapping->origin + offset_in_file(binary, segment) -
           (segment->address - binary->link_base);
}

/* How many of the binary's executable segments are mapped where this load address puts them. */
static size_t count_fitting(const usp_address_space *space, const usp_module *module,
                            const usp_binary *binary, uint64_t load_address) {
    size_t count = 0;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        const usp_mapping *there = usp_address_space_mapping_at(
            space, load_address + segment->address - binary->link_base);
        count += segment->is_executable && there && there->module == module &&
                 load_address_by(there, binary, segment) == load_address;
    }
    return count;
}

/* Segments can share a page of the file, so a mapping may hold parts of several. An executable one
 * is the likeliest, and among those the one that fits the module's other mappings. */
uint64_t usp_address_space_load_address(const usp_address_space *space,
                                        const usp_mapping *mapping) {
    const usp_binary *binary =
        mapping->is_by_file_offset ? usp_module_file(mapping->module, USP_ROLE_CODE) : NULL;
    if (!binary)
        return mapping->origin;
    const usp_segment *best = NULL;
    uint64_t best_address = mapping->origin;
    for (size_t i = 0, rivals = 0; i < binary->segments.count && rivals < MAX_RIVALS; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        uint64_t address = load_address_by(mapping, binary, segment);
        if (!maps_part_of(mapping, binary, segment) || (best && !segment->is_executable))
            continue;
        rivals += segment->is_executable;
        if (!best || !best->is_executable ||
            count_fitting(space, mapping->module, binary, address) >
                count_fitting(space, mapping->module, binary, best_address)) {
            best = segment;
            best_address = address;
        }
    }
    return best_address;
}

usp_module *usp_address_space_find(const usp_address_space *space, uint64_t address,
                                   uint64_t *offset) {
    const usp_mapping *mapping = usp_address_space_mapping_at(space, address);
    usp_module *module = mapping ? mapping->module : NULL;
    if (offset)
        *offset = module ? address - usp_address_space_load_address(space, mapping) : 0;
    return module;
}

void usp_address_space_set_pointer_auth_mask(usp_address_space *space, uint64_t mask) {
    space->has_pointer_auth_mask = true;
    space->pointer_auth_mask = mask;
}

uint64_t usp_address_space_pointer_auth_mask(const usp_address_space *space) {
    if (space->has_pointer_auth_mask)
        return space->pointer_auth_mask;
    const usp_mapping *last = usp_mapping_list_last(&space->table->mappings);
    uint64_t highest = last ? last->end - 1 : 0;
    uint64_t mask = UINT64_MAX << LEAST_ADDRESS_BITS;
    while (highest & mask)
        mask <<= 1;
    return mask;
}
