/* Each thread counts blocks in a tree of its own, because a return can still put a caller above all
 * of it. When its stack ends, the counts are spread over the blocks' instructions in a tree of
 * locations, which is named whenever it has grown large. */
#include "profile/tracer.h"

#include "profile/namer.h"
#include "profile/traced_stack.h"
#include "source/pt/replay.h"

enum {
    MAX_UNNAMED_NODES = 60000,
    MAX_VISITS = 1 << 17, /* that a complete stack holds back */
    /* Forks copy at most so many frames: in all, and more for each of them. */
    INHERITED_FRAMES = 1 << 20,
    INHERITED_FRAMES_PER_FORK = 256,
};

typedef struct thread {
    usp_traced_stack stack;
    unsigned reason; /* why the stack is not complete */
    usp_pt_gap gap;  /* that it is in */
    uint32_t pid, tid;
    const char *process_name, *name; /* as of its last run */
} thread;

/* Calls of the function whose first instruction has this unnamed node. */
typedef struct entry {
    uint32_t node;
    uint64_t calls;
} entry;

typedef struct tracer {
    const usp_allocator *allocator;
    usp_traced_profile *result;
    usp_map threads;         /* by tid */
    usp_map missing_modules; /* by address */
    uint64_t inheritable_frames;

    USP_VECTOR(uint32_t) node_of_context;
    usp_call_tree unnamed;
    USP_VECTOR(entry) entries;
    usp_namer namer;
    usp_locations locations;
    usp_pt_code code;
} tracer;

const char *usp_trace_reason_name(unsigned reason) {
    static const char *const names[USP_TRACE_REASON_COUNT] = {
        [USP_PT_NO_GAP] = "complete",
        [USP_PT_GAP_OVERFLOW] = "trace overflowed",
        [USP_PT_GAP_LOSS] = "trace lost",
        [USP_PT_GAP_DAMAGE] = "trace does not fit the code",
        [USP_PT_GAP_FILTER] = "code filtered out",
        [USP_PT_GAP_NO_BINARY] = "binary missing",
        [USP_PT_GAP_GENERATED_CODE] = "generated code",
        [USP_PT_GAP_NO_MAPPING] = "mapping not recorded",
        [USP_PT_GAP_UNKNOWN_INSTRUCTION] = "unknown instruction",
        [USP_TRACE_STARTED_LATE] = "trace starts here",
        [USP_TRACE_SWITCHED_STACKS] = "jump to an unknown frame",
        [USP_TRACE_TOO_DEEP] = "depth limit",
    };
    return names[reason];
}

/* A function may start with inlined code, so its frame is the first below the caller's. */
static bool add_calls(tracer *t, entry counted) {
    usp_call_tree *named = &t->result->profile.tree;
    const usp_call_node *first = &t->unnamed.nodes.items[counted.node];
    uint32_t caller = t->unnamed.nodes.items[first->parent].frame;
    uint32_t node = first->frame;
    while (named->nodes.items[node].parent != caller)
        node = named->nodes.items[node].parent;
    const uint64_t values[USP_TRACE_COLUMNS] = {[USP_TRACE_CALLS] = counted.calls};
    return usp_call_tree_add(named, node, values);
}

static usp_status name_unnamed(tracer *t, usp_error *err) {
    USP_TRY(usp_namer_add_tree(&t->namer, &t->locations, &t->unnamed, err));
    for (size_t i = 0; i < t->entries.count; i++)
        if (!add_calls(t, t->entries.items[i]))
            return usp_fail_memory(err);
    t->entries.count = 0;
    usp_call_tree_clear(&t->unnamed);
    return USP_OK;
}

static bool find_root_node(tracer *t, const thread *th, uint32_t *node) {
    usp_profile *profile = &t->result->profile;
    uint32_t frame = 0;
    *node = USP_NO_NODE;
    return usp_profile_add_thread(profile, th->pid, th->tid, th->process_name, th->name, &frame) &&
           usp_locations_descend_to_label(&t->locations, &t->unnamed, node, frame) &&
           (th->stack.is_complete ||
            (usp_profile_add_mark(profile, usp_trace_reason_name(th->reason), &frame) &&
             usp_locations_descend_to_label(&t->locations, &t->unnamed, node, frame)));
}

static bool find_node(tracer *t, const thread *th, size_t number) {
    const usp_call_context *context = &th->stack.contexts.items[number];
    uint32_t *node = &t->node_of_context.items[number];
    if (context->parent == USP_NO_NODE)
        return find_root_node(t, th, node);
    *node = t->node_of_context.items[context->parent];
    return usp_call_tree_descend(&t->unnamed, node, context->location);
}

/* First those that are or were the root, from the latest on. */
static bool find_nodes(tracer *t, const thread *th) {
    const usp_call_context *contexts = th->stack.contexts.items;
    size_t count = th->stack.contexts.count;
    if (!usp_vector_reserve(t->allocator, &t->node_of_context, count))
        return false;
    for (size_t i = count; i-- > 0;)
        if (contexts[i].parent > i && !find_node(t, th, i))
            return false;
    for (size_t i = 0; i < count; i++)
        if (contexts[i].parent < i && !find_node(t, th, i))
            return false;
    return true;
}

