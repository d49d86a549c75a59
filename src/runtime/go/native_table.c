#include "runtime/go/native_table.h"

enum {
    BUILD_INFO_ALIGNMENT = 16,
    BUILD_INFO_REACH = 64 << 10, /* as far as Go's own debug/buildinfo looks */
    TABLE_ALIGNMENT = 4,
    MAX_CANDIDATES = 16,
};

static usp_section section_or_empty(const usp_binary *binary, const char *name) {
    usp_section section = {0};
    if (usp_binary_has_section(binary, name))
        usp_binary_section(binary, name, &section, NULL);
    return section;
}

static bool has_build_info(usp_bytes data) {
    static const char mark[] = "\xff Go buildinf:";
    for (size_t at = 0; at < usp_min(data.size, BUILD_INFO_REACH); at += BUILD_INFO_ALIGNMENT)
        if (data.data[at] == (uint8_t)mark[0] &&
            usp_bytes_start_with(usp_bytes_clip(data, at, sizeof mark), mark, strlen(mark)))
            return true;
    return false;
}

/* Go's linker marks each format in its own way; every PE gets a .symtab section. */
static bool has_mark_of_linker(const usp_binary *binary) {
    if (binary->format == &usp_format_pe)
        return usp_binary_has_section(binary, ".symtab") ||
               has_build_info(section_or_empty(binary, ".data").bytes);
    if (binary->format != &usp_format_elf)
        return usp_binary_has_section(binary, ".go_buildinfo");
    if (usp_binary_has_section(binary, ".go.buildinfo") ||
        usp_binary_has_section(binary, ".note.go.buildid"))
        return true;
    size_t count = binary->segments.count;
    return count && !usp_binary_has_section(binary, ".text") && /* it has lost its sections */
           has_build_info(binary->segments.items[count - 1].bytes);
}

static uint64_t take_word(const usp_go_binary *go, usp_bytes bytes, uint64_t offset) {
    usp_cursor c = usp_cursor_at("Go module data", bytes, offset);
    c.big_endian = go->table.big_endian;
    return usp_cursor_uint(&c, go->table.word_size);
}

/* lld leaves the words that the loader relocates empty, and Apple's linker chains them. */
static uint64_t pointer_at(const usp_go_binary *go, uint64_t address) {
    const usp_binary *binary = go->binary;
    uint64_t value = take_word(go, usp_binary_bytes_at(binary, address), 0);
    if (binary->format->chained_pointer_bits)
        return value & (usp_bit(binary->format->chained_pointer_bits) - 1);
    usp_bytes relocations = value ? (usp_bytes){0} : section_or_empty(binary, ".rela.dyn").bytes;
    size_t word = go->table.word_size;
    for (size_t at = 0; at < relocations.size; at += 3 * word)
        if (take_word(go, relocations, at) == address)
            return take_word(go, relocations, at + 2 * word);
    return value;
}

/* Pointers are taken relative to the table's pointer, so their common base cancels out. */
static bool read_module_data(usp_go_binary *go, uint64_t address, uint64_t table_address) {
    uint64_t word = go->table.word_size;
    uint64_t table = pointer_at(go, address + USP_GO_MODULE_TABLE * word);
    if (pointer_at(go, address + USP_GO_MODULE_NAMES * word) - table != go->table.names_offset)
        return false;
    uint64_t bias = table_address - table;
    go->table.text_start = pointer_at(go, address + USP_GO_MODULE_TEXT * word) + bias;
    go->function_data =
        pointer_at(go, address + usp_go_module_function_data_word(&go->table) * word) + bias;
    go->has_function_data = true;
    return true;
}

/* The module data is among the writable data, which comes last. */
static void find_module_data(usp_go_binary *go, uint64_t table_address) {
    int candidates = 0;
    for (size_t i = go->binary->segments.count; i-- > 0;) {
        const usp_segment *segment = &go->binary->segments.items[i];
        for (size_t at = 0; !segment->is_executable; at += go->table.word_size) {
            at = usp_go_find_module_data(&go->table, segment->bytes, at);
            if (at == SIZE_MAX)
                break;
            if (read_module_data(go, segment->address + at, table_address) ||
                ++candidates == MAX_CANDIDATES)
                return;
        }
    }
}

/* A table must also describe this binary's code, and not that of a program embedded in it. */
static bool try_table(usp_go_binary *go, usp_bytes bytes, uint64_t address, bool is_guess) {
    go->has_function_data = false;
    if (usp_go_table_init(&go->table, bytes, NULL) != USP_OK)
        return false;
    if (go->table.version >= USP_GO_1_18) {
        find_module_data(go, address);
        if (!go->has_function_data && (is_guess || go->table.text_start == 0))
            return false;
    }
    const usp_segment *code = usp_binary_segment_at(go->binary, usp_go_entry_at(&go->table, 0));
    return code && code->is_executable;
}

static bool scan_for_table(usp_go_binary *go) {
    int candidates = 0;
    for (size_t i = go->binary->segments.count; i-- > 0;) {
        const usp_segment *segment = &go->binary->segments.items[i];
        for (size_t at = 0; at + TABLE_ALIGNMENT < segment->bytes.size; at += TABLE_ALIGNMENT) {
            usp_bytes rest = usp_bytes_clip(segment->bytes, at, UINT64_MAX);
            if (rest.data[1] != UINT8_MAX || rest.data[2] != UINT8_MAX || /* as in every magic */
                !usp_go_table_recognise(rest))
                continue;
            if (try_table(go, rest, segment->address + at, true))
                return true;
            if (++candidates == MAX_CANDIDATES)
                return false;
        }
    }
    return false;
}

static usp_section table_section(const usp_binary *binary) {
    usp_section section = section_or_empty(binary, ".gopclntab");
    return section.bytes.size ? section : section_or_empty(binary, ".data.rel.ro.gopclntab");
}

bool usp_binary_may_be_go(const usp_binary *binary) {
    return table_section(binary).bytes.size || has_mark_of_linker(binary);
}

void usp_go_binary_init(usp_go_binary *go, const usp_binary *binary) {
    usp_section section = table_section(binary);
    go->binary = binary;
    bool is_found = section.bytes.size ? try_table(go, section.bytes, section.address, false)
                                       : scan_for_table(go);
    if (!is_found)
        go->binary = NULL;
}

usp_bytes usp_go_inline_tree(const usp_go_binary *go, const usp_go_function *function) {
    bool is_offset = go->table.version >= USP_GO_1_18;
    if (!function->has_inline_tree || (is_offset && !go->has_function_data))
        return (usp_bytes){0};
    return usp_binary_bytes_at(go->binary,
                               function->inline_tree + (is_offset ? go->function_data : 0));
}
