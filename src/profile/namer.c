#include "profile/namer.h"

#include "base/sorted.h"
#include "locate/places.h"
#include "module/context.h"
#include "os/read_all.h"
#include "symbol/demangle.h"

#include <inttypes.h>

typedef struct generated_names {
    usp_name_list list;
    uint64_t bytes_read; /* a JIT that still runs appends to its files */
} generated_names;

usp_status usp_namer_init(usp_namer *namer, usp_perf_session *session, bool with_inlines,
                          const char *kallsyms, usp_error *err) {
    usp_context *context = session->processes.mapper.context;
    *namer = (usp_namer){.context = context,
                         .session = session,
                         .kallsyms = kallsyms,
                         .kernel_names.text.allocator = context->allocator,
                         .generated_names.allocator = context->allocator,
                         .checked_modules.allocator = context->allocator,
                         .scratch.allocator = context->allocator};
    usp_interner_init(&namer->mangled_names, context->allocator);
    usp_symbolizer_options options = {
        .size = sizeof options,
        .flags = USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_PARAMETERS |
                 USP_SYMBOLIZER_NO_DEMANGLING | (with_inlines ? 0 : USP_SYMBOLIZER_NO_INLINES),
    };
    return usp_symbolizer_create(context, &options, &namer->symbolizer, err);
}

void usp_namer_deinit(usp_namer *namer) {
    const usp_allocator *allocator = namer->generated_names.allocator;
    size_t position = 0;
    for (usp_map_value *value; (value = usp_map_next(&namer->generated_names, &position));) {
        if (value->pointer)
            usp_name_list_deinit(&((generated_names *)value->pointer)->list);
        usp_free(allocator, value->pointer);
    }
    usp_map_deinit(&namer->generated_names);
    usp_map_deinit(&namer->checked_modules);
    usp_interner_deinit(&namer->mangled_names);
    usp_vector_deinit(allocator, &namer->frame_by_mangled_name);
    usp_arena_deinit(&namer->scratch);
    usp_name_list_deinit(&namer->kernel_names);
    usp_vector_deinit(allocator, &namer->frames);
    usp_symbolizer_destroy(namer->symbolizer);
}

/* The running kernel's list is of use only for a recording of the same kernel. */
static usp_status read_kernel_names(usp_namer *namer, usp_error *err) {
    namer->has_read_kernel_names = true;
    if (!namer->kallsyms && !usp_perf_session_is_this_kernel(namer->session))
        return USP_OK;
    const usp_kernel_layout *kernel = &namer->session->kernel;
    const char *path = namer->kallsyms ? namer->kallsyms : "/proc/kallsyms";
    usp_buffer text = {0};
    usp_status status = usp_read_all(namer->context->allocator, path, &text, err);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", path);
    else if (!usp_name_list_add_kallsyms(&namer->kernel_names, usp_buffer_bytes(&text),
                                         kernel->anchor_name, kernel->anchor_address))
        status = usp_fail_memory(err);
    usp_vector_deinit(namer->context->allocator, &text);
    return namer->kallsyms || status == USP_E_MEMORY ? status : USP_OK;
}

static uint64_t size_of(const char *path) {
    usp_file_stamp stamp;
    return usp_path_stamp(path, &stamp) ? stamp.size : 0;
}

/* A file that cannot be read gives no names. */
static bool read_names(usp_name_list *list, const char *path,
                       bool (*add)(usp_name_list *, usp_bytes)) {
    usp_buffer contents = {0};
    usp_status status = usp_read_all(list->text.allocator, path, &contents, NULL);
    bool has_memory =
        status == USP_OK ? add(list, usp_buffer_bytes(&contents)) : status != USP_E_MEMORY;
    usp_vector_deinit(list->text.allocator, &contents);
    return has_memory;
}

static bool refresh_generated_names(const usp_namer *namer, const usp_region *region,
                                    generated_names *names) {
    const char *sysroot = usp_locator_places(&namer->context->locator)->sysroot;
    char map[USP_PATH_SIZE];
    char dump[USP_PATH_SIZE] = "";
    usp_format(map, sizeof map, "%s/tmp/perf-%" PRIu32 ".map", sysroot, region->pid);
    if (region->of.jit_dump)
        usp_format(dump, sizeof dump, "%s%s", sysroot, region->of.jit_dump);
    uint64_t size = size_of(map) + size_of(dump);
    if (size <= names->bytes_read)
        return true;
    names->bytes_read = size;
    usp_name_list_deinit(&names->list);
    return read_names(&names->list, map, usp_name_list_add_perf_map) &&
           read_names(&names->list, dump, usp_name_list_add_jit_dump);
}

