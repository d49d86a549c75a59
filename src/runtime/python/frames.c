#include "runtime/python/frames.h"

#include "runtime/python/code.h"

/* From 3.12 on, a shim stands for the native code that has started a run. */
static bool is_shim(usp_python_target *t, uint64_t frame) {
    return usp_python_field_value(t, frame, USP_PY_FRAME_OWNER, sizeof(uint8_t)) >=
           USP_PYTHON_FIRST_SHIM_OWNER;
}

/* Pushes one frame, unless the run has ended early, and returns the frame's caller. */
static uint64_t push_frame(usp_python_target *t, uint64_t frame, usp_python_run *run) {
    usp_language_frame described;
    if (run->end == USP_END_ROOT && usp_python_describe_frame(t, frame, &described) &&
        !usp_language_stack_push(t->stack, described))
        run->end = USP_END_DEPTH_LIMIT;
    return t->reader.has_failed ? 0 : usp_python_word(t, frame, USP_PY_FRAME_PREVIOUS);
}

/* push_frames_of_c_frame and push_frames_up_to_shim return where the next run starts. */

/* A run's frames must lead to those of the next run. If they do not, the reader fails, but the next
 * run can still be read. */
static uint64_t push_frames_of_c_frame(usp_python_target *t, uint64_t c_frame,
                                       usp_python_run *run) {
    uint64_t outer_c_frame = usp_python_word(t, c_frame, USP_PY_C_FRAME_PREVIOUS);
    uint64_t outer_frame = usp_python_word(t, outer_c_frame, USP_PY_C_FRAME_CURRENT);
    uint64_t frame = usp_python_word(t, c_frame, USP_PY_C_FRAME_CURRENT);
    usp_python_list frames = {0};
    while (frame != outer_frame && usp_python_list_has(t, &frames, frame))
        frame = is_shim(t, frame) ? usp_python_word(t, frame, USP_PY_FRAME_PREVIOUS)
                                  : push_frame(t, frame, run);
    t->reader.has_failed |= frame != outer_frame;
    run->anchor = c_frame;
    return outer_c_frame;
}

static uint64_t push_frames_up_to_shim(usp_python_target *t, uint64_t frame, usp_python_run *run) {
    for (usp_python_list frames = {0}; usp_python_list_has(t, &frames, frame);
         frame = push_frame(t, frame, run)) {
        if (is_shim(t, frame)) {
            run->anchor = frame;
            return usp_python_word(t, frame, USP_PY_FRAME_PREVIOUS);
        }
    }
    t->reader.has_failed = true;
    return 0;
}

usp_python_chain usp_python_start_chain(usp_python_target *target, uint64_t thread_state) {
    return (usp_python_chain){.next = usp_python_word(target, thread_state, USP_PY_THREAD_FRAME)};
}

bool usp_python_push_run(usp_python_target *target, usp_python_chain *chain, usp_python_run *run) {
    uint64_t start = chain->next;
    if (!start)
        return false;
    *run = (usp_python_run){.first = (uint32_t)target->stack->numbers.count, .end = USP_END_ROOT};
    target->reader.has_failed = false;
    if (!usp_python_list_has(target, &chain->runs, start))
        chain->next = 0;
    else if (target->layout->run_form == USP_PY_FRAME_FOR_EACH_RUN)
        chain->next = push_frame(target, start, run);
    else if (target->layout->run_form == USP_PY_C_FRAME_FOR_EACH_RUN)
        chain->next = push_frames_of_c_frame(target, start, run);
    else
        chain->next = push_frames_up_to_shim(target, start, run);

    run->count = (uint32_t)target->stack->numbers.count - run->first;
    if (target->reader.has_failed && target->copy && target->copy->is_cut)
        run->end = USP_END_DEPTH_LIMIT;
    if (run->end == USP_END_DEPTH_LIMIT)
        chain->next = 0;
    else if (target->reader.has_failed)
        run->end = USP_END_BAD_RULE;
    return true;
}

uint64_t usp_python_find_anchor(usp_python_target *target, uint64_t thread_state) {
    uint64_t frame = usp_python_word(target, thread_state, USP_PY_THREAD_FRAME);
    if (target->layout->run_form == USP_PY_C_FRAME_FOR_EACH_RUN)
        return frame;
    for (usp_python_list frames = {0}; usp_python_list_has(target, &frames, frame);
         frame = usp_python_word(target, frame, USP_PY_FRAME_PREVIOUS))
        if (is_shim(target, frame))
            return frame;
    return 0;
}
