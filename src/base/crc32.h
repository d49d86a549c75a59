/* The CRC-32 of zlib, gzip and GNU debug links. */
#ifndef USP_BASE_CRC32_H
#define USP_BASE_CRC32_H

#include "base/bytes.h"

/* Given the CRC of some data, returns the CRC of that data followed by `bytes`. */
uint32_t usp_crc32_extend(uint32_t crc, usp_bytes bytes);

static inline uint32_t usp_crc32(usp_bytes bytes) {
    return usp_crc32_extend(0, bytes);
}

#endif
