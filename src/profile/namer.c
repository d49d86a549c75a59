#include "profile/namer.h"

#include "locate/places.h"
#include "module/context.h"
#include "os/read_all.h"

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
                         .checked_modules.allocator = context->allocator};
    if (!usp_vector_push(context->allocator, &namer->frames, 0)) /* index 0 means "not yet" */
        return usp_fail_memory(err);
    usp_symbolizer_options options = {
        .size = sizeof options,
        .flags = USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_PARAMETERS |
                 (with_inlines ? 0 : USP_SYMBOLIZER_NO_INLINES),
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

static usp_status append_frame(usp_namer *namer, usp_profile *profile, const usp_region *region,
                               uint64_t offset, const char *name, usp_error *err) {
    const char *module = usp_region_name(region);
    char nameless[USP_PATH_SIZE + 32];
    if (!name || !name[0]) {
        usp_format(nameless, sizeof nameless, "%s+0x%" PRIx64, module, offset);
        name = nameless;
    }
    uint32_t frame = 0;
    return usp_profile_add_frame(profile, name, module, &frame) &&
                   usp_vector_push(namer->context->allocator, &namer->frames, frame)
               ? USP_OK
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

static usp_status name_in_module(usp_namer *namer, usp_profile *profile, const usp_region *region,
                                 uint64_t offset, usp_error *err) {
    if (!note_problem(namer, profile, region->of.module))
        return usp_fail_memory(err);
    size_t count = 0;
    USP_TRY(usp_symbolizer_lookup(namer->symbolizer, region->of.module, offset, &count, err));
    if (count == 0)
        return append_frame(namer, profile, region, offset, NULL, err);
    while (count-- > 0)
        USP_TRY(append_frame(namer, profile, region, offset,
                             usp_symbolizer_result(namer->symbolizer, count)->function, err));
    return USP_OK;
}

static usp_status append_frames(usp_namer *namer, usp_profile *profile, const usp_region *region,
                                uint64_t offset, usp_error *err) {
    const char *name = NULL;
    switch (region->kind) {
    case USP_REGION_LABELS:
        return usp_vector_push(namer->context->allocator, &namer->frames, (uint32_t)offset)
                   ? USP_OK
                   : usp_fail_memory(err);
    case USP_REGION_MODULE:
        return name_in_module(namer, profile, region, offset, err);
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
    return append_frame(namer, profile, region, offset, name, err);
}

usp_status usp_namer_frames_of(usp_namer *namer, usp_profile *profile, usp_locations *locations,
                               uint32_t location, const uint32_t **frames, size_t *count,
                               usp_error *err) {
    usp_location_entry *entry = &locations->entries.items[location];
    if (entry->frames == 0) {
        size_t start = namer->frames.count;
        if (start >= UINT32_MAX || !usp_vector_push(namer->context->allocator, &namer->frames, 0))
            return usp_fail_memory(err);
        USP_TRY(append_frames(namer, profile, usp_locations_region(locations, entry->region),
                              entry->offset, err));
        namer->frames.items[start] = (uint32_t)(namer->frames.count - start - 1);
        entry->frames = (uint32_t)start;
    }
    *count = namer->frames.items[entry->frames];
    *frames = &namer->frames.items[entry->frames + 1];
    return USP_OK;
}
