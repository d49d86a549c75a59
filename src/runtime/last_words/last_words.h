/* A program's last words: the message that its C library or its language's runtime left in memory
 * before it ended the process. Needs no symbols, and runs none of the program's code.
 * Async-signal-safe: it allocates nothing, and reads only through `memory`. */
#ifndef USP_RUNTIME_LAST_WORDS_LAST_WORDS_H
#define USP_RUNTIME_LAST_WORDS_LAST_WORDS_H

#include "base/safe_text.h"
#include "runtime/last_words/dying_process.h"

/* Adds one line without control characters to `text`, or returns false and adds nothing. The type
 * of a C++ exception stays mangled. Do not ask about a signal that another process sent. */
bool usp_find_last_words(const usp_dying_process *process, usp_safe_text *text);

#endif
