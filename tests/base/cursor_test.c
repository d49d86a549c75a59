#include "base/cursor.h"

#include "support/unit.h"

static void integers_follow_width_and_byte_order(void **state) {
    (void)state;
    static const uint8_t bytes[] = {1, 2, 3, 4, 5, 6, 7, 0x88};
    static const struct {
        const char *name;
        size_t size, width;
        uint64_t value;
        bool big_endian, fails;
    } rows[] = {
        {"three bytes", 8, 3, 0x030201, false, false},
        {"three bytes, big endian", 8, 3, 0x010203, true, false},
        {"eight bytes", 8, 8, 0x8807060504030201, false, false},
        {"four bytes, big endian", 4, 4, 0x01020304, true, false},
        {"one byte short", 7, 8, 0, false, true},
        {"no width", 8, 0, 0, false, true},
        {"too wide", 8, 9, 0, false, true},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        usp_cursor c = {.data = bytes, .size = rows[i].size, .big_endian = rows[i].big_endian};
        uint64_t value = usp_cursor_uint(&c, rows[i].width);
        if (value != rows[i].value || (c.failure != NULL) != rows[i].fails)
            fail_msg("%s: read %#" PRIx64, rows[i].name, value);
    }
}

static void leb128_matches_the_examples_of_the_dwarf_standard(void **state) {
    (void)state;
    usp_cursor c = usp_cursor_over("test", BYTES(0x7f, 0x80, 1, 0xb9, 100, 0x7e, 0xff, 0x7e, 0x80));
    assert_int_equal(usp_cursor_uleb128(&c), 127);
    assert_int_equal(usp_cursor_uleb128(&c), 128);
    assert_int_equal(usp_cursor_uleb128(&c), 12857);
    assert_int_equal(usp_cursor_sleb128(&c), -2);
    assert_int_equal(usp_cursor_sleb128(&c), -129);
    assert_null(c.failure);
    assert_int_equal(usp_cursor_sleb128(&c), 0);
    assert_non_null(c.failure);
}

static void the_first_failure_sticks_and_says_where(void **state) {
    (void)state;
    usp_cursor c = usp_cursor_over(".section", BYTES(1, 2, 3, 'a'));
    usp_cursor_u16(&c);
    usp_cursor_u32(&c);
    usp_cursor_seek(&c, 0);
    assert_int_equal(usp_cursor_u8(&c), 0);
    assert_string_equal(usp_cursor_string(&c), "");

    usp_error err;
    char text[100];
    assert_int_equal(usp_cursor_check(&c, &err), USP_E_MALFORMED);
    usp_error_add_subject(&err, "%s", "file");
    assert_string_equal(usp_error_format(&err, text, sizeof text),
                        "file: .section at offset 0x2: data ends early");
}

static void sizes_that_overflow_fail(void **state) {
    (void)state;
    usp_cursor c = usp_cursor_over("test", BYTES(1, 2, 3, 4));
    assert_int_equal(usp_cursor_array(&c, UINT64_MAX / 4 + 2, 4).size, 0);
    assert_non_null(c.failure);
}

static void a_part_keeps_its_offsets_and_its_bounds(void **state) {
    (void)state;
    usp_cursor c = usp_cursor_at("test", BYTES(1, 2, 3, 4), 1);
    usp_cursor part = usp_cursor_split(&c, 2);
    assert_int_equal(usp_cursor_u16(&part), 0x0302);
    assert_int_equal(usp_cursor_u8(&part), 0);
    assert_int_equal(part.failed_at, 3);
    assert_int_equal(usp_cursor_u8(&c), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_follow_width_and_byte_order),
        cmocka_unit_test(leb128_matches_the_examples_of_the_dwarf_standard),
        cmocka_unit_test(the_first_failure_sticks_and_says_where),
        cmocka_unit_test(sizes_that_overflow_fail),
        cmocka_unit_test(a_part_keeps_its_offsets_and_its_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
