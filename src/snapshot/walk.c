/* Walks one thread of a snapshot: from its registers, or along the frames that the input lists. */
#include "source/snapshot.h"
#include "stack/jit_walk.h"
#include "unwind/walker.h"

static void copy_listed_frames(const usp_saved_thread *thread, usp_walk *walk) {
    walk->frame_count = (uint32_t)usp_min(thread->listed_count, walk->frame_capacity);
    walk->end = walk->frame_count < thread->listed_count ? USP_END_DEPTH_LIMIT : thread->listed_end;
    for (size_t i = 0; i < walk->frame_count; i++)
        usp_walk_store_frame(walk, i,
                             (usp_frame){.pc = thread->listed_pcs[i], .flags = USP_FRAME_EXACT});
}

usp_status usp_snapshot_walk(const usp_snapshot *snapshot, size_t index, usp_walker *walker,
                             usp_walk *walk, usp_error *err) {
    USP_TRY(usp_walk_check_shape(walk, walk->size, err));
    if (index >= snapshot->threads.count)
        return usp_fail(err, USP_E_ARG, "the snapshot has no thread at that index");
    const usp_saved_thread *thread = &snapshot->threads.items[index];
    walk->space = snapshot->space;
    walk->registers = thread->view.registers;
    walk->memory = thread->view.memory;
    if (!thread->absence) {
        USP_TRY(usp_walker_walk(walker, walk, err));
        usp_jit_improve_walk(snapshot->jit, snapshot->jit_time, walker, walk);
        return USP_OK;
    }
    if (thread->listed_count == 0)
        return usp_fail(err, USP_E_MISSING, thread->absence);
    copy_listed_frames(thread, walk);
    return USP_OK;
}
