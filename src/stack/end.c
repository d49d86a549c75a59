#include "stack/end.h"

const char *usp_stack_end_name(usp_stack_end end) {
    static const char *const private_names[USP_STACK_END_LIMIT] = {
        [USP_END_WINE_SYSTEM_CALL] = "Wine system call",
        [USP_END_OF_CHAIN] = "frame pointers ran out",
        [USP_END_OF_BRANCHES] = "branch records ran out",
        [USP_END_NOT_RECORDED] = "no stack recorded",
        [USP_END_LANGUAGE_FRAME] = "language frame unreadable",
        [USP_END_WAIT_ENDED] = "wait ended too soon",
        [USP_END_TRACE_OVERFLOWED] = "trace overflowed",
        [USP_END_TRACE_LOST] = "trace lost",
        [USP_END_TRACE_DAMAGED] = "trace does not fit the code",
        [USP_END_TRACE_FILTERED] = "code filtered out",
        [USP_END_TRACE_NO_BINARY] = "binary missing",
        [USP_END_TRACE_GENERATED_CODE] = "generated code",
        [USP_END_TRACE_NO_MAPPING] = "mapping not recorded",
        [USP_END_TRACE_UNKNOWN_INSTRUCTION] = "unknown instruction",
        [USP_END_TRACE_STARTED_LATE] = "trace starts here",
        [USP_END_TRACE_SWITCHED_STACKS] = "jump to an unknown frame",
    };
    bool is_private = end >= USP_FIRST_PRIVATE_END && end < USP_STACK_END_LIMIT;
    return is_private ? private_names[end] : usp_end_name((usp_end)end);
}
