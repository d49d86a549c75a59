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
#include "support/random.h"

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

#endif
