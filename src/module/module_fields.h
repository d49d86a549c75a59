/* The fields of a module, for the files that make, share and renew modules. */
#ifndef USP_MODULE_MODULE_FIELDS_H
#define USP_MODULE_MODULE_FIELDS_H

#include "module/search.h"
#include "module/spec.h"

typedef struct usp_related_file {
    struct usp_related_file *next;
    usp_mapped_file *file; /* a reference */
} usp_related_file;

struct usp_module {
    usp_context *context;
    usp_module_spec spec; /* its `file_offset` is the archive offset */
    const char *name;     /* the end of its path */
    usp_binary *given;    /* the file that the module was opened from, or NULL */
    usp_lazy searches[USP_ROLE_COUNT];
    usp_lazy indexes;                  /* newest first */
    usp_lazy related_files;            /* such as split units; newest first */
    atomic_size_t size_of_other_files; /* those that its indexes have opened */
    atomic_bool has_searched_root, has_met_shortage;
    atomic_size_t references; /* goes to 0, or up from 0, only under the registry's lock */

    /* The registry's lock guards the rest. */
    uint64_t key;              /* in the registry, or 0 if the module is not listed there */
    usp_module *older, *newer; /* among the unused modules */
    uint64_t unused_cost;      /* what the module was charged when it fell out of use */
};

/* The module has one reference, and is not listed. NULL when memory runs out. */
usp_module *usp_module_create(usp_context *context, const usp_module_spec *spec);
void usp_module_destroy(usp_module *module);

usp_file_request usp_module_spec_request(const usp_module_spec *spec, usp_role role);

/* Searches for the module's binary, with the hints of `spec`, unless that has been done. */
const usp_search *usp_module_search_for_code(usp_module *module, const usp_module_spec *spec);
/* Searches the `own_root` of `spec` for the module's DWARF file, while that root can be reached. */
void usp_module_search_own_root(usp_module *module, const usp_module_spec *spec);

#endif
