#include "format/wasm/image.h"

enum {
    /* Linkers leave runs of zeros out of the file, so memory may be larger than the file. */
    IMAGE_GROWTH = 16,
    IMAGE_ALLOWANCE = 1 << 20,
};

bool usp_wasm_image_init(usp_wasm_image *image, const usp_wasm *wasm) {
    uint64_t limit = (uint64_t)wasm->bytes.size * IMAGE_GROWTH + IMAGE_ALLOWANCE;
    *image = (usp_wasm_image){0};
    for (size_t i = 0; i < wasm->data.count; i++) {
        uint64_t end = (uint64_t)wasm->data.items[i].address + wasm->data.items[i].bytes.size;
        if (end <= limit)
            image->size = (size_t)usp_max(image->size, end);
    }
    image->data = usp_alloc(wasm->allocator, image->size, 1);
    for (size_t i = 0; image->data && i < wasm->data.count; i++) {
        const usp_wasm_data *data = &wasm->data.items[i];
        if ((uint64_t)data->address + data->bytes.size <= image->size)
            memcpy(image->data + data->address, data->bytes.data, data->bytes.size);
    }
    return image->data != NULL;
}

void usp_wasm_image_deinit(usp_wasm_image *image, const usp_allocator *allocator) {
    usp_free(allocator, image->data);
}

uint64_t usp_wasm_image_uint(const usp_wasm_image *image, uint64_t address, size_t size) {
    usp_cursor c = usp_cursor_over("data", usp_wasm_image_at(image, address));
    return usp_cursor_uint(&c, size);
}
