/* What pclntab says of the frame at one instruction of Go code. */
#ifndef USP_RUNTIME_GO_PLACE_H
#define USP_RUNTIME_GO_PLACE_H

#include "module/rule_query.h"
#include "runtime/go/native_table.h"

typedef struct usp_go_place {
    const usp_go_binary *go;
    const usp_rule_query *query;
    usp_go_function function;
    int32_t frame_size; /* how far sp is below its value on entry */
    bool is_assembly;
    bool has_frame_record;
} usp_go_place;

/* False if the query's pc is in padding or in C code. `go` must have a table. */
bool usp_go_find_place(const usp_go_binary *go, const usp_rule_query *query, usp_go_place *place);

bool usp_go_place_is_in(const usp_go_place *place, const char *function);

/* The rule for a frame that is laid out as Go's compiler and assembler do it. `bottom` is where the
 * frame starts: sp, unless the function has moved that elsewhere. */
void usp_go_frame_rule(const usp_go_place *place, usp_location bottom, usp_rule *rule);

#endif
