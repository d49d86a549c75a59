#include "module/binary.h"

#include "format/zip.h"
#include "module/archive.h"
#include "os/memory.h"

static const usp_binary_format *const formats[] = {
    &usp_format_elf, &usp_format_pe,       &usp_format_macho,
    &usp_format_pdb, &usp_format_breakpad, &usp_format_wasm,
};

typedef struct expanded_section {
    struct expanded_section *next;
    const uint8_t *stored_at;
    uint8_t *data;
    size_t size;
} expanded_section;

static usp_status open_by_content(usp_binary *binary, const usp_image_choice *choice,
                                  usp_error *err) {
    static const usp_image_choice any = {0};
    if (binary->bytes.size == 0)
        return usp_fail(err, USP_E_MALFORMED, "is empty");
    for (size_t i = 0; i < USP_COUNT_OF(formats); i++) {
        if (formats[i]->recognise(binary->bytes)) {
            binary->format = formats[i];
            return formats[i]->open(binary, choice ? choice : &any, err);
        }
    }
    return usp_fail(err, USP_E_UNSUPPORTED, "is not a binary or debug file of a known format");
}

usp_status usp_binary_open_part(usp_mapped_file *file, usp_bytes bytes, const char *path,
                                const usp_image_choice *choice, usp_binary **binary,
                                usp_error *err) {
    const usp_allocator *allocator = file->cache->allocator;
    *binary = NULL;
    usp_binary *opened = usp_alloc(allocator, 1, sizeof *opened);
    if (!opened)
        return usp_fail_memory(err);
    opened->allocator = allocator;
    opened->file = usp_mapped_file_retain(file);
    opened->bytes = bytes;
    opened->path = usp_copy_string(allocator, path);
    usp_status status = opened->path ? open_by_content(opened, choice, err) : usp_fail_memory(err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", path);
        usp_binary_destroy(opened);
        return status;
    }
    if (opened->damage.status != USP_OK)
        usp_error_add_subject(&opened->damage, "%s", path);
    *binary = opened;
    return USP_OK;
}

/* Takes "!/MEMBER" off the path, if there is no file of the whole name. */
static usp_status open_file(usp_file_cache *cache, const usp_reach *reach, const char *path,
                            char archive[USP_PATH_SIZE], const char **member,
                            usp_mapped_file **file, usp_error *err) {
    usp_status status = usp_mapped_file_open_within(cache, reach, path, file, err);
    const char *separator = strstr(path, "!/");
    if (status != USP_E_MISSING || !separator ||
        !usp_format(archive, USP_PATH_SIZE, "%.*s", (int)(separator - path), path))
        return status;
    *member = separator + strlen("!/");
    return usp_mapped_file_open_within(cache, reach, archive, file, err);
}

/* Opens the member of that name or, if `name` is NULL, the one with the identity of `choice`. */
static usp_status open_member(usp_mapped_file *file, const char *archive_path, const char *name,
                              const usp_image_choice *choice, usp_binary **binary, usp_error *err) {
    usp_wanted_member wanted = {.name = name, .identity = choice ? choice->identity : NULL};
    usp_bytes found_name = {0};
    usp_bytes bytes = {0};
    usp_status status = usp_archive_find_member(file->bytes, wanted, &found_name, &bytes, err);
    char path[USP_PATH_SIZE];
    if (status == USP_OK && !usp_archive_member_path(path, archive_path, found_name))
        status = usp_fail(err, USP_E_LIMIT, "the library's path is too long");
    if (status == USP_OK)
        return usp_binary_open_part(file, bytes, path, choice, binary, err);
    usp_error_add_subject(err, "%s%s%s", archive_path, name ? "!/" : "", name ? name : "");
    return status;
}

usp_status usp_binary_open(usp_file_cache *cache, const char *path, const usp_image_choice *choice,
                           usp_binary **binary, usp_error *err) {
    return usp_binary_open_within(cache, NULL, path, choice, binary, err);
}

usp_status usp_binary_open_within(usp_file_cache *cache, const usp_reach *reach, const char *path,
                                  const usp_image_choice *choice, usp_binary **binary,
                                  usp_error *err) {
    *binary = NULL;
    char archive[USP_PATH_SIZE];
    const char *member = NULL;
    usp_mapped_file *file = NULL;
    usp_status status = open_file(cache, reach, path, archive, &member, &file, err);
    if (status != USP_OK) {
        usp_error_add_subject(err, "%s", path);
        return status;
    }
    if (member || usp_zip_recognise(file->bytes))
        status = open_member(file, member ? archive : path, member, choice, binary, err);
    else
        status = usp_binary_open_part(file, file->bytes, path, choice, binary, err);
    usp_mapped_file_release(file);
    return status;
}

void usp_binary_destroy(usp_binary *binary) {
    if (!binary)
        return;
    const usp_allocator *allocator = binary->allocator;
    if (binary->format && binary->format->close)
        binary->format->close(binary);
    for (expanded_section *section = usp_lazy_peek(&binary->expanded_sections); section;) {
        expanded_section *next = section->next;
        usp_free(allocator, section->data);
        usp_free(allocator, section);
        section = next;
    }
    usp_vector_deinit(allocator, &binary->segments);
    usp_mapped_file_release(binary->file);
    usp_free(allocator, binary->details);
    usp_free(allocator, binary->path);
    usp_free(allocator, binary);
}

typedef struct filling {
    const usp_allocator *allocator;
    size_t limit; /* 0 if there is none */
    bool is_over_limit;
} filling;

