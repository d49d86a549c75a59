#include "base/expander.h"

#include <limits.h>

#if USP_HAVE_LZ4
#include <lz4frame.h>
#endif
#if USP_HAVE_LZMA
#include <lzma.h>
#endif
#if USP_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#if USP_HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

typedef enum outcome { GOES_ON, ENDED, DAMAGED, WINDOW_TOO_LARGE, OUT_OF_MEMORY } outcome;

/* A codec's step is given the sizes that are available, and replaces them with those it used. */
typedef struct transfer {
    const uint8_t *input;
    size_t input_size;
    uint8_t *output;
    size_t output_size;
} transfer;

typedef struct codec {
    const char *absence; /* the error of a build without its library; the rest is then unset */
    size_t state_size;
    bool (*start)(void *state);
    outcome (*step)(void *state, transfer *t); /* after ENDED it is ready for another file */
    void (*stop)(void *state);
} codec;

struct usp_expander {
    const usp_allocator *allocator;
    const codec *codec;
    void *state;
    bool is_whole;
};

#if USP_HAVE_ZSTD
static bool start_zstd(void *state) {
    return (*(ZSTD_DStream **)state = ZSTD_createDStream()) != NULL;
}

static outcome step_zstd(void *state, transfer *t) {
    ZSTD_inBuffer from = {t->input, t->input_size, 0};
    ZSTD_outBuffer to = {t->output, t->output_size, 0};
    size_t result = ZSTD_decompressStream(*(ZSTD_DStream **)state, &to, &from);
    t->input_size = from.pos;
    t->output_size = to.pos;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return WINDOW_TOO_LARGE;
    return ZSTD_isError(result) ? DAMAGED : result == 0 ? ENDED : GOES_ON;
}

static void stop_zstd(void *state) {
    ZSTD_freeDStream(*(ZSTD_DStream **)state);
}

static const codec zstd = {NULL, sizeof(ZSTD_DStream *), start_zstd, step_zstd, stop_zstd};
#else
static const codec zstd = {.absence = "zstd data needs a build with libzstd"};
#endif

#if USP_HAVE_LZMA
static bool start_xz(void *state) {
    enum { MEMORY_LIMIT = 256 << 20 };
    return lzma_stream_decoder(state, MEMORY_LIMIT, 0) == LZMA_OK;
}

static outcome step_xz(void *state, transfer *t) {
    lzma_stream *stream = state;
    stream->next_in = t->input;
    stream->avail_in = t->input_size;
    stream->next_out = t->output;
    stream->avail_out = t->output_size;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    t->input_size -= stream->avail_in;
    t->output_size -= stream->avail_out;
    if (result == LZMA_STREAM_END)
        return start_xz(stream) ? ENDED : OUT_OF_MEMORY;
    if (result == LZMA_OK || result == LZMA_BUF_ERROR)
        return GOES_ON;
    if (result == LZMA_MEMLIMIT_ERROR)
        return WINDOW_TOO_LARGE;
    return result == LZMA_MEM_ERROR ? OUT_OF_MEMORY : DAMAGED;
}

static void stop_xz(void *state) {
    lzma_end(state);
}

static const codec xz = {NULL, sizeof(lzma_stream), start_xz, step_xz, stop_xz};
#else
static const codec xz = {.absence = "xz data needs a build with liblzma"};
#endif

#if USP_HAVE_ZLIB
static bool start_gzip(void *state) {
    enum { WITH_GZIP_HEADER = 16 };
    return inflateInit2((z_stream *)state, MAX_WBITS + WITH_GZIP_HEADER) == Z_OK;
}

static outcome step_gzip(void *state, transfer *t) {
    z_stream *stream = state;
    stream->next_in = t->input;
    stream->avail_in = (uInt)usp_min(t->input_size, UINT_MAX);
    stream->next_out = t->output;
    stream->avail_out = (uInt)usp_min(t->output_size, UINT_MAX);
    int result = inflate(stream, Z_NO_FLUSH);
    t->input_size = (size_t)(stream->next_in - t->input);
    t->output_size = (size_t)(stream->next_out - t->output);
    if (result == Z_STREAM_END)
        return inflateReset(stream) == Z_OK ? ENDED : DAMAGED;
    if (result == Z_OK || result == Z_BUF_ERROR)
        return GOES_ON;
    return result == Z_MEM_ERROR ? OUT_OF_MEMORY : DAMAGED;
}

