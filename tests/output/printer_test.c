#include "output/printer.h"
#include "output/text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support/unit.h"

static void expect_text(usp_printer *printer, const char *expected) {
    usp_put_char(printer, '\0');
    assert_string_equal(printer->text, expected);
    printer->size = 0;
}

static void check_number(usp_printer *printer, uint64_t number) {
    char expected[128];
    unsigned width = (unsigned)(number % 16) + 1;
    snprintf(expected, sizeof expected, "%" PRIu64 " %" PRId64 " %" PRIx64 " %0*" PRIx64, number,
             (int64_t)number, number, (int)width, number);
    usp_put_decimal(printer, number);
    usp_put_char(printer, ' ');
    usp_put_signed(printer, (int64_t)number);
    usp_put_char(printer, ' ');
    usp_put_hex(printer, number, 1);
    usp_put_char(printer, ' ');
    usp_put_hex(printer, number, width);
    expect_text(printer, expected);
}

static void numbers_are_spelled_as_printf_does(void **state) {
    (void)state;
    usp_printer printer = usp_printer_to_memory(NULL);
    for (uint64_t i = 0; i < 10000; i++) {
        check_number(&printer, i);
        check_number(&printer, i * 10000 + 9999 - i);
        check_number(&printer, i * 0x9e3779b97f4a7c15 >> i % 64);
    }
    for (uint64_t i = 0, power = 1; i < 64; i++, power *= 10)
        for (uint64_t below = 0; below < 2; below++) {
            check_number(&printer, usp_bit((unsigned)i) - below);
            check_number(&printer, power - below);
        }
    check_number(&printer, UINT64_MAX);
    usp_printer_deinit(&printer);
}

/* What one byte becomes among letters, in a JSON string in HTML or in a folded stack. */
static void spell_alone(unsigned byte, bool is_json, char text[8]) {
    bool is_printable = byte >= ' ' && byte <= '~';
    if (!is_json)
        snprintf(text, 8, is_printable ? "%c" : "\xef\xbf\xbd", byte == ';' ? '_' : (int)byte);
    else if (byte == '"' || byte == '\\')
        snprintf(text, 8, "\\%c", (int)byte);
    else if (is_printable && byte != '<')
        snprintf(text, 8, "%c", (int)byte);
    else
        snprintf(text, 8, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
}

static void check_name(usp_printer *printer, int length, int place, unsigned byte) {
    static const char letters[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
    char *name = calloc((size_t)length + 1, 1); /* of the exact size, for the sanitizer */
    memset(name, 'a', (size_t)length);
    name[place] = (char)byte;
    for (int is_json = 0; is_json <= 1; is_json++) {
        const char *quote = is_json ? "\"" : "";
        char spelled[8];
        char expected[128];
        spell_alone(byte, is_json, spelled);
        snprintf(expected, sizeof expected, "%s%.*s%s%.*s%s", quote, place, letters, spelled,
                 length - place - 1, letters, quote);
        if (is_json)
            usp_put_json_string(printer, name, true);
        else
            usp_put_plain(printer, name, ";");
        expect_text(printer, expected);
    }
    free(name);
}

static void any_byte_is_noticed_at_any_place(void **state) {
    (void)state;
    usp_printer printer = usp_printer_to_memory(NULL);
    for (int length = 1; length < 35; length++)
        for (int place = 0; place < length; place++)
            for (unsigned byte = 1; byte < 0x100; byte += byte < 0x81 ? 1 : 0x3f)
                check_name(&printer, length, place, byte);
    usp_printer_deinit(&printer);
}

static void a_file_gets_the_same_text_as_memory(void **state) {
    (void)state;
    FILE *file = tmpfile();
    assert_non_null(file);
    char buffer[USP_PRINTER_LEAST_SIZE];
    usp_printer printers[] = {usp_printer_to_memory(NULL),
                              usp_printer_to_file(file, buffer, sizeof buffer)};
    char word[2 * sizeof buffer] = "";
    size_t size = 0;
    for (size_t i = 0; i + 1 < sizeof word; i++) {
        for (size_t p = 0; p < USP_COUNT_OF(printers); p++) {
            usp_put(&printers[p], word);
            usp_put_hex(&printers[p], i, 3);
            usp_put_format(&printers[p], "<%s>", word);
        }
        word[i] = (char)('a' + i % 26);
        size += 2 * i + 5;
    }
    usp_printer_flush(&printers[1]);
    assert_int_equal(printers[0].size, size);
    char *written = malloc(size + 1);
    rewind(file);
    assert_int_equal(fread(written, 1, size + 1, file), size);
    assert_memory_equal(written, printers[0].text, size);
    free(written);
    fclose(file);
    usp_printer_deinit(&printers[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_spelled_as_printf_does),
        cmocka_unit_test(any_byte_is_noticed_at_any_place),
        cmocka_unit_test(a_file_gets_the_same_text_as_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
