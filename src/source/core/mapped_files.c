/* A core's modules, from its list of mapped files. That list also has data files, and does not say
 * which mappings belong to one image. */
#include "source/core/core.h"

#include "base/sorted.h"
#include "runtime/table.h"
#include "source/process/maps.h"

enum { MAX_HEADERS = 64, MAX_SECOND_MAPPINGS = 1024 };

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

/* Whether the image's program headers would put this part of its file where it is mapped. The
 * loader's first mapping covers the whole image, and what is left of it fills the gaps. */
static bool fits_headers(const usp_elf *elf, const usp_core_file *first,
                         const usp_core_file *next) {
    uint64_t shift = (next->start - first->start) - (next->file_offset - first->file_offset);
    usp_elf_segment lowest;
    if (!usp_elf_find_segment(elf, USP_PT_LOAD, &lowest))
        return false;
    uint64_t link_base = lowest.address - lowest.file_offset;
    bool fits = false;
    uint64_t size = 0;
    for (size_t i = 0; i < usp_min(elf->segments.count, MAX_HEADERS); i++) {
        usp_elf_segment load = usp_elf_segment_at(elf, i);
        if (load.type == USP_PT_LOAD) {
            fits |= load.address - link_base - load.file_offset == shift;
            size = usp_max(size, load.address + load.size - link_base);
        }
    }
    return fits && next->start - first->start < size;
}

static bool may_be_gap(const usp_core *core, const usp_core_file *file) {
    const usp_core_segment *segment = usp_core_segment_at(core, file->start);
    return !segment || (!segment->is_readable && !segment->is_executable);
}

/* A program may move its code onto anonymous huge pages, and the list of files then has a gap. */
static bool has_code_in_gap(const usp_core *core, uint64_t start, uint64_t end) {
    for (size_t i = usp_vector_count_up_to(&core->segments, end - 1), seen = 0;
         i > 0 && core->segments.items[i - 1].address >= start && seen < MAX_HEADERS; i--, seen++)
        if (core->segments.items[i - 1].is_executable)
            return true;
    return false;
}

/* Where a file's headers share a segment with its code, they are moved along with it. The image
 * then starts with an anonymous segment, which lies after the files before `first`. */
static void start_at_moved_headers(const usp_core *core, uint64_t previous_end,
                                   usp_core_file *first) {
    size_t count = usp_vector_count_up_to(&core->segments, first->start - 1);
    const usp_core_segment *below = count ? &core->segments.items[count - 1] : NULL;
    usp_elf elf;
    if (first->file_offset == 0 || !below || !below->is_executable ||
        below->address < previous_end || !usp_core_headers_at(core, below->address, &elf))
        return;
    usp_core_file headers = *first;
    headers.start = below->address;
    headers.file_offset = 0;
    if (fits_headers(&elf, &headers, first))
        *first = headers;
}

/* On entry, `found` holds the previous image or is zeroed. Without headers, an image goes on for as
 * long as its segments' file offsets do not go back. */
static bool next_image(const usp_core *core, usp_core_files *files, image *found) {
    const usp_core_file *first = &found->first;
    if (!usp_core_next_file(files, &found->first))
        return false;
    start_at_moved_headers(core, found->end, &found->first);
    usp_elf elf;
    bool has_headers = usp_core_headers_at(core, first->start, &elf);
    uint64_t last_offset = first->file_offset;
    found->end = first->end;
    found->may_have_code = may_be_code(core, first);
    usp_core_files ahead = *files;
    for (usp_core_file next; usp_core_next_file(&ahead, &next); *files = ahead) {
        if (strcmp(next.path, first->path) != 0 || next.start < found->end ||
            !(has_headers ? fits_headers(&elf, first, &next) : next.file_offset >= last_offset))
            break;
        last_offset = may_be_gap(core, &next) ? last_offset : next.file_offset;
        found->may_have_code |= may_be_code(core, &next) ||
                                (has_headers && has_code_in_gap(core, found->end, next.start));
        found->end = next.end;
    }
    return true;
}

static void add_image(const usp_core *core, const image *found) {
    const usp_core_file *first = &found->first;
    char path[USP_PATH_SIZE];
    usp_mapping_path(usp_bytes_of_string(first->path), path);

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
    usp_bytes saved = usp_snapshot_bytes_at(core->snapshot, found->first.start);
    return found->may_have_code && found->end > found->first.start &&
           !usp_core_is_jit_dump(&found->first) &&
           (saved.size ? usp_elf_recognise(saved) : found->first.file_offset == 0);
}

/* Adds the image that a runtime's own loader has laid out from this header, and returns its size; 0
 * if there is none. Cores seldom hold the header's page. Where they do, the header identifies the
 * build. */
static uint64_t add_foreign_image(const usp_core *core, const usp_core_file *header) {
    usp_snapshot *snapshot = core->snapshot;
    char path[USP_PATH_SIZE];
    usp_mapping_path(usp_bytes_of_string(header->path), path);
    usp_bytes saved = usp_snapshot_bytes_at(snapshot, header->start);
    usp_memory memory = {header->start, saved.data, saved.size, NULL, NULL};
    usp_file_mapping mapping = {.path = path,
                                .start = header->start,
                                .size = header->end - header->start,
                                .file_offset = header->file_offset,
                                .memory = &memory};
    const usp_loader *loader = usp_find_loader_of_mapping(snapshot->context, &mapping);
    if (!loader)
        return 0;

    usp_module_spec spec = {.path = path};
    loader->identify_image(saved, &spec.identity);
    usp_module *module = usp_snapshot_declare(snapshot, &spec);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    uint64_t size = binary ? loader->image_size(binary, &mapping) : spec.identity.image_size;
    if (size)
        usp_snapshot_add_image(
            snapshot,
            (usp_loaded_module){.address = header->start, .size = size, .module = module});
    else
        usp_module_release(module);
    return size;
}

/* A program may map some of a module's code a second time, as V8 does with its builtins. */
static void add_second_mappings(const usp_core *core) {
    usp_snapshot *snapshot = core->snapshot;
    usp_core_files files = usp_core_files_of(core->files, core->arch);
    size_t count = 0;
    for (usp_core_file file; count < MAX_SECOND_MAPPINGS && usp_core_next_file(&files, &file);) {
        if (file.file_offset == 0 || !may_be_code(core, &file) ||
            usp_address_space_find(snapshot->space, file.start, NULL))
            continue;
        count++;
        usp_snapshot_map_again(
            snapshot, &(usp_process_mapping){file.start, file.end - file.start, file.file_offset,
                                             .path = usp_bytes_of_string(file.path)});
    }
}

void usp_core_add_mapped_files(const usp_core *core) {
    if (core->files.size == 0)
        return;
    usp_core_files files = usp_core_files_of(core->files, core->arch);
    uint64_t foreign_image_end = 0;
    for (image found = {0}; next_image(core, &files, &found);) {
        if (found.first.start < foreign_image_end)
            continue;
        uint64_t foreign_image_size = add_foreign_image(core, &found.first);
        if (foreign_image_size)
            foreign_image_end = found.first.start + foreign_image_size;
        else if (is_module(core, &found))
            add_image(core, &found);
    }
    add_second_mappings(core);
    usp_error err;
    if (usp_cursor_check(&files.paths, &err) != USP_OK)
        usp_snapshot_warn_of(core->snapshot, &err);
}
