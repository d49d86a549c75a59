#include "format/pdb/types.h"

enum {
    HEADER_SIZE = 56,
    SMALLEST_RECORD = 4,
    LANDMARK_SIZE = 8,
    FEW_REQUESTS = 32, /* walking from a landmark this often costs less than a table of positions */
};

void usp_pdb_types_init(usp_pdb_types *types, const usp_pdb *pdb, uint32_t stream_number,
                        const usp_allocator *allocator) {
    *types = (usp_pdb_types){.allocator = allocator};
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
    types->landmarks = usp_msf_part(&hashes, landmarks_position, usp_cursor_u32(&c));
    types->count = c.failure ? 0 : (uint32_t)usp_min(count, types->records.size / SMALLEST_RECORD);
}

void usp_pdb_types_deinit(usp_pdb_types *types) {
    usp_free(types->allocator, usp_lazy_peek(&types->positions));
}

/* NULL while few records have been asked for, or if memory runs out. Records are still found. */
static _Atomic uint32_t *positions_of(usp_pdb_types *types) {
    void *published = usp_lazy_peek(&types->positions);
    if (published || atomic_fetch_add(&types->early_requests, 1) < FEW_REQUESTS)
        return published;
    void *positions = usp_alloc(types->allocator, types->count, sizeof(_Atomic uint32_t));
    published = usp_lazy_publish(&types->positions, positions);
    if (published != positions)
        usp_free(types->allocator, positions);
    return published;
}

typedef struct place {
    uint32_t index;
    uint64_t position;
} place;

static place landmark_before(const usp_pdb_types *types, uint32_t wanted) {
    place found = {0};
    for (uint64_t low = 0, high = types->landmarks.size / LANDMARK_SIZE; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        place landmark = {usp_msf_u32(&types->landmarks, middle * LANDMARK_SIZE, 0) - types->first,
                          usp_msf_u32(&types->landmarks, middle * LANDMARK_SIZE + 4, UINT32_MAX)};
        if (landmark.index <= wanted && landmark.position < types->records.size) {
            found = landmark;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static place nearest_known(const usp_pdb_types *types, _Atomic uint32_t *positions,
                           uint32_t wanted) {
    uint32_t known = positions ? atomic_load_explicit(&positions[wanted], memory_order_relaxed) : 0;
    if (known)
        return (place){wanted, known - 1};
    place landmark = landmark_before(types, wanted);
    for (uint32_t index = wanted; positions && index > landmark.index; index--)
        if ((known = atomic_load_explicit(&positions[index], memory_order_relaxed)))
            return (place){index, known - 1};
    return landmark;
}

static uint32_t length_at(const usp_pdb_types *types, uint64_t position) {
    return usp_msf_u32(&types->records, position, 0) & UINT16_MAX;
}

usp_msf_stream usp_pdb_type_record(const usp_pdb_types *types, uint32_t number) {
    uint32_t wanted = number - types->first;
    if (wanted >= types->count)
        return (usp_msf_stream){0};
    _Atomic uint32_t *positions = positions_of((usp_pdb_types *)types);
    place at = nearest_known(types, positions, wanted);
    while (at.index < wanted) {
        at.index++;
        at.position =
            usp_min(at.position + 2 + length_at(types, at.position), types->records.size - 1);
        if (positions)
            atomic_store_explicit(&positions[at.index], (uint32_t)at.position + 1,
                                  memory_order_relaxed);
    }
    return usp_msf_part(&types->records, at.position + 2, length_at(types, at.position));
}
