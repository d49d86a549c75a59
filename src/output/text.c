#include "output/text.h"

#include "base/text.h"

#include <inttypes.h>

static const char replacement[] = "\xef\xbf\xbd";

/* C0 and C1 controls, and the two that end a line in Unicode and JavaScript. */
static bool is_control(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) || code_point == 0x2028 ||
           code_point == 0x2029;
}

/* How many bytes at the start of `text` are valid, no controls, and none of `special`. */
static size_t harmless_length(usp_bytes text, const char *special) {
    size_t end = special[0] ? strcspn((const char *)text.data, special) : text.size;
    size_t at = 0;
    while (at < end) {
        uint32_t code_point = text.data[at];
        size_t length =
            code_point < 0x80 ? 1 : usp_utf8_decode(usp_bytes_clip(text, at, 4), &code_point);
        if (length == 0 || is_control(code_point))
            break;
        at += length;
    }
    return at;
}

/* Writes the harmless start of `text`, and takes it and the next character off. That character is
 * returned: U+FFFD for an invalid byte, 0 at the end. */
static uint32_t write_up_to_special(FILE *out, usp_bytes *text, const char *special) {
    if (text->size == 0)
        return 0;
    size_t length = harmless_length(*text, special);
    fwrite(text->data, 1, length, out);
    *text = usp_bytes_clip(*text, length, UINT64_MAX);
    if (text->size == 0)
        return 0;
    uint32_t code_point = 0;
    length = usp_utf8_decode(*text, &code_point);
    *text = usp_bytes_clip(*text, length ? length : 1, UINT64_MAX);
    return length ? code_point : 0xfffd;
}

bool usp_is_plain(const char *text, const char *separators) {
    usp_bytes bytes = usp_bytes_of_string(text);
    return harmless_length(bytes, separators) == bytes.size;
}

void usp_write_plain(FILE *out, const char *text, const char *separators) {
    usp_bytes rest = usp_bytes_of_string(text);
    for (uint32_t special; (special = write_up_to_special(out, &rest, separators));)
        fputs(special == 0xfffd || is_control(special) ? replacement : "_", out);
}

void usp_write_json_string(FILE *out, const char *text, bool is_in_html) {
    if (!text) {
        fputs("null", out);
        return;
    }
    usp_bytes rest = usp_bytes_of_string(text);
    const char *specials = is_in_html ? "\"\\<" : "\"\\";
    putc('"', out);
    for (uint32_t special; (special = write_up_to_special(out, &rest, specials));) {
        if (special == '"' || special == '\\')
            fprintf(out, "\\%c", (char)special);
        else
            fprintf(out, "\\u%04" PRIx32, special);
    }
    putc('"', out);
}

void usp_write_xml_text(FILE *out, const char *text) {
    usp_bytes rest = usp_bytes_of_string(text);
    /* XML forbids U+FFFE and U+FFFF, which start with the last of these bytes. */
    for (uint32_t special; (special = write_up_to_special(out, &rest, "<>&\xef"));) {
        if (is_control(special) || (special >= 0xfffd && special <= 0xffff))
            fputs(replacement, out);
        else
            fprintf(out, "&#%" PRIu32 ";", special);
    }
}

void usp_write_integer(FILE *out, int64_t number) {
    char text[20];
    size_t start = sizeof text;
    uint64_t magnitude = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do
        text[--start] = (char)('0' + magnitude % 10);
    while ((magnitude /= 10) > 0);
    if (number < 0)
        text[--start] = '-';
    fwrite(text + start, 1, sizeof text - start, out);
}
