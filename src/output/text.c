/* Nearly all names are ordinary ASCII, for which is_ordinary is a fast path. The plain path is
 * put_up_to_special, which goes by characters. */
#include "output/text.h"

#include "base/text.h"

enum { BUFFER_SIZE = 1024 };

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

/* Puts the harmless start of `text`, and takes it and the next character off. That character is
 * returned: U+FFFD for an invalid byte, 0 at the end. */
static uint32_t put_up_to_special(usp_printer *printer, usp_bytes *text, const char *special) {
    if (text->size == 0)
        return 0;
    size_t length = harmless_length(*text, special);
    usp_put_bytes(printer, text->data, length);
    *text = usp_bytes_clip(*text, length, UINT64_MAX);
    if (text->size == 0)
        return 0;
    uint32_t code_point = 0;
    length = usp_utf8_decode(*text, &code_point);
    *text = usp_bytes_clip(*text, length ? length : 1, UINT64_MAX);
    return length ? code_point : 0xfffd;
}

typedef int8_t block __attribute__((vector_size(16)));

/* The bytes of a text that is shorter than a block, in some order and with repeats. */
static inline void load_short(usp_bytes text, block *loaded) {
    uint64_t halves[2];
    if (text.size >= 8) {
        halves[0] = usp_load_le64(text.data);
        halves[1] = usp_load_le64(text.data + text.size - 8);
    } else if (text.size >= 4) {
        halves[0] = halves[1] =
            usp_load_le32(text.data) | (uint64_t)usp_load_le32(text.data + text.size - 4) << 32;
    } else {
        halves[0] = text.data[0] * UINT64_C(0x0101010101010000) | (uint64_t)text.data[text.size / 2]
                                                                      << 8;
        halves[1] = halves[0] |= text.data[text.size - 1];
    }
    memcpy(loaded, halves, sizeof *loaded);
}

/* Whether the text is all printable ASCII, and has none of the three characters, which may be 0. */
static USP_ALWAYS_INLINE bool is_ordinary(usp_bytes text, char first, char second, char third) {
    block found = {0};
    for (size_t at = 0; at < text.size; at += sizeof found) {
        block next;
        if (text.size < sizeof next)
            load_short(text, &next);
        else
            memcpy(&next, text.data + usp_min(at, text.size - sizeof next), sizeof next);
        found |= (block)((next < ' ') | (next == 0x7f) | (next == (int8_t)first) |
                         (next == (int8_t)second) | (next == (int8_t)third));
    }
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (halves[0] | halves[1]) == 0;
}

static bool is_ordinary_without(usp_bytes text, const char *separators) {
    if (!separators[0] || !separators[1])
        return is_ordinary(text, separators[0], 0, 0);
    return (!separators[2] || !separators[3]) &&
           is_ordinary(text, separators[0], separators[1], separators[2]);
}

bool usp_is_plain(const char *text, const char *separators) {
    usp_bytes bytes = usp_bytes_of_string(text);
    return is_ordinary_without(bytes, separators) ||
           harmless_length(bytes, separators) == bytes.size;
}

void usp_put_plain(usp_printer *printer, const char *text, const char *separators) {
    usp_bytes rest = usp_bytes_of_string(text);
    if (is_ordinary_without(rest, separators)) {
        usp_put_bytes(printer, rest.data, rest.size);
        return;
    }
    for (uint32_t special; (special = put_up_to_special(printer, &rest, separators));)
        usp_put(printer, special == 0xfffd || is_control(special) ? replacement : "_");
}

static void put_escaped(usp_printer *printer, usp_bytes rest, const char *specials) {
    for (uint32_t special; (special = put_up_to_special(printer, &rest, specials));) {
        usp_put_char(printer, '\\');
        if (special == '"' || special == '\\') {
            usp_put_char(printer, (char)special);
        } else {
            usp_put_char(printer, 'u');
            usp_put_hex(printer, special, 4);
        }
    }
}

/* For a text that is ordinary but for its backslashes, as paths of Windows are. */
static void put_doubling_backslashes(usp_printer *printer, usp_bytes rest) {
    for (const uint8_t *found; rest.size && (found = memchr(rest.data, '\\', rest.size));) {
        size_t size = (size_t)(found - rest.data) + 1;
        usp_put_bytes(printer, rest.data, size);
        usp_put_char(printer, '\\');
        rest = usp_bytes_clip(rest, size, UINT64_MAX);
    }
    usp_put_bytes(printer, rest.data, rest.size);
}

void usp_put_json_string(usp_printer *printer, const char *text, bool is_in_html) {
    if (!text) {
        usp_put(printer, "null");
        return;
    }
    usp_bytes bytes = usp_bytes_of_string(text);
    usp_put_char(printer, '"');
    if (is_ordinary(bytes, '"', '\\', is_in_html ? '<' : 0))
        usp_put_bytes(printer, bytes.data, bytes.size);
    else if (is_ordinary(bytes, '"', 0, is_in_html ? '<' : 0))
        put_doubling_backslashes(printer, bytes);
    else
        put_escaped(printer, bytes, is_in_html ? "\"\\<" : "\"\\");
    usp_put_char(printer, '"');
}

static void put_xml_text(usp_printer *printer, const char *text) {
    usp_bytes rest = usp_bytes_of_string(text);
    /* XML forbids U+FFFE and U+FFFF, whose UTF-8 starts with 0xef. */
    for (uint32_t special; (special = put_up_to_special(printer, &rest, "<>&\xef"));) {
        if (is_control(special) || (special >= 0xfffd && special <= 0xffff)) {
            usp_put(printer, replacement);
        } else {
            usp_put(printer, "&#");
            usp_put_decimal(printer, special);
            usp_put_char(printer, ';');
        }
    }
}

void usp_write_plain(FILE *out, const char *text, const char *separators) {
    char buffer[BUFFER_SIZE];
    usp_printer printer = usp_printer_to_file(out, buffer, sizeof buffer);
    usp_put_plain(&printer, text, separators);
    usp_printer_flush(&printer);
}

void usp_write_json_string(FILE *out, const char *text, bool is_in_html) {
    char buffer[BUFFER_SIZE];
    usp_printer printer = usp_printer_to_file(out, buffer, sizeof buffer);
    usp_put_json_string(&printer, text, is_in_html);
    usp_printer_flush(&printer);
}

void usp_write_xml_text(FILE *out, const char *text) {
    char buffer[BUFFER_SIZE];
    usp_printer printer = usp_printer_to_file(out, buffer, sizeof buffer);
    put_xml_text(&printer, text);
    usp_printer_flush(&printer);
}
