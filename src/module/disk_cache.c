#include "module/disk_cache.h"

#include "base/crc32.h"
#include "base/text.h"
#include "module/cache_folder.h"
#include "os/custody.h"
#include "os/host.h"
#include "os/output_file.h"

#include <inttypes.h>

enum { CHECKED_AT_ONCE = 8 << 20 };

#define SECOND_NS UINT64_C(1000000000)
#define SEAL_LIFETIME_NS (3600 * SECOND_NS)

typedef struct place {
    uint64_t key[USP_DISK_KEY_WORDS];
    char entry[USP_PATH_SIZE], seal[USP_PATH_SIZE];
} place;

/* Checking a large entry takes far longer than using it. So a seal, a small file beside the entry,
 * records that one version of the entry was found sound, and when. A seal is compared and never
 * parsed, so it has this machine's layout. A seal of zeros says only that the entry was wanted. */
typedef struct seal {
    usp_file_stamp stamp;
    int64_t changed_ns;
    uint64_t calendar_ns, monotonic_ns;
} seal;

/* A build ID is not enough for a key: tools rewrite a file's debug data and leave its ID alone. */
static bool find_place(const usp_cache_request *request, place *p) {
    const usp_binary *binary = request->binary;
    const usp_mapped_file *file = binary->file;
    if (!request->cache->folder || file->changed_ns == 0)
        return false;
    const uint64_t key[USP_DISK_KEY_WORDS] = {
        file->stamp.device,         file->stamp.inode,
        file->stamp.size,           (uint64_t)file->stamp.modified_ns,
        (uint64_t)file->changed_ns, (uint64_t)(binary->bytes.data - file->bytes.data),
        binary->bytes.size,         request->kind,
    };
    memcpy(p->key, key, sizeof key);
    char id[USP_IDENTITY_TEXT_SIZE];
    usp_format_hex(binary->identity.build_id, binary->identity.build_id_size, id);
    char stem[USP_PATH_SIZE];
    return usp_format(stem, sizeof stem, "%s/%s-%016" PRIx64, request->cache->folder, id,
                      usp_hash_bytes(key, sizeof key)) &&
           usp_format(p->entry, sizeof p->entry, "%s" USP_CACHE_ENTRY_SUFFIX, stem) &&
           usp_format(p->seal, sizeof p->seal, "%s" USP_CACHE_SEAL_SUFFIX, stem);
}

static bool open_private(const char *path, usp_file *file) {
    if (usp_file_open_regular(path, file, NULL) != USP_OK)
        return false;
    if (usp_file_custody(*file).is_private)
        return true;
    usp_file_close(*file);
    return false;
}

/* Removes whatever is at the path first: writing would follow a link, or wait at a pipe. */
static bool start_file(const char *path, usp_output_file *out) {
    usp_host_remove(path);
    return usp_output_file_open_private(out, path, NULL) == USP_OK;
}

static void write_seal(const place *p, const seal *s) {
    usp_output_file out;
    if (start_file(p->seal, &out)) {
        fwrite(s, sizeof *s, 1, out.stream);
        usp_output_file_commit(&out, NULL);
    }
}

static bool read_seal(const place *p, seal *s) {
    usp_file file;
    size_t size = 0;
    if (!open_private(p->seal, &file))
        return false;
    usp_file_read(file, s, sizeof *s, &size, NULL);
    usp_file_close(file);
    return size == sizeof *s;
}

static seal seal_for(usp_file_stamp stamp, int64_t changed_ns) {
    return (seal){stamp, changed_ns, usp_calendar_ns(), usp_monotonic_ns()};
}

/* The two clocks disagree about a seal's age after a restart, which may have lost written data. */
static bool is_sealed(const place *p, const seal *now) {
    seal then;
    if (!read_seal(p, &then) || memcmp(&then.stamp, &now->stamp, sizeof then.stamp) != 0 ||
        then.changed_ns != now->changed_ns)
        return false;
    uint64_t age = now->monotonic_ns - then.monotonic_ns;
    uint64_t calendar_age = now->calendar_ns - then.calendar_ns;
    return age < SEAL_LIFETIME_NS &&
           usp_max(age, calendar_age) - usp_min(age, calendar_age) < SECOND_NS;
}

