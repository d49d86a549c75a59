/* Prints the functions on each thread's stack in a minidump or a core: print_stacks FILE */
#include <inttypes.h>
#include <stdio.h>
#include <unspool/unspool.h>

enum { MAX_FRAMES = 256 };

/* The last result is the function that holds any inlined ones. */
static const char *function_at(usp_symbolizer *symbolizer, const usp_address_space *space,
                               const usp_frame *frame) {
    uint64_t offset = 0;
    size_t count = 0;
    usp_module *module = usp_address_space_find(space, usp_frame_lookup_address(frame), &offset);
    if (module)
        usp_symbolizer_lookup(symbolizer, module, offset, &count, NULL);
    const char *function = count ? usp_symbolizer_result(symbolizer, count - 1)->function : NULL;
    return function ? function : "?";
}

static void print_threads(const usp_snapshot *snapshot, usp_walker *walker,
                          usp_symbolizer *symbolizer) {
    const usp_snapshot_thread *thread = NULL;
    for (size_t index = 0; (thread = usp_snapshot_thread_at(snapshot, index)); index++) {
        printf("thread %" PRIu64 "\n", thread->id);
        usp_frame frames[MAX_FRAMES];
        usp_walk walk = {.size = sizeof walk,
                         .frame_stride = sizeof(usp_frame),
                         .space = usp_snapshot_address_space(snapshot),
                         .registers = thread->registers,
                         .memory = thread->memory,
                         .frames = frames,
                         .frame_capacity = MAX_FRAMES};
        if (!thread->registers || usp_walker_walk(walker, &walk, NULL) != USP_OK)
            continue;
        for (size_t i = 0; i < walk.frame_count; i++)
            printf("  %s\n", function_at(symbolizer, walk.space, &frames[i]));
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("Usage: print_stacks FILE\n", stderr);
        return 2;
    }
    usp_error err;
    usp_context *context = NULL;
    usp_snapshot *snapshot = NULL;
    usp_walker *walker = NULL;
    usp_symbolizer *symbolizer = NULL;
    bool is_ready = usp_context_create(NULL, &context, &err) == USP_OK &&
                    usp_snapshot_open(context, argv[1], &snapshot, &err) == USP_OK &&
                    usp_walker_create(context, NULL, &walker, &err) == USP_OK &&
                    usp_symbolizer_create(context, NULL, &symbolizer, &err) == USP_OK;
    if (is_ready) {
        const usp_crash *crash = usp_snapshot_crash(snapshot);
        if (crash && crash->reason)
            puts(crash->reason);
        print_threads(snapshot, walker, symbolizer);
    } else {
        char message[1024];
        fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));
    }
    usp_symbolizer_destroy(symbolizer);
    usp_walker_destroy(walker);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    return is_ready ? 0 : 1;
}
