/* The chunks in which the kernel sends its copies of frames. An input is a series of chunks, each
 * after its size in two bytes. A sample follows each, at the time at which its copy began. */
#include "base/cursor.h"
#include "harness.h"
#include "source/perf/linux/bpf/copies.h"

enum { PROCESSORS = 4, READ_SIZE = 64 };

static bool read_nothing(void *context, uint64_t address, void *buffer, size_t size) {
    (void)context, (void)address, (void)buffer, (void)size;
    return false;
}

static void take_sample(usp_frame_copies *copies, const usp_chunk_header *header) {
    static const usp_memory later = {.read = read_nothing};
    const usp_frame_copy *copy =
        usp_frame_copies_take(copies, header->processor % PROCESSORS, header->start_time, &later);
    uint8_t bytes[READ_SIZE];
    for (size_t i = 0; copy && i < copy->thread_count; i++)
        for (size_t offset = 0; offset < READ_SIZE; offset += sizeof(uint64_t))
            usp_memory_read(&copy->copied_or_later, copy->threads[i] + offset, bytes, sizeof bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_frame_copies copies = {0};
    usp_cursor c = usp_cursor_over("chunks", (usp_bytes){data, size});
    for (usp_chunk_header header; usp_cursor_remaining(&c) > 0;) {
        usp_bytes chunk = usp_cursor_bytes(&c, usp_cursor_u16(&c));
        if (chunk.size < sizeof header)
            break;
        memcpy(&header, chunk.data, sizeof header);
        usp_frame_copies_add_chunk(&copies, chunk);
        if (header.flags & USP_CHUNK_IS_LAST)
            take_sample(&copies, &header);
        if (header.processor == 1)
            usp_frame_copies_forget(&copies, header.start_time);
    }
    usp_frame_copies_deinit(&copies);
    return 0;
}
