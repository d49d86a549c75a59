/* Prints every thread's stack in a minidump, a core, a WebAssembly trap or a running process.
 *
 *     cc dump_walker.c -o dump_walker $(pkg-config --cflags --libs unspool)
 *     ./dump_walker (FILE | PID) [SYMBOL_PLACE]... */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <unspool/unspool.h>

enum { MAX_FRAMES = 1024 };

static void show_problem(void *listener, const usp_error *problem) {
    (void)listener;
    char message[1024];
    fprintf(stderr, "%s\n", usp_error_format(problem, message, sizeof message));
}

static void print_frame(usp_symbolizer *symbolizer, const usp_address_space *space,
                        const usp_frame *frame) {
    uint64_t offset = 0;
    size_t count = 0;
    usp_module *module = usp_address_space_find(space, usp_frame_lookup_address(frame), &offset);
    if (module)
        usp_symbolizer_lookup(symbolizer, module, offset, &count, NULL);
    if (count == 0)
        printf("  %s+0x%" PRIx64 "\n", module ? usp_module_path(module) : "?", offset);
    for (size_t i = 0; i < count; i++) {
        const usp_symbol *symbol = usp_symbolizer_result(symbolizer, i);
        printf("  %s, line %" PRIu32 "\n", symbol->function ? symbol->function : "?", symbol->line);
    }
}

static void print_threads(const usp_snapshot *snapshot, usp_walker *walker,
                          usp_symbolizer *symbolizer) {
    static usp_frame frames[MAX_FRAMES];
    const usp_snapshot_thread *thread = NULL;
    const usp_crash *crash = usp_snapshot_crash(snapshot);
    for (size_t index = 0; (thread = usp_snapshot_thread_at(snapshot, index)); index++) {
        printf("thread %" PRIu64 "\n", thread->id);
        if (crash && crash->thread == thread && crash->reason)
            printf("crashed: %s\n", crash->reason);
        usp_error err;
        usp_walk walk = {.size = sizeof walk,
                         .frame_stride = sizeof frames[0],
                         .frames = frames,
                         .frame_capacity = MAX_FRAMES};
        if (usp_snapshot_walk(snapshot, index, walker, &walk, &err) != USP_OK) {
            show_problem(NULL, &err);
            continue;
        }
        for (size_t i = 0; i < walk.frame_count; i++)
            print_frame(symbolizer, usp_snapshot_address_space(snapshot), &frames[i]);
        puts(usp_end_name(walk.end));
    }
}

static usp_status open_input(usp_context *context, char **words, usp_snapshot **snapshot,
                             usp_error *err) {
    usp_status status = usp_context_add_symbols_from_environment(context, err);
    for (char **place = words + 1; *place && status == USP_OK; place++)
        status = usp_context_add_symbols(context, *place, err);
    if (status != USP_OK)
        return status;
    char *rest = NULL;
    uint32_t pid = (uint32_t)strtoul(words[0], &rest, 10);
    return *rest ? usp_snapshot_open(context, words[0], snapshot, err)
                 : usp_snapshot_capture(context, pid, snapshot, err);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "Usage: dump_walker (FILE | PID) [SYMBOL_PLACE]...\nWith unspool %s\n",
                usp_version());
        return 2;
    }
    usp_context_options options = {.size = sizeof options, .on_warning = show_problem};
    usp_walker_options walking = {.size = sizeof walking, .flags = USP_WALKER_SCAN};
    usp_error err;
    usp_context *context = NULL;
    usp_snapshot *snapshot = NULL;
    usp_walker *walker = NULL;
    usp_symbolizer *symbolizer = NULL;
    bool is_ready = usp_context_create(&options, &context, &err) == USP_OK &&
                    open_input(context, argv + 1, &snapshot, &err) == USP_OK &&
                    usp_walker_create(context, &walking, &walker, &err) == USP_OK &&
                    usp_symbolizer_create(context, NULL, &symbolizer, &err) == USP_OK;
    if (is_ready) {
        for (size_t i = 0; usp_snapshot_warning(snapshot, i); i++)
            fprintf(stderr, "%s\n", usp_snapshot_warning(snapshot, i));
        print_threads(snapshot, walker, symbolizer);
    } else {
        show_problem(NULL, &err);
    }
    usp_symbolizer_destroy(symbolizer);
    usp_walker_destroy(walker);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    return is_ready ? 0 : 1;
}
