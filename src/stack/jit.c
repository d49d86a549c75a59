#include "stack/jit.h"

#include "locate/places.h"
#include "module/context.h"
#include "os/read_all.h"
#include "symbol/name_list.h"

#include <inttypes.h>

struct usp_jit {
    usp_context *context;
    uint32_t pid;
    atomic_size_t references;

    usp_mutex lock;
    char *dump_path; /* NULL if none was announced */
    usp_name_list names;
    uint64_t bytes_read; /* a JIT that still runs appends to its files */
};

usp_jit *usp_jit_create(usp_context *context, uint32_t pid) {
    usp_jit *jit = usp_alloc(context->allocator, 1, sizeof *jit);
    if (!jit)
        return NULL;
    jit->context = context;
    jit->pid = pid;
    jit->names.text.allocator = context->allocator;
    atomic_init(&jit->references, 1);
    usp_mutex_init(&jit->lock);
    return jit;
}

usp_jit *usp_jit_retain(usp_jit *jit) {
    atomic_fetch_add(&jit->references, 1);
    return jit;
}

void usp_jit_release(usp_jit *jit) {
    if (!jit || atomic_fetch_sub(&jit->references, 1) != 1)
        return;
    usp_name_list_deinit(&jit->names);
    usp_mutex_deinit(&jit->lock);
    usp_free(jit->context->allocator, jit->dump_path);
    usp_free(jit->context->allocator, jit);
}

bool usp_jit_is_dump_path(const char *path) {
    return usp_starts_with(usp_base_name(path), "jit-") && usp_ends_with(path, ".dump");
}

bool usp_jit_set_dump_path(usp_jit *jit, const char *path) {
    char *copy = usp_copy_string(jit->context->allocator, path);
    if (!copy)
        return false;
    usp_mutex_lock(&jit->lock);
    usp_free(jit->context->allocator, jit->dump_path);
    jit->dump_path = copy;
    usp_mutex_unlock(&jit->lock);
    return true;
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

static bool read_files_if_grown(usp_jit *jit) {
    const char *sysroot = usp_locator_places(&jit->context->locator)->sysroot;
    char map[USP_PATH_SIZE];
    char dump[USP_PATH_SIZE] = "";
    usp_format(map, sizeof map, "%s/tmp/perf-%" PRIu32 ".map", sysroot, jit->pid);
    if (jit->dump_path)
        usp_format(dump, sizeof dump, "%s%s", sysroot, jit->dump_path);
    uint64_t size = size_of(map) + size_of(dump);
    if (size <= jit->bytes_read)
        return true;
    jit->bytes_read = size;
    usp_name_list_deinit(&jit->names);
    return read_names(&jit->names, map, usp_name_list_add_perf_map) &&
           read_names(&jit->names, dump, usp_name_list_add_jit_dump);
}

bool usp_jit_find(usp_jit *jit, uint64_t address, usp_arena *text, usp_symbol *symbol) {
    usp_mutex_lock(&jit->lock);
    bool has_memory = usp_name_list_find(&jit->names, address) || read_files_if_grown(jit);
    const char *name = has_memory ? usp_name_list_find(&jit->names, address) : NULL;
    if (name) {
        symbol->function = usp_arena_copy(text, name, strlen(name));
        has_memory = symbol->function != NULL;
    }
    usp_mutex_unlock(&jit->lock);
    return has_memory;
}
