#include "module/mapped_file.h"

#include "os/custody.h"

enum { FIRST_PAGE_SIZE = 4096, LARGEST_BRIEF_READ = 96 << 10 };

void usp_file_cache_init(usp_file_cache *cache, const usp_allocator *allocator, bool reads_files) {
    *cache = (usp_file_cache){.allocator = allocator, .reads_files = reads_files};
    cache->by_stamp.allocator = allocator;
    usp_mutex_init(&cache->lock);
}

void usp_file_cache_deinit(usp_file_cache *cache) {
    usp_map_deinit(&cache->by_stamp);
    usp_mutex_deinit(&cache->lock);
}

static uint64_t key_of(const usp_file_stamp *stamp) {
    return usp_hash_bytes(stamp, sizeof *stamp);
}

/* The file whose stamp has the same hash, or NULL. The stamps themselves may differ. */
static usp_mapped_file *find_by_key(usp_file_cache *cache, const usp_file_stamp *stamp) {
    const usp_map_value *known = usp_map_find(&cache->by_stamp, key_of(stamp));
    return known ? known->pointer : NULL;
}

static usp_mapped_file *create(usp_file_cache *cache, const char *path) {
    size_t path_size = strlen(path) + 1;
    usp_mapped_file *file = usp_alloc(cache->allocator, 1, sizeof *file + path_size);
    if (file) {
        file->cache = cache;
        file->references = 1;
        memcpy(file->path, path, path_size);
    }
    return file;
}

static void destroy(usp_mapped_file *file) {
    if (file->is_mapped)
        usp_file_unmap(file->bytes);
    else
        usp_free(file->cache->allocator, (void *)file->bytes.data);
    usp_free(file->cache->allocator, file);
}

static usp_status fail_changed(usp_error *err) {
    return usp_fail(err, USP_E_MISMATCH, "changed while it was being opened");
}

static usp_status read_whole(usp_mapped_file *file, usp_file handle, usp_error *err) {
    size_t size = (size_t)usp_min(file->stamp.size, SIZE_MAX);
    uint8_t *block = usp_resize(file->cache->allocator, NULL, size, 1);
    if (!block)
        return usp_fail_memory(err);
    file->bytes = (usp_bytes){block, size};
    usp_file_seek(handle, 0); /* an input's first bytes have been read already */
    for (size_t done = 0, count = 0; done < size; done += count) {
        USP_TRY(usp_file_read(handle, block + done, size - done, &count, err));
        if (count == 0)
            return fail_changed(err);
    }
    return USP_OK;
}

static usp_status load(usp_mapped_file *file, usp_file handle, usp_error *err) {
    file->changed_ns = usp_file_custody(handle).changed_ns;
    file->has_generation = usp_file_generation(handle, &file->generation);
    file->is_mapped =
        !file->cache->reads_files && usp_file_map(handle, file->stamp.size, &file->bytes);
    if (!file->is_mapped)
        USP_TRY(read_whole(file, handle, err));
    usp_file_stamp now;
    usp_file_describe(handle, &now);
    return memcmp(&now, &file->stamp, sizeof now) == 0 ? USP_OK : fail_changed(err);
}

static usp_status find_or_load(usp_file_cache *cache, const char *path, usp_file handle,
                               usp_mapped_file **result, usp_error *err) {
    usp_file_stamp stamp;
    if (usp_file_describe(handle, &stamp) != USP_FILE_REGULAR)
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a regular file");
    usp_mapped_file *known = find_by_key(cache, &stamp);
    if (known && memcmp(&known->stamp, &stamp, sizeof stamp) == 0) {
        known->references++;
        *result = known;
        return USP_OK;
    }
    usp_mapped_file *file = create(cache, path);
    if (!file)
        return usp_fail_memory(err);
    file->stamp = stamp;
    usp_status status = load(file, handle, err);
    if (status != USP_OK) {
        destroy(file);
        return status;
    }
    usp_map_value *entry = usp_map_insert(&cache->by_stamp, key_of(&stamp));
    if (entry)
        entry->pointer = file;
    file->next = cache->files;
    file->link = &cache->files;
    if (file->next)
        file->next->link = &file->next;
    *result = cache->files = file;
    return USP_OK;
}

usp_status usp_mapped_file_open_handle(usp_file_cache *cache, const char *name, usp_file handle,
                                       usp_mapped_file **file, usp_error *err) {
    *file = NULL;
    usp_mutex_lock(&cache->lock);
    usp_status status = find_or_load(cache, name, handle, file, err);
    usp_mutex_unlock(&cache->lock);
    return status;
}