static bool find_generated_name(usp_namer *namer, const usp_region *region, uint64_t address,
                                const char **name) {
    usp_map_value *value = usp_map_insert(&namer->generated_names, region->pid);
    if (value && !value->pointer)
        value->pointer = usp_alloc(namer->context->allocator, 1, sizeof(generated_names));
    generated_names *names = value ? value->pointer : NULL;
    if (!names)
        return false;
    names->list.text.allocator = namer->context->allocator;
    if (!usp_name_list_find(&names->list, address) &&
        !refresh_generated_names(namer, region, names))
        return false;
    *name = usp_name_list_find(&names->list, address);
    return true;
}

/* `name` may be NULL. */
static bool add_frame(const usp_namer *namer, usp_profile *profile, uint64_t offset,
                      const char *name, uint32_t *frame) {
    if (name && name[0])
        return usp_profile_add_frame(profile, name, namer->region_name, frame);
    char nameless[USP_PATH_SIZE + 32];
    usp_format(nameless, sizeof nameless, "%s+0x%" PRIx64, namer->region_name, offset);
    return usp_profile_add_frame(profile, nameless, namer->region_name, frame);
}

static usp_status append(usp_namer *namer, uint32_t frame, usp_error *err) {
    return usp_vector_push(namer->context->allocator, &namer->frames, frame) ? USP_OK
                                                                             : usp_fail_memory(err);
}

/* Each name is demangled once. */
static bool add_mangled(usp_namer *namer, usp_profile *profile, const char *name, uint32_t *frame) {
    uint32_t number = 0;
    if (!usp_vector_reserve(namer->context->allocator, &namer->frame_by_mangled_name,
                            namer->frame_by_mangled_name.count + 1) ||
        !usp_interner_add_string(&namer->mangled_names, name, &number))
        return false;
    if (number < namer->frame_by_mangled_name.count) {
        *frame = namer->frame_by_mangled_name.items[number];
        usp_profile_note_module(profile, *frame, namer->region_name);
        return true;
    }
    usp_arena_clear(&namer->scratch);
    if (!usp_profile_add_frame(profile, usp_demangle(name, false, &namer->scratch),
                               namer->region_name, frame))
        return false;
    namer->frame_by_mangled_name.items[namer->frame_by_mangled_name.count++] = *frame;
    return true;
}

static bool add_symbol(usp_namer *namer, usp_profile *profile, uint64_t offset,
                       const usp_symbol *symbol, uint32_t *frame) {
    if (!symbol || !symbol->function || !symbol->function[0])
        return add_frame(namer, profile, offset, NULL, frame);
    if ((symbol->flags & USP_SYMBOL_INLINED) || symbol->function_offset == USP_NO_OFFSET)
        return add_mangled(namer, profile, symbol->function, frame);
    if (symbol->function_offset != namer->function_offset &&
        !add_mangled(namer, profile, symbol->function, &namer->function_frame))
        return false;
    namer->function_offset = symbol->function_offset;
    *frame = namer->function_frame;
    return true;
}

static usp_status name_in_module(usp_namer *namer, usp_profile *profile, uint64_t offset,
                                 usp_error *err) {
    size_t count = 0;
    USP_TRY(
        usp_symbolizer_lookup(namer->symbolizer, namer->region->of.module, offset, &count, err));
    for (size_t i = (size_t)usp_max(count, 1); i-- > 0;) {
        uint32_t frame = 0;
        if (!add_symbol(namer, profile, offset, usp_symbolizer_result(namer->symbolizer, i),
                        &frame))
            return usp_fail_memory(err);
        USP_TRY(append(namer, frame, err));
    }
    return USP_OK;
}

