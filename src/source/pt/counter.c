/* Each thread counts blocks in a tree of its own, because a return can still put a caller above the
 * whole tree. When the thread's stack ends, each instruction of those blocks becomes a sample. */
#include "source/pt/counter.h"

#include "base/text.h"
#include "source/pt/call_stack.h"
#include "source/pt/replay.h"

enum { INSTRUCTIONS_COLUMN, CALLS_COLUMN, COLUMN_COUNT };

enum {
    MAX_VISITS = 1 << 17, /* that a complete stack holds back */
    /* The budget of frames that forks may copy: an initial amount, and an addition for each
     * fork. */
    INHERITED_FRAMES = 1 << 20,
    INHERITED_FRAMES_PER_FORK = 256,
};

typedef struct thread {
    usp_pt_stack stack;
    usp_stack_end end;
    usp_pt_gap gap; /* the gap that the thread is in */
    uint32_t pid, tid;
    const char *process_name, *name; /* as of its last run */
} thread;

struct usp_pt_counter {
    const usp_allocator *allocator;
    usp_sample_sink sink;
    usp_account *account;
    usp_measure measure;
    usp_map threads;         /* by tid */
    usp_map missing_modules; /* by address */
    uint64_t gaps[USP_PT_GAP_COUNT];
    uint64_t inheritable_frames;
    usp_interner places;
    usp_pt_code code;

    /* The stack of the latest sample: its contexts from the root on, and its entries. */
    USP_VECTOR(uint32_t) path;
    USP_VECTOR(usp_entry) entries;
    USP_VECTOR(uint32_t) depths; /* by context; right only for those that are on the path */
    usp_sample sample;
};

static const usp_stack_end end_after[USP_PT_GAP_COUNT] = {
    [USP_PT_NO_GAP] = USP_END_ROOT,
    [USP_PT_GAP_OVERFLOW] = USP_END_TRACE_OVERFLOWED,
    [USP_PT_GAP_LOSS] = USP_END_TRACE_LOST,
    [USP_PT_GAP_DAMAGE] = USP_END_TRACE_DAMAGED,
    [USP_PT_GAP_FILTER] = USP_END_TRACE_FILTERED,
    [USP_PT_GAP_NO_BINARY] = USP_END_TRACE_NO_BINARY,
    [USP_PT_GAP_GENERATED_CODE] = USP_END_TRACE_GENERATED_CODE,
    [USP_PT_GAP_NO_MAPPING] = USP_END_TRACE_NO_MAPPING,
    [USP_PT_GAP_UNKNOWN_INSTRUCTION] = USP_END_TRACE_UNKNOWN_INSTRUCTION,
};

/* The CPU itself reported each frame, so it is as sure as a pc. */
static usp_entry entry_at(usp_module *module, uint64_t offset) {
    return (usp_entry){{module}, offset, USP_OWNER_MODULE, USP_METHOD_REGISTERS};
}

static bool is_on_path(const usp_pt_counter *counter, uint32_t context) {
    uint32_t depth = counter->depths.items[context];
    return depth < counter->path.count && counter->path.items[depth] == context;
}

/* Makes the path lead to the context. Visits come in the order in which they first ran, so this
 * takes no more steps than the trace had calls between them. False when memory runs out. */
