/* One file's DWARF, indexed a step at a time as look-ups reach into it: first the units' addresses,
 * then one unit's lines and functions, then one function's inlined calls. Thread-safe.
 * In this folder a NULL or false result means that memory ran out, unless it says otherwise; what
 * is damaged or missing comes back empty. Addresses are the file's own. */
#ifndef USP_SYMBOL_DWARF_FILE_H
#define USP_SYMBOL_DWARF_FILE_H

#include "base/allowance.h"
#include "base/map.h"
#include "format/dwarf/ranges.h"
#include "symbol/dwarf/indexes.h"
#include "symbol/dwarf/kept.h"
#include "symbol/problem.h"
#include "symbol/source.h"

/* What all the files of one module share. */
typedef struct usp_dwarf_owner {
    usp_module *module;
    const usp_allocator *allocator;
    /* A glance has only some of a file's units. It gives up where it needs another or meets any
     * problem, and the look-up is then made again in the whole file. */
    bool is_glance;
    atomic_bool has_given_up;
} usp_dwarf_owner;

static inline void usp_dwarf_note_problem(usp_dwarf_owner *owner, const usp_error *err) {
    if (owner->is_glance)
        owner->has_given_up = true;
    else
        usp_note_symbol_problem(owner->module, err);
}

/* Notes a failure as the module's problem. Want of memory is not noted, and returns false. */
static inline bool usp_dwarf_note_failure(usp_dwarf_owner *owner, usp_status status,
                                          const usp_error *err) {
    if (status != USP_OK && status != USP_E_MEMORY)
        usp_dwarf_note_problem(owner, err);
    return status != USP_E_MEMORY;
}

typedef struct usp_dwarf_unit_slot {
    uint64_t offset;
    size_t table_slot; /* the first slot whose unit has the same abbreviations */
    bool may_have_code, is_in_aranges;
    usp_lazy table, open_unit;
} usp_dwarf_unit_slot;

typedef struct usp_dwarf_file {
    usp_dwarf_owner *owner;
    const usp_binary *binary;
    usp_binary *own_binary; /* `binary`, if this file owns it; else NULL */
    usp_dwarf_sections sections;
    uint8_t *own_sections[USP_DEBUG_SECTION_COUNT]; /* those that the binary does not hold */
    uint8_t *expanded_info; /* owned too: a large .debug_info that was decompressed for this file */
    size_t charged_size;    /* against the limit on debug data */
    usp_dwarf_kept kept;
    USP_VECTOR(usp_dwarf_unit_slot) units;
    bool lacks_units;              /* `units` may be incomplete, as in a glance */
    bool has_all_claims;           /* no unit that is left out claims the glance's address */
    usp_range_index listed_ranges; /* .debug_aranges, to units */
    usp_lazy other_ranges;         /* those of the remaining units */
    usp_allowance allowance;       /* spent only on what is published, so races cost none */
    usp_mutex line_tables_lock;
    usp_map line_tables; /* by a hash of their inputs, since units may share one */
    struct usp_dwarf_file *supplement;
    usp_lazy package; /* a file with no units, of which split units take parts */
} usp_dwarf_file;

typedef struct usp_dwarf_open_unit {
    usp_dwarf_unit unit;
    usp_dwarf_file *file;
    const usp_dwarf_abbreviations *table;
    usp_lazy lines; /* borrowed from the file */
    usp_lazy outer_functions, all_functions, scopes, split;
} usp_dwarf_open_unit;

/* A file with no sections yet. */
usp_dwarf_file *usp_dwarf_file_create(usp_dwarf_owner *owner, const usp_binary *binary);
void usp_dwarf_file_destroy(usp_dwarf_file *file);

bool usp_dwarf_file_list_units(usp_dwarf_file *file);
/* Adds only the unit at `offset` to the list, or none if no unit is there. */
bool usp_dwarf_file_list_one_unit(usp_dwarf_file *file, uint64_t offset);

/* False, and noted as the module's problem, once the file's allowance is spent. */
bool usp_dwarf_file_may_read(usp_dwarf_file *file);
void usp_dwarf_file_note_allowance_spent(usp_dwarf_file *file);
void usp_dwarf_file_note_damage(usp_dwarf_file *file, uint64_t offset, const char *why);

usp_dwarf_open_unit *usp_dwarf_file_unit(usp_dwarf_file *file, size_t slot);
/* Finds the unit that an entry is in. `*unit` becomes NULL if there is none. */
bool usp_dwarf_file_unit_around(usp_dwarf_file *file, uint64_t offset, usp_dwarf_open_unit **unit);
/* The abbreviations of the unit in a slot, which are read once for all units that share them. */
const usp_dwarf_abbreviations *usp_dwarf_file_abbreviations(usp_dwarf_file *file, size_t slot,
                                                            const usp_dwarf_unit *unit);

#endif
