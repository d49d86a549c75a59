/* A map of hints holds findings that can be made again, so it may forget them at any time. */
#ifndef USP_RUNTIME_V8_HINTS_H
#define USP_RUNTIME_V8_HINTS_H

#include "base/map.h"

enum { USP_V8_MAX_HINTS = 1 << 16 };

/* A full map is emptied first. The hint is dropped if memory runs out. */
static inline void usp_v8_keep_hint(usp_map *hints, uint64_t key, uint64_t number) {
    if (hints->count == USP_V8_MAX_HINTS)
        usp_map_deinit(hints);
    usp_map_value *value = usp_map_insert(hints, key);
    if (value)
        value->number = number;
}

#endif
