#include "runtime/v8/lines.h"

#include "base/sorted.h"

enum {
    SCRIPT_LINE_OFFSET = 24,
    UNITS_AT_A_TIME = 4096,
    LONGEST_SCRIPT = 1 << 28,
    LARGEST_CACHE = 64 << 20,
};

typedef struct script_lines {
    USP_VECTOR(uint64_t) starts; /* of the lines after the first */
    uint32_t counted;            /* how much of the text has been read */
    bool ends_in_return;         /* the last unit that was read is a carriage return */
} script_lines;

void usp_v8_lines_clear(usp_v8_lines *lines) {
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&lines->by_key, &position));) {
        script_lines *script = value->pointer;
        if (script)
            usp_vector_deinit(lines->by_key.allocator, &script->starts);
        usp_free(lines->by_key.allocator, script);
    }
    usp_map_deinit(&lines->by_key);
    lines->size = 0;
}

/* NULL when memory runs out. */
static script_lines *find_script(usp_v8_lines *lines, uint64_t key) {
    if (lines->size > LARGEST_CACHE)
        usp_v8_lines_clear(lines);
    usp_map_value *value = usp_map_insert(&lines->by_key, key);
    if (value && !value->pointer) {
        value->pointer = usp_alloc(lines->by_key.allocator, 1, sizeof(script_lines));
        lines->size += sizeof(usp_map_slot) + sizeof(script_lines);
    }
    return value ? value->pointer : NULL;
}

static bool ends_line(uint16_t unit) {
    enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
    return unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR;
}

static bool count_more(usp_v8_lines *lines, const usp_v8_heap *heap, usp_v8_object source,
                       script_lines *script) {
    uint16_t units[UNITS_AT_A_TIME];
    uint32_t length = (uint32_t)usp_min(usp_v8_string_length(heap, source), LONGEST_SCRIPT);
    if (script->counted >= length || lines->size > LARGEST_CACHE)
        return false;
    uint32_t count = (uint32_t)usp_min(length - script->counted, UNITS_AT_A_TIME);
    if (!usp_v8_read_string(heap, source, script->counted, count, units))
        return false;
    for (uint32_t i = 0; i < count; i++, script->counted++) {
        if (units[i] == '\n' && script->ends_in_return) {
            script->starts.items[script->starts.count - 1]++;
        } else if (ends_line(units[i])) {
            if (!usp_vector_push(heap->allocator, &script->starts, script->counted + 1))
                return false;
            lines->size += sizeof *script->starts.items;
        }
        script->ends_in_return = units[i] == '\r';
    }
    return true;
}

uint32_t usp_v8_line_at(usp_v8_lines *lines, const usp_v8_heap *heap, usp_v8_object script,
                        uint64_t key, uint32_t position) {
    script_lines *known = find_script(lines, key);
    if (!known)
        return 0;
    while (known->counted < position)
        if (!count_more(lines, heap, usp_v8_field(heap, script, heap->layout->script_source),
                        known))
            return 0;
    /* A script may be a part of a larger file. */
    int64_t first_line = 1 + (int64_t)usp_v8_integer(usp_v8_word(heap, script, SCRIPT_LINE_OFFSET));
    int64_t line = first_line + (int64_t)usp_vector_count_up_to(&known->starts, position);
    return line > 0 ? (uint32_t)line : 0;
}
