#include "output/block_writer.h"

#include "os/disk_space.h"
#include "os/workers.h"

#include <errno.h>

void usp_block_writer_init(usp_block_writer *writer, FILE *out, const usp_allocator *allocator) {
    *writer = (usp_block_writer){.printer = usp_printer_to_memory(allocator), .out = out};
    for (size_t i = 0; i < USP_QUEUED_OUTPUT_BLOCKS; i++)
        writer->blocks[i] = (usp_output_block){.out = out, .text = writer->printer};
    usp_background_init(&writer->background, usp_worker_count() > 1);
}

static void write_text(FILE *out, const usp_printer *text) {
    if (text->size == 0)
        return;
    usp_disk_space_reserve(out, text->size);
    fwrite(text->text, 1, text->size, out);
}

static void write_block(void *argument) {
    usp_output_block *block = argument;
    write_text(block->out, &block->text);
    if (ferror(block->out) && !block->system_error)
        block->system_error = errno;
}

/* What goes beyond a whole block starts the next, so that the kernel gets whole pages. */
void usp_block_writer_hand_over(usp_block_writer *writer) {
    size_t queued = writer->background.wants_thread ? USP_QUEUED_OUTPUT_BLOCKS : 1;
    usp_output_block *block = &writer->blocks[writer->block_count++ % queued];
    usp_background_await(&writer->background, &block->job);
    usp_printer full = writer->printer;
    size_t rest = full.size % USP_OUTPUT_BLOCK_SIZE;
    full.size -= rest;
    writer->printer = block->text;
    writer->printer.size = 0;
    writer->printer.is_out_of_memory = full.is_out_of_memory;
    usp_printer_make_room(&writer->printer, 2 * (size_t)USP_OUTPUT_BLOCK_SIZE);
    usp_put_bytes(&writer->printer, full.text + full.size, rest);
    block->text = full;
    usp_background_add(&writer->background, &block->job, write_block, block);
}

bool usp_block_writer_finish(usp_block_writer *writer) {
    usp_background_deinit(&writer->background);
    write_text(writer->out, &writer->printer);
    bool has_memory = !writer->printer.is_out_of_memory;
    usp_printer_deinit(&writer->printer);
    for (size_t i = 0; i < USP_QUEUED_OUTPUT_BLOCKS; i++) {
        usp_printer_deinit(&writer->blocks[i].text);
        if (writer->blocks[i].system_error)
            errno = writer->blocks[i].system_error;
    }
    return has_memory;
}
