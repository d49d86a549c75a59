/* Traces a dump again and again, failing each allocation in turn, and prints how many of the runs
 * reported that. Exits with 1 on any other error or a leak: starve_stacks FILE SYSROOT */
#include "snapshot/stacks.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct heap {
    size_t request_count, failing_request, block_count;
} heap;

static void *resize(void *context, void *block, size_t size) {
    heap *h = context;
    if (size == 0) {
        h->block_count -= block != NULL;
        free(block);
        return NULL;
    }
    if (++h->request_count == h->failing_request)
        return NULL;
    h->block_count += block == NULL;
    return realloc(block, size);
}

static usp_status trace(usp_context *context, const usp_snapshot *snapshot) {
    usp_tracer tracer;
    usp_status status = usp_tracer_init(&tracer, context, NULL);
    if (status == USP_OK) {
        usp_stacks stacks;
        status = usp_stacks_init(&stacks, &tracer, snapshot, NULL);
        usp_stacks_deinit(&stacks);
    }
    usp_tracer_deinit(&tracer);
    return status;
}

static usp_status open_and_trace(heap *h, const char *path, const char *sysroot) {
    usp_allocator allocator = {resize, h};
    usp_context_options options = {sizeof options, .allocator = &allocator, .sysroot = sysroot};
    usp_context *context = NULL;
    usp_snapshot *snapshot = NULL;
    USP_TRY(usp_context_create(&options, &context, NULL));
    usp_status status = usp_snapshot_open(context, path, &snapshot, NULL);
    if (status == USP_OK)
        status = trace(context, snapshot);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    size_t reported_count = 0;
    for (size_t failing = 1;; failing++) {
        heap h = {.failing_request = failing};
        usp_status status = open_and_trace(&h, argv[1], argv[2]);
        if ((status != USP_OK && status != USP_E_MEMORY) || h.block_count != 0) {
            printf("allocation %zu: status %d, %zu blocks left\n", failing, status, h.block_count);
            return 1;
        }
        if (h.request_count < failing)
            break;
        reported_count += status == USP_E_MEMORY;
    }
    printf("%zu\n", reported_count);
    return 0;
}
