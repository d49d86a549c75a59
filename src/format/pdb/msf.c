#include "format/pdb/msf.h"

enum {
    MAGIC_SIZE = 32,
    SMALLEST_PAGE_SIZE = 512,
    LARGEST_PAGE_SIZE = 64 << 10,
    MAX_USES_OF_PAGES = 2, /* on average; a sound file has each in one stream */
};

#define NIL_STREAM UINT32_MAX

typedef struct usp_msf_entry {
    const uint8_t *pages;
    uint32_t size;
} entry;

bool usp_msf_recognise(usp_bytes file) {
    return usp_bytes_start_with(file, "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0", MAGIC_SIZE);
}

/* Takes the list of a stream's pages off `c`. */
static usp_msf_stream take_stream(const usp_msf *msf, usp_cursor *c, uint64_t size) {
    uint64_t page_count = (size + usp_bit(msf->page_shift) - 1) >> msf->page_shift;
    usp_bytes pages = usp_cursor_array(c, page_count, sizeof(uint32_t));
    /* A list that repeats its pages could make a stream far larger than the file. */
    size = c->failure ? 0 : usp_min(size, msf->file.size);
    return (usp_msf_stream){msf->file, pages.data, 0, (uint32_t)size, msf->page_shift};
}

/* The header lists the pages that list the directory's pages. */
static usp_status load_directory(const usp_msf *msf, usp_cursor *header, uint32_t size,
                                 usp_arena *arena, usp_bytes *directory, usp_error *err) {
    uint64_t page_count = (size + usp_bit(msf->page_shift) - 1) >> msf->page_shift;
    usp_msf_stream stream = take_stream(msf, header, page_count * sizeof(uint32_t));
    usp_bytes pages;
    if (!usp_msf_load(&stream, arena, &pages))
        return usp_fail_memory(err);
    usp_cursor list = usp_cursor_over("PDB", pages);
    stream = take_stream(msf, &list, size);
    if (!usp_msf_load(&stream, arena, directory))
        return usp_fail_memory(err);
    if (directory->size == size)
        return USP_OK;
    return usp_fail(err, USP_E_MALFORMED,
                    msf->is_cut_short ? "the file is cut short, and has lost its stream directory"
                                      : "the stream directory lies outside the file");
}

/* What lies beyond the end of a file that is cut short does not count. */
static uint64_t size_within_file(const usp_msf *msf) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < msf->stream_count; i++) {
        usp_msf_stream stream = usp_msf_stream_at(msf, i);
        for (uint64_t at = 0; at < stream.size; at += usp_bit(msf->page_shift))
            total += usp_msf_run_at(&stream, at).size;
    }
    return total;
}

static usp_status read_directory(usp_msf *msf, usp_bytes directory, usp_arena *arena,
                                 usp_error *err) {
    usp_cursor c = usp_cursor_over("stream directory", directory);
    uint32_t count = usp_cursor_u32(&c);
    usp_cursor sizes = usp_cursor_split(&c, (uint64_t)count * sizeof(uint32_t));
    USP_TRY(usp_cursor_check(&c, err));
    msf->streams = usp_arena_alloc(arena, count, sizeof *msf->streams);
    if (!msf->streams)
        return usp_fail_memory(err);
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = usp_cursor_u32(&sizes);
        usp_msf_stream stream = take_stream(msf, &c, size == NIL_STREAM ? 0 : size);
        msf->streams[i] = (entry){stream.pages, stream.size};
        total += stream.size;
    }
    msf->stream_count = count;
    uint64_t limit = (uint64_t)msf->file.size * MAX_USES_OF_PAGES;
    if (total > limit && size_within_file(msf) > limit)
        return usp_fail(err, USP_E_LIMIT, "its streams hold more than twice as much as the file");
    return USP_OK;
}

usp_status usp_msf_init(usp_msf *msf, usp_bytes file, usp_arena *arena, usp_error *err) {
    usp_cursor c = usp_cursor_at("MSF header", file, MAGIC_SIZE);
    uint32_t page_size = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4); /* the free page map */
    uint64_t page_count = usp_cursor_u32(&c);
    uint32_t directory_size = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4);
    USP_TRY(usp_cursor_check(&c, err));
    if (page_size < SMALLEST_PAGE_SIZE || page_size > LARGEST_PAGE_SIZE ||
        (page_size & (page_size - 1)))
        return usp_fail_at(err, USP_E_MALFORMED, c.name, MAGIC_SIZE, "the page size is impossible");
    *msf = (usp_msf){.file = file,
                     .page_shift = usp_lowest_bit(page_size),
                     .is_cut_short = page_count * page_size > file.size};
    usp_bytes directory = {0};
    USP_TRY(load_directory(msf, &c, directory_size, arena, &directory, err));
    return read_directory(msf, directory, arena, err);
}

usp_msf_stream usp_msf_stream_at(const usp_msf *msf, uint32_t number) {
    if (number >= msf->stream_count)
        return (usp_msf_stream){0};
    const entry *stream = &msf->streams[number];
    return (usp_msf_stream){msf->file, stream->pages, 0, stream->size, msf->page_shift};
}

size_t usp_msf_copy(const usp_msf_stream *stream, uint64_t offset, uint8_t *buffer, size_t size) {
    size_t done = 0;
    for (usp_bytes run; done < size && (run = usp_msf_run_at(stream, offset + done)).size;) {
        size_t count = (size_t)usp_min(run.size, size - done);
        memcpy(buffer + done, run.data, count);
        done += count;
    }
    return done;
}

bool usp_msf_load(const usp_msf_stream *stream, usp_arena *arena, usp_bytes *bytes) {
    *bytes = usp_msf_run_at(stream, 0);
    for (usp_bytes run; (run = usp_msf_run_at(stream, bytes->size)).size;) {
        if (run.data != bytes->data + bytes->size) {
            uint8_t *copy = usp_arena_alloc(arena, stream->size, 1);
            *bytes = (usp_bytes){copy, copy ? usp_msf_copy(stream, 0, copy, stream->size) : 0};
            return copy != NULL;
        }
        bytes->size += run.size;
    }
    return true;
}

bool usp_msf_string(const usp_msf_stream *stream, uint64_t offset, usp_arena *arena,
                    const char **text) {
    *text = NULL;
    size_t size = 0;
    for (usp_bytes run; (run = usp_msf_run_at(stream, offset + size)).size; size += run.size) {
        const uint8_t *end = memchr(run.data, 0, run.size);
        if (!end)
            continue;
        size += (size_t)(end - run.data);
        usp_msf_stream part = usp_msf_part(stream, offset, size + 1);
        usp_bytes bytes;
        if (!usp_msf_load(&part, arena, &bytes))
            return false;
        *text = size ? (const char *)bytes.data : NULL;
        break;
    }
    return true;
}
