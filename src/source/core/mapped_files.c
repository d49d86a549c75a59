/* A core's modules, from its list of mapped files. That list also has data files, and does not say
 * which mappings belong to one image. */
#include "source/core/core.h"

#include "base/text.h"

enum {
    LARGEST_PAGE = 65536
};

/* Consecutive mappings of one file. */
typedef struct image {
    usp_core_file first;
    uint64_t end;
    bool may_have_code;
} image;

/* gdb leaves out the segments whose contents it does not save. */
static bool may_be_code(const usp_core *core, const usp_core_file *file) {
    const usp_core_segment *segment = usp_core_segment_at(core, file->start);
    return !segment || segment->is_executable;
}

static bool starts_with_header(const usp_core *core, const usp_core_file *file) {
    return usp_elf_recognise(usp_snapshot_bytes_at(core->snapshot, file->start));
}

/* Segments that share a page of the file repeat its offset, header and all. A header at another
 * offset is that of the next library in an archive. */
static bool continues(const usp_core *core, const usp_core_file *first,
                      const usp_core_file *previous, const usp_core_file *next) {
    bool is_other_member =
        next->file_offset != first->file_offset && starts_with_header(core, next);
    return strcmp(next->path, first->path) == 0 && next->start >= previous->end &&
           next->file_offset >= previous->file_offset && !is_other_member;
}

static bool next_image(const usp_core *core, usp_core_files *files, image *found) {
    if (!usp_core_next_file(files, &found->first))
        return false;
    usp_core_file last = found->first;
    found->may_have_code = may_be_code(core, &last);
    usp_core_files ahead = *files;
    for (usp_core_file next;
         usp_core_next_file(&ahead, &next) && continues(core, &found->first, &last, &next);) {
        /* A file that is mapped for reading may lie just below the image that is loaded from it. */
        if (next.file_offset == found->first.file_offset && last.end - last.start > LARGEST_PAGE)
            break;
        found->may_have_code |= may_be_code(core, &next);
        last = next;
        *files = ahead;
    }
    found->end = last.end;
    return true;
}

static void add_image(const usp_core *core, const image *found) {
    static const char deleted[] = " (deleted)";
    const usp_core_file *first = &found->first;
    char path[USP_PATH_SIZE];
    usp_format(path, sizeof path, "%s", first->path);
    if (usp_ends_with(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';

    usp_module_spec spec = {.path = path,
                            .cpu = core->arch->cpu,
                            .identity = usp_core_identity_at(core, first->start),
                            .file_offset = first->file_offset};
    uint64_t size = found->end - first->start;
    bool is_executable = usp_core_auxv(core, USP_AT_ENTRY) - first->start < size;
    const char *named =
        is_executable && !spec.identity.has_guid ? usp_core_named_executable(core) : NULL;
    spec.hints = &named;
    spec.hint_count = named != NULL;
    usp_snapshot_add_image(
        core->snapshot, (usp_loaded_module){.address = first->start,
                                            .size = size,
                                            .module = usp_snapshot_declare(core->snapshot, &spec)});
}

/* Without a header, only a mapping of the file's start says where the image starts. */
static bool is_module(const usp_core *core, const image *found) {
    bool is_start_saved = usp_snapshot_bytes_at(core->snapshot, found->first.start).size > 0;
    return found->may_have_code && found->end > found->first.start &&
           (is_start_saved ? starts_with_header(core, &found->first)
                           : found->first.file_offset == 0);
}

void usp_core_add_mapped_files(const usp_core *core) {
    if (core->files.size == 0)
        return;
    usp_core_files files = usp_core_files_of(core->files, core->arch);
    for (image found; next_image(core, &files, &found);)
        if (is_module(core, &found))
            add_image(core, &found);
    usp_error err;
    if (usp_cursor_check(&files.paths, &err) != USP_OK)
        usp_snapshot_warn_of(core->snapshot, &err);
}
