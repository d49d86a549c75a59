#include "format/dwarf/line_header.h"

enum {
    DW_LNCT_PATH = 1,
    DW_LNCT_DIRECTORY_INDEX,
};

enum { OPCODE_BASE_OF_VERSION_2 = 10 };

typedef struct column {
    uint64_t content;
    usp_dwarf_form form;
} column;

typedef struct parser {
    usp_dwarf_line_header *header;
    const usp_dwarf_unit *unit;
    const usp_allocator *allocator;
    usp_dwarf_encoding encoding;
    usp_cursor cursor; /* ends where the program starts */
} parser;

static bool add(parser *p, bool is_directory, usp_dwarf_source_file file) {
    return usp_vector_push(p->allocator, is_directory ? &p->header->directories : &p->header->files,
                           file);
}

/* Before version 5 both lists count from 1. */
static bool read_old_list(parser *p, bool of_directories) {
    usp_cursor *c = &p->cursor;
    usp_dwarf_source_file file = {of_directories ? p->unit->directory : NULL, 0};
    do {
        if (!add(p, of_directories, file))
            return false;
        file.name = usp_cursor_string(c);
        if (file.name[0] && !of_directories) {
            file.directory = usp_cursor_uleb128(c);
            usp_cursor_uleb128(c); /* the time */
            usp_cursor_uleb128(c); /* the size */
        }
    } while (file.name[0] && !c->failure);
    return true;
}

static bool read_list(parser *p, bool of_directories) {
    usp_cursor *c = &p->cursor;
    column columns[UINT8_MAX];
    uint8_t column_count = usp_cursor_u8(c);
    for (size_t i = 0; i < column_count; i++) {
        columns[i].content = usp_cursor_uleb128(c);
        columns[i].form = usp_dwarf_form_of(usp_cursor_uleb128(c), p->encoding);
    }
    uint64_t count = usp_cursor_uleb128(c);
    usp_cursor_require(c, count);
    for (; count > 0 && !c->failure; count--) {
        usp_dwarf_source_file file = {0};
        for (size_t i = 0; i < column_count; i++) {
            usp_dwarf_form form = columns[i].form;
            uint64_t value = usp_dwarf_read_form(c, &form, p->encoding);
            if (columns[i].content == DW_LNCT_PATH)
                file.name = usp_dwarf_string(p->unit, USP_DEBUG_LINE, form.meaning, value);
            else if (columns[i].content == DW_LNCT_DIRECTORY_INDEX)
                file.directory = value;
        }
        if (!c->failure && !add(p, of_directories, file))
            return false;
    }
    return true;
}

bool usp_dwarf_line_header_read(usp_dwarf_line_header *header, const usp_dwarf_unit *unit,
                                const usp_allocator *allocator) {
    parser p = {header, unit, allocator, unit->encoding, {0}};
    usp_cursor section = usp_dwarf_cursor(unit->sections, USP_DEBUG_LINE, unit->lines_offset);
    usp_cursor table = usp_dwarf_take_unit(&section, &p.encoding.offset_size);
    uint16_t version = usp_cursor_u16(&table);
    if (version >= 5) {
        p.encoding.address_size = usp_cursor_u8(&table);
        usp_cursor_skip(&table, 1); /* the size of a segment selector */
    }
    p.cursor = usp_cursor_split(&table, usp_cursor_uint(&table, p.encoding.offset_size));
    usp_cursor *c = &p.cursor;
    header->address_size = p.encoding.address_size;
    header->instruction_size = usp_cursor_u8(c);
    header->operations_per_instruction = version >= 4 ? usp_cursor_u8(c) : 1;
    usp_cursor_skip(c, 1); /* whether rows start as statements */
    header->line_base = (int8_t)usp_cursor_u8(c);
    header->line_range = usp_cursor_u8(c);
    header->opcode_base = usp_cursor_u8(c);
    header->operand_counts = usp_cursor_bytes(c, header->opcode_base - (uint64_t)1);
    header->unit_directory = unit->directory;
    if (c->failure || version < 2 || version > 5 || header->line_range == 0 ||
        header->address_size == 0 || header->address_size > sizeof(uint64_t))
        return true;

    header->line_range_inverse = (1U << 16) / header->line_range + 1;
    header->has_common_opcodes = header->opcode_base >= OPCODE_BASE_OF_VERSION_2;
    header->table_size = (size_t)(table.size - unit->lines_offset);
    usp_bytes program = usp_cursor_bytes(&table, usp_min(usp_cursor_remaining(&table), UINT32_MAX));
    header->program = usp_cursor_over(".debug_line", program);
    header->program.big_endian = table.big_endian;
    if (version < 5)
        return read_old_list(&p, true) && read_old_list(&p, false);
    if (!read_list(&p, true))
        return false;
    /* From version 5 on the table names the directory of the compilation, so the unit need not. */
    if (!header->unit_directory && header->directories.count)
        header->unit_directory = header->directories.items[0].name;
    return read_list(&p, false);
}

bool usp_dwarf_line_header_define_file(usp_dwarf_line_header *header, usp_cursor operands,
                                       const usp_allocator *allocator) {
    usp_dwarf_source_file file = {.name = usp_cursor_string(&operands)};
    file.directory = usp_cursor_uleb128(&operands);
    if (operands.failure)
        file.name = NULL;
    return usp_vector_push(allocator, &header->files, file);
}

void usp_dwarf_line_header_deinit(usp_dwarf_line_header *header, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &header->directories);
    usp_vector_deinit(allocator, &header->files);
}

static bool is_separator(char character) {
    return character == '/' || character == '\\';
}

static bool has_drive(const char *path) {
    unsigned letter = (unsigned char)path[0] | 0x20U;
    return letter >= 'a' && letter <= 'z' && path[1] == ':' && is_separator(path[2]);
}

/* A path is of the system that the compiler ran on, which only the path itself can tell. */
static char separator_after(const char *start) {
    bool is_windows = start[0] == '\\' || (has_drive(start) && start[2] == '\\');
    return is_windows ? '\\' : '/';
}

char *usp_dwarf_join_path(const usp_dwarf_line_header *header, const usp_dwarf_source_file *file,
                          const usp_allocator *allocator) {
    bool has_directory = file->directory < header->directories.count;
    const char *parts[] = {
        file->directory != 0 ? header->unit_directory : NULL,
        has_directory ? header->directories.items[file->directory].name : NULL,
        file->name,
    };
    size_t first = 0;
    size_t size = 1;
    for (size_t i = 0; i < USP_COUNT_OF(parts); i++) {
        if (parts[i] && (is_separator(parts[i][0]) || has_drive(parts[i])))
            first = i;
        size += parts[i] ? strlen(parts[i]) + 1 : 0;
    }
    char *path = usp_alloc(allocator, size, 1);
    size_t length = 0;
    for (size_t i = first; path && i < USP_COUNT_OF(parts); i++) {
        if (!parts[i] || !parts[i][0])
            continue;
        if (length && !is_separator(path[length - 1])) {
            char separator = separator_after(path);
            path[length++] = separator;
        }
        size_t part_length = strlen(parts[i]);
        memcpy(path + length, parts[i], part_length + 1);
        length += part_length;
    }
    return path;
}
