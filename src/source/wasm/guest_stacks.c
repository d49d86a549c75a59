#include "source/wasm/guest_stacks.h"

#include "module/context.h"
#include "os/thread.h"
#include "stack/namer.h"

#define NO_STEP UINT32_MAX
#define GAP UINT32_MAX /* in place of a site */

static const usp_measure cpu_measure = {
    .event = "the guest's CPU time",
    .noun = "sample",
    .columns = {{"samples", "count", false}, {"cpu", "nanoseconds", false}},
    .column_count = 2,
    .main_column = 1,
    .has_times = true,
};

static const usp_measure allocation_measure = {
    .event = "bytes allocated",
    .noun = "sample",
    .rank = 1,
    .columns = {[USP_ALLOCATED_OBJECTS_COLUMN] = {"alloc_objects", "count", false},
                [USP_ALLOCATED_BYTES_COLUMN] = {"alloc_space", "bytes", false},
                [USP_OBJECTS_IN_USE_COLUMN] = {"inuse_objects", "count", false},
                [USP_BYTES_IN_USE_COLUMN] = {"inuse_space", "bytes", false}},
    .column_count = USP_BYTES_IN_USE_COLUMN + 1,
    .main_column = USP_ALLOCATED_BYTES_COLUMN,
};

usp_status usp_guest_stacks_init(usp_guest_stacks *stacks, const usp_source_options *options,
                                 usp_error *err) {
    const usp_guest_options *guest = options->guest;
    *stacks = (usp_guest_stacks){.sink = options->sink,
                                 .process_name = usp_module_name(guest->module),
                                 .cpu = cpu_measure,
                                 .allocations = allocation_measure,
                                 .step_numbers.allocator = options->context->allocator};
    stacks->cpu.interval_ns = USP_NS_PER_SECOND / options->frequency;
    if (!guest->sees_frees)
        stacks->allocations.column_count = USP_ALLOCATED_BYTES_COLUMN + 1;
    usp_symbolizer_options naming = {
        .size = sizeof naming,
        .flags = usp_namer_symbolizer_flags(guest->with_inlines ? 0 : USP_SYMBOLIZER_NO_INLINES)};
    return usp_guest_unwinder_create(guest->module, &naming, &stacks->unwinder, err);
}

void usp_guest_stacks_deinit(usp_guest_stacks *stacks) {
    const usp_allocator *allocator = stacks->step_numbers.allocator;
    usp_guest_unwinder_destroy(stacks->unwinder);
    usp_vector_deinit(allocator, &stacks->steps);
    usp_vector_deinit(allocator, &stacks->entries);
    usp_map_deinit(&stacks->step_numbers);
}

/* Moves `*stack` on to its callee with this value. False when memory runs out. */
static bool descend(usp_guest_stacks *stacks, uint32_t *stack, uint32_t value) {
    usp_map_value *number = usp_map_insert(&stacks->step_numbers, (uint64_t)*stack << 32 | value);
    if (!number)
        return false;
    if (number->number == 0) {
        usp_guest_step step = {*stack, value};
        if (stacks->steps.count == NO_STEP ||
            !usp_vector_push(stacks->step_numbers.allocator, &stacks->steps, step))
            return false;
        number->number = stacks->steps.count;
    }
    *stack = (uint32_t)number->number - 1;
    return true;
}

static usp_status take_stack(void *context, const usp_guest_stop *stop, uint32_t *stack,
                             usp_error *err) {
    usp_guest_stacks *stacks = context;
    const uint32_t *sites = NULL;
    size_t count = 0;
    usp_end end = USP_END_ROOT;
    USP_TRY(usp_guest_unwinder_walk(stacks->unwinder, &stop->state, &sites, &count, &end, err));
    *stack = NO_STEP;
    bool has_memory = descend(stacks, stack, stop->pid) && descend(stacks, stack, end);
    for (size_t i = count; has_memory && i-- > 0;) {
        bool follows_gap = i == 0 && stop->has_gap && end == USP_END_ROOT;
        has_memory =
            (!follows_gap || descend(stacks, stack, GAP)) && descend(stacks, stack, sites[i]);
    }
    return has_memory ? USP_OK : usp_fail_memory(err);
}

/* Gives the sample the process and the entries of a numbered stack. False when memory runs out. */
static bool recall_stack(usp_guest_stacks *stacks, uint32_t stack, usp_sample *sample) {
    const usp_guest_step *steps = stacks->steps.items;
    size_t count = 0;
    for (uint32_t at = stack; steps[steps[at].caller].caller != NO_STEP; at = steps[at].caller)
        count++;
    if (!usp_vector_reserve(stacks->step_numbers.allocator, &stacks->entries, count))
        return false;
    for (size_t i = count; i-- > 0; stack = steps[stack].caller) {
        uint32_t site = steps[stack].value;
        usp_entry entry = {{.guest = stacks->unwinder}, site, USP_OWNER_GUEST, USP_METHOD_TABLE};
        stacks->entries.items[i] = site == GAP ? usp_entry_of_gap(USP_END_DEPTH_LIMIT) : entry;
    }
    sample->stack = (usp_stack){stacks->entries.items, count, .end = steps[stack].value};
    sample->pid = sample->tid = steps[steps[stack].caller].value;
    return true;
}

/* Several samples at once stand for the time that has just passed. */
static void set_cpu_values(const usp_guest_stacks *stacks, uint64_t count, usp_sample *sample) {
    sample->measure = &stacks->cpu;
    sample->count = sample->values[0] = count;
    sample->cpu_ns = sample->values[1] = count * stacks->cpu.interval_ns;
    sample->time -= usp_min(sample->time, sample->cpu_ns - stacks->cpu.interval_ns);
}

static void set_allocation_values(const usp_guest_stacks *stacks, const usp_guest_values *change,
                                  usp_sample *sample) {
    sample->measure = &stacks->allocations;
    sample->count = change->of[USP_GUEST_OBJECTS] > 0 || change->of[USP_GUEST_BYTES] > 0;
    for (size_t i = 0; i < stacks->allocations.column_count; i++)
        sample->values[i] = (uint64_t)change->of[USP_GUEST_OBJECTS + i];
}

static bool add(void *context, uint32_t stack, const usp_guest_values *change) {
    usp_guest_stacks *stacks = context;
    usp_sample sample = {
        .process_name = stacks->process_name, .time = usp_monotonic_ns(), .is_walked = true};
    if (change->of[USP_GUEST_SAMPLES] > 0)
        set_cpu_values(stacks, (uint64_t)change->of[USP_GUEST_SAMPLES], &sample);
    else
        set_allocation_values(stacks, change, &sample);
    return recall_stack(stacks, stack, &sample) &&
           usp_sample_sink_take(&stacks->sink, &sample, NULL) == USP_OK;
}

usp_guest_listener usp_guest_stacks_listener(usp_guest_stacks *stacks) {
    return (usp_guest_listener){take_stack, add, stacks};
}
