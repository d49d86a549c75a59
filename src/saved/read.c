#include "saved/read.h"

#include "base/gzip.h"
#include "base/text.h"
#include "base/utf16.h"
#include "format/perf/description.h"
#include "saved/reader.h"

/* The limits on gzip leave room for deep folded stacks, which compress best of all profiles. */
#define FREE_EXPANSION_MIB 64
#define MAX_EXPANSION_RATIO 256
#define MAX_EXPANDED_GIB 1

enum { FREE_EXPANSION = FREE_EXPANSION_MIB << 20, MAX_EXPANDED_SIZE = MAX_EXPANDED_GIB << 30 };

/* The formats that are surest to recognise come first. */
static const usp_profile_reader *const readers[] = {
    &usp_gperftools_reader,
    &usp_pprof_reader,
    &usp_page_reader,
    &usp_folded_reader,
};

/* The contents on their way to a reader. */
typedef struct contents {
    const usp_allocator *allocator;
    usp_bytes bytes;
    uint8_t *block; /* owns `bytes`; NULL while they are still the caller's */
} contents;

static void replace(contents *c, uint8_t *block, size_t size) {
    usp_free(c->allocator, c->block);
    c->block = block;
    c->bytes = (usp_bytes){block, size};
}

static usp_status decompress(contents *c, usp_error *err) {
    uint64_t limit = FREE_EXPANSION + (uint64_t)c->bytes.size * MAX_EXPANSION_RATIO;
    uint8_t *block = NULL;
    size_t size = 0;
    usp_status status = usp_gunzip(c->allocator, c->bytes,
                                   (size_t)usp_min(limit, MAX_EXPANDED_SIZE), &block, &size, err);
    replace(c, block, size);
    /* clang-format off */
    if (status == USP_E_LIMIT)
        usp_fail(err, status,
                 "expands to more than " USP_DIGITS_OF(FREE_EXPANSION_MIB) " MiB plus "
                 USP_DIGITS_OF(MAX_EXPANSION_RATIO) " times its size, or to more than "
                 USP_DIGITS_OF(MAX_EXPANDED_GIB) " GiB");
    /* clang-format on */
    return status;
}

/* Windows PowerShell redirects text in UTF-16, and marks it so. */
static usp_status convert_utf16(contents *c, usp_error *err) {
    enum { MARK = 0xfeff, SWAPPED_MARK = 0xfffe, BYTES_PER_UNIT = 3, SPARE_UNITS = 2 };
    usp_cursor text = usp_cursor_over("UTF-16 text", c->bytes);
    uint16_t mark = usp_cursor_u16(&text);
    if (mark != MARK && mark != SWAPPED_MARK)
        return USP_OK;
    text.big_endian = mark == SWAPPED_MARK;
    size_t units = c->bytes.size / 2 + SPARE_UNITS;
    uint8_t *block = usp_resize(c->allocator, NULL, units, BYTES_PER_UNIT);
    if (!block)
        return usp_fail_memory(err);
    size_t size = usp_utf16_decode(&text, (char *)block, units * BYTES_PER_UNIT);
    replace(c, block, size);
    if (usp_cursor_remaining(&text) > 0)
        return usp_fail(err, USP_E_MALFORMED,
                        "is binary data that was saved as UTF-16 text, as PowerShell's '>' does; "
                        "save it again without that");
    return USP_OK;
}

static usp_status fail_unrecognised(usp_bytes bytes, usp_error *err) {
    if (bytes.size == 0)
        return usp_fail(err, USP_E_MALFORMED, "is empty");
    if (usp_perf_has_magic(bytes))
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is a perf recording in gzip; try 'zcat FILE | unspool report -'");
    static const struct {
        const char *start, *why;
    } others[] = {
        {"{", "is JSON, which cannot be read as a profile; pprof (.pb.gz) can"},
        {"<?xml", "is a picture or other XML, which holds no profile; a page (.html) does"},
        {"<svg", "is a picture, which holds no profile; a page (.html) does"},
        {"From: <Saved by", "is a page that was saved as one MHTML file, which drops its profile"},
    };
    for (size_t i = 0; i < USP_COUNT_OF(others); i++)
        if (usp_bytes_start_with(bytes, others[i].start, strlen(others[i].start)))
            return usp_fail(err, USP_E_UNSUPPORTED, others[i].why);
    return usp_fail(err, USP_E_MALFORMED,
                    "this is not a perf recording, a pprof profile, folded stacks or a page that "
                    "unspool wrote");
}

static usp_status read_contents(contents *c, usp_profile_builder *builder, usp_error *err) {
    if (usp_is_gzip(c->bytes))
        USP_TRY(decompress(c, err));
    USP_TRY(convert_utf16(c, err));
    usp_bytes bytes = usp_without_byte_order_mark(c->bytes);
    for (size_t i = 0; bytes.size && i < USP_COUNT_OF(readers); i++) {
        if (readers[i]->recognises(bytes)) {
            USP_TRY(readers[i]->read(builder, bytes, err));
            return usp_builder_finish(builder, err);
        }
    }
    return fail_unrecognised(bytes, err);
}

usp_status usp_read_profile(const usp_allocator *allocator, usp_bytes bytes, usp_profile *profile,
                            usp_error *warning, usp_error *err) {
    contents c = {.allocator = allocator, .bytes = bytes};
    usp_profile_builder builder = {.allocator = allocator, .profile = profile};
    usp_status status = usp_profile_init(profile, allocator, USP_DETAIL_LINES)
                            ? read_contents(&c, &builder, err)
                            : usp_fail_memory(err);
    *warning = builder.warning;
    usp_free(allocator, c.block);
    if (status != USP_OK)
        usp_profile_deinit(profile);
    return status;
}
