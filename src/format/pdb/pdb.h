/* A program database: its identity, and where its parts are. Opening reads headers only, and all
 * parts but the identity are optional. Specifications: LLVM's "The PDB File Format", and cvinfo.h
 * of Microsoft's microsoft-pdb. */
#ifndef USP_FORMAT_PDB_PDB_H
#define USP_FORMAT_PDB_PDB_H

#include "format/pdb/msf.h"
#include "format/pdb/sections.h"

#include <unspool/machine.h>

enum {
    USP_PDB_TYPE_STREAM = 2,
    USP_PDB_ID_STREAM = 4,
};

typedef struct usp_pdb {
    usp_msf msf;
    uint8_t guid[16];
    uint32_t age; /* the one that the image records */
    usp_cpu cpu;
    bool is_fastlink; /* private symbols were left in the object files */

    usp_msf_stream strings; /* file names and frame programs, by offset */
    usp_msf_stream units;
    usp_msf_stream contributions; /* sorted by address */
    uint32_t contribution_size;
    usp_msf_stream global_symbols;
    usp_msf_stream public_order; /* offsets into `global_symbols`, sorted by address */
    usp_msf_stream fpo, frame_data;

    usp_pdb_placement placement;
} usp_pdb;

/* Also true for the kinds of PDB that usp_pdb_init refuses by name. */
bool usp_pdb_recognise(usp_bytes file);
/* What it allocates lives in `arena`. */
usp_status usp_pdb_init(usp_pdb *pdb, usp_bytes file, usp_arena *arena, usp_error *err);

#endif
