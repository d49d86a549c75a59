/* What every unwind format offers: the entry for one instruction, translated to a rule.
 * All addresses here are offsets into the module. Formats never read the stack. */
#ifndef USP_UNWIND_TABLE_H
#define USP_UNWIND_TABLE_H

#include "format/dwarf/cfi.h"
#include "module/rule_query.h"

/* Where an entry's rule is known to hold. Elsewhere the instructions decide. */
typedef enum usp_coverage {
    USP_COVERS_INSTRUCTION,       /* at the instruction that was asked about */
    USP_COVERS_ALL_BUT_EPILOGUES, /* at that instruction, unless it is part of an epilogue */
    USP_COVERS_BODY,              /* between prologue and epilogue, and so at any return address */
    USP_COVERS_NOTHING,           /* there is no rule, though there may be bounds */
} usp_coverage;

typedef struct usp_table_entry {
    usp_coverage coverage;
    /* The code that the entry describes; both 0 if unknown. It is a function, or a part of one,
     * unless `may_span_functions`. */
    uint64_t start, end;
    uint64_t row_end;        /* the entry says the same from the address up to here; 0 if unknown */
    bool may_span_functions; /* its end is only where the next entry starts */
    bool cannot_unwind;      /* with USP_COVERS_NOTHING: the table says so itself */
    bool needs_only_bounds;  /* set by the caller: the table may leave the rule unread */
    usp_rule rule;
} usp_table_entry;

/* USP_E_MISSING if the module has no such table, or the table no entry for the address. On entry,
 * all of `entry` but its rule and `needs_only_bounds` is zero. Thread-safe. */
typedef usp_status usp_table_find_fn(const usp_rule_query *query, usp_table_entry *entry,
                                     usp_error *err);

usp_table_find_fn usp_windows_x64_find, usp_windows_arm64_find, usp_compact_unwind_find,
    usp_dwarf_cfi_find, usp_ehabi_find, usp_pdb_frames_find, usp_breakpad_rules_find;

/* Asks each table in turn, and sets `source` to the name of the table that answered. If none does,
 * the error is that of the first damaged table, or else USP_E_MISSING. */
usp_status usp_find_table_entry(const usp_rule_query *query, usp_table_entry *entry,
                                const char **source, usp_error *err);

/* The bounds of the function, or of the part of one, that the tables put at the address. */
bool usp_find_function_bounds(const usp_rule_query *query, uint64_t *start, uint64_t *end);

/* For compact unwind, which names an FDE by its offset in the binary's .eh_frame. */
usp_status usp_dwarf_cfi_find_at(const usp_rule_query *query, uint64_t fde_offset,
                                 usp_table_entry *entry, usp_error *err);

/* The binary's .eh_frame and its search table; either may be empty. False when memory runs out. */
bool usp_dwarf_cfi_eh_frame(usp_module *module, usp_cfi_section *section, usp_cfi_header *header);

/* The next offset after `offset` at which another FDE may be found, or UINT64_MAX. */
uint64_t usp_dwarf_cfi_next_start(usp_module *module, uint64_t offset);

/* Where an exception lands that passes through the call at `offset`; USP_NO_OFFSET if nowhere. */
uint64_t usp_dwarf_cfi_landing_pad(usp_module *module, uint64_t offset);

#endif
