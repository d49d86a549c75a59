#include "crash/own_trace.h"

#include "backtrace/naming.h"
#include "crash/report.h"
#include "module/context.h"
#include "os/thread.h"
#include "output/backtrace.h"
#include "self/cpu.h"

enum { DEPTH_GROWTH = 16 };

static const usp_allocator *allocator_of(const usp_context *context) {
    return context ? context->allocator : NULL;
}

usp_status usp_trace_from_own_walk(usp_context *context, const usp_own_walk *walk,
                                   usp_trace **trace, usp_error *err) {
    const usp_allocator *allocator = allocator_of(context);
    usp_safe_text record = {usp_resize(allocator, NULL, USP_REPORT_SIZE, 1), USP_REPORT_SIZE, 0};
    if (!record.data)
        return usp_fail_memory(err);
    usp_report_add_record(&record, walk, usp_process_id());
    usp_bytes text = usp_safe_text_bytes(&record);
    usp_status status = context ? usp_name_backtrace(context, text, trace, err)
                                : usp_name_backtrace_once(NULL, text, trace, err);
    usp_free(allocator, record.data);
    return status;
}

/* `registers` were taken in the public function that the program has called, whose frame must last
 * until this returns. */
static usp_status trace_from_registers(usp_context *context, const usp_registers *registers,
                                       size_t skip, usp_trace **trace, usp_error *err) {
    const usp_allocator *allocator = allocator_of(context);
    usp_own_walk walk = {registers, USP_START_IN_LIBRARY, .frame_stride = sizeof(usp_frame),
                         .end = USP_END_DEPTH_LIMIT};
    for (walk.capacity = USP_BACKTRACE_MAX_SHOWN;
         walk.end == USP_END_DEPTH_LIMIT && walk.capacity <= USP_BACKTRACE_MAX_DEPTH;
         walk.capacity *= DEPTH_GROWTH) {
        usp_free(allocator, walk.frames);
        walk.frames = usp_alloc(allocator, walk.capacity, sizeof *walk.frames);
        if (!walk.frames)
            return usp_fail_memory(err);
        usp_own_walk_run(&walk);
    }
    skip = (size_t)usp_min(skip, walk.count);
    usp_own_walk kept = {.frames = walk.frames + skip, .count = walk.count - skip, .end = walk.end};
    usp_status status = usp_trace_from_own_walk(context, &kept, trace, err);
    usp_free(allocator, walk.frames);
    return status;
}

__attribute__((noinline)) usp_status usp_trace_capture(usp_context *context, size_t skip,
                                                       usp_trace **trace, usp_error *err) {
    *trace = NULL;
    usp_registers registers;
    usp_own_registers(&registers);
    return trace_from_registers(context, &registers, skip, trace, err);
}

usp_status usp_trace_from_backtrace(usp_context *context, void *const *frames, int count,
                                    usp_trace **trace, usp_error *err) {
    *trace = NULL;
    if (count < 0 || (count > 0 && !frames))
        return usp_fail(err, USP_E_ARG, "a backtrace needs its frames and their number");
    const usp_allocator *allocator = allocator_of(context);
    usp_own_walk walk = {.frames = usp_alloc(allocator, (size_t)count, sizeof *walk.frames),
                         .count = (size_t)count,
                         .end = USP_END_OF_LIST};
    if (!walk.frames)
        return usp_fail_memory(err);
    for (size_t i = 0; i < walk.count; i++)
        walk.frames[i] = (usp_frame){.pc = (uintptr_t)frames[i], .method = USP_METHOD_LISTED};
    usp_status status = usp_trace_from_own_walk(context, &walk, trace, err);
    usp_free(allocator, walk.frames);
    return status;
}

__attribute__((noinline)) usp_status usp_print_trace(FILE *out, usp_error *err) {
    usp_registers registers;
    usp_own_registers(&registers);
    usp_trace *trace = NULL;
    USP_TRY(trace_from_registers(NULL, &registers, 0, &trace, err));
    return usp_write_and_destroy_trace(out, trace, err);
}

usp_status usp_print_backtrace(FILE *out, void *const *frames, int count, usp_error *err) {
    usp_trace *trace = NULL;
    USP_TRY(usp_trace_from_backtrace(NULL, frames, count, &trace, err));
    return usp_write_and_destroy_trace(out, trace, err);
}
