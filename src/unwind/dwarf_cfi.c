/* Finds the FDE for an address: in the binary's .eh_frame, then its .debug_frame, then the debug
 * file's. A section without a usable search table gets an index, built once. */
#include "base/sorted.h"
#include "format/dwarf/call_sites.h"
#include "unwind/cfi_rule.h"

typedef struct indexed_fde {
    uint64_t start;
    uint64_t offset;
} indexed_fde;

typedef struct fde_index {
    USP_VECTOR(indexed_fde) entries;
} fde_index;

typedef struct frame_section {
    const usp_binary *binary; /* NULL if the section is absent */
    usp_cfi_section section;
    usp_cfi_header header;
    usp_lazy index;
} frame_section;

static void use_section(frame_section *frames, const usp_binary *binary, usp_section section,
                        bool is_debug_frame) {
    frames->binary = section.bytes.size ? binary : NULL;
    frames->section =
        (usp_cfi_section){section.bytes, section.address, binary->word_size, is_debug_frame};
}

static bool init_eh_frame(void *index, usp_module *module) {
    frame_section *frames = index;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    if (!binary)
        return true;
    usp_section section;
    bool has_header = false;
    if (usp_binary_section(binary, ".eh_frame_hdr", &section, NULL) == USP_OK) {
        usp_cfi_section header = {section.bytes, section.address, binary->word_size, false};
        has_header = usp_cfi_header_init(&frames->header, header, NULL) == USP_OK;
    }
    if (usp_binary_section(binary, ".eh_frame", &section, NULL) != USP_OK && has_header) {
        section.address = frames->header.eh_frame_address;
        section.bytes = usp_binary_bytes_at(binary, section.address);
    }
    use_section(frames, binary, section, false);
    return true;
}

static bool use_debug_frame(frame_section *frames, const usp_binary *binary) {
    if (!binary)
        return true;
    usp_section section;
    usp_status status = usp_binary_section(binary, ".debug_frame", &section, NULL);
    use_section(frames, binary, section, true);
    return status != USP_E_MEMORY;
}

static bool init_own_debug_frame(void *index, usp_module *module) {
    return use_debug_frame(index, usp_module_file(module, USP_ROLE_CODE));
}

static bool init_separate_debug_frame(void *index, usp_module *module) {
    const usp_binary *debug = usp_module_file(module, USP_ROLE_DWARF);
    return debug == usp_module_file(module, USP_ROLE_CODE) || use_debug_frame(index, debug);
}

static void destroy_index(const usp_allocator *allocator, fde_index *index) {
    if (index)
        usp_vector_deinit(allocator, &index->entries);
    usp_free(allocator, index);
}

static void deinit_section(void *index, const usp_allocator *allocator) {
    destroy_index(allocator, usp_lazy_peek(&((frame_section *)index)->index));
}

static const usp_index_type section_types[] = {
    {sizeof(frame_section), init_eh_frame, deinit_section},
    {sizeof(frame_section), init_own_debug_frame, deinit_section},
    {sizeof(frame_section), init_separate_debug_frame, deinit_section},
};

/* Linkers leave the FDEs of discarded functions in .debug_frame, at address 0 or -1. */
static bool describes_code(const usp_binary *binary, const usp_fde *fde) {
    const usp_segment *segment = usp_binary_segment_at(binary, fde->start);
    return fde->start != 0 && fde->end > fde->start && segment && segment->is_executable;
}

static bool fill_index(const frame_section *frames, fde_index *index) {
    const usp_allocator *allocator = frames->binary->allocator;
    for (uint64_t offset = 0, next = 0; offset < frames->section.bytes.size; offset = next) {
        usp_fde fde;
        if (usp_cfi_read_fde(&frames->section, offset, &fde, &next, NULL) == USP_OK &&
            describes_code(frames->binary, &fde) &&
            !usp_vector_push(allocator, &index->entries, (indexed_fde){fde.start, offset}))
            return false;
    }
    return usp_vector_sort(allocator, &index->entries);
}

static const fde_index *index_of(frame_section *frames) {
    fde_index *published = usp_lazy_peek(&frames->index);
    if (published)
        return published;
    const usp_allocator *allocator = frames->binary->allocator;
    fde_index *built = usp_alloc(allocator, 1, sizeof *built);
    if (built && fill_index(frames, built))
        published = usp_lazy_publish(&frames->index, built);
    if (published != built)
        destroy_index(allocator, built);
    return published;
}

static usp_status fail_no_entry(usp_error *err) {
    return usp_fail(err, USP_E_MISSING, "no FDE covers the address");
}

static usp_status find_in_index(frame_section *frames, uint64_t address, usp_fde *fde,
                                usp_error *err) {
    const fde_index *index = index_of(frames);
    if (!index)
        return usp_fail_memory(err);
    size_t count = usp_vector_count_up_to(&index->entries, address);
    if (count == 0)
        return fail_no_entry(err);
    return usp_cfi_read_fde(&frames->section, index->entries.items[count - 1].offset, fde, NULL,
                            err);
}

