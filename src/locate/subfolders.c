#include "locate/subfolders.h"

#include "base/text.h"
#include "base/vector.h"
#include "locate/names.h"
#include "os/file.h"

#include <ctype.h>

enum {
    MAX_ENTRIES = 200000,
    SHORTEST_DEBUG_ID = 2 * USP_GUID_SIZE + 1,
    LONGEST_DEBUG_ID = SHORTEST_DEBUG_ID + 3, /* no real age has more than four digits */
};

typedef struct reader {
    usp_subfolders *tree;
    USP_VECTOR(const char *) folders; /* all that were met, in the order in which they are read */
    usp_map seen_folders;             /* by device and inode, since links may form a circle */
    const char *folder;               /* the one that is being read */
    size_t entry_count;
    bool is_cut_short;
} reader;

void usp_subfolders_init(usp_subfolders *tree, const char *root, const usp_allocator *allocator) {
    *tree = (usp_subfolders){
        .root = root, .memory.allocator = allocator, .by_name.allocator = allocator};
    usp_mutex_init(&tree->lock);
}

void usp_subfolders_deinit(usp_subfolders *tree) {
    usp_map_deinit(&tree->by_name);
    usp_arena_deinit(&tree->memory);
    usp_mutex_deinit(&tree->lock);
}

static uint64_t key_of(const char *name) {
    char lower[USP_NAME_SIZE];
    size_t size = 0;
    for (; name[size] && size < sizeof lower; size++)
        lower[size] = (char)tolower((unsigned char)name[size]);
    return usp_hash_bytes(lower, size);
}

static bool is_debug_id(const char *name) {
    size_t size = strspn(name, "0123456789abcdefABCDEF");
    return name[size] == '\0' && size >= SHORTEST_DEBUG_ID && size <= LONGEST_DEBUG_ID;
}

/* The folders that are passed over hold many files, and none under a module's name. */
static bool is_worth_entering(const char *name) {
    static const char *const passed_over[] = {".build-id", ".git", ".hg", ".svn"};
    for (size_t i = 0; i < USP_COUNT_OF(passed_over); i++)
        if (strcmp(name, passed_over[i]) == 0)
            return false;
    return true;
}

/* queue_if_new_folder and add_entry return false when memory runs out. */
static bool queue_if_new_folder(reader *r, const char *path) {
    usp_file_stamp stamp;
    if (usp_path_kind(path) != USP_FILE_FOLDER || !usp_path_stamp(path, &stamp))
        return true;
    uint64_t key = usp_hash_u64(stamp.device) ^ stamp.inode;
    if (usp_map_find(&r->seen_folders, key))
        return true;
    const char *kept = usp_arena_copy(&r->tree->memory, path, strlen(path));
    return kept && usp_map_insert(&r->seen_folders, key) &&
           usp_vector_push(r->seen_folders.allocator, &r->folders, kept);
}

static bool add_entry(reader *r, const char *name) {
    usp_subfolders *tree = r->tree;
    usp_tree_entry *entry = usp_arena_alloc(&tree->memory, 1, sizeof *entry);
    const char *kept = usp_arena_copy(&tree->memory, name, strlen(name));
    usp_map_value *first = entry && kept ? usp_map_insert(&tree->by_name, key_of(name)) : NULL;
    if (!first)
        return false;
    *entry = (usp_tree_entry){r->folder, kept, first->pointer};
    first->pointer = entry;
    char path[USP_PATH_SIZE];
    return !is_worth_entering(name) || !usp_format(path, sizeof path, "%s/%s", r->folder, name) ||
           queue_if_new_folder(r, path);
}

/* A folder that holds a debug id is a store's shelf. Its files are found by their keys, and there
 * may be millions, so the rest of it is not read. */
static bool visit(void *context, const char *name) {
    reader *r = context;
    if (is_debug_id(name))
        return false;
    r->is_cut_short = ++r->entry_count > MAX_ENTRIES || !add_entry(r, name);
    return !r->is_cut_short;
}

static bool read_tree(usp_subfolders *tree) {
    reader r = {.tree = tree, .seen_folders.allocator = tree->memory.allocator};
    r.is_cut_short = !queue_if_new_folder(&r, tree->root[0] ? tree->root : "/");
    for (size_t i = 0; i < r.folders.count && !r.is_cut_short; i++) {
        r.folder = r.folders.items[i];
        usp_folder_list(r.folder, visit, &r);
    }
    usp_vector_deinit(tree->memory.allocator, &r.folders);
    usp_map_deinit(&r.seen_folders);
    return !r.is_cut_short;
}

bool usp_subfolders_read(usp_subfolders *tree) {
    usp_mutex_lock(&tree->lock);
    bool is_whole = tree->is_read || read_tree(tree);
    tree->is_read = true;
    usp_mutex_unlock(&tree->lock);
    return is_whole;
}

const usp_tree_entry *usp_subfolders_find(usp_subfolders *tree, const char *name) {
    const usp_map_value *first = usp_map_find(&tree->by_name, key_of(name));
    return first ? first->pointer : NULL;
}

const usp_tree_entry *usp_subfolders_next(usp_subfolders *tree, size_t *position) {
    const usp_map_value *first = usp_map_next(&tree->by_name, position);
    return first ? first->pointer : NULL;
}
