#include "module/binary_macho.h"

#include "base/text.h"

#define MAX_SEGMENTS 256

static usp_identity identity_of(const usp_macho *macho) {
    usp_identity identity = {0};
    if (macho->uuid)
        usp_identity_set_uuid(&identity, macho->uuid);
    return identity;
}

/* Where nothing fits, the first readable image stands for the file. */
static usp_status choose_image(usp_macho *macho, usp_bytes file, const usp_image_choice *choice,
                               usp_error *err) {
    size_t count = usp_macho_image_count(file);
    size_t best = 0;
    usp_image_fit best_fit = USP_FIT_NONE;
    for (size_t i = 0; i < count && count > 1; i++) {
        if (usp_macho_init(macho, usp_macho_image_at(file, i), NULL) != USP_OK)
            continue;
        usp_identity identity = identity_of(macho);
        usp_image_fit fit = usp_image_choice_fit(choice, macho->cpu, &identity);
        if (fit > best_fit) {
            best = i;
            best_fit = fit;
        }
    }
    if (best_fit == USP_FIT_OTHER_CPU)
        return usp_fail(err, USP_E_MISMATCH, "holds no image for that CPU");
    return usp_macho_init(macho, usp_macho_image_at(file, best), err);
}

static usp_status read_segments(usp_binary *binary, const usp_macho *macho, usp_error *err) {
    usp_macho_segment load;
    for (size_t position = 0; usp_macho_next_segment(macho, &position, &load);) {
        if (load.bytes.size < load.file_size)
            usp_fail_at(&binary->damage, USP_E_MALFORMED, "Mach-O", macho->bytes.size,
                        "the file is cut short");
        if (strcmp(load.name, "__TEXT") == 0)
            binary->link_base = load.address;
        if (!load.is_accessible) /* __PAGEZERO */
            continue;
        if (binary->segments.count == MAX_SEGMENTS)
            return usp_fail(err, USP_E_LIMIT,
                            "has more than " USP_DIGITS_OF(MAX_SEGMENTS) " segments");
        /* A dSYM's segments hold only some of their sections, and not at their places. */
        usp_segment segment = {
            load.address,       load.size,
            load.file_offset,   macho->type == USP_MH_DSYM ? (usp_bytes){0} : load.bytes,
            load.is_executable, false};
        if (!usp_vector_push(binary->allocator, &binary->segments, segment))
            return usp_fail_memory(err);
    }
    return USP_OK;
}

static usp_status open_macho(usp_binary *binary, const usp_image_choice *choice, usp_error *err) {
    usp_macho *macho = binary->details = usp_alloc(binary->allocator, 1, sizeof *macho);
    if (!macho)
        return usp_fail_memory(err);
    USP_TRY(choose_image(macho, binary->bytes, choice, err));
    if (macho->type == USP_MH_CORE)
        return usp_fail(err, USP_E_UNSUPPORTED, "is a core, not a binary");
    if (macho->damage)
        usp_fail_at(&binary->damage, USP_E_MALFORMED, "Mach-O", macho->damage_offset,
                    macho->damage);
    USP_TRY(read_segments(binary, macho, err));
    binary->image_offset = (uint64_t)(macho->bytes.data - binary->bytes.data);
    binary->bytes = macho->bytes;
    binary->cpu = macho->cpu;
    binary->word_size = macho->word_size;
    binary->entry = macho->entry;
    binary->identity = identity_of(macho);

    if (macho->type != USP_MH_DSYM)
        binary->roles |= 1U << USP_ROLE_CODE;
    if (macho->type == USP_MH_DSYM || usp_binary_has_section(binary, ".debug_info") ||
        usp_binary_has_section(binary, ".debug_line"))
        binary->roles |= 1U << USP_ROLE_DWARF;
    return USP_OK;
}