/* Finds the last FDE that starts at or before the address. That FDE may end before the address. */
static usp_status find_nearest(frame_section *frames, uint64_t address, usp_fde *fde,
                               usp_error *err) {
    if (frames->header.count == 0)
        return find_in_index(frames, address, fde, err);
    uint64_t start = 0;
    uint64_t fde_address = 0;
    if (!usp_cfi_header_search(&frames->header, address, &start, &fde_address))
        return fail_no_entry(err);
    usp_status status =
        usp_cfi_read_fde(&frames->section, fde_address - frames->section.address, fde, NULL, err);
    if (status == USP_OK && fde->start == start && fde->end > start)
        return USP_OK;

    /* The table is wrong, or an empty FDE hides the real one. Ask the section itself. */
    if (find_in_index(frames, address, fde, NULL) == USP_OK && address < fde->end)
        return USP_OK;
    return status == USP_OK ? fail_no_entry(err) : status;
}

static usp_status find_in(frame_section *frames, const usp_rule_query *query,
                          usp_table_entry *entry, usp_error *err) {
    if (!frames->binary)
        return fail_no_entry(err);
    /* Some assemblers leave the Thumb bit in an FDE's start. */
    uint64_t address = frames->binary->link_base + usp_query_address(query);
    usp_fde fde;
    USP_TRY(find_nearest(frames, address | query->arch->thumb_bit, &fde, err));
    return usp_cfi_translate(&frames->section, &fde, frames->binary->link_base, query, entry, err);
}

usp_status usp_dwarf_cfi_find(const usp_rule_query *query, usp_table_entry *entry, usp_error *err) {
    usp_status first_failure = USP_E_MISSING;
    for (size_t i = 0; i < USP_COUNT_OF(section_types); i++) {
        frame_section *frames = usp_module_index(query->module, &section_types[i]);
        if (!frames)
            return usp_fail_memory(err);
        usp_status status =
            find_in(frames, query, entry, first_failure == USP_E_MISSING ? err : NULL);
        if (first_failure != USP_E_MISSING)
            entry->row_end = 0; /* the damage may spare the next address */
        if (status == USP_OK)
            return USP_OK;
        if (first_failure == USP_E_MISSING)
            first_failure = status;
    }
    return first_failure;
}

usp_status usp_dwarf_cfi_find_at(const usp_rule_query *query, uint64_t fde_offset,
                                 usp_table_entry *entry, usp_error *err) {
    const frame_section *frames = usp_module_index(query->module, &section_types[0]);
    if (!frames)
        return usp_fail_memory(err);
    if (!frames->binary)
        return fail_no_entry(err);
    usp_fde fde;
    USP_TRY(usp_cfi_read_fde(&frames->section, fde_offset, &fde, NULL, err));
    return usp_cfi_translate(&frames->section, &fde, frames->binary->link_base, query, entry, err);
}

bool usp_dwarf_cfi_eh_frame(usp_module *module, usp_cfi_section *section, usp_cfi_header *header) {
    const frame_section *frames = usp_module_index(module, &section_types[0]);
    if (!frames)
        return false;
    *section = frames->section;
    *header = frames->header;
    return true;
}

/* Whether the search table gives the same FDE for both addresses. The table may list FDEs that
 * damage hides from the index. */
static bool is_listed_alike(const usp_cfi_header *header, uint64_t first, uint64_t last) {
    uint64_t starts[2] = {0};
    uint64_t fdes[2] = {0};
    return header->count == 0 || (usp_cfi_header_search(header, first, &starts[0], &fdes[0]) ==
                                      usp_cfi_header_search(header, last, &starts[1], &fdes[1]) &&
                                  starts[0] == starts[1] && fdes[0] == fdes[1]);
}

uint64_t usp_dwarf_cfi_next_start(usp_module *module, uint64_t offset) {
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < USP_COUNT_OF(section_types); i++) {
        frame_section *frames = usp_module_index(module, &section_types[i]);
        if (frames && !frames->binary)
            continue;
        const fde_index *index = frames ? index_of(frames) : NULL;
        if (!index)
            return offset + 1;
        uint64_t address = frames->binary->link_base + offset;
        size_t count = usp_vector_count_up_to(&index->entries, address);
        uint64_t start =
            count < index->entries.count ? index->entries.items[count].start : UINT64_MAX;
        if (start == address || !is_listed_alike(&frames->header, address, start - 1))
            return offset + 1;
        next = usp_min(next, start - frames->binary->link_base);
    }
    return next;
}

uint64_t usp_dwarf_cfi_landing_pad(usp_module *module, uint64_t offset) {
    frame_section *frames = usp_module_index(module, &section_types[0]);
    const usp_binary *binary = frames ? frames->binary : NULL;
    usp_fde fde;
    if (!binary || find_nearest(frames, binary->link_base + offset, &fde, NULL) != USP_OK)
        return USP_NO_OFFSET;
    uint64_t address = usp_call_sites_address(&frames->section, &fde);
    usp_cfi_section area = {usp_binary_bytes_at(binary, address), address, binary->word_size,
                            false};
    uint64_t pad =
        address ? usp_call_sites_landing_pad(&area, &fde, binary->link_base + offset) : 0;
    return pad ? pad - binary->link_base : USP_NO_OFFSET;
}
