/* Reads the calls of a language, such as Python, for the thread that a backtrace is of. The thread
 * waits while its backtrace is named, so they are read from the running process. */
#ifndef USP_BACKTRACE_LANGUAGES_H
#define USP_BACKTRACE_LANGUAGES_H

#include "self/backtrace_record.h"
#include "stack/mixer.h"

/* Start one zeroed. */
typedef struct usp_backtrace_languages {
    usp_languages *languages;
    /* The mixer has a meaning for each frame that has a stack pointer in the record, and one for
     * all the rest. It has none if no language was read. */
    usp_mixer mixer;
    bool is_refused; /* the process runs a language, but does not let us read its memory */
} usp_backtrace_languages;

/* `frames` is the record after its head. False when memory runs out. */
bool usp_backtrace_languages_read(usp_backtrace_languages *read, usp_context *context,
                                  const usp_backtrace_head *head, usp_bytes frames);
void usp_backtrace_languages_deinit(usp_backtrace_languages *read);

#endif
