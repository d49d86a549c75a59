#include "format/macho/macho.h"

#define MAGIC_32 0xfeedfaceU
#define MAGIC_64 0xfeedfacfU
#define FAT_MAGIC_32 0xcafebabeU
#define FAT_MAGIC_64 0xcafebabfU
#define SECTION_PURE_INSTRUCTIONS 0x80000000U

enum {
    FAT_HEADER_SIZE = 8,
    FAT_ENTRY_SIZE_32 = 20,
    FAT_ENTRY_SIZE_64 = 32,
    /* A Java class has the same magic, and then its version, which is at least 45. */
    MAX_FAT_IMAGES = 44,
    COMMAND_HEADER_SIZE = 8,
    PROTECTION_EXECUTE = 4,
};

enum {
    CPU_X86 = 7,
    CPU_ARM = 12,
    CPU_64_BIT = 0x01000000,
};

enum {
    LC_SEGMENT = 0x01,
    LC_SYMTAB = 0x02,
    LC_UNIXTHREAD = 0x05,
    LC_SEGMENT_64 = 0x19,
    LC_UUID = 0x1b,
    LC_FUNCTION_STARTS = 0x26,
};

enum {
    SECTION_TYPE_MASK = 0xff,
    SECTION_ZERO_FILL = 0x01,
    SECTION_SYMBOL_STUBS = 0x08,
    SECTION_SOME_INSTRUCTIONS = 0x400,
    SECTION_HEADER_SIZE_32 = 68,
    SECTION_HEADER_SIZE_64 = 80,
};

/* Where the pc lies among the words of a thread's state. */
enum {
    X86_64_STATE_PC = 16,
    ARM64_STATE_PC = 32,
};

/* Reads the magic and the count, which is 0 unless the file is fat. */
static size_t read_fat_header(usp_cursor *c, bool *is_64) {
    c->big_endian = true;
    uint32_t magic = usp_cursor_u32(c);
    uint32_t count = usp_cursor_u32(c);
    *is_64 = magic == FAT_MAGIC_64;
    return (magic == FAT_MAGIC_32 || *is_64) && count <= MAX_FAT_IMAGES ? count : 0;
}

size_t usp_macho_image_count(usp_bytes file) {
    usp_cursor c = usp_cursor_over("Mach-O header", file);
    uint32_t magic = usp_cursor_u32(&c);
    if (magic == MAGIC_32 || magic == MAGIC_64)
        return 1;
    bool is_64 = false;
    c = usp_cursor_over("fat header", file);
    return read_fat_header(&c, &is_64);
}

bool usp_macho_recognise(usp_bytes file) {
    return usp_macho_image_count(file) > 0;
}

usp_bytes usp_macho_image_at(usp_bytes file, size_t index) {
    usp_cursor c = usp_cursor_over("fat header", file);
    bool is_64 = false;
    if (read_fat_header(&c, &is_64) == 0)
        return file;
    usp_cursor_seek(&c, FAT_HEADER_SIZE + index * (is_64 ? FAT_ENTRY_SIZE_64 : FAT_ENTRY_SIZE_32));
    usp_cursor_skip(&c, 8); /* the CPU, which the image repeats */
    uint64_t offset = usp_cursor_uint(&c, is_64 ? 8 : 4);
    return usp_bytes_clip(file, offset, usp_cursor_uint(&c, is_64 ? 8 : 4));
}

static usp_cpu cpu_of(uint32_t type) {
    switch (type) {
    case CPU_X86:
        return USP_CPU_X86;
    case CPU_X86 | CPU_64_BIT:
        return USP_CPU_X86_64;
    case CPU_ARM:
        return USP_CPU_ARM;
    case CPU_ARM | CPU_64_BIT:
        return USP_CPU_AARCH64;
    default:
        return USP_CPU_UNKNOWN;
    }
}

/* Passes over one load command, and returns a cursor over what follows its type and size. */
static usp_cursor take_command(usp_cursor *commands, uint32_t *type) {
    *type = usp_cursor_u32(commands);
    uint32_t size = usp_cursor_u32(commands);
    if (size < COMMAND_HEADER_SIZE)
        usp_cursor_fail(commands, "a load command has an impossible size");
    return usp_cursor_split(commands, size - COMMAND_HEADER_SIZE);
}

