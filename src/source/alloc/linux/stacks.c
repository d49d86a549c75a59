#include "source/alloc/linux/stacks.h"

#include "machine/arch.h"
#include "module/context.h"
#include "os/thread.h"
#include "source/alloc/linux/allocators.h"
#include "stack/jit_walk.h"

enum {
    MAX_FRAMES = USP_MAX_SENT_FRAMES + 1, /* a thread does not count the frame that it asks from */
    RETRY_SHARE = 20, /* reading mappings again takes at most one part in so many of the time */
};

static const usp_allocator *allocator_of(const usp_alloc_stacks *stacks) {
    return stacks->builder.allocator;
}

usp_status usp_alloc_stacks_init(usp_alloc_stacks *stacks, usp_context *context,
                                 usp_frame_choice frames, usp_error *err) {
    const usp_allocator *allocator = context->allocator;
    usp_processes_init(&stacks->processes, context, true, frames);
    stacks->operator_new_answers.allocator = allocator;
    stacks->memory.allocator = stacks->builder.allocator = stacks->mixer.allocator = allocator;
    USP_TRY(usp_walker_create(context, NULL, &stacks->walker, err));
    stacks->frames = usp_resize(allocator, NULL, MAX_FRAMES, sizeof *stacks->frames);
    return stacks->frames ? USP_OK : usp_fail_memory(err);
}

void usp_alloc_stacks_deinit(usp_alloc_stacks *stacks) {
    usp_walker_destroy(stacks->walker);
    usp_free(allocator_of(stacks), stacks->frames);
    usp_vector_deinit(allocator_of(stacks), &stacks->entries);
    usp_map_deinit(&stacks->operator_new_answers);
    usp_stack_copy_deinit(&stacks->memory);
    usp_stack_builder_deinit(&stacks->builder);
    usp_mixer_deinit(&stacks->mixer);
    usp_processes_deinit(&stacks->processes);
}

static uint64_t hash_mapping(const usp_process_mapping *mapping) {
    const uint64_t facts[] = {mapping->start, mapping->size, mapping->file_offset,
                              mapping->origin.inode,
                              usp_hash_bytes(mapping->path.data, mapping->path.size)};
    return usp_hash_bytes(facts, sizeof facts);
}

static usp_status add_new_code(usp_alloc_stacks *stacks, usp_program_code *code, usp_bytes maps,
                               usp_map *earlier, usp_error *err) {
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);) {
        if (!mapping.is_executable)
            continue;
        uint64_t hash = hash_mapping(&mapping);
        if (!usp_map_insert(&code->known_mappings, hash))
            return usp_fail_memory(err);
        if (!usp_map_find(earlier, hash))
            USP_TRY(usp_processes_map(&stacks->processes, code->pid, &mapping, err));
    }
    return USP_OK;
}

usp_status usp_alloc_stacks_read_code(usp_alloc_stacks *stacks, usp_program_code *code,
                                      usp_error *err) {
    usp_buffer maps = {0};
    usp_status status = USP_OK;
    if (usp_live_read_file(allocator_of(stacks), usp_live_find_reader(code->pid), "maps", &maps,
                           NULL) == USP_OK) {
        usp_map earlier = code->known_mappings;
        code->known_mappings = (usp_map){.allocator = earlier.allocator};
        status = add_new_code(stacks, code, usp_buffer_bytes(&maps), &earlier, err);
        usp_map_deinit(&earlier);
    }
    usp_vector_deinit(allocator_of(stacks), &maps);
    return status;
}

/* Many stacks end at the same place, and looking symbols up takes longer than all else. */
static bool is_in_operator_new(usp_alloc_stacks *stacks, const usp_entry *entry) {
    uint64_t hash = usp_hash_u64((uintptr_t)entry->owner.any) + entry->place;
    usp_map_value *answer = usp_map_insert(&stacks->operator_new_answers, hash);
    if (answer && !answer->number)
        answer->number = 1U + usp_is_in_operator_new(entry);
    return answer && answer->number > 1;
}

/* Makes the stack from the builder's entries, without the preloaded library and operator new. */
static usp_status finish(usp_alloc_stacks *stacks, const usp_program_code *code,
                         const usp_process *process, usp_end end, usp_stack *stack,
                         usp_error *err) {
    usp_stack whole = usp_stack_builder_finish(&stacks->builder, end);
    if (!usp_vector_reserve(allocator_of(stacks), &stacks->entries, whole.count))
        return usp_fail_memory(err);
    const usp_mapping *library =
        usp_address_space_mapping_at(process->space, code->library_address);
    usp_entry *kept = stacks->entries.items;
    size_t count = 0;
    for (size_t i = 0; i < whole.count; i++) {
        const usp_entry *entry = &whole.entries[i];
        if (!library || entry->kind != USP_OWNER_MODULE || entry->owner.module != library->module)
            kept[count++] = *entry;
    }
    while (count > 1 && is_in_operator_new(stacks, &kept[count - 1]))
        count--;
    *stack = (usp_stack){kept, count, .end = end};
    return USP_OK;
}

