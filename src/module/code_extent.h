/* Where a function ends, told from its code: for symbols with no size in a stripped file, where
 * other functions may follow without any symbol. */
#ifndef USP_MODULE_CODE_EXTENT_H
#define USP_MODULE_CODE_EXTENT_H

#include "module/binary.h"

/* The size, at most `limit`, up to the first return or jump that no branch passes over. `address`
 * carries its Thumb bit. Code that cannot be followed is taken to reach the limit. */
uint64_t usp_code_extent(const usp_binary *binary, uint64_t address, uint64_t limit);

#endif
