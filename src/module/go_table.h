/* Finds Go's pclntab in a module's binary, of any format. For a binary that is not Go, that takes
 * a few look-ups of section names, and in PE a glance at the start of .data. */
#ifndef USP_MODULE_GO_TABLE_H
#define USP_MODULE_GO_TABLE_H

#include "format/golang/pclntab.h"
#include "module/module.h"

typedef struct usp_go_module {
    const usp_binary *binary; /* NULL if there is no table */
    usp_go_table table;       /* in the binary's own addresses */
    bool has_function_data;
    uint64_t function_data;
} usp_go_module;

/* Found on first use. NULL when memory runs out. */
const usp_go_module *usp_module_go_table(usp_module *module);

/* Empty if the function has none, or it cannot be found. */
usp_bytes usp_go_inline_tree(const usp_go_module *go, const usp_go_function *function);

#endif
