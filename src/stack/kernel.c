#include "stack/kernel.h"

#include "module/context.h"

#define LARGEST_LIST_GIB 1

enum { CHUNK_SIZE = 64 << 10, LARGEST_LIST = LARGEST_LIST_GIB << 30 };

usp_status usp_kernel_code_init(usp_kernel_code *kernel, usp_context *context, usp_error *err) {
    *kernel = (usp_kernel_code){.names.text.allocator = context->allocator};
    usp_mutex_init(&kernel->lock);
    return usp_address_space_create(context, USP_OS_LINUX, &kernel->space, err);
}

static void end_list(usp_kernel_code *kernel) {
    if (kernel->is_list_open)
        usp_file_close(kernel->list);
    kernel->is_list_open = false;
    kernel->has_list_ended = true;
    usp_vector_deinit(kernel->names.text.allocator, &kernel->unfinished_line);
}

void usp_kernel_code_deinit(usp_kernel_code *kernel) {
    end_list(kernel);
    usp_address_space_destroy(kernel->space);
    usp_free(kernel->names.text.allocator, kernel->anchor_name);
    usp_name_list_deinit(&kernel->names);
    usp_mutex_deinit(&kernel->lock);
}

static usp_status open_list(usp_kernel_code *kernel, usp_error *err) {
    USP_TRY(usp_file_open_regular(kernel->list_path, &kernel->list, err));
    kernel->is_list_open = true;
    kernel->names.anchor_name = kernel->anchor_name;
    kernel->names.anchor_address = kernel->anchor_address;
    return USP_OK;
}

static usp_status read_lines(usp_kernel_code *kernel, usp_error *err) {
    usp_buffer *text = &kernel->unfinished_line;
    if (!kernel->is_list_open)
        USP_TRY(open_list(kernel, err));
    if (kernel->size_read > LARGEST_LIST)
        return usp_fail(err, USP_E_LIMIT, "is larger than " USP_DIGITS_OF(LARGEST_LIST_GIB) " GiB");
    if (!usp_vector_reserve(kernel->names.text.allocator, text, text->count + CHUNK_SIZE))
        return usp_fail_memory(err);
    size_t old_count = text->count;
    size_t count = 0;
    USP_TRY(usp_file_read(kernel->list, text->items + old_count, CHUNK_SIZE, &count, err));
    kernel->size_read += count;
    kernel->has_list_ended = count == 0;
    text->count += count;

    size_t whole = text->count;
    while (whole > old_count && text->items[whole - 1] != '\n')
        whole--;
    if (whole == old_count && !kernel->has_list_ended)
        return USP_OK;
    if (!usp_name_list_add_kallsyms(&kernel->names, (usp_bytes){text->items, whole}))
        return usp_fail_memory(err);
    text->count -= whole;
    memmove(text->items, text->items + whole, text->count);
    return USP_OK;
}

static bool is_over(const usp_kernel_code *kernel) {
    return !kernel->list_path || kernel->has_list_ended;
}

/* A list that cannot be read to its end gives no names. */
static usp_status read_more(usp_kernel_code *kernel, usp_error *err) {
    usp_status status = read_lines(kernel, err);
    /* A user's list may be in any order. */
    bool has_core = !kernel->is_list_users_choice && usp_name_list_has_core(&kernel->names);
    bool is_at_a_stop = kernel->has_list_ended || has_core != kernel->has_core;
    if (status == USP_OK && is_at_a_stop && !usp_name_list_index(&kernel->names))
        status = usp_fail_memory(err);
    kernel->has_core = has_core;
    if (status != USP_OK || kernel->has_list_ended)
        end_list(kernel);
    if (status == USP_OK)
        return USP_OK;
    kernel->names.entries.count = 0;
    usp_error_add_subject(err, "%s", kernel->list_path);
    return kernel->is_list_users_choice || status == USP_E_MEMORY ? status : USP_OK;
}

usp_status usp_kernel_code_prepare(usp_kernel_code *kernel, bool *is_prepared, usp_error *err) {
    usp_mutex_lock(&kernel->lock);
    *is_prepared = is_over(kernel) || kernel->has_core;
    usp_status status = *is_prepared ? USP_OK : read_more(kernel, err);
    usp_mutex_unlock(&kernel->lock);
    return status;
}

usp_status usp_kernel_code_find(usp_kernel_code *kernel, uint64_t address, const char **name,
                                usp_error *err) {
    usp_status status = USP_OK;
    usp_mutex_lock(&kernel->lock);
    while (status == USP_OK && !is_over(kernel) &&
           !usp_kernel_code_has_lasting_name(kernel, address))
        status = read_more(kernel, err);
    *name = usp_name_list_find(&kernel->names, address);
    usp_mutex_unlock(&kernel->lock);
    return status;
}
