#include "format/elf/elf.h"

#include "base/text.h"

enum { CLASS_32 = 1, CLASS_64 = 2, DATA_LITTLE = 1, DATA_BIG = 2, IDENT_SIZE = 16 };
enum { EM_386 = 3, EM_ARM = 40, EM_X86_64 = 62, EM_AARCH64 = 183 };
enum { COMPRESS_ZLIB = 1, COMPRESS_ZSTD = 2 };
enum { NT_GNU_BUILD_ID = 3 };

/* In a 16-bit field of the header: the real value is in section 0. */
enum { ESCAPE = 0xffff };

bool usp_elf_recognise(usp_bytes bytes) {
    return usp_bytes_start_with(bytes, "\177ELF", 4);
}

static usp_cpu cpu_of(const usp_elf *elf, uint16_t machine) {
    if (elf->big_endian)
        return USP_CPU_UNKNOWN;
    switch (machine) {
    case EM_386:
        return USP_CPU_X86;
    case EM_ARM:
        return USP_CPU_ARM;
    case EM_X86_64:
        return USP_CPU_X86_64;
    case EM_AARCH64:
        return USP_CPU_AARCH64;
    default:
        return USP_CPU_UNKNOWN;
    }
}

static usp_elf_table read_table(usp_elf *elf, uint64_t offset, uint64_t count, size_t entry_size,
                                size_t least_entry_size, const char *damage) {
    if (offset == 0 || count == 0)
        return (usp_elf_table){0};
    usp_cursor c = usp_cursor_at("ELF", elf->bytes, offset);
    usp_bytes bytes = usp_cursor_array(&c, count, entry_size);
    if (c.failure || entry_size < least_entry_size) {
        elf->damage = damage;
        elf->damage_offset = offset;
        return (usp_elf_table){0};
    }
    return (usp_elf_table){bytes, (size_t)count, entry_size};
}

static usp_elf_table read_sections(usp_elf *elf, uint64_t offset, uint64_t count,
                                   size_t entry_size) {
    return read_table(elf, offset, count, entry_size, elf->word_size == 8 ? 64 : 40,
                      "the section table is damaged or cut off");
}

usp_status usp_elf_init(usp_elf *elf, usp_bytes bytes, usp_error *err) {
    *elf = (usp_elf){.bytes = bytes};
    if (!usp_elf_recognise(bytes))
        return usp_fail(err, USP_E_MALFORMED, "is not an ELF file");
    usp_cursor c = usp_cursor_at("ELF header", bytes, 4);
    uint8_t class = usp_cursor_u8(&c);
    uint8_t order = usp_cursor_u8(&c);
    if ((class != CLASS_32 && class != CLASS_64) || (order != DATA_LITTLE && order != DATA_BIG))
        usp_cursor_fail(&c, "unknown class or byte order");
    elf->word_size = class == CLASS_64 ? 8 : 4;
    elf->big_endian = c.big_endian = order == DATA_BIG;

    usp_cursor_seek(&c, IDENT_SIZE);
    elf->type = usp_cursor_u16(&c);
    elf->cpu = cpu_of(elf, usp_cursor_u16(&c));
    usp_cursor_skip(&c, 4); /* version */
    elf->entry = usp_cursor_uint(&c, elf->word_size);
    uint64_t segments_offset = usp_cursor_uint(&c, elf->word_size);
    uint64_t sections_offset = usp_cursor_uint(&c, elf->word_size);
    usp_cursor_skip(&c, 4 + 2); /* flags, header size */
    size_t segment_size = usp_cursor_u16(&c);
    uint64_t segment_count = usp_cursor_u16(&c);
    size_t section_size = usp_cursor_u16(&c);
    uint64_t section_count = usp_cursor_u16(&c);
    size_t names_index = usp_cursor_u16(&c);
    USP_TRY(usp_cursor_check(&c, err));

    elf->sections = read_sections(elf, sections_offset, 1, section_size);
    usp_elf_section first = usp_elf_section_at(elf, 0);
    section_count = section_count ? section_count : first.size;
    segment_count = segment_count == ESCAPE && first.info ? first.info : segment_count;
    names_index = names_index == ESCAPE ? first.link : names_index;

    elf->sections = read_sections(elf, sections_offset, section_count, section_size);
    elf->section_names = usp_bytes_whole_strings(usp_elf_section_at(elf, names_index).bytes);
    elf->segments =
        read_table(elf, segments_offset, segment_count, segment_size, elf->word_size == 8 ? 56 : 32,
                   "the segment table is damaged or cut off");
    return USP_OK;
}

