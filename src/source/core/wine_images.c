#include "source/core/wine_images.h"

#include "format/pe/pe.h"
#include "source/process/wine.h"

/* Cores seldom hold the header page. Where one does, it tells which build of the file is meant. */
uint64_t usp_core_add_wine_image(const usp_core *core, const usp_core_file *header) {
    usp_process_mapping mapping = {.start = header->start,
                                   .size = header->end - header->start,
                                   .file_offset = header->file_offset};
    char path[USP_PATH_SIZE];
    usp_mapping_path(usp_bytes_of_string(header->path), path);
    usp_module_spec spec = {.path = path};
    usp_bytes saved = usp_snapshot_bytes_at(core->snapshot, header->start);
    usp_pe pe;
    if (header->file_offset == 0 && usp_pe_recognise(saved) &&
        usp_pe_init(&pe, saved, NULL) == USP_OK) {
        spec.identity.timestamp = pe.timestamp;
        spec.identity.image_size = pe.image_size;
    } else if (!usp_wine_may_be_header(core->snapshot->context, &mapping, path, 0)) {
        return 0;
    }
    usp_loaded_module loaded = {.address = header->start,
                                .size = spec.identity.image_size,
                                .module = usp_snapshot_declare(core->snapshot, &spec)};
    if (loaded.module && usp_module_file(loaded.module, USP_ROLE_CODE))
        loaded.size = usp_wine_image_size(loaded.module, &mapping);
    if (loaded.size)
        usp_snapshot_add_image(core->snapshot, loaded);
    else
        usp_module_release(loaded.module);
    return loaded.size;
}
