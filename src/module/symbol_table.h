/* A module's functions as its symbol tables give them, sorted by offset. It serves both for names
 * and for function bounds. An address that lies beyond a symbol's end never gets its name. */
#ifndef USP_MODULE_SYMBOL_TABLE_H
#define USP_MODULE_SYMBOL_TABLE_H

#include "base/arena.h"
#include "base/vector.h"
#include "machine/arm_mode.h"

#include <unspool/module.h>

/* Among symbols at one address, the highest rank names it. */
typedef enum usp_symbol_rank {
    USP_RANK_LABEL, /* may lie within a function */
    USP_RANK_LOCAL,
    USP_RANK_GLOBAL,
} usp_symbol_rank;

typedef struct usp_function_symbol {
    uint64_t start;   /* an offset into the module */
    const char *name; /* as the linker has it; NULL where only the bounds are known */
    uint32_t size;
    uint8_t rank;
    bool size_is_limit : 1; /* it has no size of its own, so the next symbol also ends it */
    bool is_thumb : 1;
    bool is_only_in_debug_file : 1;
    bool stands_apart : 1; /* no earlier symbol reaches its start, so a search can stop here */
} usp_function_symbol;

/* One of ARM's mapping symbols, which holds up to the next. The mode of data is unknown. */
typedef struct usp_mode_change {
    uint64_t start;
    usp_arm_mode mode;
} usp_mode_change;

/* The offsets that an excerpt of a table is about. It takes every symbol that overlaps them. */
typedef struct usp_symbol_window {
    uint64_t start, size; /* a size of 0 stands for all offsets */
} usp_symbol_window;

static inline bool usp_symbol_window_overlaps(usp_symbol_window window, uint64_t start,
                                              uint64_t size) {
    return window.size == 0 || start - window.start < window.size || window.start - start < size;
}

typedef struct usp_symbol_table {
    usp_symbol_window window;
    usp_arena names; /* for the names that cannot be borrowed from a file */
    USP_VECTOR(usp_function_symbol) symbols;
    USP_VECTOR(usp_mode_change) mode_changes;
} usp_symbol_table;

/* For a format's add_symbols. Each is false when memory runs out. */
bool usp_symbol_table_reserve(usp_symbol_table *table, size_t more);

static inline bool usp_symbol_table_add(usp_symbol_table *table, usp_function_symbol symbol) {
    uint64_t size = symbol.size_is_limit ? 0 : symbol.size;
    return !usp_symbol_window_overlaps(table->window, symbol.start, size) ||
           usp_vector_push(table->names.allocator, &table->symbols, symbol);
}

/* Comes after the last symbol is added. False when memory runs out. */
bool usp_symbol_table_finish(usp_symbol_table *table);
void usp_symbol_table_deinit(usp_symbol_table *table);

/* The function that holds `offset`, with its size settled. */
bool usp_symbol_table_find(const usp_symbol_table *table, uint64_t offset,
                           usp_function_symbol *found);

/* The same, but of aliases it takes the one that the binary lists last. */
bool usp_symbol_table_find_as_linked(const usp_symbol_table *table, uint64_t offset,
                                     usp_function_symbol *found);

#endif
