/* The names of the kernel's functions, by absolute address, from its kallsyms list. What cannot be
 * read in the list is passed over. Not thread-safe. */
#ifndef USP_SYMBOL_NAME_LIST_H
#define USP_SYMBOL_NAME_LIST_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/vector.h"

typedef struct usp_listed_name {
    uint64_t start;
    const char *name;
    uint32_t size;
} usp_listed_name;

/* Start one as `(usp_name_list){.text.allocator = allocator}`. */
typedef struct usp_name_list {
    usp_arena text;
    USP_VECTOR(usp_listed_name) entries;
} usp_name_list;

/* Copies what it needs, and is false when memory runs out. Adds nothing where the kernel hides its
 * addresses. If `anchor_name` is given, moves all by the same distance, so that it lies at
 * `anchor_address`: each boot puts the kernel elsewhere. */
bool usp_name_list_add_kallsyms(usp_name_list *list, usp_bytes text, const char *anchor_name,
                                uint64_t anchor_address);

/* NULL if it has none. */
const char *usp_name_list_find(const usp_name_list *list, uint64_t address);

void usp_name_list_deinit(usp_name_list *list);

#endif
