#include "symbol/dwarf/related.h"

#include "base/text.h"
#include "format/dwarf/package.h"
#include "module/context.h"
#include "symbol/dwarf/sections.h"

#include <inttypes.h>

typedef struct finder {
    usp_context *context;
    usp_module *module;
    const char *own_root; /* of the module's process, or NULL */
    const usp_reach *reach;
    const usp_dwarf_reference *reference;
    usp_error problem;
    bool is_over;
} finder;

/* True if the search is over. */
static bool offer(void *state, const char *path) {
    finder *f = state;
    usp_error err;
    usp_mapped_file *file = NULL;
    usp_status status =
        usp_mapped_file_open_within(&f->context->files, f->reach, path, &file, &err);
    if (status == USP_OK) {
        status = f->reference->take(f->reference->context, file, &err);
        if (status == USP_OK)
            usp_module_add_related_file(f->module, file);
        usp_mapped_file_release(file);
    } else {
        usp_error_add_subject(&err, "%s", path);
    }
    if (status == USP_OK)
        f->problem.status = USP_OK;
    else if (status == USP_E_MEMORY ||
             (status != USP_E_MISSING && f->problem.status == USP_E_MISSING))
        f->problem = err;
    f->is_over = status == USP_OK || status == USP_E_MEMORY;
    return f->is_over;
}

static bool try_path(finder *f, const char *folder, const char *name) {
    char path[USP_PATH_SIZE];
    return usp_format(path, sizeof path, "%s%s%s", folder, folder[0] ? "/" : "", name) &&
           offer(f, path);
}

/* Whether the reference is from a process's file, and so may lead only into that process's root. */
static bool is_confined(const finder *f) {
    return usp_reach_governs(f->reach, f->reference->from->path);
}

/* The path is one of the machine that built the file, which the sysroot stands for. */
static bool try_recorded(finder *f) {
    const usp_dwarf_reference *reference = f->reference;
    const char *folder = reference->path[0] == '/' ? "" : reference->directory;
    char path[USP_PATH_SIZE];
    if (!folder ||
        !usp_format(path, sizeof path, "%s%s%s", folder, folder[0] ? "/" : "", reference->path))
        return false;
    usp_file_request request = {.role = USP_ROLE_CODE, .path = path, .is_only_in_sysroot = true};
    if (!is_confined(f))
        f->context->locator.propose(f->context->locator.state, &request, offer, f);
    if (f->is_over || (!is_confined(f) && offer(f, path)))
        return true;
    request = (usp_file_request){
        .role = USP_ROLE_CODE, .path = path, .own_root = f->own_root, .is_only_in_own_root = true};
    f->context->locator.propose(f->context->locator.state, &request, offer, f);
    return f->is_over;
}

/* Resolving a path in a process's own root would lead out of that root. */
static bool find_real_path(const finder *f, char real_path[USP_PATH_SIZE]) {
    const char *path = f->reference->from->path;
    if (f->own_root && usp_starts_with(path, f->own_root))
        return usp_format(real_path, USP_PATH_SIZE, "%s", path);
    return !is_confined(f) && usp_path_resolve(path, real_path, USP_PATH_SIZE);
}

static bool try_beside(finder *f) {
    const char *path = f->reference->path;
    char folder[USP_PATH_SIZE];
    if (!find_real_path(f, folder))
        return false;
    folder[usp_base_name(folder) - folder - 1] = '\0';
    if ((path[0] != '/' && try_path(f, folder, path)) || try_path(f, folder, usp_base_name(path)))
        return true;
    /* A distribution's package, unpacked anywhere, has .dwz beside .build-id. */
    const char *in_package = strstr(path, "/.dwz/");
    char *store = strstr(folder, "/.build-id/");
    if (!in_package || !store)
        return false;
    *store = '\0';
    return try_path(f, folder, in_package + 1);
}

/* Stores and servers know a debug file by its build ID. One that has none is looked for as a binary
 * is: by its name, and at its path under the sysroot. */
static void try_places(finder *f) {
    const usp_dwarf_reference *reference = f->reference;
    usp_file_request request = {.role = reference->build_id.size ? USP_ROLE_DWARF : USP_ROLE_CODE,
                                .path = reference->path,
                                .own_root = f->own_root,
                                .reach = f->reach};
    usp_identity_set_build_id(&request.identity, reference->build_id);
    f->context->locator.propose(f->context->locator.state, &request, offer, f);
}

usp_status usp_dwarf_find_file(usp_dwarf_owner *owner, const usp_dwarf_reference *reference,
                               usp_error *err) {
    finder f = {.context = usp_module_context(owner->module),
                .module = owner->module,
                .own_root = usp_module_spec_of(owner->module)->own_root,
                .reach = &usp_module_spec_of(owner->module)->reach,
                .reference = reference};
    usp_fail(&f.problem, USP_E_MISSING, "was not found; name its folder with --symbols");
    usp_error_add_subject(&f.problem, "%s: its debug file %s", reference->from->path,
                          reference->path);
    if (!try_recorded(&f) && !try_beside(&f))
        try_places(&f);
    if (f.problem.status != USP_OK)
        *err = f.problem;
    return f.problem.status;
}

