/* What instrumenting a module takes: where its mailbox can go, and what each function needs. */
#ifndef USP_INSTRUMENT_PLAN_DATA_H
#define USP_INSTRUMENT_PLAN_DATA_H

#include "format/wasm/mailbox.h"
#include "module/binary_wasm.h"
#include "runtime/go/guest.h"

/* Where a sample's stack comes from, which decides what the rewritten code must record. */
typedef enum usp_wasm_language {
    USP_WASM_PLAIN,       /* the engine's calls: C, C++, Rust, and runtimes that cannot be read */
    USP_WASM_GO,          /* memory, given Go's sp and goroutine */
    USP_WASM_INTERPRETED, /* memory alone */
} usp_wasm_language;

/* The numbers of an allocator's parameters, from 1; 0 where it has none. */
typedef struct usp_allocator_shape {
    const char *name;
    uint8_t parameter_count;
    uint8_t size, item_count, old_block, result_pointer;
} usp_allocator_shape;

typedef struct usp_function_plan {
    const usp_allocator_shape *allocator; /* NULL for a function that is no allocator */
    bool has_calls;
    bool is_trivial;   /* too small to be worth a poll */
    bool ends_program; /* by being called if it is an import, and else by returning */
    bool is_go_allocator;
} usp_function_plan;

typedef enum usp_mailbox_home {
    USP_HOME_LOW_MEMORY, /* which linkers leave unused */
    USP_HOME_STACK_TOP,  /* the stack then starts below the mailbox */
    USP_HOME_NEW_PAGE,
} usp_mailbox_home;

typedef struct usp_wasm_plan {
    const usp_wasm *wasm;
    const usp_runtime *runtime;        /* NULL if the module has none */
    const usp_go_wasm_table *go_table; /* NULL unless the module is Go's, of whatever version */
    usp_wasm_language language;
    usp_mailbox_place mailbox;
    usp_mailbox_home home;
    uint32_t stack_pointer, memory_base; /* globals, or USP_WASM_NONE */
    usp_function_plan *functions;
    uint32_t allocator_count; /* of the functions that have an `allocator` */
    bool sees_allocations, sees_frees;
} usp_wasm_plan;

#endif
