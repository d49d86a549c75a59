#include "format/golang/pclntab.h"

enum {
    FIXED_HEADER_SIZE = 8,
    INLINE_INDEX_PCDATA = 2,
    INLINE_TREE_FUNCDATA = 3,
    FIELD_SIZE = 4,
    FLAG_WRITES_SP = 2,
};

static const char section_name[] = "Go pclntab";

static const uint32_t magics[] = {
    [USP_GO_1_2] = 0xfffffffb,
    [USP_GO_1_16] = 0xfffffffa,
    [USP_GO_1_18] = 0xfffffff0,
    [USP_GO_1_20] = 0xfffffff1,
};

static usp_cursor cursor_at(const usp_go_table *table, usp_bytes bytes, uint64_t offset) {
    usp_cursor c = usp_cursor_at(section_name, bytes, offset);
    c.big_endian = table->big_endian;
    return c;
}

static usp_bytes from_offset(usp_bytes bytes, uint64_t offset) {
    return usp_bytes_clip(bytes, offset, UINT64_MAX);
}

static bool read_fixed_header(usp_go_table *table, usp_bytes bytes) {
    if (bytes.size < FIXED_HEADER_SIZE || bytes.data[4] || bytes.data[5])
        return false;
    table->big_endian = bytes.data[0] == UINT8_MAX;
    table->pc_step = bytes.data[6];
    table->word_size = bytes.data[7];
    if ((table->pc_step != 1 && table->pc_step != 2 && table->pc_step != 4) ||
        (table->word_size != 4 && table->word_size != 8))
        return false;
    usp_cursor c = cursor_at(table, bytes, 0);
    uint32_t magic = usp_cursor_u32(&c);
    for (table->version = 0; table->version < USP_COUNT_OF(magics); table->version++)
        if (magic == magics[table->version])
            return true;
    return false;
}

bool usp_go_table_recognise(usp_bytes bytes) {
    usp_go_table table = {0};
    return read_fixed_header(&table, bytes);
}

/* The width of an address or an offset in the list of entries. */
static size_t entry_width(const usp_go_table *table) {
    return table->version >= USP_GO_1_18 ? FIELD_SIZE : table->word_size;
}

static usp_bytes take_entries(const usp_go_table *table, usp_cursor *c, uint64_t count) {
    if (count == 0 || count > usp_cursor_remaining(c))
        usp_cursor_fail(c, "the number of functions is wrong");
    return usp_cursor_array(c, 2 * count + 1, entry_width(table));
}

/* In the layout of Go 1.2, all offsets count from the table's start. */
static void read_first_layout(usp_go_table *table, usp_bytes bytes, usp_cursor *c, uint64_t count) {
    table->names = table->files = table->pc_values = table->functions = bytes;
    table->entries = take_entries(table, c, count);
    usp_cursor_seek(c, usp_cursor_u32(c));
    size_t start = c->pos;
    table->unit_files = usp_bytes_clip(bytes, start, (uint64_t)usp_cursor_u32(c) * FIELD_SIZE);
}

/* From Go 1.16 on, the header has the offsets of the table's parts, which follow each other. */
static void read_split_layout(usp_go_table *table, usp_bytes bytes, usp_cursor *c, uint64_t count) {
    usp_cursor_skip(c, table->word_size); /* the number of files */
    if (table->version >= USP_GO_1_18)
        table->text_start = usp_cursor_uint(c, table->word_size);
    usp_bytes *parts[] = {&table->names, &table->unit_files, &table->files, &table->pc_values};
    uint64_t start = table->names_offset = usp_cursor_uint(c, table->word_size);
    for (size_t i = 0; i < USP_COUNT_OF(parts); i++) {
        uint64_t end = usp_cursor_uint(c, table->word_size);
        if (!usp_bytes_slice(bytes, start, end - start, parts[i]))
            usp_cursor_fail(c, "a part lies outside the table");
        start = end;
    }
    table->functions = from_offset(bytes, start);
    usp_cursor_seek(c, start);
    table->entries = take_entries(table, c, count);
}

usp_status usp_go_table_init(usp_go_table *table, usp_bytes bytes, usp_error *err) {
    *table = (usp_go_table){0};
    if (!read_fixed_header(table, bytes))
        return usp_fail_at(err, USP_E_UNSUPPORTED, section_name, 0, "is of no known version");
    usp_cursor c = cursor_at(table, bytes, FIXED_HEADER_SIZE);
    uint64_t count = usp_cursor_uint(&c, table->word_size);
    (table->version == USP_GO_1_2 ? read_first_layout : read_split_layout)(table, bytes, &c, count);
    USP_TRY(usp_cursor_check(&c, err));
    table->function_count = (size_t)count;
    return USP_OK;
}

/* The list holds an address and a record's offset for each function. */
static uint64_t entry_field(const usp_go_table *table, size_t field) {
    usp_cursor c = cursor_at(table, table->entries, field * entry_width(table));
    return usp_cursor_uint(&c, entry_width(table));
}

uint64_t usp_go_entry_at(const usp_go_table *table, size_t index) {
    return table->text_start + entry_field(table, 2 * index);
}