static bool move_path(usp_pt_counter *counter, const usp_pt_stack *stack, uint32_t target) {
    const usp_call_context *contexts = stack->contexts.items;
    size_t count = 0;
    uint32_t shared = target;
    for (; shared != USP_NO_CONTEXT && !is_on_path(counter, shared);
         shared = contexts[shared].parent)
        count++;
    size_t shared_depth = shared == USP_NO_CONTEXT ? 0 : counter->depths.items[shared];
    count += shared == USP_NO_CONTEXT ? 0 : shared_depth + 1;
    if (!usp_vector_reserve(counter->allocator, &counter->path, count) ||
        !usp_vector_reserve(counter->allocator, &counter->entries, count))
        return false;
    counter->path.count = count;
    for (uint32_t context = target; context != shared; context = contexts[context].parent) {
        counter->path.items[--count] = context;
        counter->depths.items[context] = (uint32_t)count;
        if (count > 0) { /* the root is no call */
            const usp_call_place *call =
                usp_interner_get(&counter->places, contexts[context].place);
            counter->entries.items[count - 1] = entry_at(call->in.module, call->offset);
        }
    }
    usp_stack *sampled = &counter->sample.stack;
    sampled->entries = counter->entries.items;
    sampled->count = counter->path.count;
    sampled->unchanged_count = (size_t)usp_min(sampled->unchanged_count, shared_depth);
    return true;
}

/* An interrupt can come before a function's first instruction, and leave a call in an empty
 * block. */
static usp_status sample_visit(usp_pt_counter *counter, const usp_block_visit *visit,
                               usp_error *err) {
    const usp_pt_block *block = visit->block;
    usp_sample *sample = &counter->sample;
    size_t leaf = sample->stack.count - 1;
    sample->count = sample->values[INSTRUCTIONS_COLUMN] =
        block->instruction_count ? visit->runs : 0;
    sample->values[CALLS_COLUMN] = visit->calls;
    uint64_t offset = block->offset;
    for (size_t i = 0; i == 0 || i < block->instruction_count; i++) {
        offset += i > 0 ? block->sizes[i - 1] : 0;
        counter->entries.items[leaf] = entry_at(block->module, offset);
        USP_TRY(usp_sample_sink_take(&counter->sink, sample, err));
        sample->stack.unchanged_count = leaf;
        sample->values[CALLS_COLUMN] = 0;
    }
    return USP_OK;
}

static usp_status sample_visits(usp_pt_counter *counter, const thread *th, usp_error *err) {
    const usp_pt_stack *stack = &th->stack;
    if (!th->process_name || stack->visits.count == 0) /* it never ran */
        return USP_OK;
    counter->path.count = 0;
    while (counter->depths.count < stack->contexts.count)
        if (!usp_vector_push(counter->allocator, &counter->depths, 0))
            return usp_fail_memory(err);
    counter->sample = (usp_sample){.measure = &counter->measure,
                                   .pid = th->pid,
                                   .tid = th->tid,
                                   .process_name = th->process_name,
                                   .thread_name = th->name,
                                   .is_walked = true,
                                   .stack.end = stack->is_complete ? USP_END_ROOT : th->end};
    for (size_t i = 0; i < stack->visits.count; i++) {
        const usp_block_visit *visit = &stack->visits.items[i];
        if (visit->calls == 0 && (visit->runs == 0 || visit->block->instruction_count == 0))
            continue;
        if (!move_path(counter, stack, visit->context))
            return usp_fail_memory(err);
        USP_TRY(sample_visit(counter, visit, err));
    }
    return USP_OK;
}

/* Ends the thread's stack. `end` says what lies beyond the outermost frame of its next one. */
static usp_status restart(usp_pt_counter *counter, thread *th, usp_stack_end end, usp_error *err) {
    USP_TRY(sample_visits(counter, th, err));
    usp_pt_stack_clear(&th->stack);
    th->stack.is_complete = end == USP_END_ROOT;
    th->end = end;
    return USP_OK;
}

static thread *known_thread(usp_pt_counter *counter, uint32_t tid) {
    const usp_map_value *value = usp_map_find(&counter->threads, tid);
    return value ? value->pointer : NULL;
}

static usp_status find_thread(usp_pt_counter *counter, uint32_t tid, thread **th, usp_error *err) {
    *th = known_thread(counter, tid);
    if (*th)
        return USP_OK;
    thread *created = usp_alloc(counter->allocator, 1, sizeof *created);
    usp_map_value *value = created ? usp_map_insert(&counter->threads, tid) : NULL;
    if (!value) {
        usp_free(counter->allocator, created);
        return usp_fail_memory(err);
    }
    *created = (thread){.stack = {.allocator = counter->allocator, .places = &counter->places},
                        .end = USP_END_TRACE_STARTED_LATE,
                        .tid = tid};
    *th = value->pointer = created;
    return USP_OK;
}