static bool find_instruction(tracer *t, const usp_block_visit *visit, uint64_t offset,
                             uint32_t *node) {
    uint32_t location = 0;
    *node = t->node_of_context.items[visit->context];
    return usp_block_location(&t->locations, visit->block, offset, &location) &&
           usp_call_tree_descend(&t->unnamed, node, location);
}

static bool spread_visit(tracer *t, const usp_block_visit *visit) {
    const uint64_t values[USP_TRACE_COLUMNS] = {[USP_TRACE_INSTRUCTIONS] = visit->runs};
    uint64_t offset = visit->block->offset;
    uint32_t node = 0;
    if (visit->calls && !(find_instruction(t, visit, offset, &node) &&
                          usp_vector_push(t->allocator, &t->entries, (entry){node, visit->calls})))
        return false;
    for (size_t i = 0; visit->runs && i < visit->block->instruction_count; i++) {
        if (!find_instruction(t, visit, offset, &node) ||
            !usp_call_tree_add(&t->unnamed, node, values))
            return false;
        offset += visit->block->sizes[i];
    }
    return true;
}

static usp_status spread_visits(tracer *t, const thread *th, usp_error *err) {
    if (!th->process_name) /* it never ran */
        return USP_OK;
    if (!find_nodes(t, th))
        return usp_fail_memory(err);
    usp_traced_profile *result = t->result;
    for (size_t i = 0; i < th->stack.visits.count; i++) {
        const usp_block_visit *visit = &th->stack.visits.items[i];
        if (!spread_visit(t, visit))
            return usp_fail_memory(err);
        uint64_t instructions = visit->runs * visit->block->instruction_count;
        result->instructions_by_reason[th->reason] += instructions;
        result->instruction_count += instructions;
        result->call_count += visit->calls;
    }
    return t->unnamed.nodes.count >= MAX_UNNAMED_NODES ? name_unnamed(t, err) : USP_OK;
}

/* Ends the thread's stack. The next is incomplete for this reason, unless that is USP_PT_NO_GAP. */
static usp_status restart(tracer *t, thread *th, unsigned reason, usp_error *err) {
    USP_TRY(spread_visits(t, th, err));
    usp_traced_stack_clear(&th->stack);
    th->stack.is_complete = reason == USP_PT_NO_GAP;
    th->reason = reason;
    return USP_OK;
}

static thread *known_thread(tracer *t, uint32_t tid) {
    const usp_map_value *value = usp_map_find(&t->threads, tid);
    return value ? value->pointer : NULL;
}

static usp_status find_thread(tracer *t, uint32_t tid, thread **th, usp_error *err) {
    *th = known_thread(t, tid);
    if (*th)
        return USP_OK;
    thread *created = usp_alloc(t->allocator, 1, sizeof *created);
    usp_map_value *value = created ? usp_map_insert(&t->threads, tid) : NULL;
    if (!value) {
        usp_free(t->allocator, created);
        return usp_fail_memory(err);
    }
    *created = (thread){.stack = {.allocator = t->allocator, .locations = &t->locations},
                        .reason = USP_TRACE_STARTED_LATE,
                        .tid = tid};
    *th = value->pointer = created;
    return USP_OK;
}

static void destroy_thread(tracer *t, thread *th) {
    usp_traced_stack_clear(&th->stack);
    usp_free(t->allocator, th);
}

static usp_status take_run(void *state, const usp_pt_thread *running, const usp_pt_batch *batch,
                           usp_error *err) {
    tracer *t = state;
    thread *th = NULL;
    USP_TRY(find_thread(t, running->tid, &th, err));
    th->pid = running->process->pid;
    th->process_name = running->process->name;
    th->name = running->name;
    th->gap = USP_PT_NO_GAP;
    for (size_t position = 0; position < batch->count;) {
        usp_following result = usp_traced_stack_follow(&th->stack, batch, &position);
        if (result == USP_FOLLOWING_LACKS_MEMORY)
            return usp_fail_memory(err);
        if (result != USP_FOLLOWED)
            USP_TRY(restart(
                t, th, result == USP_WENT_TOO_DEEP ? USP_TRACE_TOO_DEEP : USP_TRACE_SWITCHED_STACKS,
                err));
    }
    if (!th->stack.is_complete || th->stack.visits.count < MAX_VISITS)
        return USP_OK;
    USP_TRY(spread_visits(t, th, err));
    return usp_traced_stack_clear_visits(&th->stack) ? USP_OK : usp_fail_memory(err);
}

static bool note_missing(tracer *t, usp_module *module) {
    const usp_error *problem = usp_module_problem(module);
    if (!problem || usp_map_find(&t->missing_modules, (uintptr_t)module))
        return true;
    return usp_map_insert(&t->missing_modules, (uintptr_t)module) &&
           usp_vector_push(t->allocator, &t->result->profile.problems, problem);
}

/* Gaps with nothing between them are one. A loss is then its cause: it can cut the trace anywhere.
 */
