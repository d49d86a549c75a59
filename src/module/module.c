#include "module/module.h"

#include "base/text.h"
#include "module/binary_elf.h"
#include "module/bundle.h"
#include "module/context.h"
#include "module/module_fields.h"

typedef struct index_node {
    struct index_node *next;
    const usp_index_type *type;
    max_align_t index[];
} index_node;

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

void usp_module_destroy(usp_module *module) {
    const usp_allocator *allocator = module->context->allocator;
    for (index_node *node = usp_lazy_peek(&module->indexes); node;) {
        index_node *next = node->next;
        destroy_node(allocator, node);
        node = next;
    }
    for (size_t role = 0; role < USP_ROLE_COUNT; role++)
        destroy_search(allocator, usp_lazy_peek(&module->searches[role]));
    for (usp_related_file *related = usp_lazy_peek(&module->related_files); related;) {
        usp_related_file *next = related->next;
        usp_mapped_file_release(related->file);
        usp_free(allocator, related);
        related = next;
    }
    usp_binary_destroy(module->given);
    usp_free(allocator, (void *)module->spec.path);
    usp_free(allocator, (void *)module->spec.debug_name);
    usp_free(allocator, (void *)module->spec.own_root);
    usp_free(allocator, module);
}

usp_module *usp_module_create(usp_context *context, const usp_module_spec *spec) {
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
    if (spec->own_root)
        module->spec.own_root = usp_copy_string(context->allocator, spec->own_root);
    if (!module->spec.path || (spec->debug_name && !module->spec.debug_name) ||
        (spec->own_root && !module->spec.own_root)) {
        usp_module_destroy(module);
        return NULL;
    }
    module->name = usp_base_name(module->spec.path);
    return module;
}

static const usp_search *search_once(usp_module *module, const usp_file_request *request) {
    const usp_allocator *allocator = module->context->allocator;
    usp_search *search = usp_alloc(allocator, 1, sizeof *search);
    if (!search) {
        usp_module_note_shortage(module);
        return NULL;
    }
    usp_search_run(search, module->context, request);
    /* A failure in the own root is not kept, since the other places are still to be tried. */
    if (!search->found && request->is_only_in_own_root) {
        destroy_search(allocator, search);
        return NULL;
    }
    if (!search->found && search->has_met_shortage)
        usp_module_note_shortage(module);
    if (search->found && request->code)
        usp_binary_elf_align(search->found, request->code);
    usp_search *published = usp_lazy_publish(&module->searches[request->role], search);
    if (published != search)
        destroy_search(allocator, search);
    return published;
}

usp_file_request usp_module_spec_request(const usp_module_spec *spec, usp_role role) {
    return (usp_file_request){.role = role,
                              .cpu = spec->cpu,
                              .identity = spec->identity,
                              .path = spec->path,
                              .debug_name = spec->debug_name,
                              .origin = spec->origin,
                              .own_root = spec->own_root,
                              .reach = &spec->reach,
                              .hints = spec->hints,
                              .hint_count = spec->hint_count};
}

const usp_search *usp_module_search_for_code(usp_module *module, const usp_module_spec *spec) {
    const usp_search *search = usp_lazy_peek(&module->searches[USP_ROLE_CODE]);
    if (search || module->given)
        return search;
    usp_file_request request = usp_module_spec_request(spec, USP_ROLE_CODE);
    return search_once(module, &request);
}

/* The file that says what the module is: the one it was opened from, or its binary. */
static const usp_binary *primary_file(usp_module *module) {
    const usp_search *search = usp_module_search_for_code(module, &module->spec);
    return search ? search->found : module->given;
}

/* False if the module needs no debug file in that role, or could not use one. */
static bool request_debug_file(usp_module *module, usp_role role, usp_file_request *request) {
    const usp_binary *primary = primary_file(module);
    bool is_bare_debug_file = primary && !usp_binary_has_role(primary, USP_ROLE_CODE);
    if (primary ? is_bare_debug_file || usp_binary_has_role(primary, role)
                : module->spec.needs_code)
        return false;
    *request = usp_module_spec_request(&module->spec, role);
    if (primary) {
        request->code = primary;
        request->cpu = primary->cpu;
        request->identity = primary->identity;
        if (primary->debug_name)
            request->debug_name = primary->debug_name;
    }
    return true;
}

const usp_search *usp_module_search(usp_module *module, usp_role role) {
    if (role == USP_ROLE_CODE)
        return usp_module_search_for_code(module, &module->spec);
    const usp_search *search = usp_lazy_peek(&module->searches[role]);
    usp_file_request request;
    if (search || !request_debug_file(module, role, &request))
        return search;
    return search_once(module, &request);
}

void usp_module_search_own_root(usp_module *module, const usp_module_spec *spec) {
    usp_file_request request;
    /* With a limited reach, all of the module's processes have the same root. */
    bool is_needless =
        spec->reach.is_limited && (usp_reach_is_in_our_root(&spec->reach) ||
                                   atomic_exchange(&module->has_searched_root, true));
    if (is_needless || usp_lazy_peek(&module->searches[USP_ROLE_DWARF]) ||
        !request_debug_file(module, USP_ROLE_DWARF, &request))
        return;
    request.own_root = spec->own_root;
    request.reach = &spec->reach;
    request.is_only_in_own_root = true;
    search_once(module, &request);
}

const usp_search *usp_module_finished_search(usp_module *module, usp_role role) {
    return usp_lazy_peek(&module->searches[role]);
}

const usp_binary *usp_module_file(usp_module *module, usp_role role) {
    const usp_binary *primary = primary_file(module);
    if (primary && usp_binary_has_role(primary, role))
        return primary;
    const usp_search *search = usp_module_search(module, role);
    return search ? search->found : NULL;
}

const usp_binary *usp_module_file_with_layout(usp_module *module) {
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    return code ? code : usp_module_file(module, USP_ROLE_DWARF);
}

const usp_error *usp_module_problem(usp_module *module) {
    const usp_binary *primary = primary_file(module);
    if (primary)
        return primary->damage.status == USP_OK ? NULL : &primary->damage;
    const usp_search *search = usp_module_search_for_code(module, &module->spec);
    return search ? &search->problem : NULL;
}

void usp_module_note_shortage(usp_module *module) {
    module->has_met_shortage = true;
}

bool usp_module_has_met_shortage(usp_module *module) {
    return module->has_met_shortage;
}

void usp_module_charge_for_file(usp_module *module, uint64_t size) {
    atomic_fetch_add(&module->size_of_other_files, (size_t)size);
}

/* Without the memory for the note, a change to the file goes unseen. */
void usp_module_add_related_file(usp_module *module, usp_mapped_file *file) {
    usp_module_charge_for_file(module, file->bytes.size);
    usp_related_file *added = usp_alloc(module->context->allocator, 1, sizeof *added);
    if (!added)
        return;
    added->file = usp_mapped_file_retain(file);
    void *head = usp_lazy_peek(&module->related_files);
    do
        added->next = head;
    while (!atomic_compare_exchange_weak(&module->related_files, &head, added));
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
    if (!type->init || type->init(node->index, module)) {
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

static usp_status create_from(usp_context *context, usp_binary *binary, usp_module **module,
                              usp_error *err) {
    usp_module_spec spec = {.path = binary->path, .cpu = binary->cpu, .identity = binary->identity};
    *module = usp_module_create(context, &spec);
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
    char file_in_bundle[USP_PATH_SIZE];
    if (usp_bundle_find_file(context, path, file_in_bundle))
        path = file_in_bundle;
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
    return module->name;
}
