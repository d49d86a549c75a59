/* A client of the public interface. It prints each call of a language in a process or a core as
 * "THREAD|LANGUAGE|FUNCTION|FILE|LINE|PC", where the pc is that of the frame that runs the call. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unspool/unspool.h>

typedef struct thread_walk {
    uint64_t id;
    usp_walk walk;
} thread_walk;

static void print_call(void *context, const usp_language_call *call) {
    const thread_walk *thread = context;
    if (call->flags & USP_LANGUAGE_CALL_MISSING)
        return;
    const usp_walk *walk = &thread->walk;
    printf("%" PRIu64 "|%s|%s|%s|%" PRIu32 "|%" PRIx64 "\n", thread->id, call->language,
           call->function, call->file, call->line,
           call->frame_index < walk->frame_count ? walk->frames[call->frame_index].pc : 0);
}

int main(int argc, char **argv) {
    static usp_frame frames[4096];
    usp_context *context = NULL;
    usp_snapshot *snapshot = NULL;
    usp_walker *walker = NULL;
    if (argc != 2 || usp_context_create(NULL, &context, NULL) != USP_OK ||
        usp_walker_create(context, NULL, &walker, NULL) != USP_OK)
        return 2;
    uint32_t pid = (uint32_t)atoi(argv[1]);
    if ((pid ? usp_snapshot_capture(context, pid, &snapshot, NULL)
             : usp_snapshot_open(context, argv[1], &snapshot, NULL)) != USP_OK)
        return 1;
    const usp_snapshot_thread *saved = NULL;
    for (size_t i = 0; (saved = usp_snapshot_thread_at(snapshot, i)); i++) {
        thread_walk thread = {saved->id,
                              {.size = sizeof thread.walk,
                               .frame_stride = sizeof frames[0],
                               .frames = frames,
                               .frame_capacity = sizeof frames / sizeof frames[0]}};
        if (usp_snapshot_walk_mixed(snapshot, i, walker, &thread.walk, print_call, &thread, NULL) !=
            USP_OK)
            return 1;
    }
    usp_snapshot_destroy(snapshot);
    usp_walker_destroy(walker);
    usp_context_destroy(context);
    return 0;
}
