#include "runtime/python/alone.h"

#include "runtime/python/placing.h"

static bool push_frames(usp_python_target *target, uint64_t thread_state) {
    usp_python_chain chain = usp_python_start_chain(target, thread_state);
    bool is_whole = !target->reader.has_failed;
    for (usp_python_run run; is_whole && usp_python_push_run(target, &chain, &run);)
        is_whole = run.end == USP_END_ROOT;
    return is_whole;
}

/* A thread with one state is remembered, since the search reads a page for each thread of the
 * process. */
static usp_python_states find_states(usp_python_target *target, usp_python_placer *placer,
                                     const usp_runtime_thread *thread) {
    usp_python_known_thread *known = &placer->threads[thread->id % USP_PYTHON_KNOWN_THREADS];
    if (known->id == thread->id && usp_python_is_state_on_stack(target, thread, &known->state))
        return (usp_python_states){{known->state}, 1};
    target->reader.has_failed = false;
    usp_python_states states = usp_python_find_states_on_stack(target, thread);
    *known = (usp_python_known_thread){states.count == 1 ? thread->id : 0, states.items[0]};
    return states;
}

bool usp_python_read_alone(usp_runtime_instance *instance, const usp_runtime_thread *thread) {
    usp_python_target target = usp_python_target_of(instance, thread);
    usp_python_states states = find_states(&target, instance->state, thread);
    for (size_t i = 0; i < states.count; i++) {
        target.reader.has_failed = false;
        if (!push_frames(&target, states.items[i].address))
            return false;
    }
    return !target.reader.has_failed;
}
