#include "locate/layouts.h"

#include <stdarg.h>
#include <stdio.h>

static void copy_name(char name[USP_NAME_SIZE], const char *path) {
    const char *base = usp_base_name(path);
    bool is_dots = strcmp(base, ".") == 0 || strcmp(base, "..") == 0;
    if (is_dots || !usp_format(name, USP_NAME_SIZE, "%s", base))
        name[0] = '\0';
}

static int length_before_extension(const char *name) {
    const char *dot = strrchr(name, '.');
    return (int)(dot ? (size_t)(dot - name) : strlen(name));
}

static void spell_breakpad_names(usp_proposer *p) {
    const usp_file_request *request = p->request;
    bool has_debug_link = request->code && request->code->has_debug_crc;
    copy_name(p->store_name, request->debug_name && !has_debug_link ? request->debug_name : "");
    if (!p->store_name[0])
        copy_name(p->store_name, p->name);
    bool is_pdb = usp_ends_with(p->store_name, ".pdb") || usp_ends_with(p->store_name, ".PDB");
    int length = is_pdb ? length_before_extension(p->store_name) : (int)strlen(p->store_name);
    if (!usp_format(p->debug_name, USP_NAME_SIZE, "%.*s.sym", length, p->store_name))
        p->debug_name[0] = '\0';
}

bool usp_proposer_init(usp_proposer *p, const usp_file_request *request, usp_offer_fn *offer,
                       void *search) {
    const usp_identity *identity = &request->identity;
    *p = (usp_proposer){.request = request, .offer = offer, .search = search};
    copy_name(p->name, request->path);
    usp_format_hex(identity->build_id, identity->build_id_size, p->build_id);
    usp_identity_debug_id(identity, p->store_id);
    const char *recorded = request->debug_name ? request->debug_name : "";

    switch (request->role) {
    case USP_ROLE_CODE:
        copy_name(p->debug_name, p->name);
        copy_name(p->store_name, p->name);
        usp_identity_code_id(identity, p->store_id);
        return true;
    case USP_ROLE_PDB:
        copy_name(p->debug_name, recorded);
        if (!p->debug_name[0])
            usp_format(p->debug_name, USP_NAME_SIZE, "%.*s.pdb", length_before_extension(p->name),
                       p->name);
        copy_name(p->store_name, p->debug_name);
        return identity->has_guid && identity->build_id_size == 0 &&
               (!request->code || request->code->format == &usp_format_pe);
    case USP_ROLE_BREAKPAD:
        spell_breakpad_names(p);
        return true;
    default:
        copy_name(p->debug_name, request->code && !request->code->has_debug_crc ? "" : recorded);
        return true;
    }
}

