/* Gives the functions of two profiles keys, which are equal for the same function in two builds. */
#ifndef USP_PROFILE_FUNCTION_KEYS_H
#define USP_PROFILE_FUNCTION_KEYS_H

#include "profile/module_pairs.h"

typedef struct usp_function_key {
    uint32_t name;   /* a number in `names` */
    uint32_t module; /* an index into the pairs of modules */
    bool is_code;    /* if not, the function is that of a thread or a mark, and has no key */
    /* The name alone does not tell the function, since a profile has it in several modules. */
    bool needs_module;
} usp_function_key;

typedef struct usp_function_keys {
    usp_module_pairs modules;
    usp_interner names;
    usp_function_key *keys[USP_SIDE_COUNT]; /* one for each function of that side */
} usp_function_keys;

/* False when memory runs out. Deinitialise the keys after a failure too. */
bool usp_function_keys_init(usp_function_keys *keys,
                            const usp_profile *const profiles[USP_SIDE_COUNT]);
void usp_function_keys_deinit(usp_function_keys *keys);

#endif
