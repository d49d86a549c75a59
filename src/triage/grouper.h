/* Adds findings to an overview. The result does not depend on their order. Not thread-safe. */
#ifndef USP_TRIAGE_GROUPER_H
#define USP_TRIAGE_GROUPER_H

#include "base/buffer.h"
#include "base/interner.h"
#include "triage/finding.h"

/* What a group's example was chosen by. */
typedef struct usp_example_rank {
    unsigned merit;
    uint64_t time;
} usp_example_rank;

typedef struct usp_grouper {
    usp_overview *overview;             /* borrowed */
    usp_interner keys;                  /* each names a group, or a row in one of the lists */
    USP_VECTOR(size_t) indexes;         /* for each key, where that is in its list */
    USP_VECTOR(usp_example_rank) ranks; /* for each group */
    usp_buffer key;                     /* the key that is being looked up */
} usp_grouper;

void usp_grouper_init(usp_grouper *grouper, usp_overview *overview);
void usp_grouper_deinit(usp_grouper *grouper);

/* False when memory runs out. */
bool usp_grouper_add(usp_grouper *grouper, const usp_finding *finding);

#endif