static usp_status fail_other_build(const char *path, usp_bytes found, usp_bytes wanted,
                                   usp_error *err) {
    char found_text[USP_IDENTITY_TEXT_SIZE];
    char wanted_text[USP_IDENTITY_TEXT_SIZE];
    usp_format_hex(found.data, (size_t)usp_min(found.size, USP_MAX_BUILD_ID_SIZE), found_text);
    usp_format_hex(wanted.data, (size_t)usp_min(wanted.size, USP_MAX_BUILD_ID_SIZE), wanted_text);
    usp_status status = usp_fail(err, USP_E_MISMATCH, "the file is of another build");
    usp_error_add_subject(err, "%s: has id %s, not %s", path, found.size ? found_text : "(none)",
                          wanted_text);
    return status;
}

static usp_status load_into(usp_dwarf_file *file, usp_mapped_file *source, bool is_split,
                            usp_error *err) {
    USP_TRY(
        usp_binary_open_part(source, source->bytes, source->path, NULL, &file->own_binary, err));
    file->binary = file->own_binary;
    return usp_dwarf_file_load(file, is_split) ? USP_OK : usp_fail_memory(err);
}

typedef struct supplement_link {
    usp_dwarf_file *file;
    const char *path;
    usp_bytes id;
    bool is_standard; /* so the id is a checksum in .debug_sup, and no build ID */
    bool is_in_supplement;
} supplement_link;

static bool read_link(const usp_binary *binary, supplement_link *link) {
    usp_section section;
    link->is_standard = usp_binary_section(binary, ".debug_sup", &section, NULL) == USP_OK;
    if (!link->is_standard && usp_binary_section(binary, ".gnu_debugaltlink", &section, NULL))
        return false;
    usp_cursor c = usp_cursor_over("supplement link", section.bytes);
    if (link->is_standard) {
        usp_cursor_skip(&c, sizeof(uint16_t)); /* the version */
        link->is_in_supplement = usp_cursor_u8(&c);
    }
    link->path = usp_cursor_string(&c);
    link->id =
        usp_cursor_bytes(&c, link->is_standard ? usp_cursor_uleb128(&c) : usp_cursor_remaining(&c));
    return !c.failure;
}

static usp_status load_supplement(usp_dwarf_file *supplement, const supplement_link *wanted,
                                  usp_mapped_file *source, usp_error *err) {
    USP_TRY(load_into(supplement, source, false, err));
    const usp_identity *identity = &supplement->binary->identity;
    supplement_link found = {.id = {identity->build_id, identity->build_id_size}};
    if (wanted->is_standard && !(read_link(supplement->binary, &found) && found.is_in_supplement))
        found.id = (usp_bytes){0};
    if (wanted->id.size && !(found.id.size == wanted->id.size &&
                             usp_bytes_start_with(found.id, wanted->id.data, wanted->id.size)))
        return fail_other_build(source->path, found.id, wanted->id, err);
    return usp_dwarf_file_list_units(supplement) ? USP_OK : usp_fail_memory(err);
}

static usp_status take_supplement(void *context, usp_mapped_file *source, usp_error *err) {
    const supplement_link *wanted = context;
    usp_dwarf_file *file = wanted->file;
    usp_dwarf_file *supplement = usp_dwarf_file_create(file->owner, NULL);
    if (!supplement)
        return usp_fail_memory(err);
    usp_status status = load_supplement(supplement, wanted, source, err);
    if (status != USP_OK) {
        usp_dwarf_file_destroy(supplement);
        return status;
    }
    file->supplement = supplement;
    file->sections.bytes[USP_DEBUG_SUPPLEMENT_STR] = supplement->sections.bytes[USP_DEBUG_STR];
    return USP_OK;
}

bool usp_dwarf_open_supplement(usp_dwarf_file *file) {
    supplement_link link = {.file = file};
    if (!read_link(file->binary, &link) || !link.path[0])
        return true;
    usp_dwarf_reference reference = {.from = file->binary,
                                     .path = link.path,
                                     .build_id = link.is_standard ? (usp_bytes){0} : link.id,
                                     .take = take_supplement,
                                     .context = &link};
    usp_error err;
    return usp_dwarf_note_failure(file->owner, usp_dwarf_find_file(file->owner, &reference, &err),
                                  &err);
}

typedef struct split_search {
    const usp_dwarf_open_unit *skeleton;
    usp_dwarf_open_unit *found;
} split_search;