/* Out of range, every read from the cursor yields 0. */
static usp_cursor entry_cursor(const usp_elf *elf, const usp_elf_table *table, size_t index) {
    usp_bytes entry = {0};
    if (index < table->count)
        entry = usp_bytes_clip(table->bytes, index * table->entry_size, table->entry_size);
    return usp_elf_cursor(elf, "ELF", entry);
}

usp_elf_segment usp_elf_segment_at(const usp_elf *elf, size_t index) {
    usp_cursor c = entry_cursor(elf, &elf->segments, index);
    size_t word = elf->word_size;
    usp_elf_segment segment = {.type = usp_cursor_u32(&c)};
    if (word == 8)
        segment.flags = usp_cursor_u32(&c);
    segment.file_offset = usp_cursor_uint(&c, word);
    segment.address = usp_cursor_uint(&c, word);
    usp_cursor_skip(&c, word); /* physical address */
    segment.file_size = usp_cursor_uint(&c, word);
    segment.size = usp_cursor_uint(&c, word);
    if (word == 4)
        segment.flags = usp_cursor_u32(&c);
    segment.alignment = usp_cursor_uint(&c, word);
    segment.bytes = usp_bytes_clip(elf->bytes, segment.file_offset, segment.file_size);
    return segment;
}

static inline const char *read_section_name(const usp_elf *elf, usp_cursor *c) {
    uint32_t offset = usp_cursor_u32(c);
    return offset < elf->section_names.size ? (const char *)elf->section_names.data + offset : "";
}

usp_elf_section usp_elf_section_at(const usp_elf *elf, size_t index) {
    usp_cursor c = entry_cursor(elf, &elf->sections, index);
    size_t word = elf->word_size;
    usp_elf_section section = {.name = read_section_name(elf, &c)};
    section.type = usp_cursor_u32(&c);
    section.flags = usp_cursor_uint(&c, word);
    section.address = usp_cursor_uint(&c, word);
    section.file_offset = usp_cursor_uint(&c, word);
    section.size = usp_cursor_uint(&c, word);
    section.link = usp_cursor_u32(&c);
    section.info = usp_cursor_u32(&c);
    section.alignment = usp_cursor_uint(&c, word);
    if (elf->section_addresses && index < elf->sections.count)
        section.address = elf->section_addresses[index];
    if (section.type != USP_SHT_NOBITS && section.type != 0)
        section.bytes = usp_bytes_clip(elf->bytes, section.file_offset, section.size);
    return section;
}

void usp_elf_place_sections(usp_elf *elf, uint64_t *addresses) {
    enum { CODE_ALIGNMENT = 16 };
    uint64_t next = 0;
    for (size_t i = 0; i < elf->sections.count; i++) {
        usp_elf_section section = usp_elf_section_at(elf, i);
        bool is_code = section.flags & USP_SHF_EXECINSTR;
        addresses[i] = is_code ? next : 0;
        if (is_code)
            next += (section.size + CODE_ALIGNMENT - 1) / CODE_ALIGNMENT * CODE_ALIGNMENT;
    }
    elf->section_addresses = addresses;
}

bool usp_elf_find_segment(const usp_elf *elf, uint32_t type, usp_elf_segment *segment) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        *segment = usp_elf_segment_at(elf, i);
        if (segment->type == type)
            return true;
    }
    return false;
}

/* Compilers put each type unit in a group. A .dwo file may have lost its groups, but there the
 * compile unit comes last. */
size_t usp_elf_section_index(const usp_elf *elf, const char *name) {
    size_t last_in_group = 0;
    size_t last_in_no_group = 0;
    usp_cursor c = usp_elf_cursor(elf, "ELF", elf->sections.bytes);
    for (size_t i = 1; i < elf->sections.count; i++) {
        usp_cursor_seek(&c, i * elf->sections.entry_size);
        if (strcmp(read_section_name(elf, &c), name) != 0)
            continue;
        if (elf->type != USP_ET_REL)
            return i;
        if (usp_elf_section_at(elf, i).flags & USP_SHF_GROUP)
            last_in_group = i;
        else
            last_in_no_group = i;
    }
    return last_in_no_group ? last_in_no_group : last_in_group;
}

bool usp_elf_find_section(const usp_elf *elf, const char *name, usp_elf_section *section) {
    size_t index = usp_elf_section_index(elf, name);
    if (index)
        *section = usp_elf_section_at(elf, index);
    return index != 0;
}

bool usp_elf_find_dynamic(const usp_elf *elf, uint64_t tag, uint64_t *value) {
    usp_elf_segment dynamic;
    if (!usp_elf_find_segment(elf, USP_PT_DYNAMIC, &dynamic))
        return false;
    usp_cursor c = usp_elf_cursor(elf, "dynamic segment", dynamic.bytes);
    for (uint64_t found; (found = usp_cursor_uint(&c, elf->word_size)) != 0;) {
        *value = usp_cursor_uint(&c, elf->word_size);
        if (found == tag)
            return !c.failure;
    }
    return false;
}

