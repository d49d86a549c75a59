#include "format/disk_entry.h"

#include "base/crc32.h"
#include "base/cursor.h"

enum {
    VERSION = 1,
    MAGIC_SIZE = 16,
    CRC_AT = MAGIC_SIZE + 4,
    WORDS_AT = CRC_AT + 4,
    WORD_SIZE = 8,
    HEADER_SIZE = WORDS_AT + WORD_SIZE * (USP_DISK_KEY_WORDS + USP_DISK_PART_COUNT),
};

static const char magic[MAGIC_SIZE] = "unspool cache\n";

static usp_bytes padding_after(usp_bytes part) {
    static const uint8_t zeros[WORD_SIZE];
    return (usp_bytes){zeros, (0 - part.size) % WORD_SIZE};
}

bool usp_disk_entry_read(usp_bytes file, usp_disk_entry *entry, usp_disk_checksum *checksum) {
    usp_cursor header = usp_cursor_at("cache", file, MAGIC_SIZE);
    if (!usp_bytes_start_with(file, magic, MAGIC_SIZE) || usp_cursor_u32(&header) != VERSION)
        return false;
    checksum->crc = usp_cursor_u32(&header);
    checksum->covered = usp_bytes_clip(file, WORDS_AT, UINT64_MAX);
    for (size_t i = 0; i < USP_DISK_KEY_WORDS; i++)
        entry->key[i] = usp_cursor_u64(&header);
    usp_cursor body = usp_cursor_at("cache", file, HEADER_SIZE);
    for (size_t i = 0; i < USP_DISK_PART_COUNT; i++) {
        entry->parts[i] = usp_cursor_bytes(&body, usp_cursor_u64(&header));
        usp_cursor_skip(&body, padding_after(entry->parts[i]).size);
    }
    return !body.failure && usp_cursor_remaining(&body) == 0;
}

uint64_t usp_disk_entry_size(const usp_disk_entry *entry) {
    uint64_t size = HEADER_SIZE;
    for (size_t i = 0; i < USP_DISK_PART_COUNT; i++)
        size += (uint64_t)entry->parts[i].size + padding_after(entry->parts[i]).size;
    return size;
}

static void put(usp_bytes bytes, FILE *out) {
    if (bytes.size)
        fwrite(bytes.data, 1, bytes.size, out);
}

void usp_disk_entry_write(const usp_disk_entry *entry, FILE *out) {
    uint8_t header[HEADER_SIZE];
    memcpy(header, magic, MAGIC_SIZE);
    usp_store_le(header + MAGIC_SIZE, sizeof(uint32_t), VERSION);
    uint8_t *word = header + WORDS_AT;
    for (size_t i = 0; i < USP_DISK_KEY_WORDS; i++, word += WORD_SIZE)
        usp_store_le(word, WORD_SIZE, entry->key[i]);
    for (size_t i = 0; i < USP_DISK_PART_COUNT; i++, word += WORD_SIZE)
        usp_store_le(word, WORD_SIZE, entry->parts[i].size);

    uint32_t crc = usp_crc32((usp_bytes){header + WORDS_AT, HEADER_SIZE - WORDS_AT});
    for (size_t i = 0; i < USP_DISK_PART_COUNT; i++)
        crc = usp_crc32_extend(usp_crc32_extend(crc, entry->parts[i]),
                               padding_after(entry->parts[i]));
    usp_store_le(header + CRC_AT, sizeof crc, crc);

    put((usp_bytes){header, HEADER_SIZE}, out);
    for (size_t i = 0; i < USP_DISK_PART_COUNT && !ferror(out); i++) {
        put(entry->parts[i], out);
        put(padding_after(entry->parts[i]), out);
    }
}
