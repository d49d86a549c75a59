#include "module/identity.h"

#include "base/text.h"

#include <inttypes.h>

/* perf and the kernel keep this much of a build ID, and pad shorter ones to it. */
enum { PERF_BUILD_ID_SIZE = 20 };

enum { GUID_DIGITS = 2 * USP_GUID_SIZE, WORD_DIGITS = 8 };

static bool is_all_zero(const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (data[i])
            return false;
    return true;
}

void usp_identity_set_guid(usp_identity *identity, const uint8_t guid[USP_GUID_SIZE],
                           uint32_t age) {
    if (is_all_zero(guid, USP_GUID_SIZE))
        return;
    identity->has_guid = true;
    memcpy(identity->guid, guid, USP_GUID_SIZE);
    identity->age = age;
}

void usp_identity_set_build_id(usp_identity *identity, usp_bytes build_id) {
    if (is_all_zero(build_id.data, build_id.size))
        return;
    identity->build_id_size = (uint8_t)usp_min(build_id.size, USP_MAX_BUILD_ID_SIZE);
    memset(identity->build_id, 0, sizeof identity->build_id);
    memcpy(identity->build_id, build_id.data, identity->build_id_size);
    usp_identity_set_guid(identity, identity->build_id, 0);
}

/* A UUID's fields are big-endian, as are those of a GUID in text. */
static void set_guid_from_uuid(usp_identity *identity, const uint8_t uuid[USP_GUID_SIZE],
                               uint32_t age) {
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8_t guid[USP_GUID_SIZE];
    for (size_t i = 0; i < USP_GUID_SIZE; i++)
        guid[i] = uuid[order[i]];
    usp_identity_set_guid(identity, guid, age);
}

void usp_identity_set_uuid(usp_identity *identity, const uint8_t uuid[USP_GUID_SIZE]) {
    usp_identity_set_build_id(identity, (usp_bytes){uuid, USP_GUID_SIZE});
    set_guid_from_uuid(identity, uuid, 0);
}

static bool parse_word(usp_bytes digits, uint32_t *word) {
    uint64_t value = 0;
    if (!usp_parse_hex(digits, &value) || value > UINT32_MAX)
        return false;
    *word = (uint32_t)value;
    return true;
}

bool usp_identity_parse_debug_id(usp_identity *identity, usp_bytes text) {
    uint8_t uuid[USP_GUID_SIZE] = {0};
    uint32_t age = 0;
    if (text.size < GUID_DIGITS ||
        !usp_parse_hex_bytes(usp_bytes_clip(text, 0, GUID_DIGITS), uuid) ||
        (text.size > GUID_DIGITS &&
         !parse_word(usp_bytes_clip(text, GUID_DIGITS, UINT64_MAX), &age)))
        return false;
    set_guid_from_uuid(identity, uuid, age);
    return true;
}

static bool parse_timestamp_and_size(usp_identity *identity, usp_bytes text) {
    uint32_t timestamp = 0;
    uint32_t size = 0;
    if (!parse_word(usp_bytes_clip(text, 0, WORD_DIGITS), &timestamp) ||
        !parse_word(usp_bytes_clip(text, WORD_DIGITS, UINT64_MAX), &size))
        return false;
    identity->timestamp = timestamp;
    identity->image_size = size;
    return true;
}

bool usp_identity_parse_code_id(usp_identity *identity, usp_os os, usp_bytes text) {
    /* A longer id is the build ID of one of Wine's ELF libraries. */
    if (os == USP_OS_WINDOWS && text.size <= 2 * (size_t)WORD_DIGITS)
        return parse_timestamp_and_size(identity, text);
    uint8_t bytes[USP_MAX_BUILD_ID_SIZE] = {0};
    if (text.size == 0 || text.size > 2 * sizeof bytes || !usp_parse_hex_bytes(text, bytes))
        return false;
    if (os == USP_OS_MACOS && text.size == GUID_DIGITS)
        usp_identity_set_uuid(identity, bytes);
    else
        usp_identity_set_build_id(identity, (usp_bytes){bytes, text.size / 2});
    return true;
}

static usp_match match_if(bool is_same) {
    return is_same ? USP_MATCH_SAME : USP_MATCH_DIFFERENT;
}

usp_match usp_identity_compare(const usp_identity *a, const usp_identity *b) {
    if (a->build_id_size && b->build_id_size) {
        bool may_be_cut = usp_min(a->build_id_size, b->build_id_size) == PERF_BUILD_ID_SIZE;
        size_t size = may_be_cut ? PERF_BUILD_ID_SIZE : USP_MAX_BUILD_ID_SIZE;
        return match_if(memcmp(a->build_id, b->build_id, size) == 0);
    }
    if (a->has_guid && b->has_guid)
        return match_if(memcmp(a->guid, b->guid, USP_GUID_SIZE) == 0 && a->age == b->age);
    if (a->image_size && b->image_size)
        return match_if(a->timestamp == b->timestamp && a->image_size == b->image_size);
    return USP_MATCH_UNKNOWN;
}

const char *usp_identity_debug_id(const usp_identity *identity, char *text) {
    const uint8_t *guid = identity->guid;
    text[0] = '\0';
    if (identity->has_guid)
        usp_format(text, USP_IDENTITY_TEXT_SIZE, "%08" PRIX32 "%04X%04X%016" PRIX64 "%" PRIX32,
                   usp_load_le32(guid), usp_load_le16(guid + 4), usp_load_le16(guid + 6),
                   (uint64_t)__builtin_bswap64(usp_load_le64(guid + 8)), identity->age);
    return text;
}

const char *usp_identity_code_id(const usp_identity *identity, char *text) {
    usp_format_hex(identity->build_id, identity->build_id_size, text);
    if (identity->build_id_size == 0 && identity->image_size)
        usp_format(text, USP_IDENTITY_TEXT_SIZE, "%08" PRIX32 "%" PRIx32, identity->timestamp,
                   identity->image_size);
    return text;
}

const char *usp_identity_describe(const usp_identity *identity, const usp_identity *other,
                                  char *text) {
    bool goes_by_guid = identity->has_guid && other->has_guid && identity->build_id_size == 0;
    return goes_by_guid ? usp_identity_debug_id(identity, text)
                        : usp_identity_code_id(identity, text);
}
