/* Creating a walker, and the full walk. */
#include "unwind/walker.h"

#include "base/options.h"
#include "module/context.h"
#include "unwind/space_rules.h"

const char *usp_method_name(usp_method method) {
    static const char *const names[] = {
        [USP_METHOD_REGISTERS] = "registers", [USP_METHOD_TABLE] = "table",
        [USP_METHOD_ANALYSIS] = "analysis",   [USP_METHOD_FRAME_POINTER] = "frame_pointer",
        [USP_METHOD_SCAN] = "scan",           [USP_METHOD_LISTED] = "listed",
    };
    return (size_t)method < USP_COUNT_OF(names) ? names[method] : "unknown";
}

const char *usp_end_name(usp_end end) {
    static const char *const names[] = {
        [USP_END_ROOT] = "root reached",
        [USP_END_STACK_EXHAUSTED] = "stack bytes ran out",
        [USP_END_NO_MODULE] = "no module",
        [USP_END_NO_BINARY] = "no binary",
        [USP_END_NO_RULE] = "no rule",
        [USP_END_BAD_RULE] = "bad rule",
        [USP_END_LOST_REGISTER] = "register lost",
        [USP_END_CANNOT_UNWIND] = "marked cannot unwind",
        [USP_END_DEPTH_LIMIT] = "depth limit",
        [USP_END_OF_LIST] = "end of the list",
    };
    return (size_t)end < USP_COUNT_OF(names) ? names[end] : "unknown";
}

usp_status usp_walker_create(usp_context *context, const usp_walker_options *options,
                             usp_walker **walker, usp_error *err) {
    *walker = NULL;
    usp_walker_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    USP_TRY(usp_options_check_flags(chosen.flags, USP_WALKER_SCAN, err));
    *walker = usp_alloc(context->allocator, 1, sizeof **walker);
    if (!*walker)
        return usp_fail_memory(err);
    (*walker)->allocator = context->allocator;
    usp_walker_cache_init(&(*walker)->cache);
    usp_walker_start_input(*walker);
    (*walker)->may_scan = chosen.flags & USP_WALKER_SCAN;
    return USP_OK;
}

void usp_walker_destroy(usp_walker *walker) {
    if (walker)
        usp_free(walker->allocator, walker);
}

usp_status usp_walker_get_counters(const usp_walker *walker, usp_walker_counters *counters,
                                   usp_error *err) {
    if (counters->size < sizeof counters->size)
        return usp_fail(err, USP_E_ARG, "the counters' size is not set");
    usp_walker_counters known = walker->counters;
    known.size = counters->size;
    known.hits -= known.empty_misses + known.full_misses;
    memset(counters, 0, known.size);
    memcpy(counters, &known, (size_t)usp_min(known.size, sizeof known));
    return USP_OK;
}

void usp_walk_first_state(const usp_walk_target *target, const usp_walk *walk,
                          usp_frame_state *state) {
    const usp_arch *arch = target->arch;
    *state = (usp_frame_state){
        .method = USP_METHOD_REGISTERS, .is_exact = true, .registers = *walk->registers};
    state->registers.valid &= usp_bit(arch->register_count) - 1;
    for (unsigned i = 0; i < arch->register_count; i++)
        state->registers.values[i] &= usp_arch_word_mask(arch);
    state->registers.values[arch->pc] &= target->pc_mask;
}

/* A step leaves the callee's values in registers that its rule does not mention. They are the
 * caller's too only where calls preserve them. */
static usp_registers known_registers(const usp_walk_target *target, const usp_frame_state *state) {
    const usp_arch *arch = target->arch;
    const usp_convention *convention = usp_arch_convention(arch, target->os == USP_OS_WINDOWS);
    usp_registers known = state->registers;
    if (!state->is_exact)
        known.valid &= convention->preserved | usp_bit(arch->pc) | usp_bit(arch->sp);
    if (state->sp_is_uncertain)
        known.valid &= ~usp_bit(arch->sp);
    for (unsigned i = 0; i < USP_MAX_REGISTERS; i++)
        if (!usp_registers_has(&known, i))
            known.values[i] = 0;
    return known;
}

void usp_walker_run_fully(usp_walker *walker, usp_walk *walk) {
    usp_walker_run_in(walker, &usp_space_environment, walk);
}

void usp_walker_run_in(usp_walker *walker, const usp_step_environment *environment,
                       usp_walk *walk) {
    usp_walk_target target = usp_walk_target_of(walker, walk);
    target.environment = environment;
    walker->counters.full_walks++;
    usp_step_attempts attempts;
    target.attempts = walker->observer.see ? &attempts : NULL;
    const usp_arch *arch = target.arch;
    usp_registers *frame_registers = usp_walk_frame_registers(walk);
    usp_frame_state state;
    usp_walk_first_state(&target, walk, &state);
    walk->end = USP_END_DEPTH_LIMIT;
    for (walk->frame_count = 0; walk->frame_count < walk->frame_capacity;) {
        uint64_t pc = state.registers.values[arch->pc];
        usp_rule_lookup lookup;
        usp_step step;
        usp_look_up_rule(&target, &state, &lookup);
        attempts.count = 0;
        usp_step_outcome outcome =
            environment->take_step
                ? environment->take_step(&target, &lookup, &state, walk->frame_count, &step)
                : usp_step_take(&target, &lookup, &state, false, &step);
        if (walker->observer.see)
            walker->observer.see(walker->observer.context, walk->frame_count, &target, &state,
                                 &lookup);
        if (frame_registers)
            frame_registers[walk->frame_count] = known_registers(&target, &state);
        usp_walk_store_frame(
            walk, walk->frame_count++,
            usp_frame_of(pc, arch->thumb_bit, state.registers.values[arch->sp], state.method,
                         state.is_exact || step.callee_is_signal_frame, state.is_assumed));
        if (outcome != USP_STEP_TAKEN) {
            walk->end = step.end;
            return;
        }
        state = step.caller;
    }
}

usp_status usp_walk_check_shape(const usp_walk *walk, uint32_t size, usp_error *err) {
    if (walk->size != size || size < USP_OLDEST_WALK_SIZE || size % _Alignof(usp_walk) != 0)
        return usp_fail(err, USP_E_ARG, "a walk's size must be sizeof(usp_walk)");
    usp_walk known_fields;
    if (size > sizeof *walk)
        USP_TRY(usp_options_load(&known_fields, sizeof known_fields, walk, err));
    if (!walk->frames || walk->frame_capacity == 0 ||
        !usp_frame_stride_is_valid(walk->frame_stride))
        return usp_fail(err, USP_E_ARG, "a walk needs frames, with their capacity and stride");
    return walk->reserved ? usp_fail(err, USP_E_ARG, "a reserved field is not 0") : USP_OK;
}
