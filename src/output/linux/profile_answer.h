/* What the servers of profiles share: the conventions of Go's net/http/pprof. */
#ifndef USP_OUTPUT_LINUX_PROFILE_ANSWER_H
#define USP_OUTPUT_LINUX_PROFILE_ANSWER_H

#include "net/linux/server.h"
#include "profile/profile.h"

#define USP_CPU_PROFILE_PATH "/debug/pprof/profile"

enum { USP_USUAL_PROFILE_SECONDS = 30 };

/* Sets `*seconds` if the query has that parameter. On false, the request has been refused. */
bool usp_request_take_seconds(usp_request *request, uint64_t most, uint64_t *seconds);

/* Each answers with an error if `profile` is NULL, or cannot be written. */
void usp_request_answer_pprof(usp_request *request, const usp_profile *profile);
void usp_request_answer_page(usp_request *request, const usp_profile *profile);

#endif
