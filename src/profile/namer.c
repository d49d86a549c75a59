#include "profile/namer.h"

#include "base/sorted.h"
#include "symbol/demangle.h"

#include <inttypes.h>

static const usp_allocator *allocator_of(const usp_namer *namer) {
    return namer->scratch.allocator;
}

usp_status usp_namer_init(usp_namer *namer, usp_profile *profile, usp_code_lists lists,
                          bool with_inlines, usp_error *err) {
    *namer = (usp_namer){.profile = profile,
                         .lists = lists,
                         .scratch.allocator = profile->tree.allocator,
                         .module = USP_NO_OWNER};
    usp_interner_init(&namer->mangled_names, allocator_of(namer));
    usp_symbolizer_options options = {
        .size = sizeof options,
        .flags = USP_SYMBOLIZER_NO_PARAMETERS | USP_SYMBOLIZER_NO_DEMANGLING |
                 (profile->detail == USP_DETAIL_NAMES ? USP_SYMBOLIZER_NO_LINES : 0) |
                 (with_inlines ? 0 : USP_SYMBOLIZER_NO_INLINES),
    };
    return usp_symbolizer_create(lists.context, &options, &namer->symbolizer, err);
}

void usp_namer_deinit(usp_namer *namer) {
    usp_symbolizer_destroy(namer->symbolizer);
    usp_vector_deinit(allocator_of(namer), &namer->module_by_region);
    usp_vector_deinit(allocator_of(namer), &namer->name_by_mangled_name);
    usp_vector_deinit(allocator_of(namer), &namer->frames);
    usp_interner_deinit(&namer->mangled_names);
    usp_arena_deinit(&namer->scratch);
    usp_code_lists_deinit(&namer->lists);
}

static bool append(usp_namer *namer, uint32_t number) {
    return usp_vector_push(allocator_of(namer), &namer->frames, number);
}

/* Of the current module. Its name may be 0. */
static bool append_frame(usp_namer *namer, usp_profile_frame frame) {
    usp_profile *profile = namer->profile;
    frame.owner = namer->module;
    if (frame.name == 0) {
        char name[USP_PATH_SIZE + 32];
        usp_format(name, sizeof name, "%s+0x%" PRIx64,
                   usp_profile_text(profile, profile->modules.items[frame.owner].name),
                   frame.offset);
        if (!usp_profile_add_text(profile, name, &frame.name))
            return false;
    }
    uint32_t number = 0;
    return usp_profile_add_frame(profile, frame, &number) && append(namer, number);
}

static bool demangle_once(usp_namer *namer, const char *mangled, uint32_t *name) {
    size_t known_count = namer->name_by_mangled_name.count;
    uint32_t number = 0;
    if (!usp_vector_reserve(allocator_of(namer), &namer->name_by_mangled_name, known_count + 1) ||
        !usp_interner_add_string(&namer->mangled_names, mangled, &number))
        return false;
    if (number == known_count) {
        usp_arena_clear(&namer->scratch);
        if (!usp_profile_add_text(namer->profile, usp_demangle(mangled, false, &namer->scratch),
                                  name))
            return false;
        namer->name_by_mangled_name.items[namer->name_by_mangled_name.count++] = *name;
    }
    *name = namer->name_by_mangled_name.items[number];
    return true;
}

static bool find_name(usp_namer *namer, const usp_symbol *symbol, uint32_t *name) {
    if (!symbol->function)
        return true;
    if ((symbol->flags & USP_SYMBOL_INLINED) || symbol->function_offset == USP_NO_OFFSET)
        return demangle_once(namer, symbol->function, name);
    if (symbol->function_offset != namer->function_offset &&
        !demangle_once(namer, symbol->function, &namer->function_name))
        return false;
    namer->function_offset = symbol->function_offset;
    *name = namer->function_name;
    return true;
}

static usp_status name_in_module(usp_namer *namer, usp_module *module, uint64_t offset,
                                 usp_error *err) {
    size_t count = 0;
    USP_TRY(usp_symbolizer_lookup(namer->symbolizer, module, offset, &count, err));
    for (size_t i = (size_t)usp_max(count, 1); i-- > 0;) {
        const usp_symbol *symbol = usp_symbolizer_result(namer->symbolizer, i);
        usp_profile_frame frame = {
            .offset = offset,
            .line = symbol ? symbol->line : 0,
            .kind = i + 1 < count ? USP_FRAME_IS_INLINED : USP_FRAME_IS_FUNCTION,
        };
        const char *file =
            symbol && namer->profile->detail != USP_DETAIL_NAMES ? symbol->file : NULL;
        if ((symbol && !find_name(namer, symbol, &frame.name)) ||
            !usp_profile_add_text(namer->profile, file, &frame.file) || !append_frame(namer, frame))
            return usp_fail_memory(err);
    }
    return USP_OK;
}

