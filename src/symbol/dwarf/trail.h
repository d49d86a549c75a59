/* What a look-up leaves behind for the next one in the same function. This is a fast path: it
 * equals what lookup.c does from scratch. symbol/trail.h is how it is used. */
#ifndef USP_SYMBOL_DWARF_TRAIL_H
#define USP_SYMBOL_DWARF_TRAIL_H

#include "symbol/dwarf/functions.h"

enum {
    USP_DWARF_KNOWN_CALLS = 256,
    USP_DWARF_KNOWN_ORIGINS = 2048,
};

typedef struct usp_dwarf_known_call {
    const usp_dwarf_call *call;
    const char *name;
    usp_dwarf_position position; /* in its caller */
    bool is_sound;
} usp_dwarf_known_call;

/* The abstract entry of a function that is inlined. */
typedef struct usp_dwarf_known_origin {
    const usp_dwarf_open_unit *unit; /* that refers to it */
    uint64_t reference;
    const char *name;
} usp_dwarf_known_origin;

/* Start a trail zeroed. It serves one module, and must not outlive that module. */
typedef struct usp_dwarf_trail {
    /* Set by the look-up that starts the trail. The function is NULL if there is no trail. */
    usp_dwarf_open_unit *unit;
    usp_dwarf_function *function;
    const usp_dwarf_unit_lines *lines;

    /* Of the latest answer. */
    uint64_t address, valid_until;
    uint64_t call_end;
    uint32_t call;
    usp_dwarf_line_trail line;

    /* Direct-mapped, and kept from one function to the next. */
    usp_dwarf_known_call known_calls[USP_DWARF_KNOWN_CALLS];
    usp_dwarf_known_origin known_origins[USP_DWARF_KNOWN_ORIGINS];
} usp_dwarf_trail;

/* Appends the inlined calls at the trail's address, and lowers its `valid_until`. `position` goes
 * from that of the address to that of the outermost call. */
bool usp_dwarf_trail_add_calls(usp_dwarf_trail *trail, usp_symbol_query *query,
                               usp_dwarf_position *position);

/* Turns the query's latest answer into that for a later address of the function, unless
 * `*is_answered` comes back false. The outermost symbol keeps all but its place. */
bool usp_dwarf_trail_follow(usp_dwarf_trail *trail, usp_symbol_query *query, uint64_t address,
                            bool *is_answered);

#endif
