#include "source/report/load.h"

#include "source/report/placement.h"

enum {
    MAX_LINE_SIZE = 8 << 20, /* an .ips file has all its threads on one line */
    LEAST_LINE_SIZE = 64,
};

static usp_listed_frame list_frame(const usp_draft *draft, const usp_draft_frame *frame,
                                   usp_symbol *all_calls) {
    const usp_reported_place *place = &frame->place;
    const usp_loaded_module *loaded =
        frame->module ? &draft->modules.items[frame->module - 1].loaded : NULL;
    usp_listed_frame listed = {
        .frame = {.pc = place->address,
                  .method = USP_METHOD_LISTED,
                  .flags = place->kind == USP_ADDRESS_OF_RETURN ? 0 : USP_FRAME_EXACT},
        .module = loaded ? loaded->module : NULL,
        .calls = all_calls + frame->first_call,
        .call_count = frame->call_count};
    const usp_arch *arch = usp_arch_of(draft->snapshot->system.cpu);
    if (arch && (listed.frame.pc & arch->thumb_bit)) {
        listed.frame.pc--;
        listed.frame.flags |= USP_FRAME_THUMB;
    }
    for (size_t i = 0; i + 1 < frame->call_count; i++)
        all_calls[frame->first_call + i].flags = USP_SYMBOL_INLINED;
    return listed;
}

/* NULL when memory runs out. */
static const usp_listed_frame *list_frames(const usp_draft *draft) {
    usp_snapshot *snapshot = draft->snapshot;
    usp_symbol *calls = usp_snapshot_alloc(snapshot, (draft->calls.count + 1) * sizeof *calls);
    usp_listed_frame *listed =
        usp_snapshot_alloc(snapshot, (draft->frames.count + 1) * sizeof *listed);
    if (!calls || !listed)
        return NULL;
    for (size_t i = 0; i < draft->calls.count; i++)
        calls[i] = draft->calls.items[i];
    for (size_t i = 0; i < draft->frames.count; i++)
        listed[i] = list_frame(draft, &draft->frames.items[i], calls);
    return listed;
}

/* The registers count only if they belong to the innermost frame, which can then give the pc. */
static void take_registers(const usp_draft *draft, usp_saved_thread *thread) {
    const usp_arch *arch = usp_arch_of(draft->registers.registers.cpu);
    if (!arch || arch->cpu != draft->snapshot->system.cpu || thread->listed_count == 0)
        return;
    usp_registers registers = draft->registers.registers;
    const usp_frame *innermost = &thread->listed[0].frame;
    if (!usp_registers_has(&registers, arch->pc))
        usp_registers_set(&registers, arch->pc, innermost->pc);
    if (!usp_registers_has(&registers, arch->sp) ||
        (registers.values[arch->pc] & ~(uint64_t)arch->thumb_bit) != innermost->pc)
        return;
    thread->absence = NULL;
    thread->registers = registers;
    if (draft->registers.has_flags)
        usp_saved_thread_set_flags(thread, draft->registers.flags);
}

static void add_thread(const usp_draft *draft, const usp_draft_stack *stack,
                       const usp_listed_frame *listed) {
    usp_snapshot *snapshot = draft->snapshot;
    usp_saved_thread thread = {.view = {.id = stack->thread_id, .name = stack->name},
                               .absence = "the report lists no frames",
                               .registers.cpu = snapshot->system.cpu,
                               .listed = listed + stack->first_frame,
                               .listed_count = stack->frame_count,
                               .listed_end = stack->end};
    if (stack->has_crashed && snapshot->crashed_thread == USP_NO_THREAD) {
        snapshot->crashed_thread = snapshot->threads.count;
        snapshot->facts.exception.thread_id = (uint32_t)stack->thread_id;
        take_registers(draft, &thread);
    }
    usp_snapshot_add_thread(snapshot, &thread);
    if (stack->has_thrown && stack->frame_count && !snapshot->facts.throwing_thread)
        snapshot->facts.throwing_thread = snapshot->threads.count;
}

/* Threads come before histories, so that each keeps its position in the report. */
static void add_threads(const usp_draft *draft) {
    const usp_listed_frame *listed = list_frames(draft);
    for (size_t i = 0; listed && i < draft->stacks.count; i++)
        if (!draft->stacks.items[i].is_history)
            add_thread(draft, &draft->stacks.items[i], listed);
    for (size_t i = 0; listed && i < draft->stacks.count; i++)
        if (draft->stacks.items[i].is_history)
            add_thread(draft, &draft->stacks.items[i], listed);
}

static usp_status finish(usp_draft *draft, usp_error *err) {
    usp_snapshot *snapshot = draft->snapshot;
    usp_draft_end_stack(draft);
    if (draft->frames.count == 0 && !snapshot->crash.reason)
        return snapshot->is_out_of_memory
                   ? usp_fail_memory(err)
                   : usp_fail(
                         err, USP_E_MALFORMED,
                         "is part of a crash report, but has neither its frames nor its cause");
    if (draft->frames.count == 0)
        usp_snapshot_warn(snapshot, "the report has no frames, and may be cut short");
    if (draft->other_report_count)
        usp_snapshot_warn(snapshot, "holds %zu reports, of which only one is read",
                          draft->other_report_count + 1);
    if (!snapshot->system.cpu)
        snapshot->system.cpu = draft->registers.registers.cpu;
    USP_TRY(usp_snapshot_set_os(snapshot, draft->os ? draft->os : usp_draft_guess_os(draft), err));
    if (draft->os_name)
        snapshot->system.os_name = draft->os_name;
    usp_place_modules(draft);
    add_threads(draft);
    snapshot->has_crashed = snapshot->crash.reason || snapshot->crashed_thread != USP_NO_THREAD;
    return USP_OK;
}

usp_status usp_load_report(usp_snapshot *snapshot, const usp_snapshot_input *input,
                           usp_report_reader *read, usp_error *err) {
    /* Text grows by at most half from UTF-16 to UTF-8. */
    size_t line_size =
        (size_t)usp_min(2 * (uint64_t)input->bytes.size + LEAST_LINE_SIZE, MAX_LINE_SIZE);
    char *line = usp_resize(snapshot->allocator, NULL, line_size, 1);
    if (!line)
        return usp_fail_memory(err);
    usp_draft draft = {.snapshot = snapshot,
                       .lines = usp_lines_of(input->bytes, line, line_size),
                       .only_named_file =
                           input->named_file_count == 1 ? input->named_files[0] : NULL,
                       .module_numbers.allocator = snapshot->allocator,
                       .demangled.allocator = snapshot->allocator};
    snapshot->lacks_crash_address = true;
    usp_status status = read(&draft, err);
    if (status == USP_OK)
        status = finish(&draft, err);
    usp_draft_deinit(&draft);
    usp_free(snapshot->allocator, line);
    return status;
}
