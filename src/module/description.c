/* The public calls that declare a module by its identity, and that say what a module is. */
#include "base/options.h"
#include "base/text.h"
#include "module/binary_elf.h"
#include "module/module.h"
#include "module/module_fields.h"

_Static_assert(USP_ID_SIZE == USP_IDENTITY_TEXT_SIZE, "callers' buffers must hold any id");

/* Crash reporters write UUIDs with dashes, and symbol stores without. Empty if the id is too long.
 */
static usp_bytes without_dashes(const char *id, char digits[USP_ID_SIZE]) {
    size_t size = 0;
    for (; *id && size < USP_ID_SIZE; id++)
        if (*id != '-')
            digits[size++] = *id;
    return (usp_bytes){(const uint8_t *)digits, size < USP_ID_SIZE ? size : 0};
}

static bool is_given(const char *text) {
    return text && text[0];
}

static usp_status read_ids(const usp_module_identity *given, usp_identity *identity,
                           usp_error *err) {
    char digits[USP_ID_SIZE];
    if (is_given(given->code_id) &&
        !usp_identity_parse_code_id(identity, given->os, without_dashes(given->code_id, digits)))
        return usp_fail(err, USP_E_ARG,
                        "its code id is not a build ID, a UUID, or a timestamp and size");
    if (is_given(given->debug_id) &&
        !usp_identity_parse_debug_id(identity, without_dashes(given->debug_id, digits)))
        return usp_fail(err, USP_E_ARG, "its debug id is not a GUID and an age");
    if (!usp_identity_is_known(identity))
        return usp_fail(err, USP_E_ARG, "it needs a code id or a debug id that is not all zero");
    return USP_OK;
}

usp_status usp_module_from_identity(usp_context *context, const usp_module_identity *identity,
                                    usp_module **module, usp_error *err) {
    *module = NULL;
    usp_module_identity given;
    USP_TRY(usp_options_load(&given, sizeof given, identity, err));
    if (given.reserved)
        return usp_fail(err, USP_E_ARG, "a reserved field is not 0");
    if ((unsigned)given.os > USP_OS_WINDOWS || (unsigned)given.cpu > USP_CPU_WASM32)
        return usp_fail(err, USP_E_ARG, "a module's system or CPU is none that the library knows");
    if (!is_given(given.path))
        return usp_fail(err, USP_E_ARG, "a module needs a path or a name");
    usp_module_spec spec = {.path = given.path,
                            .debug_name = is_given(given.debug_name) ? given.debug_name : NULL,
                            .cpu = given.cpu};
    usp_status status = read_ids(&given, &spec.identity, err);
    if (status == USP_OK)
        status = usp_module_declare(context, &spec, module, err);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", given.path);
    return status;
}

/* Where the input records no identity, a binary that has already been found gives it. */
static const usp_identity *known_identity(const usp_module *module) {
    const usp_identity *recorded = &module->spec.identity;
    const usp_search *search = usp_module_finished_search((usp_module *)module, USP_ROLE_CODE);
    return usp_identity_is_known(recorded) || !search || !search->found ? recorded
                                                                        : &search->found->identity;
}

const char *usp_module_code_id(const usp_module *module, char text[USP_ID_SIZE]) {
    return usp_identity_code_id(known_identity(module), text);
}

const char *usp_module_debug_id(const usp_module *module, char text[USP_ID_SIZE]) {
    return usp_identity_debug_id(known_identity(module), text);
}

const char *usp_module_binary_path(usp_module *module) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    return binary ? binary->path : NULL;
}

const char *usp_module_debug_path(usp_module *module) {
    for (usp_role role = USP_ROLE_DWARF; role < USP_ROLE_COUNT; role++) {
        const usp_binary *file = usp_module_file(module, role);
        if (file)
            return file->path;
    }
    return NULL;
}

uint64_t usp_module_link_base(usp_module *module) {
    const usp_binary *file = usp_module_file_with_layout(module);
    return file ? file->link_base : 0;
}

usp_status usp_module_find_section(usp_module *module, const char *name, uint64_t *offset,
                                   uint64_t *size, usp_error *err) {
    const usp_binary *file = usp_module_file_with_layout(module);
    if (!file) {
        usp_fail(err, USP_E_MISSING, "has no file with sections");
        usp_error_add_subject(err, "%s", usp_module_path(module));
        return USP_E_MISSING;
    }
    /* An ELF debug file knows where its sections are, though it has none of their bytes. */
    const usp_elf *elf = usp_binary_elf(file);
    usp_elf_section found;
    if (!elf || !usp_elf_find_section(elf, name, &found)) {
        usp_section section;
        USP_TRY(usp_binary_section(file, name, &section, err));
        found = (usp_elf_section){.address = section.address, .size = section.bytes.size};
    } else if (!(found.flags & USP_SHF_ALLOC)) {
        usp_fail(err, USP_E_MISSING, "is not loaded into memory");
        usp_error_add_subject(err, "%s: %s", file->path, name);
        return USP_E_MISSING;
    }
    *offset = found.address - file->link_base;
    *size = found.size;
    return USP_OK;
}
