/* What a PDB offers beyond the view that all binaries share. */
#ifndef USP_MODULE_BINARY_PDB_H
#define USP_MODULE_BINARY_PDB_H

#include "format/pdb/pdb.h"
#include "module/binary.h"

/* `binary` has the role USP_ROLE_PDB. */
const usp_pdb *usp_binary_pdb(const usp_binary *binary);

#endif
