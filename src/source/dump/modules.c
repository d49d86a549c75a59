/* A minidump's modules, loaded and unloaded: their identities, paths and extents. */
#include "source/dump/dump.h"

#include "base/lazy.h"
#include "base/text.h"
#include "source/process/live.h"

#include <inttypes.h>

enum {
    CODEVIEW_PDB_70 = 0x53445352, /* "RSDS" */
    CODEVIEW_PDB_20 = 0x3031424e, /* "NB10" */
    CODEVIEW_ELF = 0x4270454c,    /* "LEpB" */
    /* LLDB gives a checksum of this size for a file that has no build ID. */
    LLDB_CHECKSUM_SIZE = 4,
};

typedef struct dump_origin {
    bool is_wine, is_unspool;
} dump_origin;

/* Mach-O UUIDs are stored as GUIDs are. Swapping the fields once more restores them. */
static void set_uuid_from_guid(usp_identity *identity, const uint8_t *guid) {
    usp_identity swapped = {0};
    usp_identity_set_uuid(&swapped, guid);
    usp_identity_set_uuid(identity, swapped.guid);
}

static void read_codeview(usp_os os, usp_bytes record, usp_module_spec *spec) {
    usp_cursor c = usp_cursor_over("a CodeView record", record);
    uint32_t signature = usp_cursor_u32(&c);
    if (signature == CODEVIEW_ELF && usp_cursor_remaining(&c) > LLDB_CHECKSUM_SIZE) {
        usp_identity_set_build_id(&spec->identity, usp_bytes_clip(record, c.pos, UINT64_MAX));
    } else if (signature == CODEVIEW_PDB_70) {
        usp_bytes guid = usp_cursor_bytes(&c, USP_GUID_SIZE);
        uint32_t age = usp_cursor_u32(&c);
        if (c.failure)
            return;
        if (os == USP_OS_MACOS)
            set_uuid_from_guid(&spec->identity, guid.data);
        else
            usp_identity_set_guid(&spec->identity, guid.data, age);
    } else if (signature == CODEVIEW_PDB_20) {
        usp_cursor_skip(&c, 12); /* offset, timestamp, age */
    }
    if (signature == CODEVIEW_PDB_70 || signature == CODEVIEW_PDB_20) {
        const char *name = usp_bytes_string(usp_bytes_clip(record, c.pos, USP_PATH_SIZE), 0);
        spec->debug_name = name && name[0] ? name : NULL;
    }
}

/* Wine's drive Z: is the root of the Unix file system. */
static const char *as_unix_path(char *path) {
    if (!usp_starts_with(path, "Z:\\") && !usp_starts_with(path, "z:\\"))
        return path;
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    return path + strlen("Z:");
}

static const char *describe_version(usp_snapshot *snapshot, const usp_minidump_module *entry) {
    const uint32_t *file = entry->file_version;
    const uint32_t *product = entry->product_version;
    if (!entry->has_version)
        return NULL;
    if (snapshot->system.os != USP_OS_WINDOWS && snapshot->system.os != USP_OS_MACOS)
        return usp_snapshot_format(snapshot, "%" PRIu32 ".%" PRIu32 ".%" PRIu32 ".%" PRIu32,
                                   file[0], file[1], product[0], product[1]);
    return usp_snapshot_format(snapshot, "%d.%d.%d.%d", (uint16_t)(file[0] >> 16),
                               (uint16_t)file[0], (uint16_t)(file[1] >> 16), (uint16_t)file[1]);
}

/* False for an entry that is to be passed over. */
static bool declare(usp_snapshot *snapshot, const usp_minidump_module *entry, dump_origin origin,
                    usp_loaded_module *loaded) {
    char path[USP_PATH_SIZE];
    usp_minidump_decode_string(entry->path, path, sizeof path);
    if (entry->size == 0 || entry->size > UINT64_MAX - entry->address) {
        usp_snapshot_warn(snapshot, "the module '%s' has an impossible size", path);
        return false;
    }
    usp_module_spec spec = {.path = origin.is_wine ? as_unix_path(path) : path};
    read_codeview(snapshot->system.os, entry->codeview, &spec);
    /* In a Linux process, unspool gives a timestamp only to the PE files that Wine has loaded. */
    if (snapshot->system.os == USP_OS_WINDOWS || (origin.is_unspool && entry->timestamp)) {
        /* One process can hold images for several CPUs, and their identities tell them apart. */
        spec.identity.timestamp = entry->timestamp;
        spec.identity.image_size = entry->size;
    } else {
        spec.cpu = snapshot->system.cpu;
    }
    *loaded = (usp_loaded_module){.address = entry->address,
                                  .size = entry->size,
                                  .module = usp_snapshot_declare(snapshot, &spec),
                                  .version = describe_version(snapshot, entry)};
    return loaded->module != NULL;
}

