/* A runtime is a system inside a process whose stacks its files alone do not explain: a language's
 * implementation, or a layer such as Wine. Each kind is one row of runtime/table.c, and the code
 * above asks the table instead of knowing any runtime by name. A runtime reads a target only
 * through usp_memory, and does not trust what it reads. */
#ifndef USP_RUNTIME_RUNTIME_H
#define USP_RUNTIME_RUNTIME_H

#include "module/rule_query.h"
#include "module/symbol_query.h"
#include "runtime/language.h"
#include "runtime/loader.h"

#include <unspool/guest.h>

enum { USP_RUNTIME_VERSION_SIZE = 64 };

typedef struct usp_runtime_kind usp_runtime_kind;

/* Where the rule for an instruction is sought, before a runtime corrects it. */
typedef enum usp_rule_sources {
    USP_FROM_TABLES_AND_CODE,
    USP_FROM_CODE, /* the module's unwind tables are not to be trusted there */
    USP_FROM_RUNTIME_ALONE,
} usp_rule_sources;

/* A runtime as found in one module. It does not change once it is open, so threads share it. */
typedef struct usp_runtime {
    const usp_runtime_kind *kind;
    void *details;                          /* the kind's own */
    char version[USP_RUNTIME_VERSION_SIZE]; /* such as "Go 1.21.13"; may be empty */
    bool has_readable_stacks; /* the version is one whose language frames the kind can read */
} usp_runtime;

struct usp_runtime_kind {
    /* Whether the module holds this runtime. Asked once for each module, so it must be cheap for a
     * module that does not. */
    bool (*recognise)(usp_module *module);

    /* The rest may be 0 or NULL. A function that returns bool is false when memory runs out. */

    size_t details_size;
    /* Fills in the runtime, whose details are zeroed. */
    bool (*open)(usp_runtime *runtime, usp_module *module);
    /* Frees what the details point to. Runs after a failed open too. */
    void (*close)(usp_runtime *runtime, const usp_allocator *allocator);

    /* For a runtime that knows its own code better than the module's unwind tables do. */
    usp_rule_sources (*rule_sources)(const usp_runtime *runtime, const usp_rule_query *query);
    /* Corrects the rule that the module's tables and code gave, as where the runtime starts a stack
     * or switches to another. The result is cached, so walks pay nothing for this. */
    bool (*amend_rule)(const usp_runtime *runtime, const usp_rule_query *query,
                       usp_found_rule *found);
    /* A source of names for the module's code, which is asked if DWARF and the PDB have none. */
    bool (*name_offset)(const usp_runtime *runtime, usp_symbol_query *query);

    /* Pushes the language's frames of a stopped WebAssembly guest, and says why they end. Pushes
     * nothing while no code of the language runs. Called only with `has_readable_stacks`. */
    usp_end (*walk_guest)(const usp_runtime *runtime, const usp_guest_state *state,
                          usp_language_stack *stack);
    /* Appends to the query the calls at the address of a USP_AT_RUNTIME_ADDRESS frame. */
    bool (*name_address)(const usp_runtime *runtime, uint64_t address, usp_symbol_query *query);

    /* For a runtime whose language's frames can be read from a process. It is used only with
     * `has_readable_stacks`. */
    const usp_language *language;

    /* For a runtime that loads programs itself. Its images may be mapped before the runtime's own
     * module is, so a loader is asked whether or not that module has been recognised. */
    const usp_loader *loader;
    /* The runtime serves its program's system calls on a stack of its own. The rules of the gates
     * between the two stacks are signal frames, and a copy of one stack ends there. */
    bool serves_system_calls;
};

extern const usp_runtime_kind usp_runtime_hotspot, usp_runtime_v8;
extern const usp_runtime_kind usp_runtime_ntdll, usp_runtime_wine, usp_runtime_go,
    usp_runtime_go_guest, usp_runtime_python, usp_runtime_python_guest;

#endif
