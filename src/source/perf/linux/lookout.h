/* Keeps track of which recorded processes run a language, and of whether their memory can be read.
 * That decides how soon the rings are to be drained, and whose frames are to be copied, or
 * whose threads stopped. */
#ifndef USP_SOURCE_PERF_LINUX_LOOKOUT_H
#define USP_SOURCE_PERF_LINUX_LOOKOUT_H

#include "source/account.h"
#include "source/perf/linux/bpf/copier.h"

/* Why a process shows only native frames, for some of its time or all. */
typedef enum usp_fallback {
    USP_FALLBACK_UNREADABLE,
    USP_FALLBACK_UNTRACEABLE,
    USP_FALLBACK_DEBUGGER,
    USP_FALLBACK_SIGNALS_BLOCKED,
    USP_FALLBACK_EVENT,
    USP_FALLBACK_DESCRIPTORS,
    USP_FALLBACK_COUNT
} usp_fallback;

typedef struct usp_fallback_tally {
    uint64_t process_count;
    /* Of the first process. */
    uint32_t pid;
    const char *process_name, *language;
} usp_fallback_tally;

typedef struct usp_lookout {
    usp_processes *processes;
    usp_frame_copier *copier;
    usp_thread_ids remapped; /* the processes that have mapped code in this round */
    uint64_t round;
    uint64_t stepping_time; /* when a runtime that steps was last seen to be at work */
    uint64_t starting_time; /* when a process was last seen to map code */
    usp_fallback_tally fallbacks[USP_FALLBACK_COUNT];
} usp_lookout;

void usp_lookout_init(usp_lookout *lookout, usp_processes *processes, usp_frame_copier *copier);
void usp_lookout_deinit(usp_lookout *lookout);

/* Starts a round. All that was read from the processes' memory is out of date. */
void usp_lookout_start_round(usp_lookout *lookout);

/* Brings the process's `watch` up to date, once in a round. */
void usp_lookout_examine(usp_lookout *lookout, usp_process *process);

/* Takes a living process that has mapped code since this last returned it, or NULL if none is
 * left. */
usp_process *usp_lookout_take_remapped(usp_lookout *lookout);

/* How long the rings may be left alone. */
int usp_lookout_patience_ms(const usp_lookout *lookout);

void usp_lookout_note_fallback(usp_lookout *lookout, usp_process *process, usp_fallback reason);
/* Tells of the fallbacks since the last account. */
void usp_lookout_give_account(usp_lookout *lookout, usp_account *account);

#endif
