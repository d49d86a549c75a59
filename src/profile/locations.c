#include "profile/locations.h"

_Static_assert(sizeof(usp_region) == 4 + 4 + 8 + 8, "padding would be compared");

enum { PAGE_SIZE_IN_BYTES = 1 << USP_LOCATION_PAGE_BITS };

static const usp_allocator *allocator_of(const usp_locations *locations) {
    return locations->regions.arena.allocator;
}

void usp_locations_init(usp_locations *locations, const usp_allocator *allocator) {
    usp_interner_init(&locations->regions, allocator);
}

void usp_locations_forget_pages(usp_locations *locations) {
    for (size_t i = 0; i < locations->pages_by_offset.count; i++)
        usp_map_deinit(&locations->pages_by_offset.items[i]);
    usp_vector_deinit(allocator_of(locations), &locations->pages);
    memset(locations->recent, 0, sizeof locations->recent);
}

void usp_locations_deinit(usp_locations *locations) {
    usp_locations_forget_pages(locations);
    usp_vector_deinit(allocator_of(locations), &locations->pages_by_offset);
    usp_interner_deinit(&locations->regions);
}

bool usp_locations_in_region(usp_locations *locations, usp_region region, uint64_t offset,
                             uint32_t *location) {
    const usp_allocator *allocator = allocator_of(locations);
    size_t region_count = locations->pages_by_offset.count;
    uint32_t number = 0;
    if (!usp_vector_reserve(allocator, &locations->pages_by_offset, region_count + 1) ||
        !usp_vector_reserve(allocator, &locations->pages, locations->pages.count + 1) ||
        locations->pages.count == USP_MAX_LOCATION_PAGES ||
        !usp_interner_add(&locations->regions, &region, sizeof region, &number))
        return false;
    if (number == region_count)
        locations->pages_by_offset.items[locations->pages_by_offset.count++] =
            (usp_map){.allocator = allocator};

    uint32_t in_page = offset % PAGE_SIZE_IN_BYTES;
    usp_map_value *page =
        usp_map_insert(&locations->pages_by_offset.items[number], offset - in_page);
    if (!page)
        return false;
    if (page->number == 0) {
        locations->pages.items[locations->pages.count++] =
            (usp_location_page){offset - in_page, number};
        page->number = locations->pages.count;
    }
    *location = (uint32_t)(page->number - 1) * PAGE_SIZE_IN_BYTES + in_page;
    return true;
}

bool usp_locations_descend_to_label(usp_locations *locations, usp_call_tree *tree, uint32_t *node,
                                    uint32_t frame) {
    usp_region labels = {.kind = USP_REGION_LABELS, .of.bits = 0};
    uint32_t location = 0;
    return usp_locations_in_region(locations, labels, frame, &location) &&
           usp_call_tree_descend(tree, node, location);
}

uint32_t usp_locations_resolve(const usp_locations *locations, uint32_t location,
                               uint64_t *offset) {
    const usp_location_page *page = &locations->pages.items[location / PAGE_SIZE_IN_BYTES];
    *offset = page->offset + location % PAGE_SIZE_IN_BYTES;
    return page->region;
}

static usp_recent_page *recent_slot(usp_locations *locations, uint64_t address) {
    return &locations->recent[address / PAGE_SIZE_IN_BYTES % USP_RECENT_PAGES];
}

static bool recall(usp_locations *locations, const usp_address_space *space, uint64_t address,
                   uint32_t *location) {
    const usp_recent_page *page = recent_slot(locations, address);
    uint32_t in_page = address % PAGE_SIZE_IN_BYTES;
    *location = page->location + in_page;
    return page->address == address - in_page && page->generation == space->table->generation;
}

/* Only if the whole page lies in the mapping, as a page of its region. */
static void remember(usp_locations *locations, const usp_address_space *space,
                     const usp_mapping *mapping, uint64_t address, uint32_t location) {
    uint32_t in_page = address % PAGE_SIZE_IN_BYTES;
    uint64_t start = address - in_page;
    if (in_page == location % PAGE_SIZE_IN_BYTES && start >= mapping->start &&
        mapping->end - start >= PAGE_SIZE_IN_BYTES && space->table->generation <= UINT32_MAX)
        *recent_slot(locations, address) =
            (usp_recent_page){start, (uint32_t)space->table->generation, location - in_page};
}

static bool in_module(usp_locations *locations, const usp_address_space *space,
                      const usp_mapping *mapping, usp_region region, uint64_t address,
                      uint32_t *location) {
    region.of.module = mapping->module;
    uint64_t offset = address - usp_address_space_load_address(space, mapping);
    if (!usp_locations_in_region(locations, region, offset, location))
        return false;
    remember(locations, space, mapping, address, *location);
    return true;
}

bool usp_locations_in_process(usp_locations *locations, const usp_process *process,
                              uint64_t address, uint32_t *location) {
    if (recall(locations, process->space, address, location))
        return true;
    const usp_mapping *mapping = usp_address_space_mapping_at(process->space, address);
    usp_region region = {.kind = mapping ? USP_REGION_MODULE : USP_REGION_UNKNOWN, .of.bits = 0};
    if (mapping && mapping->module)
        return in_module(locations, process->space, mapping, region, address, location);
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
    usp_region region = {
        .kind = USP_REGION_KERNEL, .start = mapping ? mapping->origin : 0, .of.bits = 0};
    return mapping ? in_module(locations, kernel, mapping, region, address, location)
                   : usp_locations_in_region(locations, region, address, location);
}

const char *usp_region_name(const usp_region *region) {
    if (region->kind == USP_REGION_GENERATED)
        return "[anon]";
    if (region->of.module)
        return usp_module_name(region->of.module);
    return region->kind == USP_REGION_KERNEL ? "[kernel.kallsyms]" : "[unknown]";
}
