/* MSF, the container of a PDB: numbered streams, each scattered over pages of the file. A stream
 * is never gathered whole; reads borrow from the file, and copy only what straddles a gap.
 * Specification: LLVM's "The MSF File Format". */
#ifndef USP_FORMAT_PDB_MSF_H
#define USP_FORMAT_PDB_MSF_H

#include "base/arena.h"
#include "base/cursor.h"

/* A stream, or a part of one. All zero is empty. A page that lies outside the file ends any read
 * that reaches it. */
typedef struct usp_msf_stream {
    usp_bytes file;
    const uint8_t *pages; /* 32-bit page numbers, enough for start + size */
    uint32_t start, size;
    unsigned page_shift;
} usp_msf_stream;

typedef struct usp_msf {
    usp_bytes file;
    unsigned page_shift;
    bool is_cut_short;
    uint32_t stream_count;
    struct usp_msf_entry *streams;
} usp_msf;

bool usp_msf_recognise(usp_bytes file);
/* Reads the stream directory, which then lives in `arena`. */
usp_status usp_msf_init(usp_msf *msf, usp_bytes file, usp_arena *arena, usp_error *err);

/* An absent stream is empty. */
usp_msf_stream usp_msf_stream_at(const usp_msf *msf, uint32_t number);

/* As much of the range as lies in the stream. */
static inline usp_msf_stream usp_msf_part(const usp_msf_stream *stream, uint64_t offset,
                                          uint64_t size) {
    usp_msf_stream part = *stream;
    offset = usp_min(offset, stream->size);
    part.start += (uint32_t)offset;
    part.size = (uint32_t)usp_min(size, stream->size - offset);
    return part;
}

/* The bytes from `offset` to the end of its page. */
static inline usp_bytes usp_msf_run_at(const usp_msf_stream *stream, uint64_t offset) {
    if (offset >= stream->size || !stream->pages)
        return (usp_bytes){0};
    uint64_t at = stream->start + offset;
    uint64_t page_size = usp_bit(stream->page_shift);
    uint64_t page = usp_load_le32(stream->pages + 4 * (at >> stream->page_shift));
    uint64_t within = at & (page_size - 1);
    return usp_bytes_clip(stream->file, (page << stream->page_shift) + within,
                          usp_min(page_size - within, stream->size - offset));
}

/* Copies up to `size` bytes, and returns how many there were. */
size_t usp_msf_copy(const usp_msf_stream *stream, uint64_t offset, uint8_t *buffer, size_t size);

/* A cursor over a small record of up to `size` bytes, for which `buffer` has room. */
static inline usp_cursor usp_msf_cursor(const usp_msf_stream *stream, uint64_t offset,
                                        uint8_t *buffer, size_t size) {
    usp_bytes run = usp_msf_run_at(stream, offset);
    if (run.size >= size)
        return usp_cursor_over("PDB", (usp_bytes){run.data, size});
    return usp_cursor_over("PDB", (usp_bytes){buffer, usp_msf_copy(stream, offset, buffer, size)});
}

/* `absent` where the stream has no such word. */
static inline uint32_t usp_msf_u32(const usp_msf_stream *stream, uint64_t offset, uint32_t absent) {
    uint8_t buffer[4];
    usp_cursor c = usp_msf_cursor(stream, offset, buffer, sizeof buffer);
    return c.size == sizeof buffer ? usp_cursor_u32(&c) : absent;
}

/* usp_msf_load and usp_msf_string borrow from the file or copy to `arena`, and return false when
 * memory runs out. */

/* As much of the stream as can be read. */
bool usp_msf_load(const usp_msf_stream *stream, usp_arena *arena, usp_bytes *bytes);
/* NULL unless a string starts at `offset`, is not empty, and ends within the stream. */
bool usp_msf_string(const usp_msf_stream *stream, uint64_t offset, usp_arena *arena,
                    const char **text);

#endif
