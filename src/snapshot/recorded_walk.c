/* The record has no registers but the pc and sp, and the reader may have better tables than the
 * process had in memory. So each step is first tried in the usual way. */
#include "snapshot/recorded_walk.h"

#include "unwind/space_rules.h"
#include "unwind/step.h"
#include "unwind/walker.h"

/* How many recorded frames a walk may pass over, and still be found in the record again. */
enum { MAX_PASSED_FRAMES = 16 };

typedef struct recorded_environment {
    usp_step_environment base; /* first, so that a pointer to it leads to the rest */
    const usp_minidump_walk *record;
    size_t next; /* the recorded frames before this one are behind the walk */
} recorded_environment;

/* The higher, the less a frame can be relied on. */
static int doubt_of(usp_method method, bool is_assumed) {
    if (method == USP_METHOD_SCAN)
        return 3;
    return method == USP_METHOD_FRAME_POINTER ? 2 : is_assumed;
}

static int doubt_of_frame(const usp_frame *frame) {
    return doubt_of(frame->method, frame->flags & USP_FRAME_ASSUMED);
}

static uint64_t pc_with_mode(const usp_arch *arch, const usp_frame *frame) {
    return (frame->pc | (frame->flags & USP_FRAME_THUMB ? arch->thumb_bit : 0)) &
           usp_arch_word_mask(arch);
}

/* Moves past the recorded frame that is `callee`, if there is one. */
static bool find_callee(recorded_environment *environment, const usp_arch *arch,
                        const usp_frame_state *callee, usp_frame *found) {
    uint64_t end = usp_min(usp_minidump_frame_count(environment->record),
                           environment->next + MAX_PASSED_FRAMES);
    for (size_t i = environment->next; i < end; i++) {
        *found = usp_minidump_frame_at(environment->record, i);
        if (pc_with_mode(arch, found) == callee->registers.values[arch->pc] &&
            (callee->sp_is_uncertain || found->sp == callee->registers.values[arch->sp])) {
            environment->next = i + 1;
            return true;
        }
    }
    return false;
}

static usp_frame_state state_of(const usp_arch *arch, const usp_frame *frame,
                                const usp_frame_state *callee) {
    usp_frame_state state = {.method = frame->method,
                             .is_exact = frame->flags & USP_FRAME_EXACT,
                             .is_assumed = frame->flags & USP_FRAME_ASSUMED,
                             .descent_count = callee->descent_count,
                             .registers.cpu = arch->cpu};
    usp_registers_set(&state.registers, arch->pc, pc_with_mode(arch, frame));
    usp_registers_set(&state.registers, arch->sp, frame->sp & usp_arch_word_mask(arch));
    return state;
}

/* A frame pointer that has led to the recorded caller is borne out, and later steps may need it. */
static void keep_frame_pointer(const usp_arch *arch, const usp_frame_state *found,
                               usp_frame_state *recorded) {
    if (found->method == USP_METHOD_FRAME_POINTER &&
        usp_registers_has(&found->registers, arch->fp) &&
        found->registers.values[arch->pc] == recorded->registers.values[arch->pc])
        usp_registers_set(&recorded->registers, arch->fp, found->registers.values[arch->fp]);
}

static usp_step_outcome take_step(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                  const usp_frame_state *callee, size_t index, usp_step *step) {
    (void)index;
    recorded_environment *environment = (recorded_environment *)target->environment;
    const usp_minidump_walk *record = environment->record;
    usp_step_outcome usual = usp_step_take(target, lookup, callee, false, step);
    usp_frame recorded;
    if (!find_callee(environment, target->arch, callee, &recorded))
        return usual;
    bool is_last = environment->next == usp_minidump_frame_count(record);
    if (is_last && !record->reaches_root)
        return usual;

    usp_frame caller = is_last ? (usp_frame){.method = USP_METHOD_TABLE}
                               : usp_minidump_frame_at(record, environment->next);
    bool is_as_good =
        usual == USP_STEP_TAKEN
            ? doubt_of(step->caller.method, step->caller.is_assumed) <= doubt_of_frame(&caller)
            : is_last && step->end == USP_END_ROOT;
    if (is_as_good)
        return usual;
    usp_step_attempts *attempts = target->attempts;
    if (attempts && attempts->count && !attempts->items[attempts->count - 1].refusal)
        attempts->items[attempts->count - 1].refusal = "the dump records a surer answer";
    usp_note_attempt(attempts, caller.method, "as the dump's writer recorded it", NULL);
    usp_frame_state state = state_of(target->arch, &caller, callee);
    if (usual == USP_STEP_TAKEN)
        keep_frame_pointer(target->arch, &step->caller, &state);
    *step = (usp_step){.caller = state,
                       .end = USP_END_ROOT,
                       .callee_is_signal_frame = recorded.flags & USP_FRAME_EXACT};
    return is_last ? USP_STEP_ENDED : USP_STEP_TAKEN;
}

static bool is_sure(const usp_walk *walk) {
    for (size_t i = 0; i < walk->frame_count; i++)
        if (doubt_of_frame(usp_walk_frame_at(walk, i)) > 0)
            return false;
    return walk->end == USP_END_ROOT || walk->end == USP_END_DEPTH_LIMIT;
}

void usp_improve_walk_by_record(const usp_minidump_walk *record, usp_walker *walker,
                                usp_walk *walk) {
    if (usp_minidump_frame_count(record) == 0 || is_sure(walk))
        return;
    recorded_environment environment = {usp_space_environment, record, 0};
    environment.base.take_step = take_step;
    usp_walker_run_in(walker, &environment.base, walk);
}
