#include "runtime/python/copying.h"

#include "runtime/python/placing.h"
#include "runtime/runtime.h"

/* The words that hold an object's fields from `first` to `last`. A field that a version lacks has
 * the offset 0, so an object's span starts there, unless the caller knows better. */
static usp_copied_span span_of(const usp_python_layout *layout, uint32_t start,
                               usp_python_field first, usp_python_field last) {
    uint32_t word = layout->word_size;
    uint64_t end = start;
    for (usp_python_field field = first; field <= last; field++)
        end = usp_max(end, (uint64_t)layout->offsets[field] / word * word + word);
    start = start / word * word;
    return (usp_copied_span){start, (uint32_t)usp_min(end - start, UINT32_MAX)};
}

bool usp_python_plan_copy(const usp_runtime_instance *instance, usp_copy_plan *plan) {
    const usp_python_build *build = instance->runtime->details;
    const usp_python_layout *layout = &build->layout;
    const uint32_t *offsets = layout->offsets;
    *plan = (usp_copy_plan){
        .first_group_pointer =
            instance->load_address + build->runtime_offset + offsets[USP_PY_RUNTIME_INTERPRETER],
        .group_next = offsets[USP_PY_INTERPRETER_NEXT],
        .group_thread = offsets[USP_PY_INTERPRETER_THREAD],
        .thread = span_of(layout, 0, USP_PY_THREAD_NEXT, USP_PY_THREAD_FRAME),
        .thread_next = offsets[USP_PY_THREAD_NEXT],
        .thread_frame = offsets[USP_PY_THREAD_FRAME],
        .thread_owner = offsets[USP_PY_THREAD_PTHREAD],
        .run_frame = offsets[USP_PY_C_FRAME_CURRENT],
        .run_caller = offsets[USP_PY_C_FRAME_PREVIOUS],
        .frame = span_of(layout, 0, USP_PY_FRAME_PREVIOUS, USP_PY_FRAME_BYTECODE_COPY),
        .frame_caller = offsets[USP_PY_FRAME_PREVIOUS],
        .frame_code = offsets[USP_PY_FRAME_CODE],
        .code = span_of(layout, offsets[USP_PY_CODE_FIRST_LINE], USP_PY_CODE_FILE,
                        USP_PY_CODE_FIRST_LINE),
        .code_name = offsets[USP_PY_CODE_NAME],
        .code_file = offsets[USP_PY_CODE_FILE],
    };
    if (layout->run_form == USP_PY_C_FRAME_FOR_EACH_RUN)
        plan->run = span_of(layout, 0, USP_PY_C_FRAME_CURRENT, USP_PY_C_FRAME_PREVIOUS);
    /* From 3.13 on the offsets come from the binary, which may say anything. */
    return usp_max(usp_max(plan->thread.size, plan->run.size),
                   usp_max(plan->frame.size, plan->code.size)) <= USP_LARGEST_COPIED_PIECE;
}
