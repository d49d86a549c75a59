/* The part of a task that is the same on every host. */
#include "os/thread.h"

static bool forgoes_threads;

void usp_forgo_threads(void) {
    forgoes_threads = true;
}

bool usp_task_try_start(usp_task *task, void (*run)(void *argument), void *argument) {
    *task = (usp_task){.run = run, .argument = argument};
    task->has_thread = !forgoes_threads && usp_task_create_thread(task);
    return task->has_thread;
}
