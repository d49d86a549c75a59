/* Gets a binary's DWARF sections ready to be read. */
#include "format/elf/relocations.h"
#include "module/binary_elf.h"
#include "module/binary_macho.h"
#include "symbol/dwarf/file.h"

/* Inflating this much takes longer than starting a thread. */
enum {
    WORTH_A_THREAD = 256 << 10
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

typedef struct loader {
    usp_dwarf_file *file;
    bool is_split;
    usp_dwarf_section first, end;
    usp_bytes other_input; /* what the other thread is decompressing meanwhile */
    bool is_out_of_memory;
} loader;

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
    bytes->data = file->relocated[section] = memcpy(copy, bytes->data, bytes->size);
    if (!usp_elf_relocate(elf, names[section].ordinary, copy, bytes->size)) {
        usp_error err;
        usp_fail(&err, USP_E_UNSUPPORTED, "is an object file for a CPU that is not supported");
        usp_error_add_subject(&err, "%s", file->binary->path);
        usp_dwarf_note_problem(file->owner, &err);
        *bytes = (usp_bytes){0};
    }
    return true;
}

static void load_sections(void *argument) {
    loader *l = argument;
    for (usp_dwarf_section i = l->first; i < l->end; i++) {
        const char *name = name_of(i, l->is_split);
        usp_section section = {0};
        usp_error err;
        usp_status status =
            name ? usp_binary_section(l->file->binary, name, &section, &err) : USP_E_MISSING;
        if (status == USP_E_MEMORY || (!l->is_split && !relocate(l->file, i, &section.bytes)))
            l->is_out_of_memory = true;
        else if (status != USP_OK && status != USP_E_MISSING)
            usp_dwarf_note_problem(l->file->owner, &err);
        while (i >= USP_DEBUG_LINE_STR && section.bytes.size &&
               section.bytes.data[section.bytes.size - 1] != 0)
            section.bytes.size--;
        l->file->sections.bytes[i] = section.bytes;
    }
    /* The peak comes when the other thread ends, and it has no more use for what it has read. */
    usp_mapped_file_drop_pages(l->file->binary->file, l->other_input);
}

/* The stored bytes of a section that is slow to decompress; else empty. */
static usp_bytes slow_input(const usp_binary *binary, const char *name) {
    usp_stored_section stored = {0};
    bool is_slow = binary->format->find_section &&
                   binary->format->find_section(binary, name, &stored, NULL) == USP_OK &&
                   stored.compression != USP_COMPRESSION_NONE &&
                   stored.expanded_size >= WORTH_A_THREAD;
    return is_slow ? stored.section.bytes : (usp_bytes){0};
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
    /* .debug_info is usually larger than all the others together. */
    loader info = {file, is_split, USP_DEBUG_INFO, .end = USP_DEBUG_ABBREV};
    loader others = {file, is_split, USP_DEBUG_ABBREV, .end = USP_DEBUG_SUPPLEMENT_STR};
    others.other_input = slow_input(file->binary, name_of(USP_DEBUG_INFO, is_split));
    if (others.other_input.size) {
        usp_run_in_parallel(load_sections, &info, &others);
    } else {
        load_sections(&info);
        load_sections(&others);
    }
    return !info.is_out_of_memory && !others.is_out_of_memory;
}
