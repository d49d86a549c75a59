/* The profile of a running program, named and merged bit by bit in idle time, so that little is
 * left to do when the program ends.
 *
 * Its names come from provisional copies of the modules. At the end the profile is used only if
 * each copy has the files that a search finds then, so the caller keeps a tally of all samples to
 * fall back on. Samples in generated code or a kernel's modules wait for the end, since their names
 * may still change. One thread calls these functions. */
#ifndef USP_PROFILE_PROVISIONAL_H
#define USP_PROFILE_PROVISIONAL_H

#include "os/background.h"
#include "os/idle_time.h"
#include "profile/merger.h"

typedef struct usp_provisional_profile usp_provisional_profile;

/* Takes over an empty merger that has its columns. NULL when memory runs out; the merger is then
 * destroyed. */
usp_provisional_profile *
usp_provisional_profile_create(usp_merger *merger, usp_background *background, usp_idle_time *idle);
/* None of the background's jobs may be pending, here and in usp_provisional_profile_confirm. */
void usp_provisional_profile_destroy(usp_provisional_profile *provisional);

/* `all` is the caller's tally, which has the sample already. False when memory runs out. */
bool usp_provisional_profile_add(usp_provisional_profile *provisional, const usp_tally *all,
                                 const usp_sample *sample, const usp_stack *stack);

/* If `*merger`, which is empty, would give the same names, this exchanges it for one that has all
 * the samples, and sets `*is_confirmed`. The provisional profile is then only to be destroyed. */
usp_status usp_provisional_profile_confirm(usp_provisional_profile *provisional,
                                           usp_merger **merger, bool *is_confirmed, usp_error *err);

#endif
