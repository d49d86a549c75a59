#include "stack/kernel.h"

#include "module/context.h"
#include "os/read_all.h"

usp_status usp_kernel_code_init(usp_kernel_code *kernel, usp_context *context, usp_error *err) {
    *kernel = (usp_kernel_code){.names.text.allocator = context->allocator};
    return usp_address_space_create(context, USP_OS_LINUX, &kernel->space, err);
}

void usp_kernel_code_deinit(usp_kernel_code *kernel) {
    usp_address_space_destroy(kernel->space);
    usp_free(kernel->names.text.allocator, kernel->anchor_name);
    usp_name_list_deinit(&kernel->names);
}

static usp_status read_list(usp_kernel_code *kernel, usp_error *err) {
    const usp_allocator *allocator = kernel->names.text.allocator;
    usp_buffer text = {0};
    usp_status status = usp_read_all(allocator, kernel->list_path, &text, err);
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", kernel->list_path);
    else if (!usp_name_list_add_kallsyms(&kernel->names, usp_buffer_bytes(&text),
                                         kernel->anchor_name, kernel->anchor_address))
        status = usp_fail_memory(err);
    usp_vector_deinit(allocator, &text);
    return kernel->is_list_users_choice || status == USP_E_MEMORY ? status : USP_OK;
}

usp_status usp_kernel_code_find(usp_kernel_code *kernel, uint64_t address, const char **name,
                                usp_error *err) {
    *name = NULL;
    if (kernel->list_path && !kernel->has_read_list) {
        kernel->has_read_list = true;
        USP_TRY(read_list(kernel, err));
    }
    *name = usp_name_list_find(&kernel->names, address);
    return USP_OK;
}
