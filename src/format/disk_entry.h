/* A file of the disk cache: some runs of bytes, and the key that they were derived from.
 *
 *   16 bytes   "unspool cache\n", and two zeros
 *   u32        the version
 *   u32        the CRC-32 of all that follows it
 *   u64 each   the key's words
 *   u64 each   the size of each part
 *              the parts, each padded with zeros to a multiple of 8 bytes
 *
 * Numbers are little-endian. Any change to this layout, or to what a part holds, needs a new
 * version: a file of another version is never read, only replaced. */
#ifndef USP_FORMAT_DISK_ENTRY_H
#define USP_FORMAT_DISK_ENTRY_H

#include "base/bytes.h"

#include <stdio.h>

enum {
    USP_DISK_KEY_WORDS = 8,
    USP_DISK_PART_COUNT = 16,
};

typedef struct usp_disk_entry {
    uint64_t key[USP_DISK_KEY_WORDS];
    usp_bytes parts[USP_DISK_PART_COUNT]; /* borrowed; those that are not used are empty */
} usp_disk_entry;

/* The checksum that a file states, and the bytes that it is of. */
typedef struct usp_disk_checksum {
    uint32_t crc;
    usp_bytes covered;
} usp_disk_checksum;

/* Reads only the header. False unless the file is of this version, and exactly as long as it says.
 */
bool usp_disk_entry_read(usp_bytes file, usp_disk_entry *entry, usp_disk_checksum *checksum);

uint64_t usp_disk_entry_size(const usp_disk_entry *entry);
/* A failure shows as the stream's error. */
void usp_disk_entry_write(const usp_disk_entry *entry, FILE *out);

#endif
