#include "runtime/v8/heap.h"

/* Offsets and flags that are the same in all of V8's releases. */
enum {
    WEAK_BIT = 2,
    ARRAY_LENGTH = 8,
    ARRAY_ELEMENTS = 16,

    STRING_LENGTH = 12,
    SEQUENTIAL_UNITS = 16,
    INNER_STRING = 16, /* the first half of a pair, a slice's whole, or a thin string's target */
    SECOND_HALF = 24,
    SLICE_OFFSET = 24,
    EXTERNAL_UNITS = 24,
};

/* The bits of a string's type. */
enum {
    FORM_MASK = 7,
    FORM_SEQUENTIAL = 0,
    FORM_PAIR = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICE = 3,
    FORM_THIN = 5,
    HAS_ONE_BYTE_UNITS = 8,
    LACKS_POINTER_TO_UNITS = 16,
};

enum { LARGEST_COPY = 4 << 20, MAX_STRING_PARTS = 64 };

usp_v8_object usp_v8_follow(const usp_v8_heap *heap, uint64_t word) {
    word &= ~(uint64_t)WEAK_BIT;
    if (!usp_v8_is_pointer(word))
        return (usp_v8_object){0};
    usp_v8_object object = {word - 1, 0};
    uint64_t map = usp_v8_word(heap, object, 0);
    /* The collector leaves an object's new address, without a tag, in place of its map. */
    if (usp_v8_is_pointer(map + 1)) {
        object.address = map;
        map = usp_v8_word(heap, object, 0);
    }
    uint64_t type = 0;
    if (!usp_v8_is_pointer(map) ||
        !usp_memory_read_uint(heap->memory, map - 1 + heap->layout->map_type, 2, &type))
        return (usp_v8_object){0};
    object.type = (uint32_t)type;
    return object;
}

uint64_t usp_v8_read(const usp_v8_heap *heap, usp_v8_object object, uint64_t offset, size_t size) {
    uint64_t value = 0;
    if (object.address)
        usp_memory_read_uint(heap->memory, object.address + offset, size, &value);
    return value;
}

uint32_t usp_v8_length(const usp_v8_heap *heap, usp_v8_object array) {
    uint64_t word = usp_v8_word(heap, array, ARRAY_LENGTH);
    return usp_v8_is_integer(word) && usp_v8_integer(word) > 0 ? (uint32_t)usp_v8_integer(word) : 0;
}

uint64_t usp_v8_element(const usp_v8_heap *heap, usp_v8_object array, uint64_t index) {
    return index < usp_v8_length(heap, array)
               ? usp_v8_word(heap, array, ARRAY_ELEMENTS + index * USP_V8_WORD)
               : 0;
}

usp_bytes usp_v8_copy(const usp_v8_heap *heap, uint64_t address, uint64_t size,
                      usp_buffer *buffer) {
    bool is_copied = size > 0 && size <= LARGEST_COPY &&
                     usp_vector_reserve(heap->allocator, buffer, (size_t)size) &&
                     usp_memory_read(heap->memory, address, buffer->items, (size_t)size);
    return is_copied ? (usp_bytes){buffer->items, (size_t)size} : (usp_bytes){0};
}

usp_bytes usp_v8_copy_bytes(const usp_v8_heap *heap, usp_v8_object array, usp_buffer *buffer) {
    const usp_v8_layout *layout = heap->layout;
    if (array.type != layout->types.byte_array && array.type != layout->types.trusted_byte_array)
        return (usp_bytes){0};
    return usp_v8_copy(heap, array.address + ARRAY_ELEMENTS, usp_v8_length(heap, array), buffer);
}

uint32_t usp_v8_string_length(const usp_v8_heap *heap, usp_v8_object string) {
    return string.type < heap->layout->types.first_nonstring
               ? (uint32_t)usp_v8_read(heap, string, STRING_LENGTH, sizeof(uint32_t))
               : 0;
}

static bool read_flat_string(const usp_v8_heap *heap, usp_v8_object string, uint64_t start,
                             uint32_t from, uint32_t count, uint16_t *units) {
    uint8_t *bytes = (uint8_t *)units;
    size_t unit_size = string.type & HAS_ONE_BYTE_UNITS ? 1 : 2;
    if (!usp_memory_read(heap->memory, start + from * unit_size, bytes, count * unit_size))
        return false;
    /* Widening in place must start at the end. */
    for (size_t i = count; i-- > 0;)
        units[i] = unit_size == 1 ? bytes[i] : usp_load_le16(bytes + 2 * i);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): `parts_left` bounds it */
static bool read_parts(const usp_v8_heap *heap, usp_v8_object string, uint32_t from, uint32_t count,
                       uint16_t *units, unsigned *parts_left) {
    if (count == 0)
        return true;
    if (*parts_left == 0 || (uint64_t)from + count > usp_v8_string_length(heap, string))
        return false;
    --*parts_left;
    unsigned form = string.type & FORM_MASK;
    if (form == FORM_SEQUENTIAL)
        return read_flat_string(heap, string, string.address + SEQUENTIAL_UNITS, from, count,
                                units);
    if (form == FORM_EXTERNAL)
        return !(string.type & LACKS_POINTER_TO_UNITS) &&
               read_flat_string(heap, string, usp_v8_word(heap, string, EXTERNAL_UNITS), from,
                                count, units);
    usp_v8_object inner = usp_v8_field(heap, string, INNER_STRING);
    if (form == FORM_SLICE)
        from += (uint32_t)usp_v8_integer(usp_v8_word(heap, string, SLICE_OFFSET));
    if (form == FORM_SLICE || form == FORM_THIN)
        return read_parts(heap, inner, from, count, units, parts_left);
    uint32_t middle = usp_v8_string_length(heap, inner);
    uint32_t in_first = from < middle ? (uint32_t)usp_min(count, middle - from) : 0;
    return form == FORM_PAIR && read_parts(heap, inner, from, in_first, units, parts_left) &&
           read_parts(heap, usp_v8_field(heap, string, SECOND_HALF), from + in_first - middle,
                      count - in_first, units + in_first, parts_left);
}

bool usp_v8_read_string(const usp_v8_heap *heap, usp_v8_object string, uint32_t from,
                        uint32_t count, uint16_t *units) {
    unsigned parts_left = MAX_STRING_PARTS;
    return read_parts(heap, string, from, count, units, &parts_left);
}
