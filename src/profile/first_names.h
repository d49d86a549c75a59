/* Folded stacks do not say whether their first names are processes or functions, so of two files of
 * one program, only one may have shown that they are processes. */
#ifndef USP_PROFILE_FIRST_NAMES_H
#define USP_PROFILE_FIRST_NAMES_H

#include "profile/profile.h"

/* Where a stack has no process, and `witness` has a process of the stack's first name, that name
 * becomes its process. The two profiles may be the same. False when memory runs out. */
bool usp_profile_recognise_processes(usp_profile *profile, const usp_profile *witness);

#endif
