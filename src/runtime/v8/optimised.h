/* The calls that are under way at an address of optimised code. Where the code can be deoptimised,
 * V8 has recorded them exactly, and its own backtraces use that record. Elsewhere they come from
 * the code's table of positions; Maglev has had one only since V8 14. */
#ifndef USP_RUNTIME_V8_OPTIMISED_H
#define USP_RUNTIME_V8_OPTIMISED_H

#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"

/* Space for copies of tables, which is kept from one call to the next. Starts as all zero. */
typedef struct usp_v8_scratch {
    usp_buffer table, other_table, translations;
} usp_v8_scratch;

void usp_v8_scratch_deinit(usp_v8_scratch *scratch, const usp_allocator *allocator);

/* The function that was optimised. */
usp_v8_object usp_v8_shared_of_code(const usp_v8_heap *heap, const usp_v8_code *code);

/* The position in its script of a function's bytecode; negative if V8 has not collected any. */
int32_t usp_v8_position_of_bytecode(const usp_v8_heap *heap, usp_v8_object bytecode, int64_t offset,
                                    usp_v8_scratch *scratch);

/* False if the calls cannot be read. `is_call_site` says whether V8 has recorded `pc` as a return
 * address of this very code. */
bool usp_v8_read_optimised_calls(usp_v8_functions *functions, const usp_v8_heap *heap,
                                 const usp_v8_code *code, uint64_t pc, bool is_exact,
                                 usp_v8_scratch *scratch, usp_v8_calls *calls, bool *is_call_site);

#endif
