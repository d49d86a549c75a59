/* Names the frames of a saved profile that has only their addresses, as gperftools writes them. */
#ifndef USP_PROFILE_LATE_NAMING_H
#define USP_PROFILE_LATE_NAMING_H

#include "base/error.h"
#include "profile/profile.h"

#include <unspool/module.h>

/* Replaces the frames in modules that await names with those that their binaries give. The profile
 * has no timeline. After a failure it is good only for being deinitialised. */
usp_status usp_profile_name_addresses(usp_context *context, usp_profile *profile, usp_error *err);

#endif