static bool is_segment(const usp_macho *macho, uint32_t type) {
    return type == (macho->word_size == 8 ? LC_SEGMENT_64 : LC_SEGMENT);
}

static void read_name(usp_cursor *c, char name[USP_MACHO_NAME_SIZE + 1]) {
    usp_bytes stored = usp_cursor_bytes(c, USP_MACHO_NAME_SIZE);
    if (stored.size)
        memcpy(name, stored.data, stored.size);
    name[stored.size] = '\0';
}

/* Returns how many section headers follow. */
static uint32_t read_segment(const usp_macho *macho, usp_cursor *c, usp_macho_segment *segment) {
    read_name(c, segment->name);
    segment->address = usp_cursor_uint(c, macho->word_size);
    segment->size = usp_cursor_uint(c, macho->word_size);
    segment->file_offset = usp_cursor_uint(c, macho->word_size);
    segment->file_size = usp_cursor_uint(c, macho->word_size);
    segment->bytes = usp_bytes_clip(macho->bytes, segment->file_offset, segment->file_size);
    usp_cursor_skip(c, 4); /* the most that it may be allowed */
    uint32_t protection = usp_cursor_u32(c);
    segment->is_accessible = protection != 0;
    segment->is_executable = protection & PROTECTION_EXECUTE;
    uint32_t section_count = usp_cursor_u32(c);
    usp_cursor_skip(c, 4); /* flags */
    return section_count;
}

static void note_sections(usp_macho *macho, usp_cursor *c) {
    usp_macho_segment segment;
    uint32_t count = read_segment(macho, c, &segment);
    for (; count > 0 && macho->section_count < USP_MACHO_MAX_SECTIONS; count--) {
        size_t offset = c->pos;
        usp_cursor_skip(c, macho->word_size == 8 ? SECTION_HEADER_SIZE_64 : SECTION_HEADER_SIZE_32);
        if (c->failure)
            return;
        macho->section_offsets[macho->section_count++] = (uint32_t)offset;
    }
}

/* Reads a file offset and a count, and gives as much of that array as the file holds. */
static usp_bytes read_table(const usp_macho *macho, usp_cursor *c, size_t item_size) {
    uint32_t offset = usp_cursor_u32(c);
    return usp_bytes_clip(macho->bytes, offset, (uint64_t)usp_cursor_u32(c) * item_size);
}

static size_t symbol_size(const usp_macho *macho) {
    return 8 + (size_t)macho->word_size;
}

static void read_entry(usp_macho *macho, usp_cursor *c) {
    if (macho->word_size != 8)
        return;
    usp_cursor_skip(c, 8); /* the state's flavour and size */
    usp_cursor_array(c, macho->cpu == USP_CPU_X86_64 ? X86_64_STATE_PC : ARM64_STATE_PC, 8);
    macho->entry = usp_cursor_u64(c);
}

static void read_command(usp_macho *macho, uint32_t type, usp_cursor *c) {
    if (is_segment(macho, type)) {
        note_sections(macho, c);
    } else if (type == LC_SYMTAB) {
        macho->symbols = read_table(macho, c, symbol_size(macho));
        macho->symbol_count = macho->symbols.size / symbol_size(macho);
        macho->strings = read_table(macho, c, 1);
    } else if (type == LC_UUID) {
        macho->uuid = usp_cursor_bytes(c, USP_MACHO_UUID_SIZE).data;
    } else if (type == LC_FUNCTION_STARTS) {
        macho->function_starts = read_table(macho, c, 1);
    } else if (type == LC_UNIXTHREAD) {
        read_entry(macho, c);
    }
}

