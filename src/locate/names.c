#include "locate/names.h"

#include "module/binary_elf.h"

#include <inttypes.h>
#include <strings.h>

static void copy_name(char name[USP_NAME_SIZE], const char *path) {
    const char *base = usp_base_name(path ? path : "");
    bool is_dots = strcmp(base, ".") == 0 || strcmp(base, "..") == 0;
    if (is_dots || !usp_format(name, USP_NAME_SIZE, "%s", base))
        name[0] = '\0';
}

static bool has_extension(const char *name, const char *extension) {
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static void add_extension(char result[USP_NAME_SIZE], const char *name, bool replaces,
                          const char *extension) {
    const char *dot = replaces ? strrchr(name, '.') : NULL;
    int length = (int)(dot ? (size_t)(dot - name) : strlen(name));
    if (!name[0] || !usp_format(result, USP_NAME_SIZE, "%.*s%s", length, name, extension))
        result[0] = '\0';
}

static bool is_for_windows(const usp_file_request *request) {
    if (request->code)
        return request->code->format == &usp_format_pe;
    const char *path = request->path;
    return request->identity.image_size || strchr(path, '\\') || has_extension(path, ".dll") ||
           has_extension(path, ".exe") ||
           (request->debug_name && has_extension(request->debug_name, ".pdb"));
}

static bool has_debug_link(const usp_binary *code) {
    return code->has_debug_crc || code->format == &usp_format_wasm;
}

static void spell_pdb(usp_file_names *names, const usp_file_request *request) {
    bool is_debug_link = request->code && has_debug_link(request->code);
    copy_name(names->shelf, is_debug_link ? NULL : request->debug_name);
    if (!names->shelf[0])
        add_extension(names->shelf, names->binary, true, ".pdb");
    copy_name(names->file, names->shelf);
}

static void spell_breakpad(usp_file_names *names, const usp_file_request *request) {
    bool is_debug_link = request->code && has_debug_link(request->code);
    copy_name(names->shelf, is_debug_link ? NULL : request->debug_name);
    if (!names->shelf[0])
        copy_name(names->shelf, names->binary);
    add_extension(names->file, names->shelf, has_extension(names->shelf, ".pdb"), ".sym");
    const usp_elf *elf = request->code ? usp_binary_elf(request->code) : NULL;
    copy_name(names->soname, elf ? usp_elf_soname(elf) : NULL);
}

void usp_spell_checksum_id(uint32_t checksum, char *id) {
    usp_format(id, USP_IDENTITY_TEXT_SIZE, "crc-%08" PRIx32, checksum);
}

static void spell_unstripped_id(usp_file_names *names, const usp_file_request *request) {
    bool has_pdb = request->debug_name && has_extension(request->debug_name, ".pdb");
    if (names->ignores_case && !has_pdb && !request->identity.build_id_size)
        usp_identity_debug_id(&request->identity, names->unstripped_id);
}

static void spell_dwarf(usp_file_names *names, const usp_file_request *request) {
    const usp_binary *code = request->code;
    if (code ? has_debug_link(code) : !names->ignores_case)
        copy_name(names->file, request->debug_name);
    usp_format_hex(request->identity.build_id, request->identity.build_id_size, names->build_id);
    spell_unstripped_id(names, request);
    if (names->ignores_case && code && code->has_debug_crc) {
        copy_name(names->shelf, names->file);
        usp_spell_checksum_id(code->debug_crc, names->store_id);
    } else if (names->unstripped_id[0]) {
        copy_name(names->shelf, names->binary);
        copy_name(names->file, names->binary);
        usp_identity_debug_id(&request->identity, names->store_id);
    }
}

bool usp_file_names_init(usp_file_names *names, const usp_file_request *request) {
    const usp_identity *identity = &request->identity;
    *names = (usp_file_names){.ignores_case = is_for_windows(request)};
    bool has_uuid =
        identity->build_id_size ? identity->build_id_size == USP_GUID_SIZE : !names->ignores_case;
    names->may_be_macho = request->code ? request->code->format == &usp_format_macho : has_uuid;
    copy_name(names->binary, request->path);
    char *id = names->store_id;

    switch (request->role) {
    case USP_ROLE_CODE:
        copy_name(names->file, names->binary);
        copy_name(names->shelf, names->binary);
        usp_format_hex(identity->build_id, identity->build_id_size, names->build_id);
        if (!identity->build_id_size)
            usp_identity_code_id(identity, id);
        spell_unstripped_id(names, request);
        break;
    case USP_ROLE_PDB:
        if (!identity->has_guid || identity->build_id_size || !names->ignores_case)
            return false;
        spell_pdb(names, request);
        usp_identity_debug_id(identity, id);
        break;
    case USP_ROLE_BREAKPAD:
        spell_breakpad(names, request);
        usp_identity_debug_id(identity, id);
        break;
    default:
        spell_dwarf(names, request);
    }
    if (identity->build_id_size < 2) /* its first byte names a folder, and the rest the file */
        names->build_id[0] = '\0';
    if (id[0] && names->shelf[0] && names->file[0])
        usp_format(names->store_key, USP_KEY_SIZE, "%s/%s/%s", names->shelf, id, names->file);
    return true;
}

bool usp_confine_path(const char *recorded, char confined[USP_PATH_SIZE]) {
    size_t used = 0;
    const char *part = recorded[0] && recorded[1] == ':' ? recorded + 2 : recorded;
    while (*part) {
        size_t size = strcspn(part, "/\\");
        if (size == 2 && usp_starts_with(part, "..")) {
            while (used && confined[--used] != '/')
                continue;
        } else if (size > 1 || (size == 1 && part[0] != '.')) {
            if (!usp_format(confined + used, USP_PATH_SIZE - used, "%s%.*s", used ? "/" : "",
                            (int)usp_min(size, USP_PATH_SIZE), part))
                return false;
            used += size + (used > 0);
        }
        part += size + (part[size] != '\0');
    }
    confined[used] = '\0';
    return true;
}
