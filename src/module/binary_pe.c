#include "module/binary_pe.h"

#include "base/text.h"

static usp_status read_segments(usp_binary *binary, const usp_pe *pe, usp_error *err) {
    if (!usp_vector_reserve(binary->allocator, &binary->segments, pe->section_count + 1))
        return usp_fail_memory(err);
    usp_segment *segments = binary->segments.items;
    for (size_t i = 0; i < pe->section_count; i++) {
        usp_pe_section section = usp_pe_section_at(pe, i);
        if (section.is_cut_short || pe->are_coff_tables_cut_short)
            usp_fail_at(&binary->damage, USP_E_MALFORMED, "PE", pe->bytes.size,
                        "the file is cut short");
        segments[i + 1] = (usp_segment){pe->image_base + section.rva, section.size,
                                        section.file_offset,          section.bytes,
                                        section.is_executable,        false};
    }
    usp_bytes headers = usp_pe_headers(pe);
    segments[0] = (usp_segment){pe->image_base, headers.size, 0, headers, false, false};
    binary->segments.count = pe->section_count + 1;
    return USP_OK;
}

/* What `objcopy --only-keep-debug` leaves: code sections with no bytes. */
static bool is_debug_only(const usp_binary *binary) {
    for (size_t i = 0; i < binary->segments.count; i++)
        if (binary->segments.items[i].is_executable && binary->segments.items[i].bytes.size)
            return false;
    return usp_binary_has_section(binary, ".debug_info");
}

static usp_status open_pe(usp_binary *binary, const usp_image_choice *choice, usp_error *err) {
    (void)choice;
    usp_pe_details *details = binary->details = usp_alloc(binary->allocator, 1, sizeof *details);
    if (!details)
        return usp_fail_memory(err);
    usp_pe *pe = &details->pe;
    USP_TRY(usp_pe_init(pe, binary->bytes, err));
    USP_TRY(read_segments(binary, pe, err));
    details->functions = usp_pe_find_functions(pe);
    binary->cpu = pe->cpu;
    binary->word_size = pe->word_size;
    binary->link_base = pe->image_base;

    usp_pe_codeview codeview;
    if (usp_pe_find_codeview(pe, &codeview)) {
        usp_identity_set_guid(&binary->identity, codeview.guid, codeview.age);
        binary->debug_name = codeview.pdb_path;
    }
    /* GNU ld's --build-id writes a record that names no PDB. */
    bool names_pdb = binary->debug_name && binary->debug_name[0];
    usp_pe_section link;
    if (!names_pdb && usp_pe_find_section(pe, ".gnu_debuglink", &link))
        usp_binary_read_debug_link(binary, usp_cursor_over(".gnu_debuglink", link.bytes));

    if (usp_binary_has_section(binary, ".debug_info") ||
        usp_binary_has_section(binary, ".debug_line"))
        binary->roles |= 1U << USP_ROLE_DWARF;
    /* A debug file's timestamp and size are its own, and say nothing of the image. */
    if (!is_debug_only(binary)) {
        binary->roles |= 1U << USP_ROLE_CODE;
        binary->identity.timestamp = pe->timestamp;
        binary->identity.image_size = pe->image_size;
    }
    return USP_OK;
}

static usp_status find_section(const usp_binary *binary, const char *name,
                               usp_stored_section *stored, usp_error *err) {
    const usp_pe *pe = usp_binary_pe(binary);
    usp_pe_section section;
    char compressed_name[64];
    bool is_found = usp_pe_find_section(pe, name, &section);
    bool is_compressed = !is_found && usp_starts_with(name, ".debug_") &&
                         usp_format(compressed_name, sizeof compressed_name, ".z%s", name + 1) &&
                         usp_pe_find_section(pe, compressed_name, &section);
    if ((!is_found && !is_compressed) || section.bytes.size == 0)
        return usp_fail(err, USP_E_MISSING, "no such section");
    stored->section = (usp_section){section.bytes, pe->image_base + section.rva};
    return is_compressed ? usp_stored_section_read_zdebug(stored, err) : USP_OK;
}

const usp_binary_format usp_format_pe = {
    .name = "PE",
    .recognise = usp_pe_recognise,
    .open = open_pe,
    .find_section = find_section,
    .add_symbols = usp_binary_pe_add_symbols,
    .uses_windows_convention = true,
    .lists_every_64_bit_frame = true,
};
