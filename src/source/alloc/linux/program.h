/* One run of a program in one process: reads the records that it has written, which are untrusted,
 * and turns them into samples once it has ended. */
#ifndef USP_SOURCE_ALLOC_LINUX_PROGRAM_H
#define USP_SOURCE_ALLOC_LINUX_PROGRAM_H

#include "source/account.h"
#include "source/alloc/linux/ledger.h"
#include "source/alloc/linux/stack_store.h"
#include "source/alloc/linux/stacks.h"

/* What the programs of one recording have in common. */
typedef struct usp_alloc_recording {
    usp_account *account;
    usp_sample_sink sink;
    uint64_t interval;
    usp_alloc_stacks stacks;
    usp_interner names;             /* of threads */
    usp_interner reviewed_programs; /* their paths */
    uint64_t sampled_program_count, unreadable_program_count;
} usp_alloc_recording;

/* `recording` is zeroed but for its first three fields. Deinitialise it after a failure too. */
usp_status usp_alloc_recording_init(usp_alloc_recording *recording, usp_context *context,
                                    usp_frame_choice frames, usp_error *err);
void usp_alloc_recording_deinit(usp_alloc_recording *recording);

typedef struct usp_alloc_program {
    usp_alloc_recording *recording;
    usp_program_code code;
    bool has_language, is_unreadable;
    usp_stack_store stacks;
    usp_ledger ledger;
    usp_map stack_numbers; /* by key */
    usp_map site_numbers;  /* by a hash of key and thread */
    usp_map thread_names;  /* by tid */
} usp_alloc_program;

/* Finish any earlier program of the process first. Deinitialise `program` after a failure too. */
usp_status usp_alloc_program_init(usp_alloc_program *program, usp_alloc_recording *recording,
                                  uint32_t pid, usp_error *err);
void usp_alloc_program_deinit(usp_alloc_program *program);

/* Fills in `answer` if a record asks for one. After USP_E_MALFORMED, what was read until then can
 * still be delivered. */
usp_status usp_alloc_program_read(usp_alloc_program *program, usp_bytes records, usp_answer *answer,
                                  usp_error *err);

/* Hands a sample for each site to the sink. */
usp_status usp_alloc_program_finish(usp_alloc_program *program, usp_error *err);

#endif
