/* A context's list of declared modules, which lets inputs share them. A module lives while anything
 * refers to it. After that it is kept within a budget, since the next input often needs the same
 * files and indexes again. Thread-safe. */
#ifndef USP_MODULE_REGISTRY_H
#define USP_MODULE_REGISTRY_H

#include "base/map.h"
#include "os/thread.h"

#include <unspool/module.h>

typedef struct usp_module_registry {
    usp_mutex lock;
    usp_map modules; /* by the hash of their spec */

    /* The bytes that unused modules may cost. Set it before any module is declared. With the
     * default of 0, a module goes with its last reference. */
    uint64_t budget;
    uint64_t unused_cost;
    usp_module *oldest_unused, *newest_unused;
} usp_module_registry;

void usp_module_registry_init(usp_module_registry *registry, const usp_allocator *allocator);
/* Destroys the unused modules. No other module may be left. */
void usp_module_registry_deinit(usp_module_registry *registry);

/* Counts the unused modules too. */
size_t usp_module_registry_count(usp_module_registry *registry);

#endif