/* Page faults would take a fifth of the time of decompressing a large section. */
static void *resize_for_filling(void *context, void *block, size_t size) {
    filling *f = context;
    if (size == 0) {
        usp_free(f->allocator, block);
        return NULL;
    }
    f->is_over_limit = f->limit && size > f->limit;
    void *resized = f->is_over_limit ? NULL : usp_resize(f->allocator, block, size, 1);
    if (resized)
        usp_memory_will_fill(resized, size);
    return resized;
}

static usp_status decompress(const usp_binary *binary, const usp_stored_section *stored,
                             uint8_t **data, uint64_t *size, usp_error *err) {
    filling f = {binary->allocator, binary->file->cache->debug_data_limit, false};
    *size = stored->expanded_size;
    usp_status status = usp_decompress(&(usp_allocator){resize_for_filling, &f},
                                       stored->compression, stored->section.bytes, data, size, err);
    return f.is_over_limit ? usp_fail(err, USP_E_LIMIT, "expands to more than --debug-data allows")
                           : status;
}

/* Threads that race may each add the same section, which wastes memory but harms nothing. */
static usp_status expand(const usp_binary *binary, const usp_stored_section *stored,
                         usp_bytes *bytes, usp_error *err) {
    usp_lazy *list = (usp_lazy *)&binary->expanded_sections;
    void *head = usp_lazy_peek(list);
    for (const expanded_section *known = head; known; known = known->next) {
        if (known->stored_at == stored->section.bytes.data) {
            *bytes = (usp_bytes){known->data, known->size};
            return USP_OK;
        }
    }
    uint8_t *data = NULL;
    uint64_t size = 0;
    USP_TRY(decompress(binary, stored, &data, &size, err));
    usp_mapped_file_drop_pages(binary->file, stored->section.bytes);
    expanded_section *added = usp_alloc(binary->allocator, 1, sizeof *added);
    if (!added) {
        usp_free(binary->allocator, data);
        return usp_fail_memory(err);
    }
    *added = (expanded_section){head, stored->section.bytes.data, data, (size_t)size};
    while (!atomic_compare_exchange_weak(list, &head, added))
        added->next = head;
    *bytes = (usp_bytes){data, (size_t)size};
    return USP_OK;
}

uint64_t usp_binary_size_in_memory(const usp_binary *binary) {
    uint64_t size = binary->bytes.size;
    const expanded_section *section = usp_lazy_peek((usp_lazy *)&binary->expanded_sections);
    for (; section; section = section->next)
        size += section->size;
    return size;
}

static usp_status find_stored(const usp_binary *binary, const char *name,
                              usp_stored_section *stored, usp_error *err) {
    *stored = (usp_stored_section){0};
    if (!binary->format->find_section)
        return usp_fail(err, USP_E_MISSING, "no such section");
    return binary->format->find_section(binary, name, stored, err);
}

usp_status usp_binary_section(const usp_binary *binary, const char *name, usp_section *section,
                              usp_error *err) {
    usp_stored_section stored;
    usp_status status = find_stored(binary, name, &stored, err);
    *section = stored.section;
    if (status == USP_OK && stored.compression != USP_COMPRESSION_NONE)
        status = expand(binary, &stored, &section->bytes, err);
    if (status != USP_OK) {
        *section = (usp_section){0};
        usp_error_add_subject(err, "%s: %s", binary->path, name);
    }
    return status;
}

bool usp_binary_has_section(const usp_binary *binary, const char *name) {
    usp_stored_section stored;
    return find_stored(binary, name, &stored, NULL) != USP_E_MISSING;
}

const usp_segment *usp_binary_segment_at(const usp_binary *binary, uint64_t address) {
    for (size_t i = 0; i < binary->segments.count; i++)
        if (address - binary->segments.items[i].address < binary->segments.items[i].size)
            return &binary->segments.items[i];
    return NULL;
}

usp_bytes usp_binary_bytes_at(const usp_binary *binary, uint64_t address) {
    const usp_segment *segment = usp_binary_segment_at(binary, address);
    return segment ? usp_bytes_clip(segment->bytes, address - segment->address, UINT64_MAX)
                   : (usp_bytes){0};
}

usp_image_fit usp_image_choice_fit(const usp_image_choice *choice, usp_cpu cpu,
                                   const usp_identity *identity) {
    if (choice->identity && usp_identity_compare(choice->identity, identity) == USP_MATCH_SAME)
        return USP_FIT_IDENTITY;
    return choice->cpu == USP_CPU_UNKNOWN || choice->cpu == cpu ? USP_FIT_CPU : USP_FIT_OTHER_CPU;
}

void usp_binary_read_debug_link(usp_binary *binary, usp_cursor link) {
    const char *name = usp_cursor_string(&link);
    usp_cursor_align(&link, 4);
    binary->debug_crc = usp_cursor_u32(&link);
    binary->has_debug_crc = !link.failure;
    binary->debug_name = link.failure ? NULL : name;
}

usp_status usp_stored_section_read_zdebug(usp_stored_section *stored, usp_error *err) {
    usp_cursor c = usp_cursor_over("compression header", stored->section.bytes);
    c.big_endian = true;
    if (!usp_bytes_start_with(usp_cursor_bytes(&c, 4), "ZLIB", 4))
        usp_cursor_fail(&c, "the signature is absent");
    stored->compression = USP_COMPRESSION_ZLIB;
    stored->expanded_size = usp_cursor_u64(&c);
    stored->section.bytes = usp_cursor_bytes(&c, usp_cursor_remaining(&c));
    return usp_cursor_check(&c, err);
}
