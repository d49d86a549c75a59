#include "locate/cabinet.h"

#if USP_HAVE_MSPACK

#include "os/library.h"

#include <mspack.h>
#include <stdlib.h>

/* libmspack's own input and output would open files by name, and print its warnings. */
typedef struct memory_system {
    struct mspack_system calls;
    usp_bytes cabinet;
    FILE *out;
} memory_system;

typedef struct stream {
    const memory_system *system;
    size_t position;
} stream;

static struct mspack_file *open_stream(struct mspack_system *system, const char *name, int mode) {
    (void)name, (void)mode;
    stream *opened = malloc(sizeof *opened);
    if (opened)
        *opened = (stream){(const memory_system *)system, 0};
    return (struct mspack_file *)opened;
}

static void close_stream(struct mspack_file *file) {
    free(file);
}

static int read_stream(struct mspack_file *file, void *buffer, int size) {
    stream *s = (stream *)file;
    usp_bytes part = usp_bytes_clip(s->system->cabinet, s->position, size > 0 ? (size_t)size : 0);
    if (part.size)
        memcpy(buffer, part.data, part.size);
    s->position += part.size;
    return (int)part.size;
}

static int write_stream(struct mspack_file *file, void *buffer, int size) {
    return size < 0 ? -1 : (int)fwrite(buffer, 1, (size_t)size, ((stream *)file)->system->out);
}

static int seek_stream(struct mspack_file *file, off_t offset, int mode) {
    stream *s = (stream *)file;
    size_t size = s->system->cabinet.size;
    uint64_t from = mode == MSPACK_SYS_SEEK_START ? 0
                    : mode == MSPACK_SYS_SEEK_CUR ? s->position
                                                  : size;
    if (from + (uint64_t)offset > size)
        return -1;
    s->position = (size_t)(from + (uint64_t)offset);
    return 0;
}

static off_t tell_stream(struct mspack_file *file) {
    return (off_t)((stream *)file)->position;
}

static void ignore_message(struct mspack_file *file, const char *format, ...) {
    (void)file, (void)format;
}

static void *allocate(struct mspack_system *system, size_t size) {
    (void)system;
    return malloc(size);
}

static void copy(void *from, void *to, size_t size) {
    memcpy(to, from, size);
}

usp_status usp_cabinet_unpack(usp_bytes cabinet, FILE *out, usp_error *err) {
    __typeof__(&mspack_create_cab_decompressor) create = NULL;
    __typeof__(&mspack_destroy_cab_decompressor) destroy = NULL;
    const usp_import imports[] = {{"mspack_create_cab_decompressor", (void *)&create},
                                  {"mspack_destroy_cab_decompressor", (void *)&destroy}};
    if (!usp_library_load("libmspack.so.0", imports, USP_COUNT_OF(imports)))
        return usp_fail(err, USP_E_UNSUPPORTED, "cabinets need libmspack: install libmspack0");

    memory_system system = {{open_stream, close_stream, read_stream, write_stream, seek_stream,
                             tell_stream, ignore_message, allocate, free, copy, NULL},
                            cabinet,
                            out};
    struct mscab_decompressor *unpacker = create(&system.calls);
    if (!unpacker)
        return usp_fail_memory(err);
    struct mscabd_cabinet *opened = unpacker->open(unpacker, "cabinet");
    bool is_unpacked = opened && opened->files &&
                       unpacker->extract(unpacker, opened->files, "file") == MSPACK_ERR_OK;
    if (opened)
        unpacker->close(unpacker, opened);
    destroy(unpacker);
    return is_unpacked ? USP_OK : usp_fail(err, USP_E_MALFORMED, "the cabinet cannot be unpacked");
}

#else

usp_status usp_cabinet_unpack(usp_bytes cabinet, FILE *out, usp_error *err) {
    (void)cabinet, (void)out;
    return usp_fail(err, USP_E_UNSUPPORTED, "this build has no libmspack, which cabinets need");
}

#endif