static usp_status name_from_list(usp_namer *namer, const usp_region *region, uint64_t offset,
                                 usp_error *err) {
    const char *name = NULL;
    USP_TRY(usp_code_lists_find(&namer->lists, region, offset, &name, err));
    if (region->kind == USP_REGION_KERNEL)
        namer->profile->lacks_kernel_names = namer->lists.kernel_names.entries.count == 0;
    usp_profile_frame frame = {.offset = offset, .kind = USP_FRAME_IS_FUNCTION};
    return usp_profile_add_text(namer->profile, name, &frame.name) && append_frame(namer, frame)
               ? USP_OK
               : usp_fail_memory(err);
}

static bool add_module(usp_profile *profile, const usp_region *region, uint32_t *owner) {
    usp_profile_module module = {
        .is_kernel = region->kind == USP_REGION_KERNEL,
        .files = region->kind == USP_REGION_MODULE ? region->of.module : NULL,
    };
    const usp_error *problem = module.files ? usp_module_problem(module.files) : NULL;
    return usp_profile_add_module(profile, usp_region_name(region), module, owner) &&
           (!problem || usp_vector_push(profile->tree.allocator, &profile->problems, problem));
}

static bool enter_region(usp_namer *namer, const usp_region *region, uint32_t number) {
    while (namer->module_by_region.count <= number)
        if (!usp_vector_push(allocator_of(namer), &namer->module_by_region, USP_NO_OWNER))
            return false;
    uint32_t *module = &namer->module_by_region.items[number];
    if (*module == USP_NO_OWNER && !add_module(namer->profile, region, module))
        return false;
    if (*module != namer->module)
        namer->function_offset = USP_NO_OFFSET;
    namer->module = *module;
    return true;
}

static usp_status append_frames(usp_namer *namer, const usp_locations *locations, uint32_t location,
                                usp_error *err) {
    uint64_t offset = 0;
    uint32_t number = usp_locations_resolve(locations, location, &offset);
    const usp_region *region = usp_locations_region(locations, number);
    if (region->kind == USP_REGION_LABELS)
        return append(namer, (uint32_t)offset) ? USP_OK : usp_fail_memory(err);
    if (!enter_region(namer, region, number))
        return usp_fail_memory(err);
    return region->kind == USP_REGION_MODULE ? name_in_module(namer, region->of.module, offset, err)
                                             : name_from_list(namer, region, offset, err);
}

/* Replaces each node's location with where its frames start. Going through them in order names
 * each once, and finds the symbols that it needs still in the cache. */
static usp_status name_nodes(usp_namer *namer, const usp_locations *locations,
                             usp_call_tree *unnamed, uint64_t *order, usp_error *err) {
    usp_call_node *nodes = unnamed->nodes.items;
    size_t count = unnamed->nodes.count;
    for (size_t i = 0; i < count; i++)
        order[i] = (uint64_t)nodes[i].frame << 32 | i;
    if (!usp_sort_by_high_half(unnamed->allocator, order, count))
        return usp_fail_memory(err);
    size_t start = 0;
    namer->frames.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t location = (uint32_t)(order[i] >> 32);
        if (i == 0 || location != order[i - 1] >> 32) {
            start = namer->frames.count;
            if (start >= UINT32_MAX || !append(namer, 0))
                return usp_fail_memory(err);
            USP_TRY(append_frames(namer, locations, location, err));
            namer->frames.items[start] = (uint32_t)(namer->frames.count - start - 1);
        }
        nodes[(uint32_t)order[i]].frame = (uint32_t)start;
    }
    return USP_OK;
}

/* A node's parent comes before it, and so already holds its named node. */
static bool merge(const usp_namer *namer, usp_call_tree *unnamed, usp_call_tree *named) {
    usp_call_node *nodes = unnamed->nodes.items;
    for (uint32_t i = 0; i < unnamed->nodes.count; i++) {
        const uint32_t *frames = &namer->frames.items[nodes[i].frame];
        uint32_t node = nodes[i].parent == USP_NO_NODE ? USP_NO_NODE : nodes[nodes[i].parent].frame;
        for (size_t j = 1; j <= frames[0]; j++)
            if (!usp_call_tree_descend(named, &node, frames[j]))
                return false;
        const uint64_t *values = usp_call_tree_values(unnamed, i);
        if (values && !usp_call_tree_add(named, node, values))
            return false;
        nodes[i].frame = node;
    }
    return true;
}

usp_status usp_namer_add_tree(usp_namer *namer, const usp_locations *locations,
                              usp_call_tree *unnamed, usp_error *err) {
    uint64_t *order = usp_resize(unnamed->allocator, NULL, unnamed->nodes.count, sizeof *order);
    usp_status status =
        order ? name_nodes(namer, locations, unnamed, order, err) : usp_fail_memory(err);
    usp_free(unnamed->allocator, order);
    USP_TRY(status);
    return merge(namer, unnamed, &namer->profile->tree) ? USP_OK : usp_fail_memory(err);
}
