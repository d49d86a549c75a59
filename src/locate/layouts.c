#include "locate/layouts.h"

#include "locate/cache.h"
#include "locate/servers.h"
#include "locate/stand_ins.h"
#include "locate/store_keys.h"
#include "module/archive.h"
#include "os/folder.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_BUNDLE_DEPTH = 4, /* as in X.framework/Versions/A/X */
};

static const char in_bundle[] = "Contents/Resources/DWARF";

/* The path of a file below a folder, with its letters in the case that they have on disk if the
 * module's names ignore case. */
static bool join(const usp_proposer *p, const char *folder, const char *relative,
                 char path[USP_PATH_SIZE]) {
    if (!usp_format(path, USP_PATH_SIZE, "%s/%s", folder, relative))
        return false;
    if (!p->names.ignores_case || usp_path_kind(path) != USP_FILE_ABSENT ||
        usp_listings_find(&p->places->listings, folder, relative, path))
        return true;
    return usp_format(path, USP_PATH_SIZE, "%s/%s", folder, relative);
}

static USP_PRINTF(3, 4) bool propose(const usp_proposer *p, const char *folder, const char *format,
                                     ...) {
    char relative[USP_PATH_SIZE];
    char path[USP_PATH_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(relative, sizeof relative, format, arguments);
    va_end(arguments);
    return length > 0 && (size_t)length < sizeof relative && join(p, folder, relative, path) &&
           usp_searcher_offer(p->searcher, path, p->needed);
}

/* Offers folder/ENTRY`ending` for each entry; such a file is taken only if its identity matches. */
static bool propose_each(const usp_proposer *p, const char *folder, const char *ending) {
    const usp_listing *listing = usp_listings_get(&p->places->listings, folder);
    char path[USP_PATH_SIZE];
    for (size_t i = 0; i < listing->count; i++)
        if (usp_format(path, sizeof path, "%s/%s%s", folder, listing->items[i].name, ending) &&
            usp_searcher_offer(p->searcher, path, USP_EVIDENCE_IDENTITY))
            return true;
    return false;
}

static bool propose_by_build_id(const usp_proposer *p, const char *root, const char *store) {
    const char *id = p->names.build_id;
    const char *extension = p->request->role == USP_ROLE_CODE ? "" : ".debug";
    return id[0] && propose(p, root, "%s%.2s/%s%s", store, id, id + 2, extension);
}

/* perf's cache has a folder where others have the binary. */
static bool propose_in_build_id_store(const usp_proposer *p, const char *root, const char *store) {
    const char *id = p->names.build_id;
    char path[USP_PATH_SIZE];
    if (!id[0] || !usp_format(path, sizeof path, "%s/%s%.2s/%s", root, store, id, id + 2))
        return false;
    if (usp_path_kind(path) != USP_FILE_FOLDER)
        return propose_by_build_id(p, root, store);
    if (p->request->role == USP_ROLE_CODE)
        return propose(p, path, "elf") || propose(p, path, "vdso");
    return propose(p, path, "debug") || propose_by_build_id(p, root, store);
}

static bool wants_bundles(const usp_proposer *p) {
    return p->request->role == USP_ROLE_DWARF && p->names.may_be_macho && p->names.binary[0];
}

/* The file in a bundle keeps its first name when the binary is renamed. */
static bool propose_in_bundle(const usp_proposer *p, const char *path, const char *extension) {
    char folder[USP_PATH_SIZE];
    return usp_format(folder, sizeof folder, "%s%s/%s", path, extension, in_bundle) &&
           (propose(p, folder, "%s", p->names.binary) || propose_each(p, folder, ""));
}

/* An application's or a framework's bundle is named after the application or framework, not after
 * the binary. */
static bool propose_in_any_bundle(const usp_proposer *p, const char *folder) {
    if (usp_ends_with(folder, ".dSYM"))
        return propose_in_bundle(p, folder, "");
    const usp_listing *listing = usp_listings_get(&p->places->listings, folder);
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->items[i].name;
        if (usp_ends_with(name, ".dSYM") &&
            propose(p, folder, "%s/%s/%s", name, in_bundle, p->names.binary))
            return true;
    }
    return false;
}

