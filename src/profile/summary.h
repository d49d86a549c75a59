/* What to tell the user about a profile: where threads waited longest, how many stacks are complete
 * and why the others are not, what was missed, and what to do about each. A writer only prints it.
 */
#ifndef USP_PROFILE_SUMMARY_H
#define USP_PROFILE_SUMMARY_H

#include "profile/longest_waits.h"

enum { USP_MODULES_FOR_A_REASON = 3, USP_MAX_FINDINGS = 12, USP_FINDING_SIZE = 320 };

/* The stacks that are incomplete for one reason. */
typedef struct usp_summary_reason {
    usp_stack_end end;
    uint64_t samples;
    /* Where most of those stacks end, the commonest first; NULL after the last. */
    const char *modules[USP_MODULES_FOR_A_REASON];
    const char *advice; /* NULL if there is none */
} usp_summary_reason;

/* Its strings are static, its own, or borrowed from the profile. */
typedef struct usp_summary {
    usp_longest_waits waits;
    uint64_t complete_samples;
    const char *weight_unit; /* where samples weigh differently; else NULL */
    size_t reason_count;
    usp_summary_reason reasons[USP_STACK_END_LIMIT];
    size_t finding_count;
    char findings[USP_MAX_FINDINGS][USP_FINDING_SIZE];
} usp_summary;

/* False when memory runs out. Deinitialise the summary after a failure too. */
bool usp_summary_init(usp_summary *summary, const usp_profile *profile,
                      const usp_row_choice *choice);
void usp_summary_deinit(usp_summary *summary);

#endif
