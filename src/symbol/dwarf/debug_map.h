/* A Mach-O program's debug map: Apple's linker leaves DWARF in the object files, and lists them and
 * their functions in the symbol table. An address is carried into its object through the symbol of
 * its function. Specification: Apple's <mach-o/stab.h>. */
#ifndef USP_SYMBOL_DWARF_DEBUG_MAP_H
#define USP_SYMBOL_DWARF_DEBUG_MAP_H

#include "symbol/dwarf/file.h"

typedef struct usp_debug_map_function {
    const char *name;
    size_t object;
} usp_debug_map_function;

typedef struct usp_debug_map_object {
    const char *path;  /* a file, or "archive(member)" */
    uint64_t modified; /* in seconds; 0 if not recorded */
    usp_lazy contents;
} usp_debug_map_object;

typedef struct usp_debug_map {
    usp_dwarf_owner *owner;
    const usp_binary *program;
    usp_range_index ranges; /* to functions */
    USP_VECTOR(usp_debug_map_function) functions;
    USP_VECTOR(usp_debug_map_object) objects;
} usp_debug_map;

/* Fills a zeroed map. It stays empty for a program of another format. */
bool usp_debug_map_init(usp_debug_map *map, usp_dwarf_owner *owner, const usp_binary *program);
void usp_debug_map_deinit(usp_debug_map *map, const usp_allocator *allocator);

/* As usp_dwarf_file_lookup. */
bool usp_debug_map_lookup(usp_debug_map *map, usp_symbol_query *query, uint64_t address,
                          uint64_t *valid_until);

#endif
