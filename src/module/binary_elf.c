#include "module/binary_elf.h"

#include "base/allowance.h"
#include "base/text.h"
#include "format/elf/plt.h"
#include "machine/arch.h"
#include "module/code_extent.h"

#define MAX_LOAD_SEGMENTS 256

static usp_status read_segments(usp_binary *binary, const usp_elf *elf, bool is_debug_only,
                                usp_error *err) {
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < elf->segments.count; i++) {
        usp_elf_segment load = usp_elf_segment_at(elf, i);
        if (load.type != USP_PT_LOAD)
            continue;
        if (binary->segments.count == MAX_LOAD_SEGMENTS)
            return usp_fail(err, USP_E_LIMIT,
                            "has more than " USP_DIGITS_OF(MAX_LOAD_SEGMENTS) " loadable segments");
        if (is_debug_only) /* eu-strip leaves it the binary's headers, which describe other bytes */
            load.bytes = (usp_bytes){0};
        else if (load.bytes.size < load.file_size)
            usp_fail_at(&binary->damage, USP_E_MALFORMED, "ELF", elf->bytes.size,
                        "the file is cut short");
        lowest = usp_min(lowest, load.address);
        usp_segment segment = {load.address,          load.size,
                               load.file_offset,      load.bytes,
                               load.flags & USP_PF_X, !(load.flags & USP_PF_W)};
        if (!usp_vector_push(binary->allocator, &binary->segments, segment))
            return usp_fail_memory(err);
    }
    binary->link_base = binary->segments.count ? lowest / USP_SMALLEST_PAGE * USP_SMALLEST_PAGE : 0;
    return USP_OK;
}

/* Notes sections that are cut short. Go's linker puts the section table first, so a truncated file
 * may still have the whole table. */
static void check_sections(usp_binary *binary, const usp_elf *elf) {
    for (size_t i = 0; i < elf->sections.count && binary->damage.status == USP_OK; i++) {
        usp_elf_section section = usp_elf_section_at(elf, i);
        if (section.type != 0 && section.type != USP_SHT_NOBITS &&
            section.bytes.size < section.size)
            usp_fail_at(&binary->damage, USP_E_MALFORMED, "ELF", elf->bytes.size,
                        "the file is cut short");
    }
}

/* Breakpad's id for a file with no build ID: the first page of .text, folded by XOR. */
static void identify_by_text(usp_binary *binary, usp_bytes text) {
    uint8_t guid[USP_GUID_SIZE] = {0};
    for (size_t i = 0; i < usp_min(text.size, USP_SMALLEST_PAGE); i++)
        guid[i % USP_GUID_SIZE] ^= text.data[i];
    usp_identity_set_guid(&binary->identity, guid, 0);
}

static void read_debug_link(usp_binary *binary, const usp_elf *elf) {
    usp_elf_section link;
    if (usp_elf_find_section(elf, ".gnu_debuglink", &link))
        usp_binary_read_debug_link(binary, usp_elf_cursor(elf, ".gnu_debuglink", link.bytes));
}

/* Old linkers give libraries an entry too. A loader is the library that needs no other. */
static bool starts_processes(const usp_elf *elf) {
    usp_elf_segment interpreter;
    uint64_t needed = 0;
    return elf->type == USP_ET_EXEC || usp_elf_find_segment(elf, USP_PT_INTERP, &interpreter) ||
           !usp_elf_find_dynamic(elf, USP_DT_NEEDED, &needed);
}

typedef struct elf_details {
    usp_elf elf;
    uint64_t section_addresses[]; /* only for an object file */
} elf_details;

static usp_status read_details(usp_binary *binary, usp_error *err) {
    usp_elf elf;
    USP_TRY(usp_elf_init(&elf, binary->bytes, err));
    size_t placed_count = elf.type == USP_ET_REL ? elf.sections.count : 0;
    elf_details *details = binary->details =
        usp_alloc(binary->allocator, 1, sizeof *details + placed_count * sizeof(uint64_t));
    if (!details)
        return usp_fail_memory(err);
    details->elf = elf;
    if (placed_count)
        usp_elf_place_sections(&details->elf, details->section_addresses);
    return USP_OK;
}

static usp_status open_elf(usp_binary *binary, const usp_image_choice *choice, usp_error *err) {
    (void)choice;
    USP_TRY(read_details(binary, err));
    const usp_elf *elf = binary->details;
    if (elf->type == USP_ET_CORE)
        return usp_fail(err, USP_E_UNSUPPORTED, "is a core, not a binary");
    if (elf->damage)
        usp_fail_at(&binary->damage, USP_E_MALFORMED, "ELF", elf->damage_offset, elf->damage);
    usp_elf_section text = {0};
    bool is_debug_only = usp_elf_find_section(elf, ".text", &text) && text.type == USP_SHT_NOBITS;
    USP_TRY(read_segments(binary, elf, is_debug_only, err));
    check_sections(binary, elf);
    binary->cpu = elf->cpu;
    binary->word_size = elf->word_size;
    binary->entry = starts_processes(elf) ? elf->entry : 0;
    read_debug_link(binary, elf);

    usp_identity_set_build_id(&binary->identity, usp_elf_build_id(elf));
    if (binary->identity.build_id_size == 0)
        identify_by_text(binary, text.bytes);

    if (!is_debug_only)
        binary->roles |= 1U << USP_ROLE_CODE;
    if (is_debug_only || usp_binary_has_section(binary, ".debug_info") ||
        usp_binary_has_section(binary, ".debug_line"))
        binary->roles |= 1U << USP_ROLE_DWARF;
    return USP_OK;
}

