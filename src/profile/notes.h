/* Notes: what a profile knows beside its stacks, as pairs of strings that a file can carry, such as
 * "event" and "cpu-clock". Stored files hold their keys, so a key never changes. */
#ifndef USP_PROFILE_NOTES_H
#define USP_PROFILE_NOTES_H

#include "profile/profile.h"

typedef void usp_note_taker(void *state, const char *key, const char *value);

void usp_profile_give_notes(const usp_profile *profile, usp_note_taker *take, void *state);

/* Takes in a note, unless its key is unknown. Add the profile's columns first. False when memory
 * runs out. */
bool usp_profile_add_note(usp_profile *profile, const char *key, const char *value);

/* Adds the counts and the flags of `part` to those of `sum`. Lists are left alone. */
void usp_quality_add(usp_profile_quality *sum, const usp_profile_quality *part);

#endif