static usp_status append_frames(usp_namer *namer, usp_profile *profile, uint64_t offset,
                                usp_error *err) {
    const usp_region *region = namer->region;
    const char *name = NULL;
    switch (region->kind) {
    case USP_REGION_LABELS:
        return append(namer, (uint32_t)offset, err);
    case USP_REGION_MODULE:
        return name_in_module(namer, profile, offset, err);
    case USP_REGION_GENERATED:
        if (!find_generated_name(namer, region, region->start + offset, &name))
            return usp_fail_memory(err);
        break;
    case USP_REGION_KERNEL:
        if (!namer->has_read_kernel_names)
            USP_TRY(read_kernel_names(namer, err));
        profile->lacks_kernel_names = namer->kernel_names.entries.count == 0;
        name = usp_name_list_find(&namer->kernel_names, region->start + offset);
        break;
    default:
        break;
    }
    uint32_t frame = 0;
    return add_frame(namer, profile, offset, name, &frame) ? append(namer, frame, err)
                                                           : usp_fail_memory(err);
}

static bool note_problem(usp_namer *namer, usp_profile *profile, usp_module *module) {
    usp_map_value *checked = usp_map_insert(&namer->checked_modules, (uintptr_t)module);
    if (!checked || checked->number)
        return checked != NULL;
    checked->number = 1;
    const usp_error *problem = usp_module_problem(module);
    return !problem || usp_vector_push(namer->context->allocator, &profile->problems, problem);
}

static bool enter_region(usp_namer *namer, usp_profile *profile, const usp_region *region) {
    if (region == namer->region)
        return true;
    namer->region = region;
    namer->region_name = usp_region_name(region);
    namer->function_offset = USP_NO_OFFSET;
    return region->kind != USP_REGION_MODULE || note_problem(namer, profile, region->of.module);
}

/* Appends a count, then that many frames. */
static usp_status name_location(usp_namer *namer, usp_profile *profile,
                                const usp_locations *locations, uint32_t location, usp_error *err) {
    uint64_t offset = 0;
    uint32_t region = usp_locations_resolve(locations, location, &offset);
    size_t start = namer->frames.count;
    if (start >= UINT32_MAX ||
        !enter_region(namer, profile, usp_locations_region(locations, region)))
        return usp_fail_memory(err);
    USP_TRY(append(namer, 0, err));
    USP_TRY(append_frames(namer, profile, offset, err));
    namer->frames.items[start] = (uint32_t)(namer->frames.count - start - 1);
    return USP_OK;
}

/* Replaces each node's location with where its frames start. Going through them in order names
 * each once, and finds the symbols that it needs still in the cache. */
static usp_status name_nodes(usp_namer *namer, usp_profile *profile, const usp_locations *locations,
                             usp_call_tree *unnamed, uint64_t *order, usp_error *err) {
    usp_call_node *nodes = unnamed->nodes.items;
    size_t count = unnamed->nodes.count;
    for (size_t i = 0; i < count; i++)
        order[i] = (uint64_t)nodes[i].frame << 32 | i;
    if (!usp_sort_by_high_half(unnamed->allocator, order, count))
        return usp_fail_memory(err);
    uint32_t start = 0;
    namer->frames.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t location = (uint32_t)(order[i] >> 32);
        if (i == 0 || location != order[i - 1] >> 32) {
            start = (uint32_t)namer->frames.count;
            USP_TRY(name_location(namer, profile, locations, location, err));
        }
        nodes[(uint32_t)order[i]].frame = start;
    }
    return USP_OK;
}

/* A node's parent comes before it, so each node's `frame` can in turn hold its named node. */
static bool merge(const usp_namer *namer, usp_call_tree *unnamed, usp_call_tree *named) {
    usp_call_node *nodes = unnamed->nodes.items;
    for (size_t i = 0; i < unnamed->nodes.count; i++) {
        const uint32_t *frames = &namer->frames.items[nodes[i].frame];
        uint32_t node = nodes[i].parent == USP_NO_NODE ? USP_NO_NODE : nodes[nodes[i].parent].frame;
        for (size_t j = 1; j <= frames[0]; j++)
            if (!usp_call_tree_descend(named, &node, frames[j]))
                return false;
        usp_call_tree_count(named, node, nodes[i].samples);
        nodes[i].frame = node;
    }
    return true;
}

usp_status usp_namer_add_tree(usp_namer *namer, usp_profile *profile,
                              const usp_locations *locations, usp_call_tree *unnamed,
                              usp_error *err) {
    uint64_t *order = usp_resize(unnamed->allocator, NULL, unnamed->nodes.count, sizeof *order);
    usp_status status =
        order ? name_nodes(namer, profile, locations, unnamed, order, err) : usp_fail_memory(err);
    usp_free(unnamed->allocator, order);
    USP_TRY(status);
    return merge(namer, unnamed, &profile->tree) ? USP_OK : usp_fail_memory(err);
}
