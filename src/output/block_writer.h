/* Writes a large output in whole blocks, on another thread while the next block is being printed.
 * A write that fails shows in ferror(out) and errno at the end. One thread calls these functions.
 */
#ifndef USP_OUTPUT_BLOCK_WRITER_H
#define USP_OUTPUT_BLOCK_WRITER_H

#include "os/background.h"
#include "output/printer.h"

enum { USP_OUTPUT_BLOCK_SIZE = 256 << 10, USP_QUEUED_OUTPUT_BLOCKS = 2 };

typedef struct usp_output_block {
    usp_job job;
    FILE *out;
    usp_printer text;
    int system_error; /* of a write that failed, since each thread has an errno of its own */
} usp_output_block;

typedef struct usp_block_writer {
    usp_printer printer; /* takes the text */
    FILE *out;
    usp_background background;
    usp_output_block blocks[USP_QUEUED_OUTPUT_BLOCKS];
    size_t block_count;
} usp_block_writer;

/* The writer must stay in place, and `out` is its alone until it is finished. */
void usp_block_writer_init(usp_block_writer *writer, FILE *out, const usp_allocator *allocator);
/* Writes the rest and frees the writer's memory. False if memory ran out on the way. */
bool usp_block_writer_finish(usp_block_writer *writer);

void usp_block_writer_hand_over(usp_block_writer *writer);

/* Call this after each item that is printed, since the text stays in memory until then. */
static inline void usp_block_writer_end_item(usp_block_writer *writer) {
    if (writer->printer.size >= USP_OUTPUT_BLOCK_SIZE)
        usp_block_writer_hand_over(writer);
}

#endif