static void add_unloaded(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_UNLOADED_MODULES);
    for (usp_minidump_module entry; usp_minidump_next_module(&list, &entry);) {
        usp_loaded_module loaded;
        if (declare(snapshot, &entry, (dump_origin){0}, &loaded))
            usp_snapshot_list_unloaded(snapshot, loaded);
    }
    usp_dump_check_list(snapshot, &list);
}

/* Many dumps hold the same vDSO, so the first image that is opened is kept with the module that the
 * dumps list, for reuse. */
static bool init_kept_vdso(void *index, usp_module *listed) {
    (void)index, (void)listed;
    return true;
}

static void deinit_kept_vdso(void *index, const usp_allocator *allocator) {
    (void)allocator;
    usp_module_release(usp_lazy_peek(index));
}

static const usp_index_type kept_vdso = {sizeof(usp_lazy), init_kept_vdso, deinit_kept_vdso};

/* NULL if the image is damaged. */
static usp_module *open_vdso(usp_snapshot *snapshot, usp_module *listed, usp_bytes image) {
    usp_lazy *slot = usp_module_index(listed, &kept_vdso);
    usp_module *kept = slot ? usp_lazy_peek(slot) : NULL;
    usp_bytes known = kept ? usp_module_given_file(kept)->file->bytes : (usp_bytes){0};
    if (kept && known.size == image.size && usp_bytes_start_with(image, known.data, known.size))
        return usp_module_retain(kept);
    usp_module *opened = usp_snapshot_open_vdso(snapshot, usp_module_spec_of(listed)->path, image);
    if (opened && slot && usp_lazy_publish(slot, opened) == opened)
        usp_module_retain(opened);
    return opened;
}

/* False unless `image` is the build that the dump lists. */
static bool substitute_vdso(usp_snapshot *snapshot, usp_bytes image, usp_loaded_module *loaded) {
    const usp_module_spec *listed = usp_module_spec_of(loaded->module);
    usp_module *opened = open_vdso(snapshot, loaded->module, image);
    bool is_same = opened && usp_identity_compare(&usp_module_spec_of(opened)->identity,
                                                  &listed->identity) == USP_MATCH_SAME;
    usp_module_release(is_same ? loaded->module : opened);
    if (is_same)
        loaded->module = opened;
    return is_same;
}

static bool is_vdso(const usp_module *module) {
    const char *name = usp_module_name(module);
    return usp_starts_with(name, "[vdso]") || usp_starts_with(name, "linux-vdso.so") ||
           usp_starts_with(name, "linux-gate.so");
}

/* The vDSO has no file, but the dump may hold its image, or this machine may run the same
 * kernel. */
static void find_vdso(usp_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        usp_loaded_module *loaded = &snapshot->modules.items[i];
        if (!is_vdso(loaded->module))
            continue;
        usp_bytes saved = usp_snapshot_bytes_at(snapshot, loaded->address);
        if (saved.size < loaded->size || !substitute_vdso(snapshot, saved, loaded))
            substitute_vdso(snapshot, usp_live_own_vdso(), loaded);
        return;
    }
}

/* LLDB gives a module too small a size. Without the maps, only the module's file has the right one.
 * Opening every file is costly, so that is skipped where the writer cannot be LLDB: the dump has
 * Crashpad's stream, or the size is in whole pages. */
static void correct_linux_sizes(usp_snapshot *snapshot, const usp_minidump *dump,
                                const usp_dump_maps *maps) {
    usp_cursor stream;
    bool may_need_files =
        maps->count == 0 && !usp_minidump_stream(dump, USP_MINIDUMP_CRASHPAD, &stream);
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        usp_loaded_module *loaded = &snapshot->modules.items[i];
        usp_dump_maps_widen(maps, loaded);
        const usp_binary *binary = may_need_files && loaded->size % USP_SMALLEST_PAGE != 0
                                       ? usp_module_file(loaded->module, USP_ROLE_CODE)
                                       : NULL;
        if (binary)
            loaded->size = usp_max(loaded->size, usp_image_size(binary));
    }
}

void usp_dump_add_modules(usp_snapshot *snapshot, const usp_minidump *dump,
                          const usp_dump_maps *maps) {
    usp_cursor stream;
    dump_origin origin = {.is_wine = usp_minidump_stream(dump, USP_MINIDUMP_WINE_MODULES, &stream)};
    origin.is_unspool = usp_minidump_stream(dump, USP_MINIDUMP_WALKS, &stream);
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_MODULES);
    for (usp_minidump_module entry; usp_minidump_next_module(&list, &entry);) {
        usp_loaded_module loaded;
        if (declare(snapshot, &entry, origin, &loaded))
            usp_snapshot_list_module(snapshot, loaded);
    }
    usp_dump_check_list(snapshot, &list);
    if (snapshot->system.os != USP_OS_WINDOWS && snapshot->system.os != USP_OS_MACOS) {
        find_vdso(snapshot);
        correct_linux_sizes(snapshot, dump, maps);
    }
    usp_snapshot_map_listed(snapshot);
    add_unloaded(snapshot, dump);
}
