#include "locate/store_keys.h"

#include "base/crc32.h"
#include "module/binary_breakpad.h"

#include <ctype.h>

enum { GUID_DIGITS = 2 * USP_GUID_SIZE };

static void add(usp_store_keys *keys, const char *shelf, const char *id, const char *file,
                const char *extension) {
    if (keys->count == USP_MAX_STORE_KEYS)
        return;
    char *key = keys->items[keys->count];
    if (!usp_format(key, USP_KEY_SIZE, "%s/%s/%s%s", shelf, id, file, extension))
        return;
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->items[i], key) == 0)
            return;
    keys->count++;
}

static void add_with_lower_case_age(usp_store_keys *keys, const usp_file_names *names) {
    char id[USP_IDENTITY_TEXT_SIZE];
    usp_format(id, sizeof id, "%s", names->store_id);
    for (size_t i = GUID_DIGITS; i < strlen(id); i++)
        id[i] = (char)tolower((unsigned char)id[i]);
    add(keys, names->shelf, id, names->file, "");
}

/* Breakpad's tools file a library under its SONAME. Without the binary that name is not known, but
 * it is nearly always the file's name with fewer parts to its version. */
static void add_sonames(usp_store_keys *keys, const usp_file_names *names,
                        const usp_file_request *request) {
    if (request->code) {
        if (names->soname[0])
            add(keys, names->soname, names->store_id, names->soname, ".sym");
        return;
    }
    const char *version = strstr(names->binary, ".so.");
    if (!version)
        return;
    char name[USP_NAME_SIZE];
    for (const char *dot = version + strlen(".so."); (dot = strchr(dot, '.')); dot++)
        if (usp_format(name, sizeof name, "%.*s", (int)(dot - names->binary), names->binary))
            add(keys, name, names->store_id, name, ".sym");
}

void usp_store_keys_init(usp_store_keys *keys, const usp_file_names *names,
                         const usp_file_request *request) {
    keys->count = 0;
    if (!names->store_key[0])
        return;
    if (request->role == USP_ROLE_BREAKPAD)
        add_with_lower_case_age(keys, names);
    add(keys, names->shelf, names->store_id, names->file, "");
    if (request->role == USP_ROLE_PDB)
        add_with_lower_case_age(keys, names);
    if (request->role == USP_ROLE_BREAKPAD)
        add_sonames(keys, names, request);
    if (names->unstripped_id[0] && names->binary[0])
        add(keys, names->binary, names->unstripped_id, names->binary, "");
}

/* The request that `binary` would answer in a role, from an input that knows all about it. */
static usp_file_request request_for(const usp_binary *binary, usp_role role,
                                    char name[USP_NAME_SIZE]) {
    usp_file_request request = {.role = role, .identity = binary->identity, .path = binary->path};
    if (role == USP_ROLE_CODE) {
        request.code = binary;
        request.debug_name = binary->debug_name;
    } else if (role == USP_ROLE_PDB) {
        request.path = ".exe"; /* a PDB is of a Windows module, whatever it is called */
        request.debug_name = binary->path;
    } else if (role == USP_ROLE_BREAKPAD) {
        usp_bytes recorded = usp_binary_breakpad_module_name(binary);
        if (recorded.size == 0 ||
            !usp_format(name, USP_NAME_SIZE, "%.*s", (int)usp_min(recorded.size, USP_NAME_SIZE),
                        (const char *)recorded.data))
            name[0] = '\0';
        request.path = name;
    }
    return request;
}

static void add_keys_of_role(usp_store_keys *keys, const usp_binary *binary, usp_role role) {
    char name[USP_NAME_SIZE];
    usp_file_request request = request_for(binary, role, name);
    usp_file_names names;
    if (!usp_file_names_init(&names, &request))
        return;
    if (names.build_id[0]) {
        usp_debuginfod_key(&names, role, keys->items[keys->count++]);
    } else if (role == USP_ROLE_DWARF) {
        if (!binary->format->uses_windows_convention || !names.binary[0])
            return;
        usp_spell_checksum_id(usp_crc32(binary->bytes), names.store_id);
        add(keys, names.binary, names.store_id, names.binary, "");
    } else if (role == USP_ROLE_BREAKPAD && names.store_key[0]) {
        add_with_lower_case_age(keys, &names);
    } else if (names.store_key[0]) {
        add(keys, names.shelf, names.store_id, names.file, "");
        if (names.unstripped_id[0])
            add(keys, names.binary, names.unstripped_id, names.binary, "");
    }
}

void usp_store_keys_of_file(usp_store_keys *keys, const usp_binary *binary) {
    keys->count = 0;
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++)
        if (usp_binary_has_role(binary, role))
            add_keys_of_role(keys, binary, role);
}

bool usp_store_has_two_tiers(const char *folder) {
    char marker[USP_PATH_SIZE];
    return usp_format(marker, sizeof marker, "%s/index2.txt", folder) &&
           usp_path_kind(marker) == USP_FILE_REGULAR;
}

void usp_debuginfod_key(const usp_file_names *names, usp_role role, char key[USP_KEY_SIZE]) {
    usp_format(key, USP_KEY_SIZE, "buildid/%s/%s", names->build_id,
               role == USP_ROLE_CODE ? "executable" : "debuginfo");
}

size_t usp_library_stem_size(const char *name) {
    if (!strstr(name, ".so.") && !usp_ends_with(name, ".so"))
        return 0;
    size_t size = 0;
    while (name[size] != '.' && !(name[size] == '-' && isdigit((unsigned char)name[size + 1])))
        size++;
    return size;
}