/* `name` starts with a dot, which `prefix` replaces. */
static bool find_with_prefix(const usp_macho *macho, const char *prefix, const char *name,
                             usp_macho_section *section) {
    char stored[USP_MACHO_NAME_SIZE + 1] = {0};
    size_t prefix_size = strlen(prefix);
    memcpy(stored, prefix, prefix_size + 1);
    strncat(stored, name + 1, USP_MACHO_NAME_SIZE - prefix_size);
    return usp_macho_find_section(macho, stored, section);
}

static usp_status find_section(const usp_binary *binary, const char *name,
                               usp_stored_section *stored, usp_error *err) {
    const usp_macho *macho = binary->details;
    usp_macho_section section;
    bool is_found = find_with_prefix(macho, "__", name, &section);
    bool is_compressed = !is_found && usp_starts_with(name, ".debug_") &&
                         find_with_prefix(macho, "__z", name, &section);
    if ((!is_found && !is_compressed) || section.bytes.size == 0)
        return usp_fail(err, USP_E_MISSING, "no such section");
    stored->section = (usp_section){section.bytes, section.address};
    return is_compressed ? usp_stored_section_read_zdebug(stored, err) : USP_OK;
}

/* No symbol has a size: each ends where the next starts, or with its section. */
static bool add_start(const usp_binary *binary, const usp_macho_section *section, uint64_t address,
                      usp_function_symbol symbol, usp_symbol_table *table) {
    if (!section->has_code || address - section->address >= section->size)
        return true;
    symbol.start = address - binary->link_base;
    symbol.size = (uint32_t)usp_min(section->address + section->size - address, UINT32_MAX);
    symbol.size_is_limit = true;
    return usp_symbol_table_add(table, symbol);
}

/* False for the assembler's labels, and for what the shared cache leaves of a local name. */
static bool is_name(const char *name) {
    return name[0] && !usp_starts_with(name, "ltmp") && strcmp(name, "<redacted>") != 0;
}

static bool add_names(const usp_binary *binary, const usp_macho *macho, usp_symbol_table *table) {
    usp_macho_section section = {0};
    unsigned section_number = 0;
    for (size_t i = 0; i < macho->symbol_count; i++) {
        usp_macho_symbol symbol = usp_macho_symbol_at(macho, i);
        if ((symbol.type & (USP_N_STAB | USP_N_TYPE)) != USP_N_SECT)
            continue;
        if (symbol.section != section_number) {
            section_number = symbol.section;
            section = usp_macho_section_at(macho, section_number - 1);
        }
        const char *name = symbol.name + (symbol.name[0] == '_');
        usp_function_symbol function = {.name = is_name(name) ? name : NULL,
                                        .rank = symbol.type & USP_N_EXT ? USP_RANK_GLOBAL
                                                                        : USP_RANK_LOCAL};
        if (!add_start(binary, &section, symbol.value, function, table))
            return false;
    }
    return true;
}

/* Stripping keeps the list of function starts, so a local function is never taken for the export
 * before it. */
static bool add_function_starts(const usp_binary *binary, const usp_macho *macho,
                                usp_symbol_table *table) {
    usp_cursor c = usp_cursor_over("function starts", macho->function_starts);
    usp_macho_section section = {0};
    size_t next_section = 0;
    uint64_t address = binary->link_base;
    for (uint64_t distance = 0; (distance = usp_cursor_uleb128(&c)) != 0;) {
        address += distance;
        while (address >= section.address + section.size && next_section < macho->section_count)
            section = usp_macho_section_at(macho, next_section++);
        if (!add_start(binary, &section, address, (usp_function_symbol){0}, table))
            return false;
    }
    return true;
}

static bool add_symbols(const usp_binary *binary, usp_symbol_table *table) {
    return add_names(binary, binary->details, table) &&
           add_function_starts(binary, binary->details, table);
}

const usp_binary_format usp_format_macho = {
    .name = "Mach-O",
    .recognise = usp_macho_recognise,
    .open = open_macho,
    .find_section = find_section,
    .add_symbols = add_symbols,
    .calls_cold_parts = true,
    .chained_pointer_bits = 36,
};
