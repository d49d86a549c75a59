/* A thread that is started beforehand, to do one step of a report for a thread that has crashed and
 * may have no stack left. */
#ifndef USP_CRASH_WINDOWS_HELPER_H
#define USP_CRASH_WINDOWS_HELPER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <windows.h>

typedef struct usp_helper {
    void (*job)(void);
    size_t stack_size;
    bool needs_heap; /* the job takes the lock of the process's heap */

    DWORD thread;
    HANDLE is_asked, is_done;
    atomic_bool has_started;
    atomic_bool is_claimed; /* some thread has taken on the current job */
    atomic_bool is_lost;    /* the job has crashed or got stuck, and cannot be run again */
} usp_helper;

/* The caller sets the first three fields. */
bool usp_helper_start(usp_helper *helper);

/* Has the job done, and says whether it ended. A helper cannot begin while the caller holds the
 * heap or is still in DllMain. The caller then does the job itself, if it `may_stand_in`. */
bool usp_helper_run(usp_helper *helper, bool may_stand_in);

/* Marks the helper as lost, and sleeps for ever. The helper's own thread calls it if it crashes. */
_Noreturn void usp_helper_give_up(usp_helper *helper);

#endif