static void destroy_thread(usp_pt_counter *counter, thread *th) {
    usp_pt_stack_clear(&th->stack);
    usp_free(counter->allocator, th);
}

static usp_status take_run(void *state, const usp_pt_thread *running, const usp_pt_batch *batch,
                           usp_error *err) {
    usp_pt_counter *counter = state;
    thread *th = NULL;
    USP_TRY(find_thread(counter, running->tid, &th, err));
    th->pid = running->process->pid;
    th->process_name = running->process->name;
    th->name = running->name;
    th->gap = USP_PT_NO_GAP;
    for (size_t position = 0; position < batch->count;) {
        usp_following result = usp_pt_stack_follow(&th->stack, batch, &position);
        if (result == USP_FOLLOWING_LACKS_MEMORY)
            return usp_fail_memory(err);
        if (result != USP_FOLLOWED)
            USP_TRY(restart(counter, th,
                            result == USP_WENT_TOO_DEEP ? USP_END_DEPTH_LIMIT
                                                        : USP_END_TRACE_SWITCHED_STACKS,
                            err));
    }
    if (!th->stack.is_complete || th->stack.visits.count < MAX_VISITS)
        return USP_OK;
    USP_TRY(sample_visits(counter, th, err));
    return usp_pt_stack_clear_visits(&th->stack) ? USP_OK : usp_fail_memory(err);
}

static bool note_missing(usp_pt_counter *counter, usp_module *module) {
    if (usp_map_find(&counter->missing_modules, (uintptr_t)module))
        return true;
    if (!usp_map_insert(&counter->missing_modules, (uintptr_t)module) ||
        !usp_vector_push(counter->allocator, &counter->account->troubled_modules, module))
        return false;
    usp_module_retain(module);
    return true;
}

/* Gaps with nothing between them count as one. If any of them is a loss, the loss counts as the
 * cause, since it can cut the trace anywhere. */
static usp_status take_gap(void *state, uint32_t tid, usp_pt_gap gap, usp_module *module,
                           usp_error *err) {
    usp_pt_counter *counter = state;
    thread *th = NULL;
    USP_TRY(find_thread(counter, tid, &th, err));
    if (module && !note_missing(counter, module))
        return usp_fail_memory(err);
    if (th->gap && gap != USP_PT_GAP_LOSS)
        return USP_OK;
    if (th->gap)
        counter->gaps[th->gap]--;
    th->gap = gap;
    counter->gaps[gap]++;
    return restart(counter, th, end_after[gap], err);
}

static usp_status take_doubt(void *state, uint32_t tid, usp_pt_gap gap, usp_error *err) {
    thread *th = known_thread(state, tid);
    return th ? restart(state, th, end_after[gap], err) : USP_OK;
}

static bool inherit(usp_pt_counter *counter, thread *child, const thread *parent) {
    counter->inheritable_frames += INHERITED_FRAMES_PER_FORK;
    if (parent->stack.calls.count > counter->inheritable_frames) {
        child->end = USP_END_DEPTH_LIMIT;
        return true;
    }
    counter->inheritable_frames -= parent->stack.calls.count;
    child->end = parent->end;
    return usp_pt_stack_inherit(&child->stack, &parent->stack);
}

