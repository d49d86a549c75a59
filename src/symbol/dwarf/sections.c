/* Gets a binary's DWARF sections ready to be read. */
#include "format/elf/relocations.h"
#include "module/binary_elf.h"
#include "module/binary_macho.h"
#include "os/memory.h"
#include "symbol/dwarf/file.h"

enum {
    WORTH_A_THREAD = 256 << 10, /* inflating this much takes longer than starting one */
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

static const char *name_of(usp_dwarf_section section, bool is_split) {
    return is_split ? names[section].split : names[section].ordinary;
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
        usp_note_symbol_problem(file->owner->module, &err);
        *bytes = (usp_bytes){0};
    }
    return true;
}

static bool load_section(usp_dwarf_file *file, usp_dwarf_section which, bool is_split) {
    const char *name = name_of(which, is_split);
    usp_section section = {0};
    usp_error err;
    usp_status status =
        name ? usp_binary_section(file->binary, name, &section, &err) : USP_E_MISSING;
    if (status == USP_E_MISSING)
        return true;
    usp_bytes bytes = section.bytes;
    if (!usp_dwarf_note_failure(file->owner, status, &err) ||
        (!is_split && !relocate(file, which, &bytes)))
        return false;
    file->sections.bytes[which] =
        which >= USP_DEBUG_LINE_STR ? usp_bytes_whole_strings(bytes) : bytes;
    return true;
}

/* A compressed .debug_info is usually larger than all the other sections together. So one thread
 * does nothing but expand it, and a second takes its page faults for it and loads the others. */
typedef struct shared_load {
    usp_dwarf_file *file;
    bool is_split;
    usp_stored_section info;
    uint8_t *expanded;
    usp_status info_status;
    usp_error info_error;
    bool has_others;
} shared_load;

typedef struct load_part {
    shared_load *load;
    void (*run)(shared_load *load);
} load_part;

static void run_part(void *argument) {
    const load_part *part = argument;
    part->run(part->load);
}

/* An allocator of one block, which stays its context's. */
static void *lend_block(void *lent, void *block, size_t size) {
    (void)block;
    return size ? lent : NULL;
}

static void expand_info(shared_load *load) {
    usp_allocator lender = {lend_block, load->expanded};
    uint8_t *output = NULL;
    uint64_t size = load->info.expanded_size;
    load->info_status = usp_decompress(&lender, load->info.compression, load->info.section.bytes,
                                       &output, &size, &load->info_error);
    usp_mapped_file_drop_pages(load->file->binary->file, load->info.section.bytes);
}

static void load_others(shared_load *load) {
    usp_memory_fault_in(load->expanded, (size_t)load->info.expanded_size);
    load->has_others = true;
    for (usp_dwarf_section i = USP_DEBUG_ABBREV; i < USP_DEBUG_SUPPLEMENT_STR; i++) {
        load->has_others &= load_section(load->file, i, load->is_split);
        /* The first thread has no more use for what it has read. */
        usp_mapped_file_drop_pages(load->file->binary->file, load->info.section.bytes);
    }
}

static bool load_in_parallel(shared_load *load) {
    usp_dwarf_file *file = load->file;
    size_t size = (size_t)load->info.expanded_size;
    load->expanded = usp_resize(file->owner->allocator, NULL, size, 1);
    file->own_sections[USP_DEBUG_INFO] = load->expanded;
    if (!load->expanded)
        return false;
    usp_run_in_parallel(run_part, &(load_part){load, expand_info}, &(load_part){load, load_others});
    if (load->info_status == USP_OK)
        file->sections.bytes[USP_DEBUG_INFO] = (usp_bytes){load->expanded, size};
    else
        usp_error_add_subject(&load->info_error, "%s: %s", file->binary->path,
                              name_of(USP_DEBUG_INFO, load->is_split));
    return usp_dwarf_note_failure(file->owner, load->info_status, &load->info_error) &&
           load->has_others;
}

static bool is_worth_a_thread(shared_load *load) {
    const usp_binary *binary = load->file->binary;
    const usp_elf *elf = usp_binary_elf(binary);
    const char *name = name_of(USP_DEBUG_INFO, load->is_split);
    const usp_stored_section *info = &load->info;
    return !(elf && elf->type == USP_ET_REL) && binary->format->find_section &&
           binary->format->find_section(binary, name, &load->info, NULL) == USP_OK &&
           info->compression != USP_COMPRESSION_NONE && info->expanded_size >= WORTH_A_THREAD &&
           info->expanded_size <= SIZE_MAX / 2 &&
           info->expanded_size / USUAL_RATIO_LIMIT <= info->section.bytes.size;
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

bool usp_dwarf_file_load(usp_dwarf_file *file, bool is_split) {
    const usp_elf *elf = usp_binary_elf(file->binary);
    file->sections.big_endian = elf && elf->big_endian;
    file->sections.lowest_code_address = lowest_code_address(file->binary);
    shared_load load = {.file = file, .is_split = is_split};
    if (is_worth_a_thread(&load))
        return load_in_parallel(&load);
    for (usp_dwarf_section i = USP_DEBUG_INFO; i < USP_DEBUG_SUPPLEMENT_STR; i++)
        if (!load_section(file, i, is_split))
            return false;
    return true;
}
