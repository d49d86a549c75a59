#include "base/crc32.h"

#if USP_HAVE_LIBDEFLATE
#include <libdeflate.h>

uint32_t usp_crc32_extend(uint32_t crc, usp_bytes bytes) {
    return bytes.size ? libdeflate_crc32(crc, bytes.data, bytes.size) : crc;
}
#else
/* Debug links need the CRC in a build that has only the C library. */
uint32_t usp_crc32_extend(uint32_t crc, usp_bytes bytes) {
    const uint32_t reversed_polynomial = 0xedb88320;
    uint32_t table[256];
    for (uint32_t byte = 0; byte < USP_COUNT_OF(table); byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? reversed_polynomial : 0);
        table[byte] = remainder;
    }
    crc = ~crc;
    for (size_t i = 0; i < bytes.size; i++)
        crc = crc >> 8 ^ table[(crc ^ bytes.data[i]) & 0xff];
    return ~crc;
}
#endif
