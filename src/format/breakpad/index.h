/* Where the records of a Breakpad symbol file are. One pass notes the place of each record that
 * can be looked up; lines, inlined calls and later stack rules, which are most of a file, are left
 * for whoever needs that function. A malformed record is passed over. */
#ifndef USP_FORMAT_BREAKPAD_INDEX_H
#define USP_FORMAT_BREAKPAD_INDEX_H

#include "base/vector.h"
#include "format/breakpad/records.h"

typedef struct usp_sym_place {
    uint64_t key;    /* an address, or the number of a file or origin */
    uint64_t end;    /* of the record's range of addresses, if it has one */
    size_t position; /* of its fields in the text */
} usp_sym_place;

typedef USP_VECTOR(usp_sym_place) usp_sym_places;

/* Each list is sorted. Of records with one key, the file's first is kept. */
typedef struct usp_sym_index {
    usp_bytes text; /* borrowed */
    usp_sym_places files, origins, publics;
    usp_sym_places functions, cfi; /* within each, none overlap */
    usp_sym_places programs, fpo;  /* STACK WIN with and without a program; these nest */
} usp_sym_index;

/* False when memory runs out. Call deinit either way. */
bool usp_sym_index_init(usp_sym_index *index, usp_bytes text, const usp_allocator *allocator);
void usp_sym_index_deinit(usp_sym_index *index, const usp_allocator *allocator);

/* A record's fields. `rest`, which may be NULL, receives all the lines after it. */
usp_bytes usp_sym_fields(const usp_sym_index *index, const usp_sym_place *place, usp_bytes *rest);

/* What follows the number of a FILE or INLINE_ORIGIN record; empty if there is no such record. */
usp_bytes usp_sym_find_numbered(const usp_sym_index *index, const usp_sym_places *places,
                                uint32_t number);

typedef struct usp_sym_match {
    const usp_sym_place *place; /* NULL if nothing holds the address */
    usp_sym_kind kind;
    usp_sym_function function;
    uint64_t valid_until; /* the next address with another match */
} usp_sym_match;

/* The FUNC that holds an address, or else the PUBLIC before it, unless a FUNC lies between. */
usp_sym_match usp_sym_find_function(const usp_sym_index *index, uint64_t address);

#endif
