/* Decides which system calls the crash handler may risk. A process cannot read its own seccomp
 * filters, so this goes by when they came: docs/reference/in-process.md gives the cases. */
#ifndef USP_CRASH_LINUX_SANDBOX_H
#define USP_CRASH_LINUX_SANDBOX_H

#include "self/linux/calls.h"

/* Counts the filters that are there before the handler is. `are_inherited` says that the program
 * cannot have installed them itself. */
void usp_sandbox_survey(bool are_inherited);

/* The rest is async-signal-safe. */

/* Notes one more filter, whose rules the judge of usp_calls_set_judge knows. */
void usp_sandbox_count_known_filter(void);
/* Notes a filter whose rules that judge does not know. */
void usp_sandbox_note_unknown_filter(void);
/* Notes that the program has set PR_SET_NO_NEW_PRIVS, which comes before installing a filter. Until
 * a filter is seen, the program is taken to have installed one unseen, such as by a system call of
 * its own. */
void usp_sandbox_expect_filter(void);

/* Whether there was a filter before the handler. */
bool usp_sandbox_had_filter(void);
/* Whether the process may have a filter of unknown rules that is made for just this program, so
 * that any call which the program would not make is a risk. */
bool usp_sandbox_is_tailored(void);

/* Confines the calling thread to what printing its frames needs. */
void usp_sandbox_enter(void);
/* Widens the confinement of usp_sandbox_enter as far as is safe. This takes a call that a filter
 * may punish, so it comes after the frames. Only one thread at a time may call it. False if a
 * filter's rules remain unknown. */
bool usp_sandbox_explore(void);
/* Confines the calling thread to what passing a signal on needs. */
void usp_sandbox_permit_raising(void);
/* After usp_sandbox_explore: whether the thread has any filter. */
bool usp_sandbox_has_filter(void);

#endif