/* Where `code` starts, in the addresses of a file that was split off from it. Tools may have
 * changed the binary since: prelink moves a whole library, and both it and patchelf add room below
 * a program. None of them moves code within .text, so that section ties the two files together. */
static uint64_t link_base_in(const usp_elf *split_off, const usp_binary *code, uint64_t otherwise) {
    const usp_elf *elf = code->details;
    usp_elf_section before;
    usp_elf_section after;
    if (!usp_elf_find_section(split_off, ".text", &before) ||
        !usp_elf_find_section(elf, ".text", &after))
        return elf->type == USP_ET_EXEC ? code->link_base : otherwise;
    uint64_t text_offset = after.address - code->link_base;
    return text_offset <= before.address ? before.address - text_offset : otherwise;
}

void usp_binary_elf_align(usp_binary *debug, const usp_binary *code) {
    if (usp_binary_elf(debug) && usp_binary_elf(code))
        debug->link_base = link_base_in(debug->details, code, debug->link_base);
}

static bool find_as_segment(const usp_elf *elf, const char *name, usp_section *section) {
    uint32_t type = 0;
    if (strcmp(name, ".eh_frame_hdr") == 0)
        type = USP_PT_GNU_EH_FRAME;
    else if (strcmp(name, ".ARM.exidx") == 0 && elf->cpu == USP_CPU_ARM)
        type = USP_PT_ARM_EXIDX;
    usp_elf_segment segment;
    if (type == 0 || !usp_elf_find_segment(elf, type, &segment))
        return false;
    *section = (usp_section){segment.bytes, segment.address};
    return segment.bytes.size > 0;
}

static bool find_old_compressed(const usp_elf *elf, const char *name, usp_elf_section *section) {
    char old_name[64];
    return usp_starts_with(name, ".debug_") &&
           usp_format(old_name, sizeof old_name, ".z%s", name + 1) &&
           usp_elf_find_section(elf, old_name, section);
}

static usp_status find_section(const usp_binary *binary, const char *name,
                               usp_stored_section *stored, usp_error *err) {
    const usp_elf *elf = binary->details;
    usp_elf_section section;
    bool is_found = usp_elf_find_section(elf, name, &section);
    if (!is_found && find_as_segment(elf, name, &stored->section))
        return USP_OK;
    bool is_old_compressed = !is_found && find_old_compressed(elf, name, &section);
    if ((!is_found && !is_old_compressed) || section.bytes.size == 0)
        return usp_fail(err, USP_E_MISSING, "no such section");

    stored->section = (usp_section){section.bytes, section.address};
    if (is_old_compressed)
        return usp_stored_section_read_zdebug(stored, err);
    if (section.flags & USP_SHF_COMPRESSED)
        return usp_elf_read_compression(elf, &section, &stored->compression, &stored->section.bytes,
                                        &stored->expanded_size, err);
    if (strcmp(name, ".gnu_debugdata") == 0)
        stored->compression = USP_COMPRESSION_XZ;
    return USP_OK;
}

/* Assembly and the vDSO have functions with no type. ARM's mapping symbols, such as $t, and the
 * assembler's local labels are not functions. */
static bool is_function(const usp_elf *elf, const usp_elf_symbol *symbol) {
    if (!symbol->name || symbol->section == USP_SHN_UNDEF)
        return false;
    if (symbol->type == USP_STT_FUNC || symbol->type == USP_STT_GNU_IFUNC)
        return true;
    return symbol->type == USP_STT_NOTYPE &&
           (usp_elf_section_at(elf, symbol->section).flags & USP_SHF_EXECINSTR) &&
           symbol->name[0] != '$' && !usp_starts_with(symbol->name, ".L");
}

static usp_symbol_rank rank_of(const usp_elf_symbol *symbol) {
    if (symbol->type == USP_STT_NOTYPE)
        return USP_RANK_LABEL;
    return symbol->binding == USP_STB_LOCAL ? USP_RANK_LOCAL : USP_RANK_GLOBAL;
}

/* A mapping symbol is named $a, $t or $d, and may have a suffix that starts with a dot. */
static bool add_if_mapping_symbol(const usp_elf_symbol *symbol, uint64_t link_base,
                                  usp_symbol_table *table) {
    const char *name = symbol->name;
    if (!name || name[0] != '$' || !name[1] || (name[2] && name[2] != '.'))
        return true;
    usp_mode_change change = {symbol->value - link_base, USP_ARM_MODE_UNKNOWN};
    if (name[1] == 'a' || name[1] == 't')
        change.mode = name[1] == 'a' ? USP_ARM_MODE_ARM : USP_ARM_MODE_THUMB;
    return usp_vector_push(table->names.allocator, &table->mode_changes, change);
}

