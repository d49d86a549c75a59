/* The CRC-32 of zlib, gzip and GNU debug links. */
#ifndef USP_BASE_CRC32_H
#define USP_BASE_CRC32_H

#include "base/bytes.h"

uint32_t usp_crc32(usp_bytes bytes);

#endif
