/* Walks one thread of a snapshot: from its registers, or along the frames that the input lists. */
#ifndef USP_SNAPSHOT_WALK_H
#define USP_SNAPSHOT_WALK_H

#include "source/snapshot.h"
#include "stack/mixer.h"

/* Does what usp_snapshot_walk does, and leaves in the mixer what the frames are to a language. The
 * walk's stride is that of this library's usp_frame. The runtimes read `process_memory`, or what
 * the snapshot has saved if that is NULL. */
usp_status usp_snapshot_walk_and_mix(const usp_snapshot *snapshot, size_t index,
                                     const usp_memory *process_memory, usp_walker *walker,
                                     usp_walk *walk, usp_mixer *mixer, usp_error *err);

#endif