static bool add_table(const usp_binary *binary, const usp_elf_symbols *symbols, uint64_t link_base,
                      bool is_stripped, usp_symbol_table *table) {
    const usp_arch *arch = usp_arch_of(binary->cpu);
    uint64_t thumb_bit = arch ? arch->thumb_bit : 0;
    if (!usp_symbol_table_reserve(table, symbols->count))
        return false;
    usp_symbol_window window = table->window;
    for (size_t i = 0; i < symbols->count; i++) {
        if (window.size && !thumb_bit)
            i = usp_elf_next_symbol_near(symbols, i, window.start + link_base, window.size);
        usp_elf_symbol symbol = usp_elf_symbol_at(symbols, i); /* past the end, no function */
        if (thumb_bit && !add_if_mapping_symbol(&symbol, link_base, table))
            return false;
        if (!is_function(symbols->elf, &symbol))
            continue;
        uint64_t address = symbol.value & ~thumb_bit;
        uint64_t size = symbol.size;
        if (size == 0) {
            usp_elf_section section = usp_elf_section_at(symbols->elf, symbol.section);
            size = address - section.address < section.size
                       ? section.address + section.size - address
                       : 0;
            if (is_stripped)
                size = usp_code_extent(binary, symbol.value, size);
        }
        usp_function_symbol function = {.start = address - link_base,
                                        .name = symbol.name,
                                        .size = (uint32_t)usp_min(size, UINT32_MAX),
                                        .rank = (uint8_t)rank_of(&symbol),
                                        .size_is_limit = symbol.size == 0,
                                        .is_thumb = symbol.value & thumb_bit};
        if (!usp_symbol_table_add(table, function))
            return false;
    }
    if (binary->file && !window.size) /* only the names are read again */
        usp_mapped_file_drop_pages(binary->file, symbols->entries);
    return true;
}

/* MiniDebugInfo: a compressed ELF file with the symbols that are not exported. */
static bool add_embedded_table(const usp_binary *binary, usp_symbol_table *table) {
    usp_section section;
    usp_elf embedded;
    usp_status status = usp_binary_section(binary, ".gnu_debugdata", &section, NULL);
    if (status != USP_OK || usp_elf_init(&embedded, section.bytes, NULL) != USP_OK)
        return status != USP_E_MEMORY;
    usp_elf_symbols symbols = usp_elf_find_symbols(&embedded, USP_SHT_SYMTAB);
    uint64_t link_base = link_base_in(&embedded, binary, binary->link_base);
    return add_table(binary, &symbols, link_base, false, table);
}

typedef struct stub_namer {
    const usp_binary *binary;
    usp_symbol_table *table;
    usp_allowance names;
} stub_namer;

static bool add_stub(void *context, const usp_elf_stub *stub) {
    static const char suffix[] = "@plt";
    stub_namer *namer = context;
    if (usp_allowance_is_spent(&namer->names))
        return true;
    size_t length = strlen(stub->target);
    usp_allowance_spend(&namer->names, length);
    char *name = usp_arena_alloc(&namer->table->names, length + sizeof suffix, 1);
    if (!name)
        return false;
    memcpy(name, stub->target, length);
    memcpy(name + length, suffix, sizeof suffix);
    usp_function_symbol function = {.start = stub->address - namer->binary->link_base,
                                    .name = name,
                                    .size = stub->size,
                                    .rank = USP_RANK_LOCAL};
    return usp_symbol_table_add(namer->table, function);
}

static bool add_stubs(const usp_binary *binary, const usp_elf_symbols *exported,
                      usp_symbol_table *table) {
    usp_elf_span span = usp_elf_span_of_stubs(exported->elf);
    stub_namer namer = {binary, table, usp_allowance_for(binary->bytes.size)};
    return !usp_symbol_window_overlaps(table->window, span.address - binary->link_base,
                                       span.size) ||
           usp_elf_visit_stubs(exported, binary->allocator, add_stub, &namer);
}

static bool add_symbols(const usp_binary *binary, usp_symbol_table *table) {
    /* Both tables are read, since a partly stripped .symtab need not repeat the exports. */
    usp_elf_symbols exported = usp_elf_find_symbols(binary->details, USP_SHT_DYNSYM);
    usp_elf_symbols all = usp_elf_find_symbols(binary->details, USP_SHT_SYMTAB);
    return add_table(binary, &exported, binary->link_base, all.count == 0, table) &&
           (all.count ? add_table(binary, &all, binary->link_base, false, table)
                      : add_embedded_table(binary, table)) &&
           add_stubs(binary, &exported, table);
}

const usp_binary_format usp_format_elf = {
    .name = "ELF",
    .recognise = usp_elf_recognise,
    .open = open_elf,
    .find_section = find_section,
    .add_symbols = add_symbols,
    .has_unbounded_symbols = true,
};
