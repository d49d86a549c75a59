/* Where a PDB's sections lie, both as the linker placed them and in the finished image. The two
 * differ if a tool rearranged the image. Such a tool may keep no copy of the linker's section
 * headers, and their places are then worked out from the section map, which has only sizes.
 * Specification: OMFSegMap in Microsoft's cvexefmt.h, and "Section Table" in "PE Format". */
#ifndef USP_FORMAT_PDB_SECTIONS_H
#define USP_FORMAT_PDB_SECTIONS_H

#include "format/pdb/msf.h"

enum { USP_PDB_OMAP_ENTRY_SIZE = 8 };

typedef struct usp_pdb_section {
    uint32_t rva, size;
    bool is_executable;
} usp_pdb_section;

typedef struct usp_pdb_sections {
    const usp_pdb_section *items;
    size_t count;
} usp_pdb_sections;

/* All records speak of the linked layout. The two OMAP tables translate between it and the
 * image's, and are empty unless the image was rearranged. */
typedef struct usp_pdb_placement {
    usp_pdb_sections image_sections, linked_sections;
    usp_msf_stream image_to_linked, linked_to_image;
} usp_pdb_placement;

/* Any of these streams may be empty. */
typedef struct usp_pdb_section_streams {
    usp_msf_stream headers, original_headers, map;
} usp_pdb_section_streams;

/* Sets both lists of sections in `placement`, whose OMAP tables must be set. They live in `arena`.
 */
usp_status usp_pdb_read_sections(usp_pdb_placement *placement,
                                 const usp_pdb_section_streams *streams, usp_arena *arena,
                                 usp_error *err);

#endif
