/* The two streams of numbered records: types (TPI), and ids (IPI), which name inlined functions.
 * Records have no fixed size, so their positions are learnt as they are asked for, starting from
 * the nearest of the landmarks that the linker left. Thread-safe. */
#ifndef USP_FORMAT_PDB_TYPES_H
#define USP_FORMAT_PDB_TYPES_H

#include "base/lazy.h"
#include "format/pdb/pdb.h"

typedef struct usp_pdb_types {
    const usp_allocator *allocator;
    usp_msf_stream records, landmarks;
    uint32_t first, count;
    atomic_uint early_requests; /* those before there were `positions` */
    usp_lazy positions;         /* of each record, plus 1; 0 until it is known */
} usp_pdb_types;

/* An absent stream has no records. */
void usp_pdb_types_init(usp_pdb_types *types, const usp_pdb *pdb, uint32_t stream_number,
                        const usp_allocator *allocator);
void usp_pdb_types_deinit(usp_pdb_types *types);

/* A record from its kind onwards; empty if there is none. */
usp_msf_stream usp_pdb_type_record(const usp_pdb_types *types, uint32_t number);

#endif