bool usp_propose(const usp_proposer *p, const char *format, ...) {
    char path[USP_PATH_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return length > 0 && (size_t)length < sizeof path && p->offer(p->search, path);
}

static bool propose_by_build_id(const usp_proposer *p, const char *root, const char *folder) {
    const char *id = p->build_id;
    if (!id[0] || !id[2])
        return false;
    bool is_code = p->request->role == USP_ROLE_CODE;
    /* The last is the layout of perf's cache. */
    return usp_propose(p, "%s%s/%.2s/%s%s", root, folder, id, id + 2, is_code ? "" : ".debug") ||
           usp_propose(p, "%s%s/%.2s/%s/%s", root, folder, id, id + 2, is_code ? "elf" : "debug");
}

static bool propose_in_bundle(const usp_proposer *p, const char *bundle, const char *suffix) {
    return usp_propose(p, "%s%s/Contents/Resources/DWARF/%s", bundle, suffix, p->name);
}

static bool may_be_macho(const usp_file_request *request) {
    return !request->code || request->code->format == &usp_format_macho;
}

static bool propose_dwarf_in(const usp_proposer *p, const char *folder) {
    char path[USP_PATH_SIZE];
    if (p->debug_name[0] && (usp_propose(p, "%s/%s", folder, p->debug_name) ||
                             usp_propose(p, "%s/.debug/%s", folder, p->debug_name)))
        return true;
    if (!usp_format(path, sizeof path, "%s/%s", folder, p->name))
        return false;
    return usp_propose(p, "%s.debug", path) || usp_propose(p, "%s", path) ||
           (may_be_macho(p->request) && propose_in_bundle(p, path, ".dSYM"));
}

static bool propose_flat(const usp_proposer *p, const char *folder) {
    if (p->request->role == USP_ROLE_DWARF)
        return propose_dwarf_in(p, folder);
    return p->debug_name[0] && usp_propose(p, "%s/%s", folder, p->debug_name);
}

bool usp_propose_file(const usp_proposer *p, const char *path) {
    const char *name = usp_base_name(path);
    bool has_right_name = strcmp(name, p->name) == 0 || strcmp(name, p->debug_name) == 0;
    if (has_right_name)
        return usp_propose(p, "%s", path);

    /* Under another name, only its identity can speak for it. */
    usp_file_cache files;
    usp_file_cache_init(&files, NULL, false);
    usp_binary *binary = NULL;
    usp_image_choice choice = {p->request->cpu, &p->request->identity};
    bool is_same = usp_binary_open(&files, path, &choice, &binary, NULL) == USP_OK &&
                   usp_identity_compare(&binary->identity, choice.identity) == USP_MATCH_SAME;
    usp_binary_destroy(binary);
    usp_file_cache_deinit(&files);
    return is_same && usp_propose(p, "%s", path);
}

bool usp_propose_in_folder(const usp_proposer *p, const char *folder) {
    usp_role role = p->request->role;
    if (p->store_name[0] && p->store_id[0] &&
        usp_propose(p, "%s/%s/%s/%s", folder, p->store_name, p->store_id, p->debug_name))
        return true;
    if ((role == USP_ROLE_CODE || role == USP_ROLE_DWARF) &&
        (propose_by_build_id(p, folder, "/.build-id") || propose_by_build_id(p, folder, "")))
        return true;
    if (role == USP_ROLE_DWARF && strstr(folder, ".dSYM") && propose_in_bundle(p, folder, ""))
        return true;
    return propose_flat(p, folder);
}

/* A Windows path or a pseudo-file such as [vdso] is no path of this machine. */
static bool propose_recorded(const usp_proposer *p, const char *sysroot, const char *path) {
    return path && path[0] == '/' && usp_propose(p, "%s%s", sysroot, path);
}

static bool folder_of(const char *path, char folder[USP_PATH_SIZE]) {
    const char *slash = strrchr(path, '/');
    return slash ? usp_format(folder, USP_PATH_SIZE, "%.*s", (int)(slash - path), path)
                 : usp_format(folder, USP_PATH_SIZE, ".");
}

bool usp_propose_in_system(const usp_proposer *p, const char *sysroot) {
    const usp_file_request *request = p->request;
    if (request->role == USP_ROLE_CODE)
        return propose_recorded(p, sysroot, request->path);
    if (request->role == USP_ROLE_DWARF &&
        propose_by_build_id(p, sysroot, "/usr/lib/debug/.build-id"))
        return true;

    char folder[USP_PATH_SIZE];
    char real_path[USP_PATH_SIZE];
    if (request->code && usp_path_resolve(request->code->path, real_path, sizeof real_path) &&
        folder_of(real_path, folder) && propose_flat(p, folder))
        return true;
    if (request->role == USP_ROLE_PDB)
        return propose_recorded(p, sysroot, request->debug_name);
    return request->role == USP_ROLE_DWARF && p->debug_name[0] && request->path[0] == '/' &&
           folder_of(request->path, folder) &&
           usp_propose(p, "%s/usr/lib/debug%s/%s", sysroot, folder, p->debug_name);
}
