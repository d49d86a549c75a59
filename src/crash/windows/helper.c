#include "crash/windows/helper.h"

#include "crash/report.h"

enum { START_TIMEOUT_MS = 100, CLAIM_TIMEOUT_MS = 500, PAUSE_MS = 2 };

static DWORD WINAPI serve(void *context) {
    usp_helper *helper = context;
    helper->has_started = true;
    while (WaitForSingleObject(helper->is_asked, INFINITE) == WAIT_OBJECT_0) {
        if (helper->needs_heap) {
            HeapLock(GetProcessHeap());
            HeapUnlock(GetProcessHeap());
        }
        if (!atomic_exchange(&helper->is_claimed, true)) {
            helper->job();
            SetEvent(helper->is_done);
        }
    }
    return 0;
}

bool usp_helper_start(usp_helper *helper) {
    helper->is_asked = CreateEventW(NULL, FALSE, FALSE, NULL);
    helper->is_done = CreateEventW(NULL, FALSE, FALSE, NULL);
    HANDLE thread = helper->is_asked && helper->is_done
                        ? CreateThread(NULL, helper->stack_size, serve, helper,
                                       STACK_SIZE_PARAM_IS_A_RESERVATION, &helper->thread)
                        : NULL;
    if (!thread)
        return false;
    CloseHandle(thread);
    /* Wait for the thread to start, which needs locks that a crash may keep. The wait is short,
     * since within DllMain the thread cannot start yet. */
    for (int waited = 0; !helper->has_started && waited < START_TIMEOUT_MS; waited += PAUSE_MS)
        Sleep(PAUSE_MS);
    return true;
}

static bool ends_within(usp_helper *helper, DWORD timeout_ms) {
    return WaitForSingleObject(helper->is_done, timeout_ms) == WAIT_OBJECT_0;
}

bool usp_helper_run(usp_helper *helper, bool may_stand_in) {
    if (helper->is_lost)
        return false;
    helper->is_claimed = false;
    SetEvent(helper->is_asked);
    if (ends_within(helper, CLAIM_TIMEOUT_MS))
        return !helper->is_lost;
    if (may_stand_in && !atomic_exchange(&helper->is_claimed, true)) {
        helper->job();
        return true;
    }
    /* A job that has not even begun by then waits for a lock that will not be released. */
    bool has_ended = ends_within(helper, USP_OWN_NAMING_TIMEOUT_MS) ||
                     (atomic_exchange(&helper->is_claimed, true) &&
                      ends_within(helper, USP_NAMING_TIMEOUT_MS - USP_OWN_NAMING_TIMEOUT_MS));
    if (!has_ended)
        helper->is_lost = true;
    return !helper->is_lost;
}

void usp_helper_give_up(usp_helper *helper) {
    helper->is_lost = true;
    SetEvent(helper->is_done);
    for (;;)
        Sleep(INFINITE);
}
