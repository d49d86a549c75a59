#include "samples.h"

#include <unspool/unspool.h>

enum { BATCH = 64 };

static usp_address_space *open_modules(usp_context *context, const bench_input *input) {
    usp_address_space *space = NULL;
    if (usp_address_space_create(context, USP_OS_LINUX, &space, NULL) != USP_OK)
        die("out of memory");
    for (size_t i = 0; i < input->modules.count; i++) {
        const bench_module *file = &input->modules.items[i];
        usp_module *module = NULL;
        if (usp_module_open(context, file->path, USP_CPU_X86_64, &module, NULL) != USP_OK ||
            usp_address_space_add_image(space, module, file->load_address,
                                        file->end - file->load_address, NULL) != USP_OK)
            die("unspool cannot open a module");
        usp_module_release(module);
    }
    return space;
}

static void unwind_in_batches(const bench_input *input, bench_output *output, size_t batch) {
    static usp_frame frames[BATCH][MAX_FRAMES];
    static usp_context *context;
    static usp_walker *walker;
    static usp_address_space *space;
    if (usp_context_create(NULL, &context, NULL) != USP_OK ||
        usp_walker_create(context, NULL, &walker, NULL) != USP_OK)
        die("out of memory");
    space = open_modules(context, input);

    usp_walk walks[BATCH];
    for (size_t first = 0; first < input->samples.count; first += batch) {
        size_t count = (size_t)usp_min(batch, input->samples.count - first);
        for (size_t i = 0; i < count; i++)
            walks[i] = (usp_walk){.size = sizeof walks[i],
                                  .frame_stride = sizeof(usp_frame),
                                  .space = space,
                                  .registers = &input->samples.items[first + i].registers,
                                  .memory = &input->samples.items[first + i].memory,
                                  .frames = frames[i],
                                  .frame_capacity = MAX_FRAMES};
        if (usp_walker_walk_batch(walker, walks, count, NULL) != USP_OK)
            die("unspool refused a walk");
        for (size_t i = 0; i < count; i++) {
            *output->next++ = walks[i].frame_count;
            for (size_t j = 0; j < walks[i].frame_count; j++)
                *output->next++ = frames[i][j].pc;
        }
    }
    output->counters.size = sizeof output->counters;
    usp_walker_get_counters(walker, &output->counters, NULL);
}

void unwind_with_unspool(const bench_input *input, bench_output *output) {
    unwind_in_batches(input, output, BATCH);
}

void unwind_with_unspool_singly(const bench_input *input, bench_output *output) {
    unwind_in_batches(input, output, 1);
}
