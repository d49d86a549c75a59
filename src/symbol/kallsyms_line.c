/* usp_kallsyms_take_usual_line reads eight bytes at a time, and equals usp_kallsyms_take_line. */
#include "symbol/kallsyms_line.h"

#include "base/text.h"

/* Where the parts of "ffffffff81000000 T name" start. */
enum { TYPE_AT = 17, NAME_AT = 19, WORD_SIZE = 8 };

bool usp_kallsyms_take_line(usp_bytes *text, usp_kernel_symbol *symbol) {
    usp_bytes line;
    if (!usp_take_line(text, &line))
        return false;
    bool has_address = usp_parse_hex(usp_take_word(&line), &symbol->address);
    usp_bytes type = usp_take_word(&line);
    symbol->name = usp_take_word(&line);
    symbol->is_in_module = line.size > 0;
    if (has_address && type.size == 1 && symbol->name.size > 0)
        symbol->type = type.data[0];
    else
        *symbol = (usp_kernel_symbol){0};
    return true;
}

static uint64_t in_each_byte(uint8_t byte) {
    return byte * UINT64_C(0x0101010101010101);
}

/* Takes each byte for a digit, and then checks that the digits are spelled as the bytes were. */
static bool parse_eight_digits(const uint8_t *text, uint64_t *value) {
    uint64_t bytes = __builtin_bswap64(usp_load_le64(text));
    uint64_t digits = (bytes + 9 * (bytes >> 6 & in_each_byte(1))) & in_each_byte(0xf);
    uint64_t letters = (digits + in_each_byte(6)) >> 4 & in_each_byte(1);
    uint64_t pairs = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
    uint64_t quads = (pairs | pairs >> 8) & UINT64_C(0x0000ffff0000ffff);
    *value = (quads | quads >> 16) & UINT32_MAX;
    return bytes == digits + in_each_byte('0') + letters * ('a' - '0' - 10);
}

/* The first space or control character from `at` on; the text's size if there is none in its whole
 * words. */
static size_t find_end_of_word(usp_bytes text, size_t at) {
    for (; text.size - at >= WORD_SIZE; at += WORD_SIZE) {
        uint64_t bytes = usp_load_le64(text.data + at);
        uint64_t ends = (bytes - in_each_byte(' ' + 1)) & ~bytes & in_each_byte(0x80);
        if (ends)
            return at + usp_lowest_bit(ends) / 8;
    }
    return text.size;
}

bool usp_kallsyms_take_usual_line(usp_bytes *text, usp_kernel_symbol *symbol) {
    const uint8_t *line = text->data;
    uint64_t high = 0;
    uint64_t low = 0;
    if (text->size < NAME_AT || line[TYPE_AT - 1] != ' ' || line[TYPE_AT] <= ' ' ||
        line[TYPE_AT + 1] != ' ' || !parse_eight_digits(line, &high) ||
        !parse_eight_digits(line + WORD_SIZE, &low))
        return false;
    size_t end = find_end_of_word(*text, NAME_AT);
    if (end == NAME_AT || end == text->size || line[end] != '\n')
        return false;
    *symbol = (usp_kernel_symbol){
        high << 32 | low, {line + NAME_AT, end - NAME_AT}, line[TYPE_AT], false};
    *text = (usp_bytes){line + end + 1, text->size - end - 1};
    return true;
}
