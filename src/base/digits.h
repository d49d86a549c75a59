/* Numbers as text, eight digits at a time and with few branches. This is a fast path: it equals
 * printf's %u and %x. Each call returns the end of the digits, writes no terminator, and may
 * overwrite all of USP_DIGITS_ROOM bytes. */
#ifndef USP_BASE_DIGITS_H
#define USP_BASE_DIGITS_H

#include "base/bytes.h"

enum { USP_DIGITS_ROOM = 24 };

/* `digits` has a character in each byte, the first in the lowest. Leaves out `skipped` of them. */
static inline char *usp_store_digits(char *to, uint64_t digits, unsigned skipped) {
    digits >>= 8 * skipped;
    const uint8_t bytes[8] = {(uint8_t)digits,         (uint8_t)(digits >> 8),
                              (uint8_t)(digits >> 16), (uint8_t)(digits >> 24),
                              (uint8_t)(digits >> 32), (uint8_t)(digits >> 40),
                              (uint8_t)(digits >> 48), (uint8_t)(digits >> 56)};
    memcpy(to, bytes, sizeof bytes);
    return to + sizeof bytes - skipped;
}

/* How many leading zeros to leave out, so that at least `least` digits stay. `values` has a digit's
 * value in each byte, the first in the lowest. */
static inline unsigned usp_count_leading_zeros(uint64_t values, unsigned least) {
    return usp_lowest_bit(values | usp_bit(8 * (8 - least))) / 8;
}

/* At least `least` digits, from 1 to 8, of a number below 10^8. Each step halves the fields of a
 * word, and divides all of them at once by multiplying. */
static inline char *usp_spell_short_decimal(char *to, uint32_t number, unsigned least) {
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    uint64_t values = tens | (twos - 10 * tens) << 8;
    return usp_store_digits(to, values + 0x3030303030303030,
                            usp_count_leading_zeros(values, least));
}

static inline char *usp_spell_short_hex(char *to, uint32_t number, unsigned least) {
    uint64_t values = number;
    values = (values | values << 16) & 0x0000ffff0000ffff;
    values = (values | values << 8) & 0x00ff00ff00ff00ff;
    values = __builtin_bswap64((values | values << 4) & 0x0f0f0f0f0f0f0f0f);
    uint64_t letters = (values + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return usp_store_digits(to, values + 0x3030303030303030 + letters * ('a' - '9' - 1),
                            usp_count_leading_zeros(values, least));
}

static inline char *usp_spell_decimal(char *to, uint64_t number) {
    const uint64_t part = 100000000;
    if (number < part)
        return usp_spell_short_decimal(to, (uint32_t)number, 1);
    uint64_t high = number / part;
    if (high >= part)
        to = usp_spell_short_decimal(to, (uint32_t)(high / part), 1);
    to = usp_spell_short_decimal(to, (uint32_t)(high % part), high >= part ? 8 : 1);
    return usp_spell_short_decimal(to, (uint32_t)(number % part), 8);
}

static inline char *usp_spell_signed(char *to, int64_t number) {
    *to = '-';
    return usp_spell_decimal(to + (number < 0),
                             number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

/* In lower case, with at least `least` digits, from 1 to 16. */
static inline char *usp_spell_hex(char *to, uint64_t number, unsigned least) {
    if (number <= UINT32_MAX && least <= 8)
        return usp_spell_short_hex(to, (uint32_t)number, least);
    to = usp_spell_short_hex(to, (uint32_t)(number >> 32), least > 8 ? least - 8 : 1);
    return usp_spell_short_hex(to, (uint32_t)number, 8);
}

#endif