static bool propose_flat(const usp_proposer *p, const char *folder) {
    const usp_file_names *names = &p->names;
    if (names->file[0] && propose(p, folder, "%s", names->file))
        return true;
    if (p->request->role == USP_ROLE_BREAKPAD)
        return names->binary[0] && propose(p, folder, "%s.sym", names->binary);
    if (p->request->role != USP_ROLE_DWARF)
        return false;
    if (names->file[0] && propose(p, folder, ".debug/%s", names->file))
        return true;
    char path[USP_PATH_SIZE];
    if (!names->binary[0] || !usp_format(path, sizeof path, "%s/%s", folder, names->binary))
        return false;
    return propose(p, folder, "%s.debug", names->binary) ||
           (wants_bundles(p) && propose_in_bundle(p, path, ".dSYM"));
}

static bool is_in_named_folder(const usp_places *places, const char *real_path) {
    for (size_t i = 0; i < places->list.count; i++) {
        const usp_place *place = &places->list.items[i];
        if (place->kind == USP_PLACE_FOLDER && usp_folder_holds(place->location, real_path))
            return true;
    }
    return false;
}

/* A file.ptr may lead only to places that the user named. */
static bool follow_pointer(const usp_proposer *p, const char *path) {
    char target[USP_PATH_SIZE];
    char real_path[USP_PATH_SIZE];
    if (!usp_read_store_pointer(p, path, path, target))
        return false;
    if (usp_path_resolve(target, real_path, sizeof real_path) &&
        is_in_named_folder(p->places, real_path))
        return usp_searcher_offer(p->searcher, real_path, USP_EVIDENCE_IDENTITY);
    return usp_propose_pointed_url(p, path, target);
}

/* A Microsoft store may hold a cabinet or a pointer in the file's stead. */
static bool propose_stand_ins(const usp_proposer *p, const char *store) {
    char key[USP_KEY_SIZE];
    char path[USP_PATH_SIZE];
    usp_cabinet_key(p->names.store_key, key);
    if (join(p, store, key, path) && usp_path_kind(path) == USP_FILE_REGULAR &&
        (usp_cache_propose(p) || usp_cache_unpack(p, path, path)))
        return true;
    usp_pointer_key(p->names.store_key, key);
    return join(p, store, key, path) && usp_path_kind(path) == USP_FILE_REGULAR &&
           follow_pointer(p, path);
}

/* Without a debug id, a .sym file can still be told by the code id in it. */
static bool propose_any_build(const usp_proposer *p, const char *store) {
    char shelf[USP_PATH_SIZE];
    char ending[USP_NAME_SIZE + 1];
    const char *name = p->names.binary;
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot ? (size_t)(dot - name) : strlen(name));
    if (name[0] && join(p, store, name, shelf) &&
        usp_format(ending, sizeof ending, "/%s.sym", usp_base_name(shelf)) &&
        propose_each(p, shelf, ending))
        return true;
    return usp_format(ending, sizeof ending, "%.*s.pdb", stem, name) &&
           join(p, store, ending, shelf) &&
           usp_format(ending, sizeof ending, "/%.*s.sym", stem, usp_base_name(shelf)) &&
           propose_each(p, shelf, ending);
}

/* A library has several names, such as libgame.so.1 and libgame.so.1.2.3. An input records one of
 * them, and a folder or a store may use another. */
static bool propose_under_other_names(const usp_proposer *p, const char *folder) {
    const usp_file_names *names = &p->names;
    size_t stem_size = usp_library_stem_size(names->binary);
    if (stem_size == 0 || !p->request->identity.has_guid)
        return false;
    usp_proposer guessing = *p;
    guessing.needed = USP_EVIDENCE_IDENTITY;
    const usp_listing *listing = usp_listings_get(&p->places->listings, folder);
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->items[i].name;
        if (strncmp(name, names->binary, stem_size) != 0 ||
            usp_library_stem_size(name) != stem_size)
            continue;
        if (propose(&guessing, folder, "%s", name) ||
            (p->request->role == USP_ROLE_BREAKPAD &&
             propose(&guessing, folder, "%s/%s/%s.sym", name, names->store_id, name)))
            return true;
    }
    return false;
}

/* Tries the layout of a debuginfod server, which a file URL in DEBUGINFOD_URLS leads to. */
static bool propose_as_debuginfod(const usp_proposer *p, const char *folder) {
    char key[USP_KEY_SIZE];
    usp_debuginfod_key(&p->names, p->request->role, key);
    return p->names.build_id[0] && propose(p, folder, "%s", key);
}

