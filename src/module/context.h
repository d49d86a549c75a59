/* The inside of a context. locate/ creates contexts, since it supplies their locator. */
#ifndef USP_MODULE_CONTEXT_H
#define USP_MODULE_CONTEXT_H

#include "base/map.h"
#include "module/mapped_file.h"
#include "module/search.h"

struct usp_context {
    const usp_allocator *allocator; /* NULL, or `callers_allocator` */
    usp_allocator callers_allocator;
    usp_file_cache files;
    usp_locator locator;

    usp_mutex modules_lock;
    usp_map modules; /* by the hash of their spec; holds no references */
};

#endif