usp_bytes usp_elf_bytes_at(const usp_elf *elf, uint64_t address) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        usp_elf_segment segment = usp_elf_segment_at(elf, i);
        if (segment.type == USP_PT_LOAD && address - segment.address < segment.bytes.size)
            return usp_bytes_clip(segment.bytes, address - segment.address, UINT64_MAX);
    }
    return (usp_bytes){0};
}

const char *usp_elf_soname(const usp_elf *elf) {
    uint64_t names = 0;
    uint64_t offset = 0;
    if (!usp_elf_find_dynamic(elf, USP_DT_STRTAB, &names) ||
        !usp_elf_find_dynamic(elf, USP_DT_SONAME, &offset))
        return NULL;
    usp_cursor c = usp_cursor_at("dynamic names", usp_elf_bytes_at(elf, names), offset);
    const char *name = usp_cursor_string(&c);
    return c.failure ? NULL : name;
}

usp_status usp_elf_read_compression(const usp_elf *elf, const usp_elf_section *section,
                                    usp_compression *compression, usp_bytes *payload,
                                    uint64_t *size, usp_error *err) {
    usp_cursor c = usp_elf_cursor(elf, "compression header", section->bytes);
    uint32_t type = usp_cursor_u32(&c);
    usp_cursor_seek(&c, elf->word_size);
    *size = usp_cursor_uint(&c, elf->word_size);
    usp_cursor_skip(&c, elf->word_size); /* alignment */
    USP_TRY(usp_cursor_check(&c, err));
    if (type != COMPRESS_ZLIB && type != COMPRESS_ZSTD)
        return usp_fail(err, USP_E_UNSUPPORTED, "a section has an unknown compression");
    *compression = type == COMPRESS_ZLIB ? USP_COMPRESSION_ZLIB : USP_COMPRESSION_ZSTD;
    *payload = usp_cursor_bytes(&c, usp_cursor_remaining(&c));
    return USP_OK;
}

bool usp_elf_next_note(usp_cursor *notes, uint64_t alignment, usp_elf_note *note) {
    size_t padding = alignment == 8 ? 8 : 4;
    if (usp_cursor_remaining(notes) == 0)
        return false;
    uint32_t owner_size = usp_cursor_u32(notes);
    uint32_t contents_size = usp_cursor_u32(notes);
    note->type = usp_cursor_u32(notes);
    note->owner = usp_cursor_bytes(notes, owner_size);
    usp_cursor_align(notes, padding);
    note->contents = usp_cursor_bytes(notes, contents_size);
    usp_cursor_align(notes, padding);
    return !notes->failure;
}

/* Any number of headers can lead to the same notes, so `allowance` bounds the bytes read. */
static usp_bytes build_id_in(const usp_elf *elf, usp_bytes notes, uint64_t alignment,
                             uint64_t *allowance) {
    notes = usp_bytes_clip(notes, 0, *allowance);
    *allowance -= notes.size;
    usp_cursor c = usp_elf_cursor(elf, "notes", notes);
    usp_elf_note note;
    while (usp_elf_next_note(&c, alignment, &note))
        if (note.type == NT_GNU_BUILD_ID && usp_bytes_start_with(note.owner, "GNU", 4))
            return note.contents;
    return (usp_bytes){0};
}

usp_bytes usp_elf_build_id(const usp_elf *elf) {
    enum { MAX_PASSES = 4 };
    uint64_t allowance = (uint64_t)elf->bytes.size * MAX_PASSES;
    usp_bytes id = {0};
    usp_elf_section section;
    if (usp_elf_find_section(elf, ".note.gnu.build-id", &section))
        id = build_id_in(elf, section.bytes, section.alignment, &allowance);
    for (size_t i = 0; id.size == 0 && i < elf->segments.count; i++) {
        usp_elf_segment segment = usp_elf_segment_at(elf, i);
        if (segment.type != USP_PT_NOTE)
            continue;
        id = build_id_in(elf, segment.bytes, segment.alignment, &allowance);
        /* Some linkers put notes padded to 4 bytes into a segment aligned to 8. */
        if (id.size == 0)
            id = build_id_in(elf, segment.bytes, 4, &allowance);
    }
    for (size_t i = 0; id.size == 0 && i < elf->sections.count; i++) {
        section = usp_elf_section_at(elf, i);
        if (section.type == USP_SHT_NOTE)
            id = build_id_in(elf, section.bytes, section.alignment, &allowance);
    }
    return id;
}
