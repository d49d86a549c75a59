/* Walks all threads of a dump again and again, and prints the least CPU time that a frame took, in
 * ns: of whole stacks, and of only their parts that a binary describes.
 * Usage: bench_dump_walks DUMP SYMBOLS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unspool/unspool.h>

enum {
    MAX_THREADS = 4096,
    MAX_FRAMES = 32,
    PASSES = 100,
};

static usp_walk walks[MAX_THREADS];
static usp_frame frames[MAX_THREADS][MAX_FRAMES];

static void check(usp_status status, const usp_error *err) {
    char message[1024];
    if (status == USP_OK)
        return;
    fprintf(stderr, "%s\n", usp_error_format(err, message, sizeof message));
    exit(1);
}

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static size_t prepare_walks(const usp_snapshot *snapshot) {
    size_t count = 0;
    const usp_snapshot_thread *thread = NULL;
    for (; count < MAX_THREADS && (thread = usp_snapshot_thread_at(snapshot, count)); count++)
        walks[count] = (usp_walk){.size = sizeof(usp_walk),
                                  .frame_stride = sizeof(usp_frame),
                                  .space = usp_snapshot_address_space(snapshot),
                                  .registers = thread->registers,
                                  .memory = thread->memory,
                                  .frames = frames[count],
                                  .frame_capacity = MAX_FRAMES};
    return count;
}

static double time_frame(usp_walker *walker, size_t count) {
    double best = 0;
    for (int pass = 0; pass < PASSES; pass++) {
        usp_error err;
        double started = cpu_ns();
        check(usp_walker_walk_batch(walker, walks, count, &err), &err);
        double taken = cpu_ns() - started;
        best = pass == 0 || taken < best ? taken : best;
    }
    size_t frame_count = 0;
    for (size_t i = 0; i < count; i++)
        frame_count += walks[i].frame_count;
    return best / (double)frame_count;
}

/* The frames, from the innermost, whose callers came from tables or analysis; at least one. */
static uint32_t count_described(const usp_walk *walk) {
    uint32_t count = 1;
    while (count + 1 < walk->frame_count && walk->frames[count + 1].method <= USP_METHOD_ANALYSIS)
        count++;
    return count;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    usp_error err;
    usp_context *context = NULL;
    usp_snapshot *snapshot = NULL;
    usp_walker *walker = NULL;
    check(usp_context_create(NULL, &context, &err), &err);
    check(usp_context_add_symbols(context, argv[2], &err), &err);
    check(usp_snapshot_open(context, argv[1], &snapshot, &err), &err);
    check(usp_walker_create(context, NULL, &walker, &err), &err);

    size_t count = prepare_walks(snapshot);
    printf("%.2f ", time_frame(walker, count));
    for (size_t i = 0; i < count; i++)
        walks[i].frame_capacity = count_described(&walks[i]);
    printf("%.2f\n", time_frame(walker, count));

    usp_walker_destroy(walker);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    return 0;
}
