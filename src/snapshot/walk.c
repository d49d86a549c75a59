#include "snapshot/walk.h"

#include "snapshot/recorded_walk.h"
#include "stack/jit_walk.h"
#include "unwind/walker.h"

static void copy_listed_frames(const usp_saved_thread *thread, usp_cpu cpu, usp_walk *walk) {
    walk->frame_count = (uint32_t)usp_min(thread->listed_count, walk->frame_capacity);
    walk->end = walk->frame_count < thread->listed_count ? USP_END_DEPTH_LIMIT : thread->listed_end;
    for (size_t i = 0; i < walk->frame_count; i++)
        usp_walk_store_frame(walk, i, thread->listed[i].frame);
    /* A report lists registers only for its innermost frame, if at all. */
    usp_registers *registers = usp_walk_frame_registers(walk);
    for (size_t i = 0; registers && i < walk->frame_count; i++)
        registers[i] =
            i == 0 && thread->view.registers ? thread->registers : (usp_registers){.cpu = cpu};
}

/* Leaves the mixer ready for placing frames. */
static usp_status walk_thread(const usp_snapshot *snapshot, size_t index,
                              const usp_memory *process_memory, usp_walker *walker, usp_walk *walk,
                              usp_mixer *mixer, usp_error *err) {
    mixer->is_mixing = false;
    USP_TRY(usp_walk_check_shape(walk, walk->size, err));
    if (index >= snapshot->threads.count)
        return usp_fail(err, USP_E_ARG, "the snapshot has no thread at that index");
    const usp_saved_thread *thread = &snapshot->threads.items[index];
    walk->space = snapshot->space;
    walk->registers = thread->view.registers;
    walk->memory = thread->view.memory;
    if (thread->listed_count) {
        copy_listed_frames(thread, snapshot->system.cpu, walk);
        return USP_OK;
    }
    if (thread->absence)
        return usp_fail(err, USP_E_MISSING, thread->absence);
    USP_TRY(usp_walker_walk(walker, walk, err));
    usp_jit_improve_walk(snapshot->jit, snapshot->jit_time, walker, walk);
    usp_improve_walk_by_record(&thread->recorded_walk, walker, walk);
    usp_mixed_thread mixed = {snapshot->languages, process_memory, thread->view.id,
                              .is_at_rest = true};
    return usp_mixer_walk(mixer, &mixed, walker, walk) ? USP_OK : usp_fail_memory(err);
}

usp_status usp_snapshot_walk(const usp_snapshot *snapshot, size_t index, usp_walker *walker,
                             usp_walk *walk, usp_error *err) {
    usp_mixer mixer = {.allocator = snapshot->allocator};
    usp_memory saved = usp_snapshot_memory_with_constants(snapshot);
    usp_status status = walk_thread(snapshot, index, &saved, walker, walk, &mixer, err);
    usp_mixer_deinit(&mixer);
    return status;
}

usp_status usp_snapshot_walk_and_mix(const usp_snapshot *snapshot, size_t index,
                                     const usp_memory *process_memory, usp_walker *walker,
                                     usp_walk *walk, usp_mixer *mixer, usp_error *err) {
    usp_memory saved = usp_snapshot_memory_with_constants(snapshot);
    USP_TRY(walk_thread(snapshot, index, process_memory ? process_memory : &saved, walker, walk,
                        mixer, err));
    return usp_mixer_place(mixer, walk) ? USP_OK : usp_fail_memory(err);
}

static void visit_calls(const usp_mixer *mixer, usp_language_visitor *visit, void *context) {
    for (size_t index = 0; mixer->is_mixing && index < mixer->meanings.count; index++) {
        const usp_frame_meaning *meaning = &mixer->meanings.items[index];
        for (size_t i = 0; i < meaning->count; i++) {
            usp_entry entry = usp_mixer_entry(mixer, meaning, i);
            usp_language_call_text text =
                usp_languages_describe(entry.owner.languages, (uint32_t)entry.place);
            visit(context, &(usp_language_call){
                               text.language ? text.language->name : NULL, text.function, text.file,
                               text.line, text.is_inlined ? USP_LANGUAGE_CALL_INLINED : 0, index});
        }
        if (meaning->has_gap)
            visit(context,
                  &(usp_language_call){.flags = USP_LANGUAGE_CALL_MISSING, .frame_index = index});
    }
}

usp_status usp_snapshot_walk_mixed(const usp_snapshot *snapshot, size_t index, usp_walker *walker,
                                   usp_walk *walk, usp_language_visitor *visit, void *context,
                                   usp_error *err) {
    USP_TRY(usp_walk_check_shape(walk, walk->size, err));
    usp_mixer mixer = {.allocator = snapshot->allocator};
    usp_walk own = {.size = sizeof own,
                    .frame_stride = sizeof(usp_frame),
                    .frames =
                        usp_resize(mixer.allocator, NULL, walk->frame_capacity, sizeof(usp_frame)),
                    .frame_capacity = walk->frame_capacity,
                    .frame_registers = usp_walk_frame_registers(walk)};
    usp_status status =
        own.frames ? usp_snapshot_walk_and_mix(snapshot, index, NULL, walker, &own, &mixer, err)
                   : usp_fail_memory(err);
    if (status == USP_OK) {
        walk->space = own.space;
        walk->registers = own.registers;
        walk->memory = own.memory;
        walk->frame_count = own.frame_count;
        walk->end = own.end;
        for (size_t i = 0; i < own.frame_count; i++)
            usp_walk_store_frame(walk, i, own.frames[i]);
        visit_calls(&mixer, visit, context);
    }
    usp_free(mixer.allocator, own.frames);
    usp_mixer_deinit(&mixer);
    return status;
}
