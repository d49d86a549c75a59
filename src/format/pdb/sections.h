/* Where a PDB's sections lie, both as the linker placed them and in the finished image. The two
 * differ if a tool rearranged the image. Such a tool may keep no copy of the linker's section
 * headers, and their places are then worked out from the section map, which has only sizes.
 * Specification: OMFSegMap in Microsoft's cvexefmt.h, and "Section Table" in "PE Format". */
#ifndef USP_FORMAT_PDB_SECTIONS_H
#define USP_FORMAT_PDB_SECTIONS_H

#include "format/pdb/pdb.h"

/* Any of these streams may be empty. */
typedef struct usp_pdb_section_streams {
    usp_msf_stream headers, original_headers, map;
} usp_pdb_section_streams;

/* Sets both lists of sections in `pdb`, whose OMAP tables must be set. They live in `arena`. */
usp_status usp_pdb_read_sections(usp_pdb *pdb, const usp_pdb_section_streams *streams,
                                 usp_arena *arena, usp_error *err);

#endif
