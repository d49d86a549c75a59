/* A module's linear memory as its data segments leave it, before any code has run. */
#ifndef USP_FORMAT_WASM_IMAGE_H
#define USP_FORMAT_WASM_IMAGE_H

#include "format/wasm/wasm.h"

typedef struct usp_wasm_image {
    uint8_t *data; /* from address 0 */
    size_t size;
} usp_wasm_image;

/* Leaves out segments that lie implausibly high. False when memory runs out. */
bool usp_wasm_image_init(usp_wasm_image *image, const usp_wasm *wasm);
void usp_wasm_image_deinit(usp_wasm_image *image, const usp_allocator *allocator);

/* The bytes from an address to the image's end. */
static inline usp_bytes usp_wasm_image_at(const usp_wasm_image *image, uint64_t address) {
    return usp_bytes_clip((usp_bytes){image->data, image->size}, address, UINT64_MAX);
}

/* 0 beyond the image's end. */
uint64_t usp_wasm_image_uint(const usp_wasm_image *image, uint64_t address, size_t size);

#endif
