/* Turns positions in a script's text into lines. V8 lists a script's lines only when it needs them
 * itself, so they are counted here from the text, as far as is asked for. Not thread-safe. Start a
 * usp_v8_lines with the allocator of `by_key` set. */
#ifndef USP_RUNTIME_V8_LINES_H
#define USP_RUNTIME_V8_LINES_H

#include "base/map.h"
#include "runtime/v8/heap.h"

typedef struct usp_v8_lines {
    usp_map by_key; /* what is known of each script */
    size_t size;    /* of all that `by_key` holds, in bytes */
} usp_v8_lines;

void usp_v8_lines_clear(usp_v8_lines *lines);

/* `key` stands for the script, wherever it moves. 0 if the text cannot be read that far. */
uint32_t usp_v8_line_at(usp_v8_lines *lines, const usp_v8_heap *heap, usp_v8_object script,
                        uint64_t key, uint32_t position);

#endif
