/* Prints this process's stacks on request. */
#include "base/alloc.h"
#include "crash/report.h"
#include "os/thread.h"
#include "output/backtrace.h"
#include "self/cpu.h"

#include <unspool/self.h>

static usp_status print_walk(FILE *out, const usp_own_walk *walk, usp_error *err) {
    usp_safe_text record = {usp_alloc(NULL, USP_REPORT_SIZE, 1), USP_REPORT_SIZE, 0};
    if (!record.data)
        return usp_fail_memory(err);
    usp_report_add_record(&record, walk, usp_process_id());
    usp_status status = usp_write_backtrace(out, usp_safe_text_bytes(&record), NULL, err);
    usp_free(NULL, record.data);
    return status;
}

__attribute__((noinline)) usp_status usp_print_trace(FILE *out, usp_error *err) {
    usp_registers registers;
    usp_own_registers(&registers);
    usp_own_walk walk = {&registers, USP_START_IN_LIBRARY, .frame_stride = sizeof(usp_frame),
                         .end = USP_END_DEPTH_LIMIT};
    for (walk.capacity = USP_BACKTRACE_MAX_SHOWN;
         walk.end == USP_END_DEPTH_LIMIT && walk.capacity <= USP_BACKTRACE_MAX_DEPTH;
         walk.capacity *= 16) {
        usp_free(NULL, walk.frames);
        walk.frames = usp_alloc(NULL, walk.capacity, sizeof *walk.frames);
        if (!walk.frames)
            return usp_fail_memory(err);
        usp_own_walk_run(&walk);
    }
    usp_status status = print_walk(out, &walk, err);
    usp_free(NULL, walk.frames);
    return status;
}

usp_status usp_print_backtrace(FILE *out, void *const *frames, int count, usp_error *err) {
    if (count < 0 || (count > 0 && !frames))
        return usp_fail(err, USP_E_ARG, "a backtrace needs its frames and their number");
    usp_own_walk walk = {.frames = usp_alloc(NULL, (size_t)count, sizeof *walk.frames),
                         .count = (size_t)count};
    if (!walk.frames)
        return usp_fail_memory(err);
    for (size_t i = 0; i < walk.count; i++)
        walk.frames[i] = (usp_frame){.pc = (uintptr_t)frames[i], .method = USP_METHOD_TABLE};
    usp_status status = print_walk(out, &walk, err);
    usp_free(NULL, walk.frames);
    return status;
}
