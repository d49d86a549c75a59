/* Compile units, which a PDB calls modules: one stream each, of symbols and then line information.
 * Indexing a unit hops from function to function, and reads the inside of none. */
#ifndef USP_FORMAT_PDB_UNIT_H
#define USP_FORMAT_PDB_UNIT_H

#include "base/vector.h"
#include "format/pdb/layout.h"

typedef struct usp_pdb_unit_header {
    const char *name; /* of the object file */
    uint16_t stream;
    uint32_t symbols_size, old_lines_size, lines_size;
} usp_pdb_unit_header;

/* Takes a header off the PDB's list of units; false after the last. The name is borrowed from
 * `c`. */
bool usp_pdb_take_unit_header(usp_cursor *c, usp_pdb_unit_header *header);

/* Some code, and the part of its unit's stream that describes it. */
typedef struct usp_pdb_piece {
    usp_pdb_address start;
    uint32_t size;
    uint32_t position, length;
    /* Functions only: 0 for the main piece, then the number of each that the optimiser moved
     * away from it. All have the same records. */
    uint32_t number;
} usp_pdb_piece;

typedef USP_VECTOR(usp_pdb_piece) usp_pdb_pieces;

/* Where an inlined function's source starts. */
typedef struct usp_pdb_inlinee {
    uint64_t id;
    uint32_t file, line;
} usp_pdb_inlinee;

typedef struct usp_pdb_unit {
    usp_msf_stream stream;
    usp_msf_stream files, imports, exports;
    bool is_cpp;
    /* Sorted. Functions that the linker folded into one all keep their records, and are in the
     * same order in both lists. */
    usp_pdb_pieces functions, line_tables;
    USP_VECTOR(usp_pdb_inlinee) inlinees;
} usp_pdb_unit;

/* False when memory runs out. Call deinit either way. */
bool usp_pdb_unit_init(usp_pdb_unit *unit, const usp_pdb *pdb, const usp_pdb_unit_header *header,
                       const usp_allocator *allocator);
void usp_pdb_unit_deinit(usp_pdb_unit *unit, const usp_allocator *allocator);

/* The piece that holds the address, or NULL; of folded pieces, the last. Lowers `reach`, as
 * layout.h describes. */
const usp_pdb_piece *usp_pdb_find_piece(const usp_pdb_pieces *pieces, usp_pdb_address address,
                                        uint64_t *reach);

/* The first of the pieces that start where `piece` does. */
const usp_pdb_piece *usp_pdb_first_folded(const usp_pdb_pieces *pieces, const usp_pdb_piece *piece);

typedef struct usp_pdb_function {
    usp_pdb_address start; /* of its main piece */
    uint32_t type;         /* 0 if it is not known */
    uint32_t name_position;
} usp_pdb_function;

usp_pdb_function usp_pdb_function_of(const usp_pdb_unit *unit, const usp_pdb_piece *piece);

/* Where the name of one of the unit's files is in the PDB's strings; past them if there is none. */
static inline uint32_t usp_pdb_file_name(const usp_pdb_unit *unit, uint32_t file) {
    return usp_msf_u32(&unit->files, file, UINT32_MAX);
}

/* Link-time code generation inlines across units. Such a function's id has this bit, and stands
 * for an id that is local to the unit it came from. */
#define USP_PDB_IMPORTED_ID 0x80000000U

/* `unit_name` is a position in the PDB's strings. */
bool usp_pdb_find_import(const usp_pdb_unit *unit, uint32_t imported_id, uint32_t *unit_name,
                         uint32_t *local_id);
/* The id in the PDB's id stream, or 0. */
uint32_t usp_pdb_find_export(const usp_pdb_unit *unit, uint32_t local_id);

#endif
