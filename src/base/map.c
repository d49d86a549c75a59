/* Open addressing with linear probing, at most three quarters full. */
#include "base/map.h"

#include "base/bytes.h"

enum { FIRST_CAPACITY = 16 };

uint64_t usp_hash_bytes(const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint64_t hash = size;
    for (; size >= 8; size -= 8, bytes += 8)
        hash = usp_hash_u64(hash ^ usp_load_le64(bytes));
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++)
        tail = tail << 8 | bytes[i];
    return usp_hash_u64(hash ^ tail);
}

static size_t home_of(const usp_map *map, uint64_t key) {
    return (size_t)usp_hash_u64(key) & (map->capacity - 1);
}

/* The key's slot, or the free one where it belongs. */
static usp_map_slot *probe(const usp_map *map, uint64_t key) {
    size_t at = home_of(map, key);
    while (map->slots[at].key != key && map->slots[at].key != 0)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static bool grow(usp_map *map) {
    usp_map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY;
    grown.slots = usp_alloc(map->allocator, grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *probe(&grown, map->slots[i].key) = map->slots[i];
    usp_free(map->allocator, map->slots);
    *map = grown;
    return true;
}

usp_map_value *usp_map_find(usp_map *map, uint64_t key) {
    if (key == 0)
        return map->has_zero_key ? &map->zero_value : NULL;
    if (map->capacity == 0)
        return NULL;
    usp_map_slot *slot = probe(map, key);
    return slot->key ? &slot->value : NULL;
}

usp_map_value *usp_map_insert(usp_map *map, uint64_t key) {
    usp_map_value *existing = usp_map_find(map, key);
    if (existing)
        return existing;
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return NULL;
    map->count++;
    if (key == 0) {
        map->has_zero_key = true;
        map->zero_value.number = 0;
        return &map->zero_value;
    }
    usp_map_slot *slot = probe(map, key);
    *slot = (usp_map_slot){.key = key};
    return &slot->value;
}

usp_map_value *usp_map_next(usp_map *map, size_t *position) {
    while (*position < map->capacity) {
        usp_map_slot *slot = &map->slots[(*position)++];
        if (slot->key)
            return &slot->value;
    }
    return (*position)++ == map->capacity ? usp_map_find(map, 0) : NULL;
}

void usp_map_remove(usp_map *map, uint64_t key) {
    if (!usp_map_find(map, key))
        return;
    map->count--;
    if (key == 0) {
        map->has_zero_key = false;
        return;
    }
    /* Move back each later key that a probe would no longer reach across the hole. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        size_t from_home = (at - home_of(map, map->slots[at].key)) & mask;
        if (from_home >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key = 0;
}

void usp_map_deinit(usp_map *map) {
    usp_free(map->allocator, map->slots);
    *map = (usp_map){.allocator = map->allocator};
}
