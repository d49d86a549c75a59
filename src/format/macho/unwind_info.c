#include "format/macho/unwind_info.h"

enum {
    VERSION = 1,
    INDEX_ROW_SIZE = 12,
    PAGE_REGULAR = 2,
    PAGE_COMPRESSED = 3,
    REGULAR_ROW_SIZE = 8,
    COMPRESSED_ROW_SIZE = 4,
    COMPRESSED_OFFSET_BITS = 24,
    ENCODING_SIZE = 4,
};

/* Rows whose first word holds an offset, in ascending order. */
typedef struct row_table {
    usp_bytes bytes;
    size_t row_size;
    uint32_t base, mask; /* the offset is base + (word & mask) */
} row_table;

static size_t count_of(const row_table *rows) {
    return rows->bytes.size / rows->row_size;
}

static uint32_t word_of(const row_table *rows, size_t index, size_t word) {
    usp_cursor c =
        usp_cursor_at(NULL, rows->bytes, index * rows->row_size + word * sizeof(uint32_t));
    return usp_cursor_u32(&c);
}

static uint32_t start_of(const row_table *rows, size_t index) {
    return rows->base + (word_of(rows, index, 0) & rows->mask);
}

/* The last row that starts at or before the offset, so the later of two that start together. */
static bool find_row(const row_table *rows, uint64_t offset, size_t *index) {
    *index = 0;
    if (rows->bytes.size == 0)
        return false;
    for (size_t count = count_of(rows); count > 1; count -= count / 2)
        *index += start_of(rows, *index + count / 2) <= offset ? count / 2 : 0;
    return start_of(rows, *index) <= offset;
}

/* Reads an offset from `origin` and a count, each `width` bytes wide, and gives that array. */
static usp_bytes read_array(usp_cursor *c, size_t origin, size_t width, size_t item_size) {
    uint64_t offset = usp_cursor_uint(c, width);
    uint64_t count = usp_cursor_uint(c, width);
    usp_bytes array = {0};
    if (count &&
        !usp_bytes_slice((usp_bytes){c->data, c->size}, origin + offset, count * item_size, &array))
        usp_cursor_fail(c, "a table lies outside the section");
    return array;
}

/* A compressed row's index runs through the common encodings, then through the page's own. */
static uint32_t look_up_encoding(usp_cursor *c, usp_bytes common, usp_bytes own, uint32_t index) {
    size_t at = (size_t)index * ENCODING_SIZE;
    if (at < common.size)
        return usp_load_le32(common.data + at);
    if (at - common.size < own.size)
        return usp_load_le32(own.data + (at - common.size));
    usp_cursor_fail(c, "an entry has no encoding");
    return 0;
}

static usp_status fail_no_entry(usp_error *err) {
    return usp_fail(err, USP_E_MISSING, "no compact unwind entry covers the address");
}

/* `entry` comes with the page's bounds. */
static usp_status find_in_page(usp_cursor c, usp_bytes common, uint64_t offset,
                               usp_compact_entry *entry, usp_error *err) {
    size_t page = c.pos;
    uint32_t kind = usp_cursor_u32(&c);
    if (kind != PAGE_REGULAR && kind != PAGE_COMPRESSED)
        usp_cursor_fail(&c, "a page is of an unknown kind");
    row_table rows = {.row_size = REGULAR_ROW_SIZE, .mask = UINT32_MAX};
    if (kind == PAGE_COMPRESSED)
        rows = (row_table){.row_size = COMPRESSED_ROW_SIZE,
                           .base = entry->start,
                           .mask = (1U << COMPRESSED_OFFSET_BITS) - 1};
    rows.bytes = read_array(&c, page, sizeof(uint16_t), rows.row_size);
    USP_TRY(usp_cursor_check(&c, err));

    size_t index = 0;
    if (!find_row(&rows, offset, &index))
        return fail_no_entry(err);
    entry->start = start_of(&rows, index);
    if (index + 1 < count_of(&rows))
        entry->end = start_of(&rows, index + 1);
    if (kind == PAGE_REGULAR) {
        entry->encoding = word_of(&rows, index, 1);
    } else {
        usp_bytes own = read_array(&c, page, sizeof(uint16_t), ENCODING_SIZE);
        entry->encoding =
            look_up_encoding(&c, common, own, word_of(&rows, index, 0) >> COMPRESSED_OFFSET_BITS);
    }
    if (offset >= entry->end)
        usp_cursor_fail(&c, "entries are out of order");
    return usp_cursor_check(&c, err);
}

usp_status usp_unwind_info_find(usp_bytes section, uint64_t offset, usp_compact_entry *entry,
                                usp_error *err) {
    usp_cursor c = usp_cursor_over("__unwind_info", section);
    if (usp_cursor_u32(&c) != VERSION)
        usp_cursor_fail(&c, "the version is unknown");
    usp_bytes common = read_array(&c, 0, sizeof(uint32_t), ENCODING_SIZE);
    usp_cursor_skip(&c, 2 * sizeof(uint32_t)); /* personality routines */
    row_table pages = {read_array(&c, 0, sizeof(uint32_t), INDEX_ROW_SIZE), INDEX_ROW_SIZE, 0,
                       UINT32_MAX};
    USP_TRY(usp_cursor_check(&c, err));

    /* The last row only bounds the one before it. */
    size_t index = 0;
    if (!find_row(&pages, offset, &index) || index + 1 == count_of(&pages))
        return fail_no_entry(err);
    *entry = (usp_compact_entry){start_of(&pages, index), start_of(&pages, index + 1), 0};
    usp_cursor_seek(&c, word_of(&pages, index, 1));
    return find_in_page(c, common, offset, entry, err);
}
