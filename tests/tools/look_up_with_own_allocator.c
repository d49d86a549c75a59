/* look_up_with_own_allocator FILE CACHE_FOLDER
 *
 * Looks up addresses from one thread, with an allocator that has no lock, and fails if two threads
 * are ever in that allocator at once. Prints how many addresses had a line. */
#include "os/thread.h"
#include "os/workers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unspool/symbol.h>

enum { LARGE_BLOCK = 64 << 10, PAUSE_MS = 3, STEP = 0x8000, LAST_OFFSET = 0x100000 };

static atomic_int callers_inside;

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s\n", what);
        abort();
    }
}

/* The pause gives any other thread the time to come in. */
static void *resize(void *context, void *block, size_t size) {
    (void)context;
    require(atomic_fetch_add(&callers_inside, 1) == 0, "two threads are in the allocator");
    if (size >= LARGE_BLOCK)
        usp_sleep_ms(PAUSE_MS);
    void *resized = NULL;
    if (size)
        resized = realloc(block, size);
    else
        free(block);
    atomic_fetch_sub(&callers_inside, 1);
    return resized;
}

int main(int argc, char **argv) {
    require(argc == 3, "name a file and a folder");
    usp_choose_worker_count(4);
    usp_context_options options = {.size = sizeof options,
                                   .allocator = &(usp_allocator){resize, NULL},
                                   .disk_cache_size = SIZE_MAX,
                                   .disk_cache_folder = argv[2]};
    usp_context *context = NULL;
    usp_module *module = NULL;
    usp_symbolizer *symbolizer = NULL;
    require(usp_context_create(&options, &context, NULL) == USP_OK &&
                usp_module_open(context, argv[1], USP_CPU_UNKNOWN, &module, NULL) == USP_OK &&
                usp_symbolizer_create(context, NULL, &symbolizer, NULL) == USP_OK,
            "cannot be opened");
    size_t with_lines = 0;
    for (uint64_t offset = 0; offset < LAST_OFFSET; offset += STEP) {
        size_t count = 0;
        require(usp_symbolizer_lookup(symbolizer, module, offset, &count, NULL) == USP_OK,
                "no memory");
        with_lines += count && usp_symbolizer_result(symbolizer, 0)->line;
    }
    printf("%zu\n", with_lines);
    usp_symbolizer_destroy(symbolizer);
    usp_module_release(module);
    usp_context_destroy(context);
    return 0;
}
