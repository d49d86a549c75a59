#include "module/module.h"

#include "base/text.h"
#include "module/archive.h"
#include "module/archived_library.h"
#include "module/context.h"

typedef struct index_node {
    struct index_node *next;
    const usp_index_type *type;
    max_align_t index[];
} index_node;

struct usp_module {
    usp_context *context;
    size_t references;    /* under the context's lock */
    uint64_t key;         /* in the context's map, or 0 */
    usp_module_spec spec; /* its `file_offset` is the archive offset */
    usp_binary *given;    /* the file that it was opened from, if it was */
    usp_lazy searches[USP_ROLE_COUNT];
    usp_lazy indexes; /* newest first */
};

static void destroy_node(const usp_allocator *allocator, index_node *node) {
    if (node->type->deinit)
        node->type->deinit(node->index, allocator);
    usp_free(allocator, node);
}

static void destroy_search(const usp_allocator *allocator, usp_search *search) {
    if (search)
        usp_search_deinit(search);
    usp_free(allocator, search);
}

static void destroy(usp_module *module) {
    const usp_allocator *allocator = module->context->allocator;
    for (index_node *node = usp_lazy_peek(&module->indexes); node;) {
        index_node *next = node->next;
        destroy_node(allocator, node);
        node = next;
    }
    for (size_t role = 0; role < USP_ROLE_COUNT; role++)
        destroy_search(allocator, usp_lazy_peek(&module->searches[role]));
    usp_binary_destroy(module->given);
    usp_free(allocator, (void *)module->spec.path);
    usp_free(allocator, (void *)module->spec.debug_name);
    usp_free(allocator, module);
}

static usp_module *create(usp_context *context, const usp_module_spec *spec) {
    usp_module *module = usp_alloc(context->allocator, 1, sizeof *module);
    if (!module)
        return NULL;
    module->context = context;
    module->references = 1;
    module->spec = *spec;
    module->spec.hints = NULL;
    module->spec.hint_count = 0;
    module->spec.path = usp_copy_string(context->allocator, spec->path);
    if (spec->debug_name)
        module->spec.debug_name = usp_copy_string(context->allocator, spec->debug_name);
    if (!module->spec.path || (spec->debug_name && !module->spec.debug_name)) {
        destroy(module);
        return NULL;
    }
    return module;
}

static const usp_search *search_once(usp_module *module, const usp_file_request *request) {
    const usp_allocator *allocator = module->context->allocator;
    usp_search *search = usp_alloc(allocator, 1, sizeof *search);
    if (!search)
        return NULL;
    usp_search_run(search, module->context, request);
    usp_search *published = usp_lazy_publish(&module->searches[request->role], search);
    if (published != search)
        destroy_search(allocator, search);
    return published;
}

static usp_file_request request_for(const usp_module_spec *spec, usp_role role) {
    return (usp_file_request){.role = role,
                              .cpu = spec->cpu,
                              .identity = spec->identity,
                              .path = spec->path,
                              .debug_name = spec->debug_name,
                              .origin = spec->origin,
                              .hints = spec->hints,
                              .hint_count = spec->hint_count};
}

static const usp_search *search_for_code(usp_module *module, const usp_module_spec *spec) {
    const usp_search *search = usp_lazy_peek(&module->searches[USP_ROLE_CODE]);
    if (search || module->given)
        return search;
    usp_file_request request = request_for(spec, USP_ROLE_CODE);
    return search_once(module, &request);
}

/* The file that says what the module is: the one it was opened from, or its binary. */
static const usp_binary *primary_file(usp_module *module) {
    const usp_search *search = search_for_code(module, &module->spec);
    return search ? search->found : module->given;
}

