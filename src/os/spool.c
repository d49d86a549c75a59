#include "os/spool.h"

#include "base/expander.h"

#include <errno.h>

enum { BLOCK_SIZE = 256 << 10, PAGE_SIZE_ON_DISK = 4096 };

typedef struct copier {
    usp_input *input;
    usp_spool *spool;
    usp_expander *expander; /* NULL if the input is not compressed */
    usp_bytes compressed;   /* read, but not yet expanded */
    bool has_ended;
    uint64_t size; /* of the file, with the hole at its end */
    uint8_t input_block[BLOCK_SIZE], block[BLOCK_SIZE];
} copier;

/* Damage ends the contents, but is no failure: what came before it is still of use. */
static usp_status expand_some(copier *c, uint8_t *output, size_t capacity, size_t *count,
                              usp_error *err) {
    usp_error problem;
    usp_status status =
        usp_expander_read(c->expander, &c->compressed, output, capacity, count, &problem);
    if (status != USP_OK) {
        c->spool->shortfall = problem;
        c->has_ended = true;
    } else if (*count == 0 && c->compressed.size == 0) {
        c->compressed.data = c->input_block;
        USP_TRY(usp_input_read(c->input, c->input_block, BLOCK_SIZE, &c->compressed.size, err));
        c->has_ended = c->compressed.size == 0;
        if (c->has_ended && !usp_expander_is_whole(c->expander))
            usp_fail(&c->spool->shortfall, USP_E_MALFORMED, "compressed data is cut short");
    }
    return USP_OK;
}

static usp_status fill_block(copier *c, usp_bytes *block, usp_error *err) {
    *block = (usp_bytes){c->block, 0};
    while (block->size < BLOCK_SIZE && !c->has_ended) {
        size_t count = 0;
        if (c->expander) {
            USP_TRY(expand_some(c, c->block + block->size, BLOCK_SIZE - block->size, &count, err));
        } else {
            USP_TRY(usp_input_read(c->input, c->block + block->size, BLOCK_SIZE - block->size,
                                   &count, err));
            c->has_ended = count == 0;
        }
        block->size += count;
    }
    return USP_OK;
}

static bool starts_with_empty_page(usp_bytes bytes) {
    static const uint8_t zeros[PAGE_SIZE_ON_DISK];
    return usp_bytes_start_with(bytes, zeros, sizeof zeros);
}

static usp_status write_at(usp_file file, uint64_t offset, usp_bytes bytes, usp_error *err) {
    if (usp_file_seek(file, offset) && usp_file_write(file, bytes, NULL) == USP_OK)
        return USP_OK;
    return usp_fail_system(err, errno, "its temporary copy cannot be written; set TMPDIR");
}

static usp_status append(copier *c, usp_bytes block, usp_error *err) {
    while (block.size > 0) {
        size_t size = 0;
        while (size < block.size &&
               !starts_with_empty_page(usp_bytes_clip(block, size, UINT64_MAX)))
            size = (size_t)usp_min(size + PAGE_SIZE_ON_DISK, block.size);
        if (size > 0)
            USP_TRY(write_at(c->spool->file, c->size, usp_bytes_clip(block, 0, size), err));
        else
            size = PAGE_SIZE_ON_DISK;
        c->size += size;
        block = usp_bytes_clip(block, size, UINT64_MAX);
    }
    return USP_OK;
}

/* A hole counts towards a file's size only if a byte follows it. */
static usp_status close_last_hole(const copier *c, usp_error *err) {
    static const uint8_t zero;
    usp_file_stamp stamp;
    usp_file_describe(c->spool->file, &stamp);
    if (stamp.size == c->size)
        return USP_OK;
    return write_at(c->spool->file, c->size - 1, (usp_bytes){&zero, 1}, err);
}

static usp_status copy(copier *c, usp_spool_limit_fn *limit_for, usp_error *err) {
    usp_bytes block;
    USP_TRY(fill_block(c, &block, err));
    if (block.size == 0 && c->spool->shortfall.status != USP_OK)
        return usp_fail(err, c->spool->shortfall.status, c->spool->shortfall.why);
    for (uint64_t limit = limit_for(block); block.size > 0;) {
        if (block.size > limit - c->size)
            return usp_fail(err, USP_E_LIMIT, "is too large to be read from a pipe or compressed");
        USP_TRY(append(c, block, err));
        USP_TRY(fill_block(c, &block, err));
    }
    return close_last_hole(c, err);
}

static usp_status copy_to_new_file(copier *c, usp_spool_limit_fn *limit_for, usp_error *err) {
    USP_TRY(usp_file_create_scratch(&c->spool->file, err));
    usp_status status = copy(c, limit_for, err);
    if (status != USP_OK)
        usp_file_close(c->spool->file);
    return status;
}

usp_status usp_spool_input(const usp_allocator *allocator, usp_input *input,
                           usp_spool_limit_fn *limit_for, usp_spool *spool, usp_error *err) {
    *spool = (usp_spool){0};
    copier *c = usp_alloc(allocator, 1, sizeof *c);
    if (!c)
        return usp_fail_memory(err);
    c->input = input;
    c->spool = spool;
    c->compressed.data = c->input_block;
    usp_compression compression = usp_compression_of_file(usp_input_head(input));
    usp_status status = compression == USP_COMPRESSION_NONE
                            ? USP_OK
                            : usp_expander_create(allocator, compression, &c->expander, err);
    if (status == USP_OK)
        status = copy_to_new_file(c, limit_for, err);
    usp_expander_destroy(c->expander);
    usp_free(allocator, c);
    return status;
}
