/* Tells whose code an address is in. One process may have the builtins at many addresses, since V8
 * maps or copies them beside the generated code of each worker. Not thread-safe. Start a
 * usp_v8_places with `module`, `builtins` and the allocator of `record_indexes` set. */
#ifndef USP_RUNTIME_V8_PLACES_H
#define USP_RUNTIME_V8_PLACES_H

#include "base/map.h"
#include "module/address_space.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/frame_record.h"

enum { USP_V8_MAX_COPIES = 64 };

typedef struct usp_v8_places {
    const usp_module *module;
    const usp_v8_builtins *builtins;
    uint64_t copy_biases[USP_V8_MAX_COPIES]; /* the latest ones, as a ring */
    size_t copy_count;
    usp_map record_indexes; /* by offset into the module */
    USP_VECTOR(usp_v8_frame_record) records;
} usp_v8_places;

typedef enum usp_v8_place_kind {
    USP_V8_IN_NATIVE_CODE,
    USP_V8_IN_BUILTIN,
    USP_V8_IN_COPIED_BUILTIN,
    USP_V8_IN_NO_MODULE,
} usp_v8_place_kind;

typedef struct usp_v8_place {
    usp_v8_place_kind kind;
    uint64_t offset; /* of a builtin, into the module */
} usp_v8_place;

void usp_v8_places_deinit(usp_v8_places *places);

usp_v8_place usp_v8_locate(const usp_v8_places *places, const usp_address_space *space,
                           const usp_memory *memory, uint64_t address);

/* Whether `address` is in a copy of the builtins, which usp_v8_locate then knows. */
bool usp_v8_discover_copy(usp_v8_places *places, const usp_memory *memory, uint64_t address);

/* usp_v8_find_record_in_builtin, with a cache. */
usp_v8_frame_record usp_v8_record_of_builtin(usp_v8_places *places, uint64_t offset);

#endif