usp_status usp_alloc_stacks_unpack(usp_alloc_stacks *stacks, const usp_program_code *code,
                                   usp_bytes packed, usp_end end, usp_stack *stack,
                                   usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(&stacks->processes, code->pid, &process, err));
    size_t count = packed.size / sizeof(uint64_t);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = usp_load_le64(packed.data + i * sizeof word);
        uint64_t method = word % usp_bit(USP_PACKED_FLAGS_SHIFT) >> USP_PACKED_METHOD_SHIFT;
        stacks->frames[i] = (usp_frame){.pc = word % usp_bit(USP_PACKED_METHOD_SHIFT),
                                        .method = (usp_method)usp_min(method, USP_METHOD_SCAN),
                                        .flags = (uint32_t)(word >> USP_PACKED_FLAGS_SHIFT)};
    }
    if (!usp_stack_builder_start(&stacks->builder, process->space, process->jit, stacks->frames,
                                 count))
        return usp_fail_memory(err);
    return finish(stacks, code, process, end, stack, err);
}

static bool stays_in_known_code(const usp_walk *walk) {
    for (size_t i = 0; i < walk->frame_count; i++)
        if (!usp_address_space_mapping_at(walk->space, walk->frames[i].pc))
            return false;
    return true;
}

static usp_status walk_mixed(usp_alloc_stacks *stacks, usp_process *process, uint32_t tid,
                             usp_walk *walk, usp_error *err) {
    walk->space = process->space;
    USP_TRY(usp_walker_walk(stacks->walker, walk, err));
    usp_jit_improve_walk(process->jit, usp_monotonic_ns(), stacks->walker, walk);
    usp_mixed_thread mixed = {process->languages, &process->memory, tid, .is_at_rest = true};
    return usp_mixer_walk(&stacks->mixer, &mixed, stacks->walker, walk) ? USP_OK
                                                                        : usp_fail_memory(err);
}

/* The thread has announced the code that its own walk has met, but our walk may get further. The
 * mappings are then read again. */
static usp_status walk_known_code(usp_alloc_stacks *stacks, usp_program_code *code,
                                  usp_process *process, uint32_t tid, usp_walk *walk,
                                  usp_error *err) {
    USP_TRY(walk_mixed(stacks, process, tid, walk, err));
    uint64_t now = usp_monotonic_ns();
    if (now < code->retry_time || stays_in_known_code(walk))
        return USP_OK;
    USP_TRY(usp_alloc_stacks_read_code(stacks, code, err));
    code->retry_time = now + RETRY_SHARE * (usp_monotonic_ns() - now);
    return walk_mixed(stacks, process, tid, walk, err);
}

static bool key_covers(const usp_stack_question *question, const usp_walk *walk,
                       const usp_mixer *mixer, const usp_frame_chain *chain) {
    if (walk->frame_count > (uint64_t)question->native_count + 1 || usp_mixer_has_gap(mixer))
        return false;
    return mixer->numbers.count == 0 ||
           (chain->root == question->chain_root && mixer->numbers.count <= question->chain_count);
}

/* The tid comes from the process and could name any thread, so memory is read by the pid. */
usp_status usp_alloc_stacks_walk(usp_alloc_stacks *stacks, usp_program_code *code, uint32_t tid,
                                 const usp_stack_question *question, usp_stack *stack,
                                 usp_answer *answer, bool *is_identified, usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(&stacks->processes, code->pid, &process, err));
    usp_process_reach_memory(process);
    usp_page_copies_forget(&stacks->processes.pages);
    const usp_registers *registers = &question->registers;
    usp_memory memory = usp_stack_copy_start(&stacks->memory, process->live.pid,
                                             registers->values[usp_arch_of(registers->cpu)->sp]);
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof(usp_frame),
                     .registers = registers,
                     .memory = &memory,
                     .frames = stacks->frames,
                     .frame_capacity = MAX_FRAMES};
    USP_TRY(walk_known_code(stacks, code, process, tid, &walk, err));
    if (!usp_mixer_start_stack(&stacks->mixer, &stacks->builder, process->jit, &walk))
        return usp_fail_memory(err);
    if (process->languages)
        answer->chain = usp_languages_describe_chain(process->languages, tid);
    *is_identified = key_covers(question, &walk, &stacks->mixer, &answer->chain);
    return finish(stacks, code, process, walk.end, stack, err);
}
