#include "source/perf/linux/bpf/copies.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/sorted.h"

enum {
    /* A sample is timed just before its copy is made, or in older kernels just after. */
    LONGEST_GAP_NS = 100 * 1000,
    MAX_PROCESSORS = 1 << 16,
};

typedef struct piece {
    uint64_t address;    /* first, as the key for sorting */
    size_t offset, size; /* in the copy's bytes */
} piece;

typedef struct usp_stored_copy {
    usp_frame_copy view;
    struct usp_stored_copy *next;
    usp_chunk_header header; /* of its latest chunk */
    usp_buffer bytes;        /* those of all its chunks, without their headers */
    USP_VECTOR(piece) pieces;
    const usp_memory *later;
} stored_copy;

static void destroy(const usp_frame_copies *copies, stored_copy *copy) {
    usp_vector_deinit(copies->allocator, &copy->bytes);
    usp_vector_deinit(copies->allocator, &copy->pieces);
    usp_free(copies->allocator, copy);
}

void usp_frame_copies_deinit(usp_frame_copies *copies) {
    usp_frame_copies_forget(copies, UINT64_MAX);
    usp_vector_deinit(copies->allocator, &copies->by_processor);
}

static usp_copy_queue *queue_of(usp_frame_copies *copies, uint32_t processor) {
    while (processor < MAX_PROCESSORS && copies->by_processor.count <= processor)
        if (!usp_vector_push(copies->allocator, &copies->by_processor, (usp_copy_queue){0}))
            return NULL;
    return processor < MAX_PROCESSORS ? &copies->by_processor.items[processor] : NULL;
}

/* The copy that a chunk starts or continues; NULL if the chunk before it was lost. */
static stored_copy *copy_for(usp_frame_copies *copies, const usp_chunk_header *header) {
    usp_copy_queue *queue = queue_of(copies, header->processor);
    if (!queue)
        return NULL;
    stored_copy *last = queue->last;
    if (header->number > 0)
        return last && last->header.start_time == header->start_time &&
                       last->header.number + 1 == header->number && !last->later
                   ? last
                   : NULL;
    stored_copy *added = usp_alloc(copies->allocator, 1, sizeof *added);
    if (!added)
        return NULL;
    *(last ? &last->next : &queue->first) = queue->last = added;
    if (!queue->first_untaken)
        queue->first_untaken = added;
    return added;
}

void usp_frame_copies_add_chunk(usp_frame_copies *copies, usp_bytes chunk) {
    usp_chunk_header header;
    if (chunk.size < sizeof header)
        return;
    memcpy(&header, chunk.data, sizeof header);
    usp_bytes pieces = usp_bytes_clip(chunk, sizeof header, UINT64_MAX);
    stored_copy *copy = copy_for(copies, &header);
    if (copy && usp_vector_append(copies->allocator, &copy->bytes, pieces.data, pieces.size))
        copy->header = header;
}

/* Pieces may overlap, since more of a string is copied than it may have. */
static bool read_copied(void *context, uint64_t address, void *buffer, size_t size) {
    const stored_copy *copy = context;
    for (size_t i = usp_vector_count_up_to(&copy->pieces, address); i-- > 0;) {
        const piece *p = &copy->pieces.items[i];
        uint64_t within = address - p->address;
        if (within >= USP_LARGEST_COPIED_PIECE)
            break;
        if (within <= p->size && size <= p->size - within) {
            memcpy(buffer, copy->bytes.items + p->offset + within, size);
            return true;
        }
    }
    return false;
}

static bool read_copied_or_later(void *context, uint64_t address, void *buffer, size_t size) {
    return read_copied(context, address, buffer, size) ||
           usp_memory_read(((const stored_copy *)context)->later, address, buffer, size);
}

static bool index_pieces(const usp_frame_copies *copies, stored_copy *copy) {
    usp_cursor c = usp_cursor_over("copy of frames", usp_buffer_bytes(&copy->bytes));
    usp_frame_copy *view = &copy->view;
    while (usp_cursor_remaining(&c) > 0) {
        uint64_t address = usp_cursor_u64(&c);
        uint32_t size = usp_cursor_u32(&c);
        bool is_thread = usp_cursor_u32(&c);
        piece added = {address, c.pos, size};
        usp_cursor_skip(&c, size);
        if (c.failure || !usp_vector_push(copies->allocator, &copy->pieces, added))
            return false;
        if (is_thread && view->thread_count < USP_MAX_COPIED_THREADS)
            view->threads[view->thread_count++] = address;
    }
    return usp_vector_sort(copies->allocator, &copy->pieces);
}

static uint64_t gap_between(const stored_copy *copy, uint64_t time) {
    if (time < copy->header.start_time)
        return copy->header.start_time - time;
    return time - usp_min(time, copy->header.end_time);
}

static bool is_passed_by(const stored_copy *copy, uint64_t time) {
    return time > copy->header.end_time && gap_between(copy, time) > LONGEST_GAP_NS;
}

const usp_frame_copy *usp_frame_copies_take(usp_frame_copies *copies, uint32_t processor,
                                            uint64_t time, const usp_memory *later) {
    usp_copy_queue *queue = queue_of(copies, processor);
    stored_copy *copy = queue ? queue->first_untaken : NULL;
    /* The copies before the nearest one are of samples that were lost or thinned out. */
    while (copy && copy->next && gap_between(copy->next, time) < gap_between(copy, time))
        copy = copy->next;
    if (!copy || gap_between(copy, time) > LONGEST_GAP_NS)
        return NULL;
    queue->first_untaken = copy->next;
    copy->later = later;
    copy->view =
        (usp_frame_copy){.copied = {.read = read_copied, .context = copy},
                         .copied_or_later = {.read = read_copied_or_later, .context = copy},
                         .is_cut = copy->header.flags & USP_CHUNK_IS_CUT};
    return (copy->header.flags & USP_CHUNK_IS_LAST) && index_pieces(copies, copy) ? &copy->view
                                                                                  : NULL;
}

void usp_frame_copies_forget(usp_frame_copies *copies, uint64_t time) {
    for (size_t i = 0; i < copies->by_processor.count; i++) {
        usp_copy_queue *queue = &copies->by_processor.items[i];
        while (queue->first_untaken &&
               (time == UINT64_MAX || is_passed_by(queue->first_untaken, time)))
            queue->first_untaken = queue->first_untaken->next;
        while (queue->first != queue->first_untaken) {
            stored_copy *next = queue->first->next;
            destroy(copies, queue->first);
            queue->first = next;
        }
        if (!queue->first)
            queue->last = NULL;
    }
}
