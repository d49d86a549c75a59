#include "triage/triage.h"

#include "module/context.h"
#include "os/workers.h"
#include "triage/grouper.h"
#include "triage/schedule.h"

/* What the workers share. */
typedef struct triage {
    usp_context *context;
    const usp_triage_options *options;
    usp_triage_inputs inputs;
    atomic_size_t next_glance;

    usp_mutex lock; /* guards the rest */
    usp_schedule schedule;
    usp_grouper grouper;
    size_t done_count;
    bool is_out_of_memory;
} triage;

typedef struct worker {
    triage *triage;
    size_t number;
    usp_stack_maker maker;
    /* The build in hand, with a reference to its executable or NULL. */
    uint32_t build;
    usp_module *executable;
    usp_snapshot *last; /* stays open until the next snapshot is, so that they share modules */
} worker;

static void glance_at_inputs(void *argument) {
    triage *t = ((worker *)argument)->triage;
    for (size_t i; (i = atomic_fetch_add(&t->next_glance, 1)) < t->inputs.count;)
        usp_glance_at_input(t->context, &t->inputs.items[i]);
}

/* Most signatures need only the top of one stack. */
static usp_status make_stacks(usp_stacks *stacks, usp_stack_maker *maker,
                              const usp_snapshot *snapshot, usp_error *err) {
    maker->signature_depth = USP_SIGNATURE_USUAL_DEPTH;
    USP_TRY(usp_stacks_init(stacks, maker, snapshot, err));
    const usp_named_stack *stack = usp_signature_stack(stacks);
    if (!stacks->blame.needs_depth || !stack || stack->end != USP_END_DEPTH_LIMIT)
        return USP_OK;
    usp_stacks_deinit(stacks);
    maker->signature_depth = USP_SIGNATURE_DEPTH;
    return usp_stacks_init(stacks, maker, snapshot, err);
}

static usp_status add_finding(triage *t, const usp_triage_input *input, usp_stacks *stacks,
                              usp_error *err) {
    usp_finding finding;
    if (!usp_finding_init(&finding, input, stacks))
        return usp_fail_memory(err);
    if (usp_mapped_file_has_changed(stacks->snapshot->file))
        return usp_fail_changed_file(stacks->snapshot->file, err);
    usp_mutex_lock(&t->lock);
    t->is_out_of_memory = t->is_out_of_memory || !usp_grouper_add(&t->grouper, &finding);
    usp_mutex_unlock(&t->lock);
    return USP_OK;
}

static usp_status read_input(worker *w, const usp_triage_input *input, usp_error *err) {
    usp_snapshot *snapshot = NULL;
    USP_TRY(usp_snapshot_open(w->triage->context, input->path, &snapshot, err));
    usp_snapshot_destroy(w->last);
    w->last = snapshot;
    if (input->build && !w->executable && snapshot->modules.count > 0)
        w->executable = usp_module_retain(snapshot->modules.items[0].module);
    usp_stacks stacks;
    usp_status status = make_stacks(&stacks, &w->maker, snapshot, err);
    if (status == USP_OK)
        status = add_finding(w->triage, input, &stacks, err);
    usp_stacks_deinit(&stacks);
    return status;
}

/* The schedule never returns to a build, so the context need not keep its symbols. */
static void change_build(worker *w, uint32_t build) {
    if (w->executable)
        usp_module_retire(w->executable);
    w->executable = NULL;
    w->build = build;
}

/* Accounts for the worker's last input, if there was one. NULL when the work is over. */
static const usp_triage_input *next_input(worker *w, const usp_triage_input *last,
                                          const usp_error *problem) {
    triage *t = w->triage;
    usp_mutex_lock(&t->lock);
    if (problem)
        t->is_out_of_memory |=
            !usp_overview_refuse(t->grouper.overview, last->path, last->was_named, problem);
    if (last && t->options->on_progress)
        t->options->on_progress(t->options->listener, ++t->done_count, t->inputs.count);
    const usp_triage_input *next =
        t->is_out_of_memory ? NULL : usp_schedule_take(&t->schedule, w->number);
    usp_mutex_unlock(&t->lock);
    return next;
}

static void read_inputs(void *argument) {
    worker *w = argument;
    usp_error err;
    usp_status readiness = usp_stack_maker_init(&w->maker, w->triage->context, &err);
    for (const usp_triage_input *input = next_input(w, NULL, NULL); input;) {
        if (input->build != w->build)
            change_build(w, input->build);
        bool is_read = readiness == USP_OK && read_input(w, input, &err) == USP_OK;
        input = next_input(w, input, is_read ? NULL : &err);
    }
    usp_snapshot_destroy(w->last);
    usp_module_release(w->executable);
    usp_stack_maker_deinit(&w->maker);
}

static bool run(triage *t) {
    size_t count = (size_t)usp_min(usp_worker_count(), t->inputs.count);
    worker *workers = usp_alloc(t->context->allocator, count, sizeof *workers);
    if (!workers)
        return false;
    for (size_t i = 0; i < count; i++)
        workers[i] = (worker){.triage = t, .number = i};
    usp_run_workers(glance_at_inputs, workers, count, sizeof *workers);
    usp_schedule_init(&t->schedule, &t->inputs);
    usp_run_workers(read_inputs, workers, count, sizeof *workers);
    usp_free(t->context->allocator, workers);
    return !t->is_out_of_memory;
}

usp_status usp_triage(usp_context *context, const usp_triage_options *options,
                      usp_overview *overview, usp_error *err) {
    *overview = (usp_overview){.arena.allocator = context->allocator};
    triage t = {.context = context, .options = options};
    usp_mutex_init(&t.lock);
    usp_grouper_init(&t.grouper, overview);
    bool has_memory =
        usp_list_triage_inputs(options->paths, options->path_count, overview, &t.inputs) &&
        (t.inputs.count == 0 || run(&t));
    usp_grouper_deinit(&t.grouper);
    usp_mutex_deinit(&t.lock);
    usp_vector_deinit(context->allocator, &t.inputs);
    usp_overview_sort(overview);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
