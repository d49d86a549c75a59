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
    bool is_in_module;
} usp_listed_name;

/* Start a list zeroed, with the allocator of `text` and the anchor set. */
typedef struct usp_name_list {
    /* Each boot puts the kernel elsewhere. If there is an anchor name, which is borrowed, all
     * symbols are moved by the distance that puts that symbol at `anchor_address`. */
    const char *anchor_name;
    uint64_t anchor_address;

    usp_arena text;
    USP_VECTOR(usp_listed_name) entries;
    size_t indexed_count;
    bool has_anchor;
    uint64_t distance;
    uint64_t core_start, core_end; /* of the kernel's own code, as listed; 0 until they are met */
} usp_name_list;

/* Takes whole lines, and copies what it needs. Adds nothing where the kernel hides its addresses.
 * This and the next are false when memory runs out. */
bool usp_name_list_add_kallsyms(usp_name_list *list, usp_bytes text);
/* Makes the added names ready to be found. More may be added afterwards if
 * usp_name_list_has_core. */
bool usp_name_list_index(usp_name_list *list);

/* A running kernel lists its own code first, in order. These say whether the lines so far have
 * reached the end of that code, and whether an address is in it. */
bool usp_name_list_has_core(const usp_name_list *list);
bool usp_name_list_is_in_core(const usp_name_list *list, uint64_t address);

/* NULL if no listed function holds the address. */
const char *usp_name_list_find(const usp_name_list *list, uint64_t address);

void usp_name_list_deinit(usp_name_list *list);

#endif
