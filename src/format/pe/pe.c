#include "format/pe/pe.h"

#include "base/text.h"

enum {
    NEW_HEADER_POINTER = 0x3c,
    SIGNATURE_SIZE = 4,
    MAGIC_PE32 = 0x10b,
    MAGIC_PE32_PLUS = 0x20b,
    DIRECTORY_SIZE = 8,
    DEBUG_TYPE_CODEVIEW = 2,
};

/* Offsets into the optional header. */
enum {
    IMAGE_BASE_AT_64 = 24,
    IMAGE_BASE_AT_32 = 28,
    IMAGE_SIZE_AT = 56,
    DIRECTORY_COUNT_AT_32 = 92,
    DIRECTORY_COUNT_AT_64 = 108,
};

enum {
    MACHINE_I386 = 0x14c,
    MACHINE_ARMNT = 0x1c4,
    MACHINE_AMD64 = 0x8664,
    MACHINE_ARM64 = 0xaa64,
    /* A hybrid image's PDB has one of these, where the image's own header has AMD64 or ARM64. */
    MACHINE_ARM64EC = 0xa641,
    MACHINE_ARM64X = 0xa64e,
};

usp_cpu usp_pe_cpu_of(uint16_t machine) {
    switch (machine) {
    case MACHINE_I386:
        return USP_CPU_X86;
    case MACHINE_AMD64:
    case MACHINE_ARM64EC:
        return USP_CPU_X86_64;
    case MACHINE_ARM64:
    case MACHINE_ARM64X:
        return USP_CPU_AARCH64;
    case MACHINE_ARMNT:
        return USP_CPU_ARM;
    default:
        return USP_CPU_UNKNOWN;
    }
}

bool usp_pe_recognise(usp_bytes file) {
    return usp_bytes_start_with(file, "MZ", 2);
}

static void find_coff_tables(usp_pe *pe, uint32_t offset, uint32_t symbol_count) {
    if (offset == 0)
        return;
    usp_cursor c = usp_cursor_at("COFF symbols", pe->bytes, offset);
    pe->symbols = usp_cursor_array(&c, symbol_count, USP_PE_SYMBOL_SIZE);
    size_t strings_at = c.pos; /* their size counts itself, and so do offsets into them */
    uint32_t strings_size = usp_cursor_u32(&c);
    usp_bytes strings = usp_bytes_clip(pe->bytes, strings_at, strings_size);
    pe->strings = usp_bytes_whole_strings(strings);
    /* An offset beyond the file's end is what some tools leave when they strip the tables. */
    pe->are_coff_tables_cut_short =
        offset < pe->bytes.size && (c.failure || strings.size < strings_size);
}

static usp_status read_optional_header(usp_pe *pe, usp_cursor c, usp_error *err) {
    size_t start = c.pos;
    uint16_t magic = usp_cursor_u16(&c);
    if (magic != MAGIC_PE32 && magic != MAGIC_PE32_PLUS)
        usp_cursor_fail(&c, "the optional header is of an unknown kind");
    bool is_64 = magic == MAGIC_PE32_PLUS;
    pe->word_size = is_64 ? 8 : 4;
    usp_cursor_seek(&c, start + (is_64 ? IMAGE_BASE_AT_64 : IMAGE_BASE_AT_32));
    pe->image_base = usp_cursor_uint(&c, pe->word_size);
    usp_cursor_seek(&c, start + IMAGE_SIZE_AT);
    pe->image_size = usp_cursor_u32(&c);
    usp_cursor_seek(&c, start + (is_64 ? DIRECTORY_COUNT_AT_64 : DIRECTORY_COUNT_AT_32));
    uint64_t count = usp_cursor_u32(&c);
    pe->directories =
        usp_cursor_bytes(&c, usp_min(count * DIRECTORY_SIZE, usp_cursor_remaining(&c)));
    return usp_cursor_check(&c, err);
}

usp_status usp_pe_init(usp_pe *pe, usp_bytes file, usp_error *err) {
    *pe = (usp_pe){.bytes = file};
    usp_cursor c = usp_cursor_at("PE header", file, NEW_HEADER_POINTER);
    usp_cursor_seek(&c, usp_cursor_u32(&c));
    if (!usp_bytes_start_with(usp_cursor_bytes(&c, SIGNATURE_SIZE), "PE\0", SIGNATURE_SIZE))
        usp_cursor_fail(&c, "the signature is absent");
    pe->cpu = usp_pe_cpu_of(usp_cursor_u16(&c));
    uint16_t section_count = usp_cursor_u16(&c);
    pe->timestamp = usp_cursor_u32(&c);
    uint32_t symbols_offset = usp_cursor_u32(&c);
    uint32_t symbol_count = usp_cursor_u32(&c);
    uint16_t optional_size = usp_cursor_u16(&c);
    usp_cursor_skip(&c, 2); /* characteristics */
    USP_TRY(read_optional_header(pe, usp_cursor_split(&c, optional_size), err));

    if (section_count > USP_PE_MAX_SECTIONS)
        return usp_fail(err, USP_E_LIMIT,
                        "has more than " USP_DIGITS_OF(USP_PE_MAX_SECTIONS) " sections");
    pe->section_headers = usp_cursor_array(&c, section_count, USP_PE_SECTION_HEADER_SIZE);
    USP_TRY(usp_cursor_check(&c, err));
    pe->section_count = section_count;
    find_coff_tables(pe, symbols_offset, symbol_count);
    return USP_OK;
}

