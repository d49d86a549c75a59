#include "runtime/v8/places.h"

void usp_v8_places_deinit(usp_v8_places *places) {
    usp_vector_deinit(places->record_indexes.allocator, &places->records);
    usp_map_deinit(&places->record_indexes);
}

usp_v8_place usp_v8_locate(const usp_v8_places *places, const usp_address_space *space,
                           const usp_memory *memory, uint64_t address) {
    const usp_v8_builtins *builtins = places->builtins;
    uint64_t offset = 0;
    const usp_module *module = usp_address_space_find(space, address, &offset);
    if (module == places->module && usp_v8_builtins_hold(builtins, offset))
        return (usp_v8_place){USP_V8_IN_BUILTIN, offset};
    if (module)
        return (usp_v8_place){USP_V8_IN_NATIVE_CODE, 0};
    for (size_t i = 0; i < usp_min(places->copy_count, USP_V8_MAX_COPIES); i++) {
        uint64_t bias = places->copy_biases[i];
        if (usp_v8_builtins_hold(builtins, address - bias) &&
            !usp_v8_copy_is_gone(builtins, memory, address, bias))
            return (usp_v8_place){USP_V8_IN_COPIED_BUILTIN, address - bias};
    }
    return (usp_v8_place){USP_V8_IN_NO_MODULE, 0};
}

bool usp_v8_discover_copy(usp_v8_places *places, const usp_memory *memory, uint64_t address) {
    uint64_t bias = 0;
    if (!usp_v8_find_copy_of_builtins(places->builtins, memory, address, &bias))
        return false;
    places->copy_biases[places->copy_count++ % USP_V8_MAX_COPIES] = bias;
    return true;
}

/* The size of the builtins bounds the cache. A record that there is no memory to keep is worked out
 * again the next time. */
usp_v8_frame_record usp_v8_record_of_builtin(usp_v8_places *places, uint64_t offset) {
    usp_map_value *index = usp_map_find(&places->record_indexes, offset);
    if (index)
        return places->records.items[index->number];
    usp_memory code = usp_v8_builtins_memory(places->builtins);
    usp_v8_frame_record record = usp_v8_find_record_in_builtin(&code, offset);
    if (usp_vector_push(places->record_indexes.allocator, &places->records, record))
        index = usp_map_insert(&places->record_indexes, offset);
    if (index)
        index->number = places->records.count - 1;
    return record;
}