/* A new thread or program starts with no callers, and a new process with its parent's. */
static usp_status take_task(void *state, uint32_t type, const usp_perf_task *task, usp_error *err) {
    usp_pt_counter *counter = state;
    bool starts = type == USP_PERF_COMM ? task->is_exec : type == USP_PERF_FORK && !task->is_exec;
    if (!starts && type != USP_PERF_EXIT)
        return USP_OK;
    thread *th = NULL;
    USP_TRY(find_thread(counter, task->tid, &th, err));
    bool is_copy = type == USP_PERF_FORK && task->pid != task->parent_pid;
    USP_TRY(restart(counter, th, is_copy ? USP_END_TRACE_STARTED_LATE : USP_END_ROOT, err));
    th->gap = USP_PT_NO_GAP;
    if (type == USP_PERF_EXIT) {
        usp_map_remove(&counter->threads, task->tid);
        destroy_thread(counter, th);
    }
    const thread *parent = is_copy ? known_thread(counter, task->parent_tid) : NULL;
    if (!parent || !parent->stack.last.block)
        return USP_OK;
    return inherit(counter, th, parent) ? USP_OK : usp_fail_memory(err);
}

static void remark_on_gaps(const usp_pt_counter *counter, const usp_pt_recording *recording) {
    for (usp_pt_gap gap = USP_PT_NO_GAP + 1; gap < USP_PT_GAP_COUNT; gap++) {
        char number[USP_GROUPED_NUMBER_SIZE];
        if (counter->gaps[gap])
            usp_account_remark(
                counter->account, "%s gap%s: %s%s", usp_format_grouped(counter->gaps[gap], number),
                counter->gaps[gap] == 1 ? "" : "s", usp_stack_end_name(end_after[gap]),
                gap == USP_PT_GAP_NO_BINARY ? "; --symbols says where binaries are" : "");
    }
    usp_account_remark_on_count(counter->account, usp_perf_session_lost(recording->session),
                                "records were lost, so threads or mappings may be wrong");
}

usp_status usp_pt_counter_run(usp_pt_counter *counter, usp_pt_recording *recording,
                              usp_error *err) {
    counter->measure.event = usp_pt_recording_event(recording)->name;
    const usp_pt_sink sink = {counter, take_run, take_gap, take_doubt, take_task};
    USP_TRY(usp_pt_replay(recording, &counter->code, &sink, err));
    size_t position = 0;
    for (const usp_map_value *th; (th = usp_map_next(&counter->threads, &position));)
        USP_TRY(sample_visits(counter, th->pointer, err));
    remark_on_gaps(counter, recording);
    return USP_OK;
}

usp_pt_counter *usp_pt_counter_create(usp_sample_sink sink, usp_account *account) {
    const usp_allocator *allocator = account->text.allocator;
    usp_pt_counter *counter = usp_alloc(allocator, 1, sizeof *counter);
    if (!counter)
        return NULL;
    counter->allocator = counter->threads.allocator = counter->missing_modules.allocator =
        allocator;
    counter->sink = sink;
    counter->account = account;
    counter->measure =
        (usp_measure){.noun = "instruction",
                      .columns = {[INSTRUCTIONS_COLUMN] = {"instructions", "count", false},
                                  [CALLS_COLUMN] = {"calls", "count", true}},
                      .column_count = COLUMN_COUNT,
                      .excludes_kernel = true};
    account->measure = &counter->measure;
    counter->inheritable_frames = INHERITED_FRAMES;
    usp_interner_init(&counter->places, allocator);
    usp_pt_code_init(&counter->code, allocator, usp_place_block);
    return counter;
}

void usp_pt_counter_destroy(usp_pt_counter *counter) {
    if (!counter)
        return;
    size_t position = 0;
    for (const usp_map_value *th; (th = usp_map_next(&counter->threads, &position));)
        destroy_thread(counter, th->pointer);
    usp_map_deinit(&counter->threads);
    usp_map_deinit(&counter->missing_modules);
    usp_vector_deinit(counter->allocator, &counter->path);
    usp_vector_deinit(counter->allocator, &counter->entries);
    usp_vector_deinit(counter->allocator, &counter->depths);
    usp_interner_deinit(&counter->places);
    usp_pt_code_deinit(&counter->code);
    usp_free(counter->allocator, counter);
}
