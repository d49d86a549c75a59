/* The names, files and lines of JavaScript functions. V8 describes a function, whatever closures
 * are made of it, in a SharedFunctionInfo, which is called `shared` here. What is learnt is cached
 * within bounds, and checked against the heap on each use. Not thread-safe. */
#ifndef USP_RUNTIME_V8_FUNCTIONS_H
#define USP_RUNTIME_V8_FUNCTIONS_H

#include "runtime/language_stack.h"
#include "runtime/v8/lines.h"

enum { USP_V8_NO_POSITION = -1, USP_V8_MAX_CALLS = 32 };

typedef struct usp_v8_call {
    uint32_t function, file; /* numbers in the language stack's text */
    uint32_t line;           /* 0 if it is not known */
} usp_v8_call;

/* The calls of one frame: those that are inlined, innermost first, and then the function. */
typedef struct usp_v8_calls {
    usp_v8_call items[USP_V8_MAX_CALLS];
    size_t count;
    uint32_t first_walk; /* the walk by which the scripts of all the calls had been seen */
} usp_v8_calls;

typedef struct usp_v8_known_function {
    uint64_t name_word, script_id; /* these tell it from a later function at the same address */
    uint32_t name, file;
    uint64_t script_key;
    uint32_t first_walk; /* the walk in which its script was first seen */
} usp_v8_known_function;

typedef struct usp_v8_functions {
    usp_language_stack *text;
    usp_map by_address; /* indexes of `known` */
    USP_VECTOR(usp_v8_known_function) known;
    usp_v8_lines lines;
    uint32_t walk; /* counts the walks */
    usp_map first_walk_by_script;
} usp_v8_functions;

void usp_v8_functions_init(usp_v8_functions *functions, usp_language_stack *text);
void usp_v8_functions_deinit(usp_v8_functions *functions);

/* The next four functions give the null object for an argument of the wrong type. */
usp_v8_object usp_v8_shared_of_closure(const usp_v8_heap *heap, usp_v8_object closure);
usp_v8_object usp_v8_script_of(const usp_v8_heap *heap, usp_v8_object shared);
usp_v8_object usp_v8_bytecode_of(const usp_v8_heap *heap, usp_v8_object shared);
/* `holder` is bytecode itself, or the baseline code or the interpreter's data that has some. */
usp_v8_object usp_v8_bytecode_in(const usp_v8_heap *heap, usp_v8_object holder);

uint32_t usp_v8_id_of_script(const usp_v8_heap *heap, usp_v8_object script);

/* Appends a call of the function, at a position in its script's text. False if the function cannot
 * be read, or there is no room. */
bool usp_v8_add_call(usp_v8_functions *functions, const usp_v8_heap *heap, usp_v8_object shared,
                     int32_t position, usp_v8_calls *calls);

#endif
