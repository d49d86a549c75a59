/* Finds Go's pclntab in a native binary of any format. */
#ifndef USP_RUNTIME_GO_NATIVE_TABLE_H
#define USP_RUNTIME_GO_NATIVE_TABLE_H

#include "format/golang/pclntab.h"
#include "module/binary.h"

typedef struct usp_go_binary {
    const usp_binary *binary; /* NULL if there is no table */
    usp_go_table table;       /* in the binary's own addresses */
    bool has_function_data;
    uint64_t function_data; /* the address that inline trees count from */
} usp_go_binary;

/* Takes a few look-ups of section names, and in PE a glance at the start of .data. */
bool usp_binary_may_be_go(const usp_binary *binary);

/* Finds the table of a binary that has passed usp_binary_may_be_go. `go` must be zeroed. */
void usp_go_binary_init(usp_go_binary *go, const usp_binary *binary);

/* Empty if the function has no inlined calls, or their tree cannot be found. */
usp_bytes usp_go_inline_tree(const usp_go_binary *go, const usp_go_function *function);

#endif
