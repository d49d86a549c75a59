#include "locate/store_keys.h"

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
