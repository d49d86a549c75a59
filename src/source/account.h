/* A source's account of its own work: what it could not sample, and what else a reader of the
 * profile must know to trust it. Start one as `(usp_account){.text.allocator = allocator}`. */
#ifndef USP_SOURCE_ACCOUNT_H
#define USP_SOURCE_ACCOUNT_H

#include "source/sample.h"
#include "stack/problems.h"

/* What can be done about samples that lack the outer part of their stack. */
typedef enum usp_stack_supply {
    USP_STACKS_ARE_WHOLE,    /* nothing: the source reads as much as there is */
    USP_STACK_COPY_IS_SHORT, /* a larger copy can be asked for */
    USP_STACK_COPY_IS_LARGEST,
} usp_stack_supply;

typedef struct usp_account {
    /* What the source measures, which a profile without samples cannot tell. NULL until known. */
    const usp_measure *measure;
    usp_stack_supply stack_supply;
    bool is_recorded_by_perf;
    bool has_seen_nothing; /* the target could not be watched, so a profile would mislead */
    usp_language_access language_access;

    uint64_t lost_samples;
    uint64_t torn_reads; /* failed reads of a language's frames; those samples are native only */
    uint64_t other_event_samples; /* left out, since they measure something else */
    /* The CPU time that the threads used, and the part of it that samples stand for. Both are 0 if
     * the source cannot tell. */
    uint64_t cpu_ns, sampled_cpu_ns;

    /* The stretch of the source's clock that it watched; both 0 if only its samples tell. */
    uint64_t start_time, end_time;
    uint64_t clock_to_calendar_ns; /* added to a time, gives the time since 1970; 0 if not known */

    USP_VECTOR(const char *) remarks;  /* lines for the summary */
    USP_VECTOR(const char *) warnings; /* about the input, for standard error */
    /* References to modules whose problems have cost samples, though they may have no frames. */
    USP_VECTOR(usp_module *) troubled_modules;
    usp_arena text;
    bool is_out_of_memory; /* so a remark or a warning was left out */
} usp_account;

void usp_account_deinit(usp_account *account);

void usp_account_remark(usp_account *account, const char *format, ...) USP_PRINTF(2, 3);
/* Adds a remark of the count and then `text`, as in "1,024 more were lost". Adds nothing if the
 * count is 0. */
void usp_account_remark_on_count(usp_account *account, uint64_t count, const char *text);
void usp_account_warn(usp_account *account, const char *format, ...) USP_PRINTF(2, 3);

/* Sets `start_time` and `clock_to_calendar_ns`, for a source whose samples are timed by
 * usp_monotonic_ns. */
void usp_account_start_now(usp_account *account);

#endif
