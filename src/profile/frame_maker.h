/* Makes a profile's frames, functions and modules out of what the namer says about entries.
 * Not thread-safe. */
#ifndef USP_PROFILE_FRAME_MAKER_H
#define USP_PROFILE_FRAME_MAKER_H

#include "profile/profile.h"
#include "stack/namer.h"

typedef USP_VECTOR(uint32_t) usp_numbers;

/* What is known of one of the profile's functions. */
typedef struct usp_function_origin {
    uint32_t named;        /* the namer's function that it was made for, or USP_NO_FUNCTION */
    bool has_signature;    /* its name shows its parameters, since an overload was met */
    bool has_sought_start; /* its first line has been looked for */
} usp_function_origin;

enum { USP_RECENT_FRAMES = 1 << 14 };

/* A place in a module that is a single frame. */
typedef struct usp_recent_frame {
    const usp_module *module; /* the namer keeps it alive */
    uint32_t place, frame;
} usp_recent_frame;

typedef struct usp_frame_maker {
    usp_profile *profile;
    usp_namer namer;
    bool with_inlines;

    uint32_t first_module;    /* modules before this index were in the profile already */
    usp_interner module_keys; /* one for each module from `first_module` on */
    const void *last_owner;   /* the module or name that `last_module` was found for */
    uint32_t last_module;

    /* Entries mostly come in order, so the next one is often in the same unnamed function. */
    const usp_module *unnamed_module;
    usp_function_bounds unnamed_bounds;
    uint32_t unnamed_function;

    usp_numbers function_by_named; /* 1 + the profile's function, for each of the namer's */
    USP_VECTOR(usp_function_origin) origins;
    usp_arena scratch;
    usp_recent_frame *recent; /* so that places in earlier tallies are not named again */
} usp_frame_maker;

/* What else became known about an entry. */
typedef struct usp_entry_facts {
    uint32_t module_name; /* in the profile's text; 0 if the entry is in no module */
    bool is_unnamed_jit_code;
} usp_entry_facts;

static inline uint32_t usp_frame_maker_namer_flags(usp_profile_detail detail, bool with_inlines) {
    return (detail == USP_DETAIL_NAMES ? USP_SYMBOLIZER_NO_LINES : 0) |
           (with_inlines ? 0 : USP_SYMBOLIZER_NO_INLINES);
}

/* Deinitialise the maker after a failure too. */
usp_status usp_frame_maker_init(usp_frame_maker *maker, usp_context *context, usp_profile *profile,
                                bool with_inlines, usp_error *err);
void usp_frame_maker_deinit(usp_frame_maker *maker);

/* Appends the numbers of the entry's frames, outermost first. There is at least one, unless the
 * entry is a language's inlined call and `with_inlines` is off. */
usp_status usp_frame_maker_add(usp_frame_maker *maker, const usp_entry *entry, usp_numbers *frames,
                               usp_entry_facts *facts, usp_error *err);

/* Whether the frame of an entry in a module is known without asking the namer. */
bool usp_frame_maker_recalls(const usp_frame_maker *maker, const usp_entry *entry);

/* Copies into the profile the problems of every module that the namer has consulted. False when
 * memory runs out. */
bool usp_frame_maker_list_problems(usp_frame_maker *maker);
/* The same for the files of a JIT. */
bool usp_frame_maker_list_jit_problems(usp_frame_maker *maker, usp_jit *jit);

#endif
