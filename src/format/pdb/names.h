/* Function names from the id stream, and parameter lists from the type stream. Types are spelled
 * as the demangler spells MSVC's, so that a function reads the same with or without a symbol. */
#ifndef USP_FORMAT_PDB_NAMES_H
#define USP_FORMAT_PDB_NAMES_H

#include "format/pdb/types.h"

typedef struct usp_pdb_namer {
    const usp_pdb_types *types, *ids;
    usp_arena *arena; /* holds the results, unless they are borrowed from the file */
} usp_pdb_namer;

/* Each is false when memory runs out. */

/* The qualified name, or NULL, and the type of the function that has an id. */
bool usp_pdb_name_of_id(const usp_pdb_namer *namer, uint32_t id, const char **name, uint32_t *type);
/* Appends the parameter list of `type` to `*name`, unless a part of the list cannot be spelled. */
bool usp_pdb_add_parameters(const usp_pdb_namer *namer, uint32_t type, const char **name);

#endif
