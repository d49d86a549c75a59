/* Turns a processor trace into samples that are already walked: one for each instruction in each
 * stack, with how often it ran there and how often it began a call. Not thread-safe. */
#ifndef USP_SOURCE_PT_COUNTER_H
#define USP_SOURCE_PT_COUNTER_H

#include "source/account.h"
#include "source/pt/recording.h"

typedef struct usp_pt_counter usp_pt_counter;

/* The account is borrowed, and hears of the trace's gaps. The samples' measure lasts as long as the
 * counter. NULL when memory runs out. */
usp_pt_counter *usp_pt_counter_create(usp_sample_sink sink, usp_account *account);
void usp_pt_counter_destroy(usp_pt_counter *counter);

/* Plays back a recording that has been read. */
usp_status usp_pt_counter_run(usp_pt_counter *counter, usp_pt_recording *recording, usp_error *err);

#endif
