/* What one step tried, and why it refused each way but the last. Only `stack --explain` asks for
 * this; any other walk has no list, and notes nothing. */
#ifndef USP_UNWIND_ATTEMPTS_H
#define USP_UNWIND_ATTEMPTS_H

#include "base/bytes.h"

#include <unspool/walk.h>

enum { USP_MAX_ATTEMPTS = 12 };

typedef struct usp_step_attempt {
    usp_method method;
    const char *source;  /* such as "DWARF CFI"; NULL where the method says it all */
    const char *refusal; /* NULL if the attempt found the caller, or showed the root */
} usp_step_attempt;

typedef struct usp_step_attempts {
    size_t count;
    usp_step_attempt items[USP_MAX_ATTEMPTS];
} usp_step_attempts;

/* `attempts` may be NULL. The strings are borrowed. */
static inline void usp_note_attempt(usp_step_attempts *attempts, usp_method method,
                                    const char *source, const char *refusal) {
    if (attempts && attempts->count < USP_MAX_ATTEMPTS)
        attempts->items[attempts->count++] = (usp_step_attempt){method, source, refusal};
}

#endif
