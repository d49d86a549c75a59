#include "symbol/dwarf/sections.h"

#include "base/text.h"
#include "format/elf/relocations.h"
#include "module/binary_elf.h"
#include "module/binary_macho.h"
#include "os/memory.h"
#include "os/workers.h"

enum {
    OWN_SECTION_COUNT = USP_DEBUG_SUPPLEMENT_STR,
    WORTH_A_THREAD = 256 << 10, /* inflating this much takes longer than starting one */
    MAX_WORKERS = 4,            /* the other sections are small beside the four largest */
    USUAL_RATIO_LIMIT = 16,     /* a section that claims to expand more gets no memory in advance */
};

static const struct {
    const char *ordinary, *split;
} names[USP_DEBUG_SECTION_COUNT] = {
    [USP_DEBUG_INFO] = {".debug_info", ".debug_info.dwo"},
    [USP_DEBUG_ABBREV] = {".debug_abbrev", ".debug_abbrev.dwo"},
    [USP_DEBUG_ARANGES] = {".debug_aranges", NULL},
    [USP_DEBUG_ADDR] = {".debug_addr", NULL},
    [USP_DEBUG_RANGES] = {".debug_ranges", NULL},
    [USP_DEBUG_RNGLISTS] = {".debug_rnglists", ".debug_rnglists.dwo"},
    [USP_DEBUG_LINE] = {".debug_line", NULL},
    [USP_DEBUG_STR_OFFSETS] = {".debug_str_offsets", ".debug_str_offsets.dwo"},
    [USP_DEBUG_LINE_STR] = {".debug_line_str", NULL},
    [USP_DEBUG_STR] = {".debug_str", ".debug_str.dwo"},
};

static const char *name_of(const usp_dwarf_loader *loader, usp_dwarf_section section) {
    return loader->is_split ? names[section].split : names[section].ordinary;
}

/* In an object file, even the offsets into other debug sections are left to the linker. */
static bool relocate(usp_dwarf_file *file, usp_dwarf_section section, usp_bytes *bytes) {
    const usp_elf *elf = usp_binary_elf(file->binary);
    if (!elf || elf->type != USP_ET_REL || bytes->size == 0)
        return true;
    uint8_t *copy = usp_resize(file->owner->allocator, NULL, bytes->size, 1);
    if (!copy)
        return false;
    bytes->data = file->own_sections[section] = memcpy(copy, bytes->data, bytes->size);
    if (!usp_elf_relocate(elf, names[section].ordinary, copy, bytes->size)) {
        usp_error err;
        usp_fail(&err, USP_E_UNSUPPORTED, "is an object file for a CPU that is not supported");
        usp_error_add_subject(&err, "%s", file->binary->path);
        usp_dwarf_note_problem(file->owner, &err);
        *bytes = (usp_bytes){0};
    }
    return true;
}

/* Only object files and firmware have code at 0. */
static uint64_t lowest_code_address(const usp_binary *binary) {
    const usp_elf *elf = usp_binary_elf(binary);
    const usp_macho *macho = usp_binary_macho(binary);
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; elf && i < elf->sections.count; i++) {
        usp_elf_section section = usp_elf_section_at(elf, i);
        if (section.flags & USP_SHF_EXECINSTR)
            lowest = usp_min(lowest, section.address);
    }
    if (macho && macho->type == USP_MH_OBJECT)
        return 0;
    return lowest != UINT64_MAX ? lowest : binary->link_base + 1;
}

static bool is_compressed(const usp_dwarf_loaded_section *section) {
    return section->stored.compression != USP_COMPRESSION_NONE;
}

static void take_from_disk_cache(usp_dwarf_loader *loader) {
    usp_dwarf_file *file = loader->file;
    uint64_t size = 0;
    for (size_t i = 0; i < OWN_SECTION_COUNT; i++)
        if (is_compressed(&loader->sections[i]))
            size += usp_min(loader->sections[i].stored.expanded_size, UINT64_MAX / 16);
    usp_dwarf_kept_find(&file->kept, file->owner->module, file->binary, loader->is_split, size);
    for (size_t i = 0; file->kept.file && i < OWN_SECTION_COUNT; i++) {
        if (is_compressed(&loader->sections[i])) {
            loader->sections[i].bytes = file->kept.entry.parts[i];
            loader->sections[i].is_loaded = true;
        }
    }
}

/* Sections that are read in place take memory only where they are read, but their indexes may grow
 * to a good part of their size. */
