/* Prints the parts of an output on several threads, and writes them in order. Only a few parts for
 * each thread are in memory at a time. */
#ifndef USP_OUTPUT_PARTS_H
#define USP_OUTPUT_PARTS_H

#include "output/printer.h"

/* `worker` numbers the calling thread from 0. False when memory runs out. */
typedef bool usp_print_part_fn(void *context, size_t worker, size_t part, usp_printer *printer);

typedef struct usp_parts {
    size_t count;
    size_t worker_count; /* from 1 to USP_MAX_WORKERS */
    void *context;
    usp_print_part_fn *print;
    /* May be NULL. Called for one part at a time and in order, before its text is written. */
    usp_print_part_fn *review;
} usp_parts;

/* False when memory runs out; only the parts before some part have then been written. */
bool usp_write_parts(FILE *out, const usp_parts *parts, const usp_allocator *allocator);

#endif
