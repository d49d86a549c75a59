/* cmocka, with the headers that it needs before it. */
#ifndef USP_TESTS_SUPPORT_UNIT_H
#define USP_TESTS_SUPPORT_UNIT_H

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/bytes.h"

/* An assertion that static analysers know does not return on failure. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define BYTES(...)                                                                                 \
    ((usp_bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

/* A repeatable stream of numbers (SplitMix64). */
static inline uint64_t next_random(uint64_t *state) {
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

#endif