static void stop_gzip(void *state) {
    inflateEnd(state);
}

static const codec gzip = {NULL, sizeof(z_stream), start_gzip, step_gzip, stop_gzip};
#else
static const codec gzip = {.absence = "gzip data needs a build with zlib"};
#endif

#if USP_HAVE_LZ4
static bool start_lz4(void *state) {
    return !LZ4F_isError(LZ4F_createDecompressionContext(state, LZ4F_VERSION));
}

static outcome step_lz4(void *state, transfer *t) {
    size_t result = LZ4F_decompress(*(LZ4F_dctx **)state, t->output, &t->output_size, t->input,
                                    &t->input_size, NULL);
    return LZ4F_isError(result) ? DAMAGED : result == 0 ? ENDED : GOES_ON;
}

static void stop_lz4(void *state) {
    LZ4F_freeDecompressionContext(*(LZ4F_dctx **)state);
}

static const codec lz4 = {NULL, sizeof(LZ4F_dctx *), start_lz4, step_lz4, stop_lz4};
#else
static const codec lz4 = {.absence = "lz4 data needs a build with liblz4"};
#endif

usp_compression usp_compression_of_file(usp_bytes head) {
    static const struct {
        const char *magic;
        size_t size;
        usp_compression compression;
    } kinds[] = {
        {"\x28\xb5\x2f\xfd", 4, USP_COMPRESSION_ZSTD},
        {"\x50\x2a\x4d\x18", 4, USP_COMPRESSION_ZSTD}, /* pzstd starts with a frame to skip */
        {"\3757zXZ\0", 6, USP_COMPRESSION_XZ},
        {"\x1f\x8b", 2, USP_COMPRESSION_GZIP},
        {"\x04\x22\x4d\x18", 4, USP_COMPRESSION_LZ4},
    };
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++)
        if (usp_bytes_start_with(head, kinds[i].magic, kinds[i].size))
            return kinds[i].compression;
    return USP_COMPRESSION_NONE;
}

usp_status usp_expander_create(const usp_allocator *allocator, usp_compression compression,
                               usp_expander **expander, usp_error *err) {
    static const codec *const codecs[] = {[USP_COMPRESSION_ZSTD] = &zstd,
                                          [USP_COMPRESSION_XZ] = &xz,
                                          [USP_COMPRESSION_GZIP] = &gzip,
                                          [USP_COMPRESSION_LZ4] = &lz4};
    const codec *chosen = codecs[compression];
    *expander = NULL;
    if (chosen->absence)
        return usp_fail(err, USP_E_UNSUPPORTED, chosen->absence);
    usp_expander *created = usp_alloc(allocator, 1, sizeof *created);
    void *state = usp_alloc(allocator, 1, chosen->state_size);
    if (!created || !state || !chosen->start(state)) {
        usp_free(allocator, state);
        usp_free(allocator, created);
        return usp_fail_memory(err);
    }
    *created = (usp_expander){.allocator = allocator, .codec = chosen, .state = state};
    *expander = created;
    return USP_OK;
}

void usp_expander_destroy(usp_expander *expander) {
    if (!expander)
        return;
    expander->codec->stop(expander->state);
    usp_free(expander->allocator, expander->state);
    usp_free(expander->allocator, expander);
}

usp_status usp_expander_read(usp_expander *expander, usp_bytes *input, void *output,
                             size_t capacity, size_t *produced, usp_error *err) {
    transfer t = {input->data, input->size, output, capacity};
    outcome result = expander->codec->step(expander->state, &t);
    *input = usp_bytes_clip(*input, t.input_size, UINT64_MAX);
    *produced = t.output_size;
    if (t.input_size > 0 || result == ENDED)
        expander->is_whole = result == ENDED;
    if (result == DAMAGED)
        return usp_fail(err, USP_E_MALFORMED, "compressed data is damaged");
    if (result == WINDOW_TOO_LARGE)
        return usp_fail(err, USP_E_LIMIT,
                        "compressed data has too large a window; expand it first");
    return result == OUT_OF_MEMORY ? usp_fail_memory(err) : USP_OK;
}

bool usp_expander_is_whole(const usp_expander *expander) {
    return expander->is_whole;
}
