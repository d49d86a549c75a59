#include "output/locations.h"

#include "format/pprof.h"

/* pprof's listing hides the lines before the start line, and an optimised function's first
 * instruction need not be from its first line. */
static void find_start_lines(usp_locations *locations, const usp_profile *profile) {
    for (size_t i = 0; i < profile->functions.count; i++)
        locations->start_lines[i] = profile->functions.items[i].first_line;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const usp_profile_frame *frame = &profile->frames.items[i];
        uint32_t *start_line = &locations->start_lines[frame->function];
        if (frame->line && frame->file == profile->functions.items[frame->function].file)
            *start_line = (uint32_t)usp_min(*start_line, frame->line);
    }
}

/* A profile that has no addresses can have one inlined frame in several functions, so the frame
 * alone does not tell the location. `inlined` is by the location that holds a call, and the call's
 * frame. */
static bool number_nodes(usp_locations *locations, const usp_profile *profile, usp_map *inlined) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const usp_call_node *ours = &profile->tree.nodes.items[node];
        locations->location_of_node[node] = ours->frame + 1;
        locations->caller_of_node[node] = ours->parent;
        if (!usp_shares_callers_location(profile, node))
            continue;
        locations->caller_of_node[node] = locations->caller_of_node[ours->parent];
        usp_map_value *number = usp_map_insert(
            inlined, (uint64_t)locations->location_of_node[ours->parent] << 32 | ours->frame);
        if (!number)
            return false;
        if (number->number == 0)
            number->number = profile->frames.count + inlined->count;
        locations->location_of_node[node] = (uint32_t)number->number;
    }
    locations->limit = 1 + profile->frames.count + inlined->count;
    return true;
}

bool usp_locations_init(usp_locations *locations, const usp_profile *profile) {
    const usp_allocator *allocator = profile->tree.allocator;
    *locations = (usp_locations){
        .allocator = allocator,
        .location_of_node = usp_alloc(allocator, profile->tree.nodes.count, sizeof(uint32_t)),
        .caller_of_node = usp_alloc(allocator, profile->tree.nodes.count, sizeof(uint32_t)),
        .start_lines = usp_alloc(allocator, profile->functions.count, sizeof(uint32_t)),
    };
    if (!locations->location_of_node || !locations->caller_of_node || !locations->start_lines)
        return false;
    find_start_lines(locations, profile);
    usp_map inlined = {.allocator = allocator};
    bool has_memory = number_nodes(locations, profile, &inlined);
    usp_map_deinit(&inlined);
    return has_memory;
}

void usp_locations_deinit(usp_locations *locations) {
    usp_free(locations->allocator, locations->location_of_node);
    usp_free(locations->allocator, locations->caller_of_node);
    usp_free(locations->allocator, locations->start_lines);
}

/* The offsets of generated code are addresses already. */
static uint64_t choose_load_address(const usp_profile_module *module, uint32_t number) {
    if (module->fixed_address || (!module->path && !module->is_kernel))
        return module->fixed_address;
    bool has_addresses = module->highest_offset >= usp_bit(USP_PPROF_MODULE_SPACING_BITS);
    return has_addresses ? 0 : (uint64_t)number << USP_PPROF_MODULE_SPACING_BITS;
}

/* The range is the module's executable code, as the loader would map it. Without a binary, it spans
 * the module's frames, whose offsets count from the start of its file if it has one. */
usp_module_placement usp_place_module(const usp_profile_module *module, uint32_t number) {
    uint64_t load_address = choose_load_address(module, number);
    uint64_t into_page = module->code_file_offset % USP_SMALLEST_PAGE;
    uint64_t start = module->path ? module->code_start - into_page : module->lowest_offset;
    uint64_t end = usp_max(module->code_end, module->highest_offset + 1);
    if (module->is_language)
        end = USP_PPROF_INLINED_LANGUAGE_ADDRESS + 1;
    return (usp_module_placement){load_address, load_address + start, load_address + end,
                                  module->code_file_offset - into_page};
}

uint64_t usp_address_of_frame(const usp_profile *profile, const usp_profile_frame *frame,
                              uint64_t load_address) {
    if (usp_frame_is_in_language(profile, frame))
        return frame->kind == USP_FRAME_IS_INLINED ? USP_PPROF_INLINED_LANGUAGE_ADDRESS : 0;
    return frame->offset + load_address;
}
