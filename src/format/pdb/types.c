#include "format/pdb/types.h"

enum {
    HEADER_SIZE = 56,
    SMALLEST_RECORD = 4,
    LANDMARK_SIZE = 8,
};

static void remember(const usp_pdb_types *types, uint32_t index, uint64_t position) {
    atomic_store_explicit(&types->positions[index], (uint32_t)position + 1, memory_order_relaxed);
}

static uint32_t recall(const usp_pdb_types *types, uint32_t index) {
    return atomic_load_explicit(&types->positions[index], memory_order_relaxed);
}

static void remember_landmarks(const usp_pdb_types *types, const usp_msf_stream *landmarks) {
    for (uint64_t at = 0; at < landmarks->size; at += LANDMARK_SIZE) {
        uint32_t index = usp_msf_u32(landmarks, at, 0) - types->first;
        uint32_t position = usp_msf_u32(landmarks, at + 4, UINT32_MAX);
        if (index < types->count && position < types->records.size)
            remember(types, index, position);
    }
    remember(types, 0, 0);
}

bool usp_pdb_types_init(usp_pdb_types *types, const usp_pdb *pdb, uint32_t stream_number,
                        const usp_allocator *allocator) {
    *types = (usp_pdb_types){0};
    usp_msf_stream stream = usp_msf_stream_at(&pdb->msf, stream_number);
    uint8_t buffer[HEADER_SIZE];
    usp_cursor c = usp_msf_cursor(&stream, 0, buffer, sizeof buffer);
    usp_cursor_skip(&c, 4); /* version */
    uint32_t header_size = usp_cursor_u32(&c);
    types->first = usp_cursor_u32(&c);
    uint32_t count = usp_cursor_u32(&c) - types->first;
    types->records = usp_msf_part(&stream, header_size, usp_cursor_u32(&c));
    usp_msf_stream hashes = usp_msf_stream_at(&pdb->msf, usp_cursor_u16(&c));
    usp_cursor_skip(&c, 18); /* about the hashes */
    uint32_t landmarks_position = usp_cursor_u32(&c);
    usp_msf_stream landmarks = usp_msf_part(&hashes, landmarks_position, usp_cursor_u32(&c));
    count = (uint32_t)usp_min(count, types->records.size / SMALLEST_RECORD);
    if (c.failure || count == 0)
        return true;
    types->positions = usp_alloc(allocator, count, sizeof *types->positions);
    if (!types->positions)
        return false;
    types->count = count;
    remember_landmarks(types, &landmarks);
    return true;
}

void usp_pdb_types_deinit(usp_pdb_types *types, const usp_allocator *allocator) {
    usp_free(allocator, (void *)types->positions);
}

static uint32_t length_at(const usp_pdb_types *types, uint64_t position) {
    return usp_msf_u32(&types->records, position, 0) & UINT16_MAX;
}

usp_msf_stream usp_pdb_type_record(const usp_pdb_types *types, uint32_t number) {
    uint32_t wanted = number - types->first;
    if (wanted >= types->count)
        return (usp_msf_stream){0};
    uint32_t index = wanted;
    while (recall(types, index) == 0)
        index--;
    uint64_t position = recall(types, index) - 1;
    while (index < wanted) {
        position = usp_min(position + 2 + length_at(types, position), types->records.size - 1);
        remember(types, ++index, position);
    }
    return usp_msf_part(&types->records, position + 2, length_at(types, position));
}