static bool has_checksum(const usp_mapped_file *file, usp_disk_checksum checksum) {
    uint32_t crc = 0;
    for (size_t done = 0; done < checksum.covered.size; done += CHECKED_AT_ONCE) {
        usp_bytes piece = usp_bytes_clip(checksum.covered, done, CHECKED_AT_ONCE);
        crc = usp_crc32_extend(crc, piece);
        usp_mapped_file_drop_pages(file, piece);
    }
    return crc == checksum.crc;
}

static bool is_sound(const usp_cache_request *request, const place *p, const usp_mapped_file *file,
                     usp_custody custody, usp_disk_entry *entry) {
    usp_disk_checksum checksum;
    if (!usp_disk_entry_read(file->bytes, entry, &checksum) ||
        memcmp(entry->key, p->key, sizeof p->key) != 0)
        return false;
    seal now = seal_for(file->stamp, custody.changed_ns);
    if (is_sealed(p, &now))
        return true;
    if (!has_checksum(file, checksum))
        return false;
    if (usp_folder_is_private(request->cache->folder))
        write_seal(p, &now);
    return true;
}

usp_mapped_file *usp_disk_cache_find(const usp_cache_request *request, usp_disk_entry *entry) {
    place p;
    usp_file handle;
    if (!find_place(request, &p) || usp_file_open_regular(p.entry, &handle, NULL) != USP_OK)
        return NULL;
    usp_mapped_file *file = NULL;
    usp_custody custody = usp_file_custody(handle);
    if (custody.is_private)
        usp_mapped_file_open_handle(request->binary->file->cache, p.entry, handle, &file, NULL);
    usp_file_close(handle);
    if (file && is_sound(request, &p, file, custody, entry))
        return file;
    usp_mapped_file_release(file);
    return NULL;
}

static bool has_room(const usp_disk_cache *cache, uint64_t size) {
    uint64_t with_seal = usp_cache_size_on_disk(size) + usp_cache_size_on_disk(sizeof(seal));
    return with_seal <= cache->size_limit && usp_cache_folder_prepare(cache->folder, size);
}

/* What this process has just written from its memory needs no check. */
static void seal_new_entry(const place *p) {
    usp_file file;
    usp_file_stamp stamp;
    if (!open_private(p->entry, &file))
        return;
    usp_file_describe(file, &stamp);
    seal now = seal_for(stamp, usp_file_custody(file).changed_ns);
    usp_file_close(file);
    write_seal(p, &now);
}

bool usp_disk_cache_keep(const usp_cache_request *request, usp_disk_entry entry) {
    const usp_disk_cache *cache = request->cache;
    place p;
    usp_output_file out;
    if (!find_place(request, &p) || !has_room(cache, usp_disk_entry_size(&entry)) ||
        !start_file(p.entry, &out))
        return false;
    memcpy(entry.key, p.key, sizeof p.key);
    usp_disk_entry_write(&entry, out.stream);
    if (usp_output_file_commit(&out, NULL) != USP_OK)
        return false;
    seal_new_entry(&p);
    usp_cache_folder_trim(cache->folder, cache->size_limit, request->binary->allocator);
    return true;
}

bool usp_disk_cache_is_wanted_again(const usp_cache_request *request, uint64_t size) {
    const usp_disk_cache *cache = request->cache;
    place p;
    usp_mapped_file *file = request->binary->file;
    if (file->is_new_to_disk_cache || !find_place(request, &p) || !has_room(cache, size))
        return false;
    if (usp_path_kind(p.seal) != USP_FILE_ABSENT || usp_path_kind(p.entry) != USP_FILE_ABSENT)
        return true;
    file->is_new_to_disk_cache = true;
    write_seal(&p, &(seal){0});
    usp_cache_folder_trim(cache->folder, cache->size_limit, request->binary->allocator);
    return false;
}