const usp_search *usp_module_search(usp_module *module, usp_role role) {
    if (role == USP_ROLE_CODE)
        return search_for_code(module, &module->spec);
    const usp_search *search = usp_lazy_peek(&module->searches[role]);
    if (search)
        return search;

    const usp_binary *primary = primary_file(module);
    bool is_bare_debug_file = primary && !usp_binary_has_role(primary, USP_ROLE_CODE);
    if (primary ? is_bare_debug_file || usp_binary_has_role(primary, role)
                : module->spec.needs_code)
        return NULL;
    usp_file_request request = request_for(&module->spec, role);
    if (primary) {
        request.code = primary;
        request.cpu = primary->cpu;
        request.identity = primary->identity;
        if (primary->debug_name)
            request.debug_name = primary->debug_name;
    }
    return search_once(module, &request);
}

const usp_binary *usp_module_file(usp_module *module, usp_role role) {
    const usp_binary *primary = primary_file(module);
    if (primary && usp_binary_has_role(primary, role))
        return primary;
    const usp_search *search = usp_module_search(module, role);
    return search ? search->found : NULL;
}

const usp_error *usp_module_problem(usp_module *module) {
    const usp_binary *primary = primary_file(module);
    if (primary)
        return primary->damage.status == USP_OK ? NULL : &primary->damage;
    const usp_search *search = search_for_code(module, &module->spec);
    return search ? &search->problem : NULL;
}

static void *find_index(index_node *node, const usp_index_type *type) {
    while (node && node->type != type)
        node = node->next;
    return node ? node->index : NULL;
}

void *usp_module_index(usp_module *module, const usp_index_type *type) {
    void *index = find_index(usp_lazy_peek(&module->indexes), type);
    if (index)
        return index;

    const usp_allocator *allocator = module->context->allocator;
    index_node *node = usp_alloc(allocator, 1, sizeof *node + type->size);
    if (!node)
        return NULL;
    node->type = type;
    if (type->init(node->index, module)) {
        void *head = usp_lazy_peek(&module->indexes);
        while (!(index = find_index(head, type))) {
            node->next = head;
            if (atomic_compare_exchange_weak(&module->indexes, &head, node))
                return node->index;
        }
    }
    destroy_node(allocator, node);
    return index;
}

/* Never 0. Specs with the same key are still compared. */
static uint64_t key_of(const usp_module_spec *spec) {
    const usp_identity *id = &spec->identity;
    uint64_t key = usp_hash_bytes(spec->path, strlen(spec->path));
    key = usp_hash_u64(key ^ usp_hash_bytes(id->guid, sizeof id->guid) ^ id->timestamp);
    key = usp_hash_u64(key ^ spec->origin.inode ^ (uint64_t)spec->origin.generation << 32);
    key = usp_hash_u64(key ^ spec->origin.device);
    key = usp_hash_u64(key ^ id->age ^ (uint64_t)id->image_size << 32);
    key = usp_hash_u64(key ^ spec->file_offset);
    return usp_hash_u64(key ^ spec->cpu ^ (uint64_t)spec->needs_code << 8) | 1;
}

static bool is_same_spec(const usp_module_spec *a, const usp_module_spec *b) {
    return strcmp(a->path, b->path) == 0 && a->cpu == b->cpu && a->needs_code == b->needs_code &&
           a->file_offset == b->file_offset && a->origin.inode == b->origin.inode &&
           a->origin.device == b->origin.device &&
           usp_identity_compare(&a->identity, &b->identity) != USP_MATCH_DIFFERENT;
}

static usp_module *find_or_create(usp_context *context, const usp_module_spec *spec) {
    uint64_t key = key_of(spec);
    usp_map_value *known = usp_map_find(&context->modules, key);
    if (known && is_same_spec(&((usp_module *)known->pointer)->spec, spec)) {
        usp_module *module = known->pointer;
        module->references++;
        return module;
    }
    usp_module *module = create(context, spec);
    usp_map_value *added = module && !known ? usp_map_insert(&context->modules, key) : NULL;
    if (added) {
        added->pointer = module;
        module->key = key;
    }
    return module;
}

