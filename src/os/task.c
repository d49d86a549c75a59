/* The part of a task that is the same on every host. */
#include "os/thread.h"

static bool forgoes_threads;
static _Thread_local usp_prelude prelude_of_new_tasks;

void usp_set_task_prelude(usp_prelude prelude) {
    prelude_of_new_tasks = prelude;
}

void usp_forgo_threads(void) {
    forgoes_threads = true;
}

bool usp_task_try_start(usp_task *task, void (*run)(void *argument), void *argument) {
    *task = (usp_task){.run = run, .argument = argument, .prelude = prelude_of_new_tasks};
    task->has_thread = !forgoes_threads && usp_task_create_thread(task);
    if (task->has_thread && task->prelude.expect)
        task->prelude.expect(task->prelude.argument);
    return task->has_thread;
}

void usp_task_run(const usp_task *task) {
    if (task->prelude.run)
        task->prelude.run(task->prelude.argument);
    task->run(task->argument);
}