usp_status usp_mapped_file_open_briefly(usp_file_cache *cache, const char *name, usp_file handle,
                                        const usp_file_stamp *stamp, usp_mapped_file **file,
                                        usp_error *err) {
    if (stamp->size > LARGEST_BRIEF_READ)
        return usp_mapped_file_open_handle(cache, name, handle, file, err);
    *file = create(cache, name);
    if (!*file)
        return usp_fail_memory(err);
    (*file)->stamp = *stamp;
    usp_status status = read_whole(*file, handle, err);
    if (status != USP_OK) {
        destroy(*file);
        *file = NULL;
    }
    return status;
}

/* The hash is never 0. */
static uint64_t hash_first_page(const usp_mapped_file *file) {
    return usp_hash_bytes(file->bytes.data, (size_t)usp_min(file->bytes.size, FIRST_PAGE_SIZE)) | 1;
}

usp_status usp_mapped_file_open(usp_file_cache *cache, const char *path, usp_mapped_file **file,
                                usp_error *err) {
    return usp_mapped_file_open_within(cache, NULL, path, file, err);
}

usp_status usp_mapped_file_open_within(usp_file_cache *cache, const usp_reach *reach,
                                       const char *path, usp_mapped_file **file, usp_error *err) {
    *file = NULL;
    usp_file handle;
    USP_TRY(usp_reach_open(reach, path, &handle, err));
    usp_status status = usp_mapped_file_open_handle(cache, path, handle, file, err);
    usp_file_close(handle);
    if (status == USP_OK && (*file)->is_mapped && (*file)->first_page_hash == 0)
        (*file)->first_page_hash = hash_first_page(*file);
    return status;
}

usp_status usp_mapped_file_adopt(usp_file_cache *cache, const char *name, void *block, size_t size,
                                 usp_mapped_file **file, usp_error *err) {
    *file = create(cache, name);
    if (!*file) {
        usp_free(cache->allocator, block);
        return usp_fail_memory(err);
    }
    (*file)->bytes = (usp_bytes){block, size};
    return USP_OK;
}

usp_mapped_file *usp_mapped_file_retain(usp_mapped_file *file) {
    usp_mutex_lock(&file->cache->lock);
    file->references++;
    usp_mutex_unlock(&file->cache->lock);
    return file;
}

void usp_mapped_file_release(usp_mapped_file *file) {
    if (!file)
        return;
    usp_mutex_lock(&file->cache->lock);
    bool is_last = --file->references == 0;
    if (is_last && file->link) {
        if (find_by_key(file->cache, &file->stamp) == file)
            usp_map_remove(&file->cache->by_stamp, key_of(&file->stamp));
        *file->link = file->next;
        if (file->next)
            file->next->link = file->link;
    }
    usp_mutex_unlock(&file->cache->lock);
    if (is_last)
        destroy(file);
}

static bool holds(const usp_mapped_file *file, const void *address) {
    return (uintptr_t)address - (uintptr_t)file->bytes.data < file->bytes.size;
}

void usp_mapped_file_drop_pages(const usp_mapped_file *file, usp_bytes part) {
    if (file->is_mapped && holds(file, part.data))
        usp_file_drop_pages(part);
}

static bool has_other_stamp(const usp_mapped_file *file) {
    usp_file_stamp now;
    return usp_path_stamp(file->path, &now) && now.device == file->stamp.device &&
           now.inode == file->stamp.inode && memcmp(&now, &file->stamp, sizeof now) != 0;
}

/* The stamp shows any change, but only while the path leads to the file. When the path has gone
 * with its process, the first page, which holds a binary's headers, still shows most changes. */
bool usp_mapped_file_has_changed(usp_mapped_file *file) {
    if (!file->is_mapped)
        return false;
    return has_other_stamp(file) ||
           (file->first_page_hash && file->first_page_hash != hash_first_page(file)) ||
           file->was_cut_short;
}

usp_status usp_fail_changed_file(const usp_mapped_file *file, usp_error *err) {
    usp_status status = usp_fail(err, USP_E_MISMATCH, "the file was changed while it was in use");
    usp_error_add_subject(err, "%s", file->path);
    return status;
}

/* The faulting thread cannot hold the lock, because no mapping is read under it. */
const usp_mapped_file *usp_file_cache_note_fault(usp_file_cache *cache, const void *address) {
    usp_mutex_lock(&cache->lock);
    usp_mapped_file *file = cache->files;
    while (file && !holds(file, address))
        file = file->next;
    if (file)
        file->was_cut_short = true;
    usp_mutex_unlock(&cache->lock);
    return file;
}

void usp_file_cache_drop_pages(usp_file_cache *cache) {
    usp_mutex_lock(&cache->lock);
    for (const usp_mapped_file *file = cache->files; file; file = file->next)
        usp_mapped_file_drop_pages(file, file->bytes);
    usp_mutex_unlock(&cache->lock);
}