static bool propose_in_store(const usp_proposer *p, const char *store) {
    bool is_breakpad = p->request->role == USP_ROLE_BREAKPAD;
    if (!p->names.store_key[0])
        return is_breakpad && p->request->identity.image_size && propose_any_build(p, store);
    usp_store_keys keys;
    usp_store_keys_init(&keys, &p->names, p->request);
    for (size_t i = 0; i < keys.count; i++)
        if (propose(p, store, "%s", keys.items[i]))
            return true;
    return p->names.ignores_case && !is_breakpad && propose_stand_ins(p, store);
}

static bool propose_in_second_tier(const usp_proposer *p, const char *store) {
    char initials[3];
    char tier[USP_PATH_SIZE];
    usp_format(initials, sizeof initials, "%.2s", p->names.shelf);
    return initials[0] && strcmp(initials, "..") != 0 && join(p, store, initials, tier) &&
           propose_in_store(p, tier);
}

bool usp_propose_in_folder(const usp_proposer *p, const usp_place *place) {
    const char *folder = place->location;
    if ((place->has_two_tiers && propose_in_second_tier(p, folder)) ||
        propose_in_store(p, folder) || propose_in_build_id_store(p, folder, ".build-id/") ||
        propose_in_build_id_store(p, folder, "") || propose_as_debuginfod(p, folder) ||
        propose_flat(p, folder))
        return true;
    /* The folder may have the binary as it was before it was stripped. */
    if (p->request->role == USP_ROLE_DWARF && p->names.binary[0] &&
        propose(p, folder, "%s", p->names.binary))
        return true;
    return (wants_bundles(p) && propose_in_any_bundle(p, folder)) ||
           propose_under_other_names(p, folder);
}

static bool propose_namesakes(const usp_proposer *p, usp_subfolders *tree, const char *name,
                              const char *extension) {
    char wanted[USP_NAME_SIZE];
    if (!name[0] || !usp_format(wanted, sizeof wanted, "%s%s", name, extension))
        return false;
    for (const usp_tree_entry *e = usp_subfolders_find(tree, wanted); e; e = e->next_namesake)
        if (propose(p, e->folder, "%s", e->name))
            return true;
    return false;
}

/* An input may know a library only by the archive that holds it, and by its build ID. */
static bool propose_any_library(const usp_proposer *p, usp_subfolders *tree) {
    size_t position = 0;
    for (const usp_tree_entry *e; (e = usp_subfolders_next(tree, &position));)
        if (strstr(e->name, ".so") && propose_namesakes(p, tree, e->name, ""))
            return true;
    return false;
}

static bool propose_in_nested_stores(const usp_proposer *p, usp_subfolders *tree) {
    const char *shelves[] = {p->names.shelf, p->names.soname};
    for (size_t i = 0; i < USP_COUNT_OF(shelves); i++)
        for (const usp_tree_entry *e = usp_subfolders_find(tree, shelves[i]); e;
             e = e->next_namesake)
            if (propose_in_store(p, e->folder))
                return true;
    for (const usp_tree_entry *e = usp_subfolders_find(tree, ".build-id"); e; e = e->next_namesake)
        if (propose_in_build_id_store(p, e->folder, ".build-id/"))
            return true;
    return false;
}

static bool read_subfolders(const usp_proposer *p, usp_subfolders *tree) {
    if (!tree->is_read && !usp_search_is_provisional() && !usp_searcher_may_wait(p->searcher))
        return false;
    if (!usp_subfolders_read(tree)) {
        usp_error err;
        usp_fail(&err, USP_E_LIMIT,
                 "holds too many files for all its subfolders to be searched; name those that "
                 "have the binaries");
        usp_error_add_subject(&err, "%s", tree->root);
        usp_places_warn(p->places, &err);
    }
    return true;
}

