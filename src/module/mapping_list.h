/* Sorted, disjoint mappings, which hold references to their modules. They lie in short runs, so
 * that a change moves only one run's items, and a copy shares every run that neither side has
 * changed. */
#ifndef USP_MODULE_MAPPING_LIST_H
#define USP_MODULE_MAPPING_LIST_H

#include "module/module.h"

typedef struct usp_mapping {
    uint64_t start, end;
    usp_module *module; /* NULL for generated code */
    /* The module's load address; or, if `is_by_file_offset`, where the file's first byte would be.
     * Either stays right when the mapping is cut. */
    uint64_t origin;
    bool is_by_file_offset;
} usp_mapping;

typedef struct usp_mapping_run_entry {
    uint64_t start; /* of the run's first mapping */
    struct usp_mapping_run *run;
} usp_mapping_run_entry;

/* All zero is empty. */
typedef struct usp_mapping_list {
    USP_VECTOR(usp_mapping_run_entry) runs; /* none is empty */
} usp_mapping_list;

void usp_mapping_list_deinit(const usp_allocator *allocator, usp_mapping_list *list);

/* These two return false when memory runs out, and leave the mappings as they were. */

bool usp_mapping_list_copy(const usp_allocator *allocator, const usp_mapping_list *original,
                           usp_mapping_list *copy);
/* Puts `added`, which is NULL or covers just [start, end), in the place of all that lies there. */
bool usp_mapping_list_replace(const usp_allocator *allocator, usp_mapping_list *list,
                              uint64_t start, uint64_t end, const usp_mapping *added);

/* Each of these is NULL if there is no such mapping. */

const usp_mapping *usp_mapping_list_at(const usp_mapping_list *list, uint64_t address);
/* The mapping that holds `address`, or else the first above it. */
const usp_mapping *usp_mapping_list_from(const usp_mapping_list *list, uint64_t address);
const usp_mapping *usp_mapping_list_last(const usp_mapping_list *list);

#endif