static uint64_t cost_of(const usp_dwarf_loader *loader) {
    enum { IN_PLACE_DISCOUNT = 4 };
    uint64_t cost = 0;
    for (size_t i = 0; i < OWN_SECTION_COUNT; i++) {
        const usp_dwarf_loaded_section *section = &loader->sections[i];
        cost += is_compressed(section) ? usp_min(section->stored.expanded_size, UINT64_MAX / 16)
                                       : section->bytes.size / IN_PLACE_DISCOUNT;
    }
    return cost;
}

/* A file that does not fit the limit is left with no sections. */
static void charge_against_limit(usp_dwarf_loader *loader) {
    usp_dwarf_file *file = loader->file;
    usp_file_cache *files = file->binary->file->cache;
    uint64_t cost = cost_of(loader);
    if (cost <=
        files->debug_data_limit - usp_min(files->debug_data_size, files->debug_data_limit)) {
        file->charged_size = (size_t)cost;
        files->debug_data_size += file->charged_size;
        return;
    }
    for (size_t i = 0; i < OWN_SECTION_COUNT; i++)
        loader->sections[i] = (usp_dwarf_loaded_section){.is_loaded = true};
    char amount[USP_GROUPED_NUMBER_SIZE];
    usp_error err;
    usp_fail(&err, USP_E_LIMIT, "is more than --debug-data leaves room for, so it gives no lines");
    usp_error_add_subject(&err, "%s: the %s that its DWARF would take", file->binary->path,
                          usp_format_amount(cost, "bytes", amount));
    usp_dwarf_note_problem(file->owner, &err);
}

void usp_dwarf_loader_init(usp_dwarf_loader *loader, usp_dwarf_file *file, bool is_split) {
    const usp_binary *binary = file->binary;
    const usp_elf *elf = usp_binary_elf(binary);
    file->sections.big_endian = elf && elf->big_endian;
    file->sections.lowest_code_address = lowest_code_address(binary);
    *loader = (usp_dwarf_loader){.file = file, .is_split = is_split};
    for (usp_dwarf_section i = 0; i < (usp_dwarf_section)OWN_SECTION_COUNT; i++) {
        usp_dwarf_loaded_section *section = &loader->sections[i];
        const char *name = name_of(loader, i);
        usp_status status = name && binary->format->find_section
                                ? binary->format->find_section(binary, name, &section->stored, NULL)
                                : USP_E_MISSING;
        if (status != USP_OK)
            section->stored = (usp_stored_section){0};
        if (status == USP_OK && !is_compressed(section))
            section->bytes = section->stored.section.bytes;
        section->is_loaded = status == USP_E_MISSING || section->bytes.size;
    }
    if (binary->file->cache->debug_data_limit)
        charge_against_limit(loader);
    take_from_disk_cache(loader);
}

usp_bytes usp_dwarf_loader_section(usp_dwarf_loader *loader, usp_dwarf_section which) {
    usp_dwarf_loaded_section *loaded = &loader->sections[which];
    if (!loaded->is_loaded) {
        usp_section section;
        usp_binary_section(loader->file->binary, name_of(loader, which), &section, &loaded->error);
        loaded->bytes = section.bytes;
        loaded->is_loaded = true;
    }
    return loaded->bytes;
}

/* A compressed .debug_info is usually larger than all the other sections together. So the first
 * worker does nothing but expand it, while the others take its page faults and load the rest. */
typedef struct shared_load {
    usp_dwarf_loader *loader;
    uint8_t *info;    /* the room for .debug_info; NULL if it is loaded like the rest */
    size_t info_size; /* how much of .debug_info is wanted */
    /* A caller's allocator may have no lock. There are then two workers, and the one that expands
     * .debug_info, which allocates nothing, leaves all other steps to the second. */
    bool has_one_allocating_worker;
    atomic_size_t steps_taken;
} shared_load;

/* An allocator that always hands out the block that is its context, and never frees it. */
static void *lend_block(void *lent, void *block, size_t size) {
    (void)block;
    return size ? lent : NULL;
}

/* If this fails, the section is loaded again like the rest, which says what is wrong with it. */
static void expand_info(const shared_load *load) {
    usp_dwarf_loaded_section *info = &load->loader->sections[USP_DEBUG_INFO];
    const usp_stored_section *stored = &info->stored;
    uint64_t size = load->info_size;
    info->bytes = (usp_bytes){load->info, load->info_size};
    if (size < stored->expanded_size)
        info->is_loaded =
            usp_decompress_start(load->loader->file->owner->allocator, stored->compression,
                                 stored->section.bytes, load->info, load->info_size);
    else
        info->is_loaded =
            usp_decompress(&(usp_allocator){lend_block, load->info}, stored->compression,
                           stored->section.bytes, &(uint8_t *){NULL}, &size, NULL) == USP_OK;
}