bool usp_propose_in_subfolders(const usp_proposer *proposer, const usp_place *place) {
    const usp_file_request *request = proposer->request;
    usp_subfolders *tree =
        usp_search_is_provisional() ? place->provisional_subfolders : place->subfolders;
    if (!tree || !usp_identity_is_known(&request->identity) || !read_subfolders(proposer, tree))
        return false;
    usp_proposer p = *proposer;
    p.needed = USP_EVIDENCE_IDENTITY;
    const char *binary = p.names.binary;
    if (propose_namesakes(&p, tree, p.names.file, "") || propose_in_nested_stores(&p, tree))
        return true;
    if (usp_may_be_archive(binary) && request->identity.build_id_size)
        return propose_any_library(&p, tree);
    if (request->role == USP_ROLE_BREAKPAD)
        return propose_namesakes(&p, tree, binary, ".sym");
    /* The binary before it was stripped and the file in a dSYM both have the binary's name. */
    return request->role == USP_ROLE_DWARF && (propose_namesakes(&p, tree, binary, ".debug") ||
                                               propose_namesakes(&p, tree, binary, ""));
}

/* Wine's Z: is this machine's root. Other drives mean something only below a sysroot, and a
 * pseudo-file such as [vdso] is no path at all. */
static bool propose_recorded(const usp_proposer *p, const char *path) {
    const char *sysroot = p->places->sysroot;
    if (!path || !path[0])
        return false;
    if (usp_path_is_absolute(path) && !sysroot[0])
        return usp_searcher_offer(p->searcher, path, USP_EVIDENCE_NAME);
    bool has_drive = path[1] == ':' && (sysroot[0] || path[0] == 'Z' || path[0] == 'z');
    char confined[USP_PATH_SIZE];
    return (path[0] == '/' || has_drive) && usp_confine_path(path, confined) &&
           propose(p, sysroot, "%s", confined);
}

/* Takes the last part off a path; false if it has only one. */
static bool go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

/* `path` is the binary's, and is cut short here. */
static bool propose_beside(const usp_proposer *p, char *path) {
    if (go_up(path) && propose_flat(p, path))
        return true;
    for (int depth = 0; wants_bundles(p) && depth < MAX_BUNDLE_DEPTH; depth++, go_up(path))
        if (strchr(usp_base_name(path), '.') && propose_in_bundle(p, path, ".dSYM"))
            return true;
    return false;
}

static bool propose_in_debug_tree(const usp_proposer *p, const char *root,
                                  const char *binary_path) {
    char folder[USP_PATH_SIZE];
    return p->names.file[0] && binary_path[0] == '/' && usp_confine_path(binary_path, folder) &&
           go_up(folder) && propose(p, root, "usr/lib/debug/%s/%s", folder, p->names.file);
}

bool usp_propose_in_system(const usp_proposer *p) {
    const usp_file_request *request = p->request;
    bool may_follow_paths = !request->reach || !request->reach->is_limited;
    if (request->role == USP_ROLE_CODE)
        return may_follow_paths && propose_recorded(p, request->path);
    if (propose_by_build_id(p, p->places->sysroot, "usr/lib/debug/.build-id/"))
        return true;
    if (!may_follow_paths)
        return false;

    char real_path[USP_PATH_SIZE];
    bool has_binary =
        request->code && usp_path_resolve(request->code->path, real_path, sizeof real_path);
    if (request->role == USP_ROLE_DWARF &&
        (propose_in_debug_tree(p, p->places->sysroot, request->path) ||
         (has_binary && propose_in_debug_tree(p, p->places->sysroot, real_path))))
        return true;
    return (has_binary && propose_beside(p, real_path)) ||
           (request->role == USP_ROLE_PDB && propose_recorded(p, request->debug_name));
}

/* The root's process may have ended and left its id to another, so only an identity counts here.
 * Paths are not resolved, since that would lead out of the root. */
bool usp_propose_in_own_root(const usp_proposer *proposer) {
    const usp_file_request *request = proposer->request;
    const char *root = request->own_root;
    char confined[USP_PATH_SIZE];
    char path[USP_PATH_SIZE];
    if (!root || request->path[0] != '/' || !usp_confine_path(request->path, confined) ||
        !usp_format(path, sizeof path, "%s/%s", root, confined))
        return false;
    usp_proposer p = *proposer;
    p.needed = USP_EVIDENCE_IDENTITY;
    if (request->role == USP_ROLE_CODE)
        return usp_searcher_offer(p.searcher, path, p.needed);
    return propose_by_build_id(&p, root, "usr/lib/debug/.build-id/") ||
           (request->role == USP_ROLE_DWARF && propose_in_debug_tree(&p, root, request->path)) ||
           propose_beside(&p, path);
}
