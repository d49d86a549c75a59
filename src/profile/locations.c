#include "profile/locations.h"

_Static_assert(sizeof(usp_region) == 4 + 4 + 8 + 8, "padding would be compared");

static const usp_allocator *allocator_of(const usp_locations *locations) {
    return locations->regions.arena.allocator;
}

void usp_locations_init(usp_locations *locations, const usp_allocator *allocator) {
    usp_interner_init(&locations->regions, allocator);
}

void usp_locations_deinit(usp_locations *locations) {
    for (size_t i = 0; i < locations->by_offset.count; i++)
        usp_map_deinit(&locations->by_offset.items[i]);
    usp_vector_deinit(allocator_of(locations), &locations->by_offset);
    usp_vector_deinit(allocator_of(locations), &locations->entries);
    usp_interner_deinit(&locations->regions);
}

bool usp_locations_in_region(usp_locations *locations, usp_region region, uint64_t offset,
                             uint32_t *location) {
    const usp_allocator *allocator = allocator_of(locations);
    uint32_t index = 0;
    if (!usp_vector_reserve(allocator, &locations->by_offset, locations->by_offset.count + 1) ||
        !usp_vector_reserve(allocator, &locations->entries, locations->entries.count + 1) ||
        locations->entries.count == UINT32_MAX ||
        !usp_interner_add(&locations->regions, &region, sizeof region, &index))
        return false;
    if (index == locations->by_offset.count)
        locations->by_offset.items[locations->by_offset.count++] =
            (usp_map){.allocator = allocator};

    usp_map_value *known = usp_map_insert(&locations->by_offset.items[index], offset);
    if (!known)
        return false;
    if (known->number == 0) {
        locations->entries.items[locations->entries.count++] =
            (usp_location_entry){offset, index, 0};
        known->number = locations->entries.count;
    }
    *location = (uint32_t)known->number - 1;
    return true;
}

static struct usp_recent_location *recent_slot(usp_locations *locations, uint64_t address) {
    return &locations->recent[address * 0x9e3779b97f4a7c15 >> (64 - USP_RECENT_LOCATION_BITS)];
}

/* What the recent ones are filed under; 0 once generations no longer fit. */
static uint32_t short_generation(const usp_address_space *space) {
    return space->table->generation <= UINT32_MAX ? (uint32_t)space->table->generation : 0;
}

static bool recall(usp_locations *locations, const usp_address_space *space, uint64_t address,
                   uint32_t *location) {
    const struct usp_recent_location *slot = recent_slot(locations, address);
    *location = slot->location;
    return slot->address == address && slot->generation == space->table->generation;
}

static bool add_and_remember(usp_locations *locations, const usp_address_space *space,
                             uint64_t address, usp_region region, uint64_t offset,
                             uint32_t *location) {
    if (!usp_locations_in_region(locations, region, offset, location))
        return false;
    *recent_slot(locations, address) =
        (struct usp_recent_location){address, short_generation(space), *location};
    return true;
}

bool usp_locations_in_process(usp_locations *locations, const usp_process *process,
                              uint64_t address, uint32_t *location) {
    const usp_address_space *space = process->space;
    if (recall(locations, space, address, location))
        return true;
    const usp_mapping *mapping = usp_address_space_mapping_at(space, address);
    usp_region region = {.kind = USP_REGION_UNKNOWN, .of.bits = 0};
    if (mapping && mapping->module) {
        region.kind = USP_REGION_MODULE;
        region.of.module = mapping->module;
        uint64_t offset = address - usp_address_space_load_address(space, mapping);
        return add_and_remember(locations, space, address, region, offset, location);
    }
    /* Not remembered: a fork shares the generation, but not the names of generated code. */
    if (mapping) {
        region.kind = USP_REGION_GENERATED;
        region.pid = process->pid;
        region.start = mapping->start;
        region.of.jit_dump = process->jit_dump;
    }
    return usp_locations_in_region(locations, region, address - region.start, location);
}

bool usp_locations_in_kernel(usp_locations *locations, const usp_address_space *kernel,
                             uint64_t address, uint32_t *location) {
    if (recall(locations, kernel, address, location))
        return true;
    const usp_mapping *mapping = usp_address_space_mapping_at(kernel, address);
    usp_region region = {.kind = USP_REGION_KERNEL, .of.bits = 0};
    if (mapping) {
        region.start = mapping->origin;
        region.of.module = mapping->module;
    }
    return add_and_remember(locations, kernel, address, region, address - region.start, location);
}

const char *usp_region_name(const usp_region *region) {
    if (region->kind == USP_REGION_GENERATED)
        return "[anon]";
    if (region->of.module)
        return usp_module_name(region->of.module);
    return region->kind == USP_REGION_KERNEL ? "[kernel.kallsyms]" : "[unknown]";
}