/* Each worker takes the next step until none is left. After the two steps for .debug_info come the
 * other sections, from the last one down, since .debug_str is the second largest. */
static void take_steps(void *worker) {
    enum { EXPAND_INFO, FAULT_IN_INFO, STEP_COUNT = FAULT_IN_INFO + OWN_SECTION_COUNT };
    shared_load *load = *(shared_load **)worker;
    const usp_mapped_file *source = load->loader->file->binary->file;
    for (size_t step; (step = atomic_fetch_add(&load->steps_taken, 1)) < STEP_COUNT;) {
        if (step > FAULT_IN_INFO)
            usp_dwarf_loader_section(load->loader, (usp_dwarf_section)(STEP_COUNT - step));
        else if (load->info && step == EXPAND_INFO)
            expand_info(load);
        else if (load->info)
            usp_memory_fault_in(load->info, load->info_size);
        if (load->info) /* what has been expanded so far is not read again */
            usp_mapped_file_drop_pages(source,
                                       load->loader->sections[USP_DEBUG_INFO].stored.section.bytes);
        if (step == EXPAND_INFO && load->has_one_allocating_worker)
            return;
    }
}

static bool load_in_parallel(usp_dwarf_loader *loader, uint64_t info_size) {
    usp_dwarf_file *file = loader->file;
    usp_dwarf_loaded_section *info = &loader->sections[USP_DEBUG_INFO];
    uint64_t whole_size = is_compressed(info) ? info->stored.expanded_size : 0;
    bool may_stop_early = whole_size - usp_min(whole_size, USP_START_MARGIN) > info_size;
    uint64_t size = may_stop_early ? info_size : whole_size;
    shared_load load = {.loader = loader, .info_size = (size_t)size};
    loader->has_large_info = whole_size >= WORTH_A_THREAD && size <= SIZE_MAX / 2 &&
                             size / USUAL_RATIO_LIMIT <= info->stored.section.bytes.size;
    if (loader->has_large_info && info->is_loaded) {
        info->bytes = usp_bytes_clip(info->bytes, 0, size); /* as much as without the cache */
    } else if (loader->has_large_info) {
        load.info = usp_resize(file->owner->allocator, NULL, load.info_size + USP_START_MARGIN, 1);
        if (!load.info)
            return false;
        file->expanded_info = load.info;
        usp_memory_will_fill(load.info, load.info_size);
    }
    shared_load *workers[MAX_WORKERS] = {&load, &load, &load, &load};
    size_t most = file->owner->allocator ? 2 : MAX_WORKERS;
    size_t count = load.info ? (size_t)usp_min(usp_worker_count(), most) : 1;
    load.has_one_allocating_worker = file->owner->allocator && count > 1;
    usp_run_workers(take_steps, (void *)workers, count, sizeof(shared_load *));
    usp_dwarf_loader_section(loader, USP_DEBUG_INFO);
    return true;
}

bool usp_dwarf_loader_finish(usp_dwarf_loader *loader, uint64_t info_size) {
    usp_dwarf_file *file = loader->file;
    if (!load_in_parallel(loader, info_size))
        return false;
    for (usp_dwarf_section i = 0; i < (usp_dwarf_section)OWN_SECTION_COUNT; i++) {
        const usp_dwarf_loaded_section *section = &loader->sections[i];
        usp_bytes bytes = section->bytes;
        if (is_compressed(section))
            file->kept.entry.parts[i] = bytes;
        if (!usp_dwarf_note_failure(file->owner, section->error.status, &section->error) ||
            (!loader->is_split && !relocate(file, i, &bytes)))
            return false;
        file->sections.bytes[i] = i >= USP_DEBUG_LINE_STR ? usp_bytes_whole_strings(bytes) : bytes;
    }
    return true;
}

bool usp_dwarf_file_load(usp_dwarf_file *file, bool is_split) {
    usp_dwarf_loader loader;
    usp_dwarf_loader_init(&loader, file, is_split);
    if (!usp_dwarf_loader_finish(&loader, UINT64_MAX))
        return false;
    usp_dwarf_kept_start_storing(&file->kept);
    return true;
}