usp_status usp_macho_init(usp_macho *macho, usp_bytes image, usp_error *err) {
    *macho = (usp_macho){.bytes = image};
    usp_cursor c = usp_cursor_over("Mach-O header", image);
    uint32_t magic = usp_cursor_u32(&c);
    if (!c.failure && magic != MAGIC_32 && magic != MAGIC_64)
        return usp_fail(err, USP_E_UNSUPPORTED, "holds no little-endian Mach-O image");
    macho->word_size = magic == MAGIC_64 ? 8 : 4;
    macho->cpu = cpu_of(usp_cursor_u32(&c));
    usp_cursor_skip(&c, 4); /* the CPU's subtype */
    macho->type = usp_cursor_u32(&c);
    uint32_t command_count = usp_cursor_u32(&c);
    uint32_t commands_size = usp_cursor_u32(&c);
    usp_cursor_skip(&c, macho->word_size); /* flags, and padding */
    size_t header_size = c.pos;
    macho->commands = usp_cursor_bytes(&c, commands_size);
    USP_TRY(usp_cursor_check(&c, err));

    usp_cursor commands = usp_cursor_over("Mach-O load commands", macho->commands);
    for (uint32_t i = 0; i < command_count && !commands.failure; i++) {
        uint32_t type = 0;
        usp_cursor command = take_command(&commands, &type);
        read_command(macho, type, &command);
        if (command.failure && !macho->damage) {
            macho->damage = command.failure;
            macho->damage_offset = header_size + command.failed_at;
        }
    }
    macho->strings = usp_bytes_whole_strings(macho->strings);
    return USP_OK;
}

bool usp_macho_next_segment(const usp_macho *macho, size_t *position, usp_macho_segment *segment) {
    usp_cursor commands = usp_cursor_at("Mach-O load commands", macho->commands, *position);
    while (usp_cursor_remaining(&commands)) {
        uint32_t type = 0;
        usp_cursor command = take_command(&commands, &type);
        if (!is_segment(macho, type))
            continue;
        read_segment(macho, &command, segment);
        *position = commands.pos;
        if (!command.failure)
            return true;
    }
    return false;
}

usp_macho_section usp_macho_section_at(const usp_macho *macho, size_t index) {
    usp_macho_section section = {0};
    if (index >= macho->section_count)
        return section;
    usp_cursor c = usp_cursor_at("Mach-O sections", macho->commands, macho->section_offsets[index]);
    read_name(&c, section.name);
    usp_cursor_skip(&c, USP_MACHO_NAME_SIZE); /* its segment's name */
    section.address = usp_cursor_uint(&c, macho->word_size);
    section.size = usp_cursor_uint(&c, macho->word_size);
    uint32_t file_offset = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4 + 8); /* alignment, relocations */
    uint32_t flags = usp_cursor_u32(&c);
    section.has_code = flags & (SECTION_PURE_INSTRUCTIONS | SECTION_SOME_INSTRUCTIONS);
    section.is_stubs = (flags & SECTION_TYPE_MASK) == SECTION_SYMBOL_STUBS;
    /* A dSYM lists the program's sections too, at offset 0. */
    if (file_offset != 0 && (flags & SECTION_TYPE_MASK) != SECTION_ZERO_FILL)
        section.bytes = usp_bytes_clip(macho->bytes, file_offset, section.size);
    return section;
}

bool usp_macho_find_section(const usp_macho *macho, const char *name, usp_macho_section *section) {
    for (size_t i = 0; i < macho->section_count; i++) {
        const char *stored = (const char *)macho->commands.data + macho->section_offsets[i];
        if (strncmp(stored, name, USP_MACHO_NAME_SIZE) == 0) {
            *section = usp_macho_section_at(macho, i);
            return true;
        }
    }
    return false;
}

usp_macho_symbol usp_macho_symbol_at(const usp_macho *macho, size_t index) {
    usp_cursor c = usp_cursor_at("Mach-O symbols", macho->symbols, index * symbol_size(macho));
    uint32_t name_offset = usp_cursor_u32(&c);
    bool has_name = name_offset != 0 && name_offset < macho->strings.size;
    usp_macho_symbol symbol = {.name =
                                   has_name ? (const char *)macho->strings.data + name_offset : ""};
    symbol.type = usp_cursor_u8(&c);
    symbol.section = usp_cursor_u8(&c);
    usp_cursor_skip(&c, 2); /* description */
    symbol.value = usp_cursor_uint(&c, macho->word_size);
    return symbol;
}
