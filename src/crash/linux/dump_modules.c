#include "crash/linux/dump_modules.h"

#include "self/linux/auxiliary.h"
#include "self/linux/loader.h"
#include "self/linux/maps.h"
#include "self/linux/program.h"
#include "self/rules.h"
#include "source/process/maps.h"

typedef struct listing {
    usp_minidump_writer *writer; /* NULL to only count */
    uint32_t count;
} listing;

static void add_image(listing *l, const usp_image *image, usp_bytes shown_path) {
    l->count++;
    if (!l->writer)
        return;
    char path[USP_PATH_SIZE];
    usp_mapping_path(shown_path, path);
    usp_minidump_new_module module = {.address = image->start,
                                      .size = image->end - image->start,
                                      .path = usp_bytes_of_string(path),
                                      .build_id = usp_image_build_id(image)};
    if (image->start == usp_auxiliary_value(AT_SYSINFO_EHDR)) {
        /* Its section headers lie beyond its segment. */
        module.size = usp_max(module.size, usp_image_file_size(image));
        usp_minidump_add_memory(l->writer, &usp_own_memory, module.address, module.size);
    }
    usp_minidump_add_module(l->writer, &module);
}

static void identify_and_add(listing *l, const usp_image *image) {
    usp_identity identity;
    char path[USP_PATH_SIZE];
    usp_image_identify(image, &identity, path);
    add_image(l, image, usp_bytes_of_string(path));
}

static void add_library_at(void *visitor, uintptr_t address) {
    usp_image image;
    if (usp_image_find(address, &image) && !image.is_program)
        identify_and_add(visitor, &image);
}

/* Reading the memory of a device may have effects. */
static bool is_device(usp_bytes path) {
    return usp_bytes_start_with(path, "/dev/", strlen("/dev/")) &&
           !usp_bytes_start_with(path, "/dev/shm/", strlen("/dev/shm/"));
}

/* A mapped file may have been cut short since, so its first page is tested. */
static bool starts_library(const usp_process_mapping *mapping, usp_image *image) {
    uintptr_t start = (uintptr_t)mapping->start;
    return mapping->file_offset == 0 && mapping->is_readable && mapping->path.size &&
           !is_device(mapping->path) && usp_own_page_is_readable(start) &&
           usp_image_find(start, image) && image->start == start && !image->is_program;
}

/* /proc/self/maps has the full paths. The loader's list serves where /proc cannot be read. */
static void list_modules(listing *l) {
    usp_image image;
    usp_image_find_program(&image);
    identify_and_add(l, &image);
    usp_own_lines reader;
    if (!usp_own_maps_open(&reader)) {
        usp_loader_list(add_library_at, l);
        return;
    }
    usp_process_mapping mapping;
    for (usp_bytes line; usp_own_lines_next(&reader, &line);)
        if (usp_maps_next(&line, &mapping) && starts_library(&mapping, &image))
            add_image(l, &image, mapping.path);
    usp_own_lines_close(&reader);
}

uint32_t usp_own_dump_count_modules(void) {
    listing l = {0};
    list_modules(&l);
    return l.count;
}

void usp_own_dump_add_modules(usp_minidump_writer *writer) {
    list_modules(&(listing){.writer = writer});
}
