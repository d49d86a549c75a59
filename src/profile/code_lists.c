#include "profile/code_lists.h"

#include "locate/places.h"
#include "module/context.h"
#include "os/read_all.h"

#include <inttypes.h>

typedef struct generated_names {
    usp_name_list list;
    uint64_t bytes_read; /* a JIT that still runs appends to its files */
} generated_names;

void usp_code_lists_init(usp_code_lists *lists, usp_context *context, usp_perf_session *session,
                         const char *kallsyms) {
    *lists = (usp_code_lists){.context = context,
                              .session = session,
                              .kallsyms = kallsyms,
                              .kernel_names.text.allocator = context->allocator,
                              .generated_names.allocator = context->allocator};
}

void usp_code_lists_deinit(usp_code_lists *lists) {
    size_t position = 0;
    for (usp_map_value *value; (value = usp_map_next(&lists->generated_names, &position));) {
        if (value->pointer)
            usp_name_list_deinit(&((generated_names *)value->pointer)->list);
        usp_free(lists->generated_names.allocator, value->pointer);
    }
    usp_map_deinit(&lists->generated_names);
    usp_name_list_deinit(&lists->kernel_names);
}

/* The running kernel's list is of use only for a recording of the same kernel. */
static usp_status read_kernel_names(usp_code_lists *lists, usp_error *err) {
    lists->has_read_kernel_names = true;
    if (!lists->kallsyms && !usp_perf_session_is_this_kernel(lists->session))
        return USP_OK;
    const usp_kernel_layout *kernel = &lists->session->kernel;
    const char *path = lists->kallsyms ? lists->kallsyms : "/proc/kallsyms";
    usp_buffer text = {0};
    usp_status status = usp_read_all(lists->context->allocator, path, &text, err);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", path);
    else if (!usp_name_list_add_kallsyms(&lists->kernel_names, usp_buffer_bytes(&text),
                                         kernel->anchor_name, kernel->anchor_address))
        status = usp_fail_memory(err);
    usp_vector_deinit(lists->context->allocator, &text);
    return lists->kallsyms || status == USP_E_MEMORY ? status : USP_OK;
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

static bool refresh_generated_names(const usp_code_lists *lists, const usp_region *region,
                                    generated_names *names) {
    const char *sysroot = usp_locator_places(&lists->context->locator)->sysroot;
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

static bool find_generated_name(usp_code_lists *lists, const usp_region *region, uint64_t address,
                                const char **name) {
    usp_map_value *value = usp_map_insert(&lists->generated_names, region->pid);
    if (value && !value->pointer)
        value->pointer = usp_alloc(lists->context->allocator, 1, sizeof(generated_names));
    generated_names *names = value ? value->pointer : NULL;
    if (!names)
        return false;
    names->list.text.allocator = lists->context->allocator;
    if (!usp_name_list_find(&names->list, address) &&
        !refresh_generated_names(lists, region, names))
        return false;
    *name = usp_name_list_find(&names->list, address);
    return true;
}

usp_status usp_code_lists_find(usp_code_lists *lists, const usp_region *region, uint64_t offset,
                               const char **name, usp_error *err) {
    *name = NULL;
    if (region->kind == USP_REGION_GENERATED &&
        !find_generated_name(lists, region, region->start + offset, name))
        return usp_fail_memory(err);
    if (region->kind == USP_REGION_KERNEL) {
        if (!lists->has_read_kernel_names)
            USP_TRY(read_kernel_names(lists, err));
        *name = usp_name_list_find(&lists->kernel_names, region->start + offset);
    }
    return USP_OK;
}
