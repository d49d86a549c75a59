/* The inside of a context. locate/ creates contexts, since it supplies their locator. */
#ifndef USP_MODULE_CONTEXT_H
#define USP_MODULE_CONTEXT_H

#include "module/disk_cache.h"
#include "module/locator.h"
#include "module/mapped_file.h"
#include "module/registry.h"

struct usp_context {
    const usp_allocator *allocator; /* NULL, or `callers_allocator` */
    usp_allocator callers_allocator;
    usp_file_cache files;
    usp_disk_cache disk_cache;
    usp_locator locator;
    usp_module_registry registry;
};

#endif
