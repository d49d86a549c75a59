/* The functions that a JIT compiler has announced, by address and time: a JIT frees code, and puts
 * other code in its place. Not thread-safe. */
#ifndef USP_SYMBOL_JIT_CODE_H
#define USP_SYMBOL_JIT_CODE_H

#include "base/arena.h"
#include "base/range_index.h"

/* Times are nanoseconds on the samples' clock. USP_LATEST_TIME comes after all that was logged. */
#define USP_LATEST_TIME (UINT64_MAX - 1)
#define USP_NEVER UINT64_MAX

typedef struct usp_jit_line {
    uint64_t offset; /* into the function */
    const char *file;
    uint32_t line;
} usp_jit_line;

/* One function in one place. It stays where it is until its list is deinitialised, and only
 * `moved_at` ever changes. */
typedef struct usp_jit_code {
    uint64_t start, size;
    uint64_t loaded_at; /* 0 if it is not known */
    uint64_t moved_at;  /* or USP_NEVER */
    const char *name;
    const usp_jit_line *lines; /* sorted */
    size_t line_count;
    /* The section's addresses are those of the place where the function was first loaded. */
    usp_bytes eh_frame;
    uint64_t first_start;
} usp_jit_code;

/* Start a list as `(usp_jit_code_list){.arena.allocator = allocator}`. */
typedef struct usp_jit_code_list {
    usp_arena arena;                  /* for the functions, and all that they point to */
    USP_VECTOR(usp_jit_code *) codes; /* in the order in which they were announced */
    usp_range_index index;            /* of the first functions; the latest few may be left out */
    bool has_eh_frames;
} usp_jit_code_list;

/* What lay at an address at some time. */
typedef struct usp_jit_match {
    const usp_jit_code *code; /* NULL if nothing is known */
    /* Another function has had the address, and no times say which of the two was there. */
    bool is_doubtful;
    uint64_t since, until; /* the answer is the same from the first time to before the second */
} usp_jit_match;

/* Returns the list's own copy of the struct, or NULL when memory runs out. The function's range
 * must not wrap around. */
usp_jit_code *usp_jit_code_list_add(usp_jit_code_list *list, const usp_jit_code *code);

/* Makes look-ups fast again after additions. False when memory runs out. */
bool usp_jit_code_list_index(usp_jit_code_list *list);

usp_jit_match usp_jit_code_list_find(const usp_jit_code_list *list, uint64_t address,
                                     uint64_t time);

/* None of the functions is found any more, but pointers to them stay valid. */
void usp_jit_code_list_forget(usp_jit_code_list *list);
void usp_jit_code_list_deinit(usp_jit_code_list *list);

/* NULL if the address has no line. */
const usp_jit_line *usp_jit_code_line_at(const usp_jit_code *code, uint64_t address);

#endif