size_t usp_go_count_entries_up_to(const usp_go_table *table, uint64_t pc) {
    size_t low = 0;
    for (size_t high = table->function_count + 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (usp_go_entry_at(table, middle) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL unless a name starts there. The first layout keeps names between other things. */
static const char *name_at(const usp_go_table *table, uint32_t offset) {
    const char *name = usp_bytes_string(table->names, offset);
    bool is_start = name && (offset == 0 || table->version == USP_GO_1_2 || name[-1] == '\0');
    return is_start && name[0] ? name : NULL;
}

/* What follows the line column. Before 1.16 it changed often, and the magic number did not. */
static void read_inline_fields(const usp_go_table *table, usp_cursor *c,
                               usp_go_function *function) {
    uint32_t pcdata_count = usp_cursor_u32(c);
    function->unit = usp_cursor_u32(c);
    if (table->version >= USP_GO_1_20)
        usp_cursor_skip(c, FIELD_SIZE); /* the function's first line */
    usp_cursor_skip(c, 1);              /* what kind of special function it is */
    function->writes_sp = usp_cursor_u8(c) & FLAG_WRITES_SP;
    usp_cursor_skip(c, 1);
    uint8_t funcdata_count = usp_cursor_u8(c);
    usp_cursor pcdata = cursor_at(table, usp_cursor_array(c, pcdata_count, FIELD_SIZE),
                                  INLINE_INDEX_PCDATA * FIELD_SIZE);
    function->columns[USP_GO_INLINED_CALL] = usp_cursor_u32(&pcdata);
    if (funcdata_count <= INLINE_TREE_FUNCDATA)
        return;
    size_t width = entry_width(table);
    usp_cursor_align(c, width);
    usp_cursor_skip(c, INLINE_TREE_FUNCDATA * width);
    function->inline_tree = usp_cursor_uint(c, width);
    function->has_inline_tree =
        function->inline_tree != (table->version >= USP_GO_1_18 ? UINT32_MAX : 0);
}

bool usp_go_function_at(const usp_go_table *table, size_t index, usp_go_function *function) {
    *function = (usp_go_function){.start = usp_go_entry_at(table, index),
                                  .end = usp_go_entry_at(table, index + 1)};
    usp_cursor c = cursor_at(table, table->functions, entry_field(table, 2 * index + 1));
    uint64_t start = table->text_start + usp_cursor_uint(&c, entry_width(table));
    function->name = name_at(table, usp_cursor_u32(&c));
    usp_cursor_skip(&c, 2 * (size_t)FIELD_SIZE); /* the arguments' size, and a call for defers */
    for (usp_go_column column = USP_GO_FRAME_SIZE; column <= USP_GO_LINE; column++)
        function->columns[column] = usp_cursor_u32(&c);
    if (table->version >= USP_GO_1_16)
        read_inline_fields(table, &c, function);
    return !c.failure && function->name && start == function->start && start < function->end;
}

/* A column is a series of pairs: a zig-zag change of the value, and how far the value holds. */
int32_t usp_go_value_at(const usp_go_table *table, const usp_go_function *function,
                        usp_go_column column, uint64_t pc, uint64_t *until) {
    if (function->columns[column] == 0)
        return -1;
    usp_cursor c = cursor_at(table, table->pc_values, function->columns[column]);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = function->start;;) {
        uint32_t change = (uint32_t)usp_cursor_uleb128(&c);
        bool is_finished = change == 0 && end != function->start;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint64_t)(uint32_t)usp_cursor_uleb128(&c) * table->pc_step;
        if (is_finished || c.failure)
            return -1;
        if (pc < end) {
            if (until)
                *until = usp_min(*until, end);
            return (int32_t)value;
        }
    }
}

const char *usp_go_file_name(const usp_go_table *table, const usp_go_function *function,
                             int32_t file) {
    /* The first layout has a count where file 0 would be. */
    if (file < (table->version == USP_GO_1_2))
        return NULL;
    uint64_t index = (uint64_t)function->unit + (uint64_t)file;
    usp_cursor c = cursor_at(table, table->unit_files, index * FIELD_SIZE);
    uint32_t offset = usp_cursor_u32(&c);
    return c.failure ? NULL : usp_bytes_string(table->files, offset);
}

bool usp_go_inlined_call_at(const usp_go_table *table, const usp_go_function *function,
                            usp_bytes tree, int32_t index, usp_go_inlined_call *call) {
    bool is_short = table->version >= USP_GO_1_20;
    uint64_t field_count = is_short ? 4 : 5;
    uint64_t name_field = is_short ? 1 : 3;
    usp_cursor c =
        cursor_at(table, tree, ((uint32_t)index * field_count + name_field) * FIELD_SIZE);
    call->name = name_at(table, usp_cursor_u32(&c));
    call->caller_pc = function->start + usp_cursor_u32(&c);
    return !c.failure && call->name && call->caller_pc < function->end;
}

size_t usp_go_find_module_data(const usp_go_table *table, usp_bytes data, size_t from) {
    size_t word = table->word_size;
    size_t size = (usp_go_module_function_data_word(table) + 1) * word;
    for (size_t at = from; at + size <= data.size; at += word) {
        usp_cursor c = cursor_at(table, data, at + USP_GO_MODULE_ENTRY_COUNT * word);
        uint64_t length = usp_cursor_uint(&c, word);
        if (length == table->function_count + 1 && usp_cursor_uint(&c, word) == length)
            return at;
    }
    return SIZE_MAX;
}