static usp_status declare(usp_context *context, const usp_module_spec *spec, usp_module **module,
                          usp_error *err) {
    usp_mutex_lock(&context->modules_lock);
    *module = find_or_create(context, spec);
    usp_mutex_unlock(&context->modules_lock);
    if (!*module)
        return usp_fail_memory(err);
    if (spec->hint_count)
        search_for_code(*module, spec);
    return USP_OK;
}

usp_status usp_module_declare(usp_context *context, const usp_module_spec *spec,
                              usp_module **module, usp_error *err) {
    usp_module_spec settled = *spec;
    settled.file_offset = 0; /* all mappings of one file are one module */
    usp_archived_library library;
    const char *hint = library.found_path;
    usp_file_request request = request_for(spec, USP_ROLE_CODE);
    if (usp_archive_find_library(context, &request, spec->file_offset, &library)) {
        settled.path = library.recorded_path;
        settled.file_offset = library.offset;
        settled.hints = &hint;
        settled.hint_count = 1;
        if (spec->debug_name && usp_may_be_archive(spec->debug_name))
            settled.debug_name = NULL;
    }
    return declare(context, &settled, module, err);
}

static usp_status create_from(usp_context *context, usp_binary *binary, usp_module **module,
                              usp_error *err) {
    usp_module_spec spec = {.path = binary->path, .cpu = binary->cpu, .identity = binary->identity};
    *module = create(context, &spec);
    if (!*module) {
        usp_binary_destroy(binary);
        return usp_fail_memory(err);
    }
    (*module)->given = binary;
    return USP_OK;
}

usp_status usp_module_open(usp_context *context, const char *path, usp_cpu cpu, usp_module **module,
                           usp_error *err) {
    *module = NULL;
    usp_binary *binary = NULL;
    USP_TRY(usp_binary_open(&context->files, path, &(usp_image_choice){.cpu = cpu}, &binary, err));
    return create_from(context, binary, module, err);
}

usp_status usp_module_open_memory(usp_context *context, const char *name, const void *data,
                                  size_t size, usp_module **module, usp_error *err) {
    *module = NULL;
    void *copy = usp_resize(context->allocator, NULL, size, 1);
    if (!copy)
        return usp_fail_memory(err);
    if (size)
        memcpy(copy, data, size);
    usp_mapped_file *file = NULL;
    USP_TRY(usp_mapped_file_adopt(&context->files, name, copy, size, &file, err));
    usp_binary *binary = NULL;
    usp_status status = usp_binary_open_part(file, file->bytes, name, NULL, &binary, err);
    usp_mapped_file_release(file);
    return status == USP_OK ? create_from(context, binary, module, err) : status;
}

usp_module *usp_module_retain(usp_module *module) {
    if (module) {
        usp_mutex_lock(&module->context->modules_lock);
        module->references++;
        usp_mutex_unlock(&module->context->modules_lock);
    }
    return module;
}

void usp_module_release(usp_module *module) {
    if (!module)
        return;
    usp_context *context = module->context;
    usp_mutex_lock(&context->modules_lock);
    bool is_last = --module->references == 0;
    if (is_last && module->key)
        usp_map_remove(&context->modules, module->key);
    usp_mutex_unlock(&context->modules_lock);
    if (is_last)
        destroy(module);
}

usp_context *usp_module_context(const usp_module *module) {
    return module->context;
}

const usp_allocator *usp_module_allocator(const usp_module *module) {
    return module->context->allocator;
}

const usp_module_spec *usp_module_spec_of(const usp_module *module) {
    return &module->spec;
}

uint64_t usp_module_archive_offset(const usp_module *module) {
    return module->spec.file_offset;
}

const usp_binary *usp_module_given_file(const usp_module *module) {
    return module->given;
}

const char *usp_module_path(const usp_module *module) {
    return module->spec.path;
}

const char *usp_module_name(const usp_module *module) {
    return usp_base_name(module->spec.path);
}
