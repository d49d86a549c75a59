/* Mends a walk with the frames that a dump's writer has recorded. */
#ifndef USP_SNAPSHOT_RECORDED_WALK_H
#define USP_SNAPSHOT_RECORDED_WALK_H

#include "format/minidump/walk.h"

/* If `walk` has had to guess or has ended early, walks again, and takes the doubtful or missing
 * steps from the record. */
void usp_improve_walk_by_record(const usp_minidump_walk *record, usp_walker *walker,
                                usp_walk *walk);

#endif
