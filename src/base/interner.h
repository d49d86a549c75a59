/* Keeps one copy of each distinct run of bytes, numbered from 0 in order of arrival. The copies
 * never move, are aligned to 8 bytes and end in a zero byte. Not thread-safe. */
#ifndef USP_BASE_INTERNER_H
#define USP_BASE_INTERNER_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/map.h"
#include "base/vector.h"

typedef struct usp_interner {
    usp_arena arena;
    usp_map ids; /* by hash */
    USP_VECTOR(usp_bytes) entries;
} usp_interner;

void usp_interner_init(usp_interner *interner, const usp_allocator *allocator);
void usp_interner_deinit(usp_interner *interner);

/* False when memory runs out. */
bool usp_interner_add(usp_interner *interner, const void *data, size_t size, uint32_t *id);

static inline bool usp_interner_add_string(usp_interner *interner, const char *text, uint32_t *id) {
    return usp_interner_add(interner, text, strlen(text), id);
}

static inline const void *usp_interner_get(const usp_interner *interner, uint32_t id) {
    return interner->entries.items[id].data;
}

#endif
