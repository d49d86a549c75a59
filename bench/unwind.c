/* bench_unwind UNWINDER RECORDING STACKS: one unwinder's first pass over a recording, in this fresh
 * process. Prints the frames found and the CPU seconds taken, then unspool's counters, and writes
 * the stacks to a file. */
#include "unwind/samples.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { LIKELY_FRAMES = 128 };

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bench_unwinder *find_unwinder(const char *name) {
    static const struct {
        const char *name;
        bench_unwinder *run;
    } unwinders[] = {
        {"unspool", unwind_with_unspool},
        {"unspool-singly", unwind_with_unspool_singly},
        {"libunwind", unwind_with_libunwind},
        {"libdw", unwind_with_libdw},
    };
    for (size_t i = 0; i < USP_COUNT_OF(unwinders); i++)
        if (strcmp(name, unwinders[i].name) == 0)
            return unwinders[i].run;
    die("no such unwinder");
}

static void print_counters(const usp_walker_counters *c) {
    printf("walker's cache: %" PRIu64 " hits; misses: %" PRIu64 " with room, %" PRIu64
           " in a full set\n",
           c->hits, c->empty_misses, c->full_misses);
    printf("rules: %" PRIu64 " from common CFI; modules' caches: %" PRIu64 " hits, %" PRIu64
           " misses; %" PRIu64 " general steps, %" PRIu64 " full walks\n",
           c->common_rules, c->module_hits, c->module_misses, c->general_steps, c->full_walks);
}

int main(int argc, char **argv) {
    if (argc != 4)
        die("usage: bench_unwind UNWINDER RECORDING STACKS");
    bench_unwinder *unwinder = find_unwinder(argv[1]);
    char vdso_path[USP_PATH_SIZE];
    usp_format(vdso_path, sizeof vdso_path, "%s.vdso", argv[3]);
    static bench_input input;
    load_samples(argv[2], vdso_path, &input);

    /* Touched now, so that no unwinder pays for the pages of the results. */
    static uint64_t *stacks;
    stacks = usp_resize(NULL, NULL, input.samples.count, (1 + MAX_FRAMES) * sizeof *stacks);
    if (!stacks)
        die("out of memory");
    memset(stacks, 1, input.samples.count * LIKELY_FRAMES * sizeof *stacks);

    bench_output output = {.next = stacks};
    double started = cpu_seconds();
    unwinder(&input, &output);
    double seconds = cpu_seconds() - started;

    size_t words = (size_t)(output.next - stacks);
    FILE *file = fopen(argv[3], "wb");
    if (!file || fwrite(stacks, sizeof *stacks, words, file) != words || fclose(file) != 0)
        die("cannot write the stacks");
    printf("%zu %.6f\n", words - input.samples.count, seconds);
    if (output.counters.size)
        print_counters(&output.counters);
    return 0;
}