usp_pe_section usp_pe_section_at(const usp_pe *pe, size_t index) {
    usp_pe_section section = usp_pe_section_header_at(pe->section_headers, index);
    uint64_t stored_size = section.file_offset ? usp_min(section.file_size, section.size) : 0;
    section.bytes = usp_bytes_clip(pe->bytes, section.file_offset, stored_size);
    section.is_cut_short = section.bytes.size < stored_size;
    return section;
}

/* A long name is stored as "/" and its offset into the string table. Without that table it is cut
 * to fit, which leaves only ".eh_frame" distinct. */
static bool has_name(const usp_pe *pe, const usp_pe_section *section, const char *name) {
    char stored[USP_PE_SHORT_NAME_SIZE + 1] = {0};
    memcpy(stored, section->stored_name, USP_PE_SHORT_NAME_SIZE);
    uint64_t offset = 0;
    if (stored[0] == '/' && usp_parse_decimal(usp_bytes_of_string(stored + 1), &offset))
        return usp_bytes_start_with(usp_bytes_clip(pe->strings, offset, UINT64_MAX), name,
                                    strlen(name) + 1);
    return strcmp(stored, name) == 0 ||
           (strcmp(stored, ".eh_fram") == 0 && strcmp(name, ".eh_frame") == 0);
}

bool usp_pe_find_section(const usp_pe *pe, const char *name, usp_pe_section *section) {
    for (size_t i = 0; i < pe->section_count; i++) {
        *section = usp_pe_section_at(pe, i);
        if (has_name(pe, section, name))
            return true;
    }
    return false;
}

bool usp_pe_section_around(const usp_pe *pe, uint32_t rva, usp_pe_section *section) {
    for (size_t i = 0; i < pe->section_count; i++) {
        usp_pe_section header = usp_pe_section_header_at(pe->section_headers, i);
        if (rva >= header.rva && rva - header.rva < header.size) {
            *section = usp_pe_section_at(pe, i);
            return true;
        }
    }
    return false;
}

usp_bytes usp_pe_headers(const usp_pe *pe) {
    usp_bytes headers = pe->bytes;
    for (size_t i = 0; i < pe->section_count; i++) {
        usp_pe_section section = usp_pe_section_at(pe, i);
        if (section.bytes.size)
            headers.size = (size_t)usp_min(headers.size, usp_min(section.file_offset, section.rva));
    }
    return headers;
}

usp_bytes usp_pe_bytes_at(const usp_pe *pe, uint32_t rva) {
    usp_pe_section section;
    if (usp_pe_section_around(pe, rva, &section))
        return usp_bytes_clip(section.bytes, rva - section.rva, UINT64_MAX);
    /* The headers are loaded too, and tools put small tables there. An RVA of 0 stands for none. */
    return rva ? usp_bytes_clip(usp_pe_headers(pe), rva, UINT64_MAX) : (usp_bytes){0};
}

usp_pe_directory usp_pe_directory_of(const usp_pe *pe, usp_pe_directory_kind kind) {
    usp_cursor c = usp_cursor_at("PE directories", pe->directories, (size_t)kind * DIRECTORY_SIZE);
    usp_pe_directory directory;
    directory.rva = usp_cursor_u32(&c);
    directory.size = usp_cursor_u32(&c);
    return directory.rva && directory.size ? directory : (usp_pe_directory){0};
}

usp_bytes usp_pe_directory_bytes(const usp_pe *pe, usp_pe_directory_kind kind) {
    usp_pe_directory directory = usp_pe_directory_of(pe, kind);
    return usp_bytes_clip(usp_pe_bytes_at(pe, directory.rva), 0, directory.size);
}

static bool read_codeview(usp_bytes record, usp_pe_codeview *codeview) {
    usp_cursor c = usp_cursor_over("CodeView record", record);
    usp_bytes signature = usp_cursor_bytes(&c, SIGNATURE_SIZE);
    usp_bytes guid = usp_cursor_bytes(&c, USP_PE_GUID_SIZE);
    codeview->age = usp_cursor_u32(&c);
    if (c.failure || !usp_bytes_start_with(signature, "RSDS", SIGNATURE_SIZE))
        return false;
    memcpy(codeview->guid, guid.data, USP_PE_GUID_SIZE);
    const char *path = usp_cursor_string(&c);
    codeview->pdb_path = path[0] ? path : NULL;
    return true;
}

bool usp_pe_find_codeview(const usp_pe *pe, usp_pe_codeview *codeview) {
    usp_cursor c = usp_cursor_over("PE debug directory", usp_pe_directory_bytes(pe, USP_PE_DEBUG));
    while (usp_cursor_remaining(&c)) {
        usp_cursor_skip(&c, 12); /* characteristics, timestamp and version */
        uint32_t type = usp_cursor_u32(&c);
        uint32_t size = usp_cursor_u32(&c);
        uint32_t rva = usp_cursor_u32(&c);
        uint32_t file_offset = usp_cursor_u32(&c);
        /* Tools that rewrite an image keep the RVA right, but a record need not have one. */
        usp_bytes record = rva ? usp_bytes_clip(usp_pe_bytes_at(pe, rva), 0, size)
                               : usp_bytes_clip(pe->bytes, file_offset, size);
        if (!c.failure && type == DEBUG_TYPE_CODEVIEW && read_codeview(record, codeview))
            return true;
    }
    return false;
}
