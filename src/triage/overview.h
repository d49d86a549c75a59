/* The result of a triage: many inputs, grouped by their signatures. It owns all that it refers to,
 * and all of its lists are in the order in which writers show them. */
#ifndef USP_TRIAGE_OVERVIEW_H
#define USP_TRIAGE_OVERVIEW_H

#include "base/arena.h"
#include "base/vector.h"

#include <unspool/stacks.h>

/* One call of an example's stack. What is not known is NULL or 0. */
typedef struct usp_example_call {
    size_t frame;
    const char *function, *file, *module;
    uint32_t line;
    uint64_t offset; /* into the module, or else the address */
    bool is_inlined, is_guess;
} usp_example_call;

/* One input of a group, with the top of the stack that its signature describes. */
typedef struct usp_example {
    const char *path, *reason, *cause, *system, *version;
    const char *warning; /* the input's first warning */
    usp_example_call *calls;
    size_t call_count;
    size_t blamed_call;      /* the first that the signature names, or `call_count` */
    size_t repeating_frames; /* if not 0, the list ends after one round of so many frames */
    bool has_more_frames;
    usp_arena arena;
} usp_example;

/* How many of a group's inputs have one value. */
typedef struct usp_share {
    const char *value;
    size_t count;
} usp_share;

typedef enum usp_facet {
    USP_FACET_VERSION,
    USP_FACET_CAUSE,  /* without the addresses in it */
    USP_FACET_CALLER, /* of the last function in the signature */
    USP_FACET_SYSTEM,
    USP_FACET_COUNT,
} usp_facet;

typedef struct usp_missing_symbols {
    const char *module, *identity; /* the identity may be empty */
    bool has_names;                /* so only lines and inlined calls are missing */
    size_t count;                  /* of the inputs whose stacks would gain */
    size_t signature_count;        /* of those whose signatures lack a name or rest on a guess */
} usp_missing_symbols;

typedef USP_VECTOR(usp_missing_symbols) usp_missing_list;

typedef struct usp_group {
    const char *signature;
    USP_VECTOR(const char *) inputs;
    uint64_t first_time, last_time; /* in seconds since 1970; 0 if no input has a time */
    USP_VECTOR(usp_share) shares[USP_FACET_COUNT];
    usp_missing_list missing;
    usp_example example;
} usp_group;

typedef struct usp_refused_input {
    const char *path;
    const char *problem; /* names the path too */
    bool was_named;      /* by the user, and not only found in a folder */
} usp_refused_input;

struct usp_overview {
    size_t input_count; /* in all groups */
    USP_VECTOR(usp_group) groups;
    usp_missing_list missing; /* what would help most comes first */
    USP_VECTOR(usp_refused_input) refused;
    usp_arena paths; /* of the inputs */
    usp_arena arena; /* for all other text */
};

void usp_overview_deinit(usp_overview *overview);

/* Lists an input that cannot be used. False when memory runs out. */
bool usp_overview_refuse(usp_overview *overview, const char *path, bool was_named,
                         const usp_error *problem);

/* Puts every list in its order, which depends only on the contents. */
void usp_overview_sort(usp_overview *overview);

#endif
