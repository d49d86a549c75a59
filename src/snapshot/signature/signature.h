/* A crash's signature: what went wrong and in which of the program's own functions, as in "abort in
 * parse_header". Crashes from one bug should share it, whatever the build, the system and the kind
 * of symbols. It names as few functions as will do, because inlining, tail calls and guesses change
 * the callers. */
#ifndef USP_SNAPSHOT_SIGNATURE_SIGNATURE_H
#define USP_SNAPSHOT_SIGNATURE_SIGNATURE_H

#include "snapshot/cause.h"

enum {
    USP_SIGNATURE_USUAL_DEPTH = 48, /* frames that most signatures need at most */
    USP_SIGNATURE_DEPTH = 256,      /* frames that any signature needs at most */
};

/* Where a signature puts the blame. */
typedef struct usp_blame {
    bool is_placed;     /* false if the stack has no frame of the program's own */
    size_t frame, call; /* the first function in the signature, and its index among the symbols */
    size_t last_frame;  /* the frame of the last function in the signature */
    const char *caller; /* the next of the program's functions, or NULL */
    bool needs_depth;   /* frames beyond the usual depth may change the signature */
} usp_blame;

/* The thread that a signature describes: the one that threw, or else the crashed one, or else the
 * first. */
static inline size_t usp_signature_thread(const usp_snapshot *snapshot) {
    if (snapshot->facts.throwing_thread)
        return snapshot->facts.throwing_thread - 1;
    return snapshot->crashed_thread < snapshot->threads.count ? snapshot->crashed_thread : 0;
}

/* `stack` is that thread's, or NULL. The text is in the arena. NULL when memory runs out. */
const char *usp_make_signature(const usp_snapshot *snapshot, const usp_named_stack *stack,
                               const usp_cause *cause, usp_arena *arena, usp_blame *blame);

#endif