/* What a split unit leaves to its skeleton: all that the linker had to relocate. */
static void inherit(usp_dwarf_open_unit *split, const usp_dwarf_unit *skeleton) {
    usp_dwarf_sections *sections = &split->file->sections;
    sections->bytes[USP_DEBUG_ADDR] = skeleton->sections->bytes[USP_DEBUG_ADDR];
    sections->bytes[USP_DEBUG_RANGES] = skeleton->sections->bytes[USP_DEBUG_RANGES];
    sections->lowest_code_address = skeleton->sections->lowest_code_address;
    split->file->allowance.total +=
        (uint64_t)sections->bytes[USP_DEBUG_RANGES].size * USP_ALLOWED_PASSES;
    split->unit.addr_base = skeleton->addr_base;
    split->unit.ranges_base = skeleton->split_ranges_base;
    split->unit.base_address = skeleton->base_address;
}

static usp_status find_split_unit(split_search *search, usp_dwarf_file *file, usp_error *err) {
    if (!usp_dwarf_file_list_units(file))
        return usp_fail_memory(err);
    uint64_t wanted = search->skeleton->unit.split_id;
    uint64_t found = 0;
    for (size_t i = 0; i < file->units.count; i++) {
        if (!file->units.items[i].may_have_code)
            continue;
        usp_dwarf_open_unit *unit = usp_dwarf_file_unit(file, i);
        if (!unit)
            return usp_fail_memory(err);
        found = unit->unit.split_id;
        if (found == wanted) {
            inherit(unit, &search->skeleton->unit);
            search->found = unit;
            return USP_OK;
        }
    }
    usp_status status = usp_fail(err, USP_E_MISMATCH, "the file is of another build");
    usp_error_add_subject(err, "%s: has id %016" PRIx64 ", not %016" PRIx64, file->binary->path,
                          found, wanted);
    return status;
}

static usp_status take_object(void *context, usp_mapped_file *source, usp_error *err) {
    split_search *search = context;
    usp_dwarf_file *file = usp_dwarf_file_create(search->skeleton->file->owner, NULL);
    if (!file)
        return usp_fail_memory(err);
    usp_status status = load_into(file, source, true, err);
    if (status == USP_OK)
        status = find_split_unit(search, file, err);
    if (status != USP_OK)
        usp_dwarf_file_destroy(file);
    return status;
}

static usp_status take_package(void *package, usp_mapped_file *source, usp_error *err) {
    return load_into(package, source, true, err);
}

/* A package is named after the program. Its binary is NULL if there is none. */
static const usp_dwarf_file *package_of(usp_dwarf_file *file) {
    usp_dwarf_file *published = usp_lazy_peek(&file->package);
    if (published)
        return published;
    usp_dwarf_file *package = usp_dwarf_file_create(file->owner, NULL);
    if (!package)
        return NULL;
    const usp_binary *sources[] = {usp_module_file(file->owner->module, USP_ROLE_CODE),
                                   file->binary};
    usp_status status = USP_E_MISSING;
    for (size_t i = 0; i < USP_COUNT_OF(sources) && !package->binary; i++) {
        char path[USP_PATH_SIZE];
        usp_error err;
        usp_dwarf_reference reference = {sources[i], path, "", {0}, take_package, package};
        if (sources[i] && (i == 0 || sources[i] != sources[0]) &&
            usp_format(path, sizeof path, "%s.dwp", sources[i]->path))
            status = usp_dwarf_find_file(file->owner, &reference, &err);
    }
    if (status != USP_E_MEMORY)
        published = usp_lazy_publish(&file->package, package);
    if (published != package)
        usp_dwarf_file_destroy(package);
    return published;
}

static usp_status search_package(split_search *search, usp_error *err) {
    const usp_dwarf_file *package = package_of(search->skeleton->file);
    if (!package)
        return usp_fail_memory(err);
    usp_dwarf_sections sections = package->sections;
    usp_section index;
    if (!package->binary || usp_binary_section(package->binary, ".debug_cu_index", &index, NULL) ||
        !usp_dwarf_package_select(index.bytes, search->skeleton->unit.split_id, &sections))
        return usp_fail(err, USP_E_MISSING, "no package holds the unit");
    usp_dwarf_file *part = usp_dwarf_file_create(package->owner, package->binary);
    if (!part)
        return usp_fail_memory(err);
    part->sections = sections;
    usp_status status = find_split_unit(search, part, err);
    if (status != USP_OK)
        usp_dwarf_file_destroy(part);
    return status;
}

usp_dwarf_open_unit *usp_dwarf_split_unit(usp_dwarf_open_unit *unit) {
    usp_dwarf_open_unit *published = unit->unit.split_name ? usp_lazy_peek(&unit->split) : unit;
    if (published)
        return published;
    split_search search = {.skeleton = unit, .found = unit};
    usp_dwarf_reference reference = {
        unit->file->binary, unit->unit.split_name, unit->unit.directory, {0}, take_object, &search};
    usp_error err;
    usp_status status = search_package(&search, &err);
    if (status != USP_OK && status != USP_E_MEMORY)
        status = usp_dwarf_find_file(unit->file->owner, &reference, &err);
    if (!usp_dwarf_note_failure(unit->file->owner, status, &err))
        return NULL;
    published = usp_lazy_publish(&unit->split, search.found);
    if (published != search.found && search.found != unit)
        usp_dwarf_file_destroy(search.found->file);
    return published;
}