static usp_status take_gap(void *state, uint32_t tid, usp_pt_gap gap, usp_module *module,
                           usp_error *err) {
    tracer *t = state;
    thread *th = NULL;
    USP_TRY(find_thread(t, tid, &th, err));
    if (module && !note_missing(t, module))
        return usp_fail_memory(err);
    if (th->gap && gap != USP_PT_GAP_LOSS)
        return USP_OK;
    if (th->gap)
        t->result->gaps[th->gap]--;
    th->gap = gap;
    t->result->gaps[gap]++;
    return restart(t, th, gap, err);
}

static usp_status take_doubt(void *state, uint32_t tid, usp_pt_gap gap, usp_error *err) {
    thread *th = known_thread(state, tid);
    return th ? restart(state, th, gap, err) : USP_OK;
}

static bool inherit(tracer *t, thread *child, const thread *parent) {
    t->inheritable_frames += INHERITED_FRAMES_PER_FORK;
    if (parent->stack.calls.count > t->inheritable_frames) {
        child->reason = USP_TRACE_TOO_DEEP;
        return true;
    }
    t->inheritable_frames -= parent->stack.calls.count;
    child->reason = parent->reason;
    return usp_traced_stack_inherit(&child->stack, &parent->stack);
}

/* A new thread or program starts with no callers, and a new process with its parent's. */
static usp_status take_task(void *state, uint32_t type, const usp_perf_task *task, usp_error *err) {
    tracer *t = state;
    bool starts = type == USP_PERF_COMM ? task->is_exec : type == USP_PERF_FORK && !task->is_exec;
    if (!starts && type != USP_PERF_EXIT)
        return USP_OK;
    thread *th = NULL;
    USP_TRY(find_thread(t, task->tid, &th, err));
    bool is_copy = type == USP_PERF_FORK && task->pid != task->parent_pid;
    USP_TRY(restart(t, th, is_copy ? USP_TRACE_STARTED_LATE : USP_PT_NO_GAP, err));
    th->gap = USP_PT_NO_GAP;
    if (type == USP_PERF_EXIT) {
        usp_map_remove(&t->threads, task->tid);
        destroy_thread(t, th);
    }
    const thread *parent = is_copy ? known_thread(t, task->parent_tid) : NULL;
    if (!parent || !parent->stack.last.block)
        return USP_OK;
    return inherit(t, th, parent) ? USP_OK : usp_fail_memory(err);
}

static usp_status trace(tracer *t, usp_pt_recording *recording, bool with_inlines, usp_error *err) {
    usp_code_lists lists;
    usp_code_lists_init(&lists, recording->session->processes.mapper.context, NULL, NULL);
    USP_TRY(usp_namer_init(&t->namer, &t->result->profile, lists, with_inlines, err));
    const usp_pt_sink sink = {t, take_run, take_gap, take_doubt, take_task};
    USP_TRY(usp_pt_replay(recording, &t->code, &sink, err));
    size_t position = 0;
    for (const usp_map_value *th; (th = usp_map_next(&t->threads, &position));)
        USP_TRY(spread_visits(t, th->pointer, err));
    t->result->lost_records = usp_perf_session_lost(recording->session);
    return name_unnamed(t, err);
}

static void destroy(tracer *t) {
    size_t position = 0;
    for (const usp_map_value *th; (th = usp_map_next(&t->threads, &position));)
        destroy_thread(t, th->pointer);
    usp_map_deinit(&t->threads);
    usp_map_deinit(&t->missing_modules);
    usp_vector_deinit(t->allocator, &t->node_of_context);
    usp_vector_deinit(t->allocator, &t->entries);
    usp_call_tree_deinit(&t->unnamed);
    usp_namer_deinit(&t->namer);
    usp_locations_deinit(&t->locations);
    usp_pt_code_deinit(&t->code);
    usp_free(t->allocator, t);
}

usp_status usp_trace_profile(usp_pt_recording *recording, const usp_profiler_options *options,
                             usp_traced_profile *result, usp_error *err) {
    static const usp_profile_column columns[USP_TRACE_COLUMNS] = {
        [USP_TRACE_INSTRUCTIONS] = {"instructions", "count"},
        [USP_TRACE_CALLS] = {"calls", "count"}};
    const usp_allocator *allocator = usp_pt_recording_allocator(recording);
    *result = (usp_traced_profile){0};
    usp_profile *profile = &result->profile;
    tracer *t = usp_profile_init(profile, allocator, options->detail)
                    ? usp_alloc(allocator, 1, sizeof *t)
                    : NULL;
    if (!t)
        return usp_fail_memory(err);
    profile->columns = columns;
    profile->event = usp_pt_recording_event(recording)->name;
    profile->excludes_kernel = true;
    profile->tree.column_count = t->unnamed.column_count = USP_TRACE_COLUMNS;
    t->allocator = t->threads.allocator = t->missing_modules.allocator = allocator;
    t->unnamed.allocator = allocator;
    t->result = result;
    t->inheritable_frames = INHERITED_FRAMES;
    usp_locations_init(&t->locations, allocator);
    usp_pt_code_init(&t->code, allocator, usp_place_block);
    usp_status status = trace(t, recording, options->with_inlines, err);
    destroy(t);
    return status;
}
