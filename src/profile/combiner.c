#include "profile/combiner.h"

#include "base/sorted.h"
#include "base/text.h"
#include "profile/first_names.h"
#include "profile/measures.h"
#include "profile/notes.h"

#define NO_FRAME UINT32_MAX

enum { IS_USED = 1 }; /* in an addition's arrays, until they get the sum's numbers */

/* One part on its way into the sum. Each array gives the sum's number for one of the part's. */
typedef struct addition {
    usp_combiner *combiner;
    usp_profile *sum;
    const usp_profile *part;
    uint32_t *texts, *modules, *label_sets, *frames, *nodes;
    size_t *columns;  /* the other way round: the part's column for each of the sum's */
    uint64_t *values; /* of one stack */
} addition;

static const usp_allocator *allocator_of(const usp_profile *profile) {
    return profile->tree.allocator;
}

void usp_combiner_init(usp_combiner *combiner, usp_profile *sum, bool with_inlines) {
    *combiner = (usp_combiner){
        .sum = sum, .with_inlines = with_inlines, .ending_numbers.allocator = allocator_of(sum)};
    usp_interner_init(&combiner->module_keys, allocator_of(sum));
}

void usp_combiner_deinit(usp_combiner *combiner) {
    usp_interner_deinit(&combiner->module_keys);
    usp_map_deinit(&combiner->ending_numbers);
}

static usp_status refuse(const usp_profile *sum, const usp_profile *part, usp_error *err) {
    char ours[USP_MEASURE_TEXT_SIZE];
    char theirs[USP_MEASURE_TEXT_SIZE];
    usp_fail(err, USP_E_UNSUPPORTED, "profiles of different units cannot be merged");
    usp_error_add_subject(err, "it counts %s, and what came before counts %s",
                          usp_describe_measure(part, theirs), usp_describe_measure(sum, ours));
    return USP_E_UNSUPPORTED;
}

static bool adopt_measure(usp_profile *sum, const usp_profile *part) {
    for (size_t i = 0; i < part->columns.count; i++)
        if (!usp_profile_add_column(sum, part->columns.items[i]))
            return false;
    sum->main_column = part->main_column;
    sum->event = part->event;
    sum->noun = part->noun;
    sum->interval_ns = part->interval_ns;
    sum->start_time = part->start_time;
    sum->start_calendar_ns = part->start_calendar_ns;
    return usp_profile_keep_words(sum, &sum->event) && usp_profile_keep_words(sum, &sum->noun);
}

/* Samples that were taken at different rates must count by their weight. */
static usp_status settle_main_column(usp_combiner *combiner, const usp_profile *part,
                                     usp_error *err) {
    usp_profile *sum = combiner->sum;
    if (!usp_profile_goes_by_number(sum) || part->columns.count == 1 || part->sample_count == 0)
        return USP_OK;
    double weight = (double)usp_profile_whole(part, usp_profile_measured_column(part)) /
                    (double)part->sample_count;
    if (combiner->weight_of_a_sample == 0)
        combiner->weight_of_a_sample = weight;
    if (usp_profile_goes_by_number(part) && weight == combiner->weight_of_a_sample)
        return USP_OK;
    if (sum->columns.count == 1)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "was sampled at another rate than an earlier input, and cannot be weighed "
                        "against it, since one of the inputs has only numbers of samples");
    sum->main_column = usp_profile_measured_column(sum);
    return USP_OK;
}

static void drop_column(usp_profile *profile, size_t column) {
    usp_call_tree *tree = &profile->tree;
    size_t kept = 0;
    for (size_t at = 0; at < tree->values.count; at++)
        if (at % tree->column_count != column)
            tree->values.items[kept++] = tree->values.items[at];
    tree->values.count = kept;
    tree->column_count = --profile->columns.count;
    memmove(&profile->columns.items[column], &profile->columns.items[column + 1],
            (profile->columns.count - column) * sizeof *profile->columns.items);
    profile->main_column -= profile->main_column > column;
}

static usp_status match_columns(addition *a, usp_error *err) {
    usp_profile *sum = a->sum;
    for (size_t i = sum->columns.count; i-- > 0;) {
        if (usp_find_same_column(a->part, &sum->columns.items[i]) != USP_NO_COLUMN)
            continue;
        if (i == sum->main_column)
            sum->main_column = usp_profile_measured_column(sum);
        drop_column(sum, i);
    }
    uint64_t largest = 0;
    for (size_t i = 0; i < sum->columns.count; i++) {
        a->columns[i] = usp_find_same_column(a->part, &sum->columns.items[i]);
        largest = usp_max(largest, usp_profile_whole(a->part, a->columns[i]));
    }
    if (largest > INT64_MAX - a->combiner->largest_wholes)
        return usp_fail(err, USP_E_LIMIT, "has values that bring the sum to 2^63 or more");
    a->combiner->largest_wholes += largest;
    return USP_OK;
}

static void mark_frame(addition *a, const usp_profile_frame *frame) {
    const usp_profile_function *function = &a->part->functions.items[frame->function];
    a->texts[function->name] = a->texts[function->module_name] = IS_USED;
    a->texts[function->file] = a->texts[frame->file] = IS_USED;
    if (frame->kind == USP_FRAME_IS_THREAD)
        a->texts[a->part->threads.items[frame->owner].name] = IS_USED;
    else if (frame->owner != USP_NO_OWNER)
        a->texts[a->part->modules.items[frame->owner].name] = a->modules[frame->owner] = IS_USED;
    size_t count = 0;
    const usp_profile_label *labels = usp_profile_labels_of(a->part, frame, &count);
    for (size_t i = 0; !a->label_sets[frame->labels] && i < count; i++)
        a->texts[labels[i].key] = a->texts[labels[i].value] = IS_USED;
    a->label_sets[frame->labels] = IS_USED;
}

/* Only what the part's stacks refer to is added, so no name of a filtered-out stack is kept. */
static void mark_what_is_used(addition *a) {
    const usp_profile *part = a->part;
    for (size_t i = 0; i < part->tree.nodes.count; i++)
        a->frames[part->tree.nodes.items[i].frame] = IS_USED;
    for (size_t i = 0; i < part->frames.count; i++)
        if (a->frames[i])
            mark_frame(a, &part->frames.items[i]);
    for (size_t i = 0; i < part->quality.endings.count; i++)
        a->texts[part->quality.endings.items[i].module_name] = IS_USED;
}

static bool add_texts(addition *a) {
    for (size_t i = 0; i < a->part->text.entries.count; i++) {
        usp_bytes text = a->part->text.entries.items[i];
        if (a->texts[i] && !usp_interner_add(&a->sum->text, text.data, text.size, &a->texts[i]))
            return false;
    }
    return true;
}

/* Modules with the same path and identity become one module of the sum. */
static bool add_module(addition *a, usp_profile_module module, uint32_t *number) {
    usp_profile *sum = a->sum;
    char id[USP_IDENTITY_TEXT_SIZE];
    char key[USP_IDENTITY_TEXT_SIZE + USP_PATH_SIZE];
    module.name = a->texts[module.name];
    usp_format(key, sizeof key, "%d %s %s", module.is_language,
               usp_identity_code_id(&module.identity, id),
               module.path ? module.path : usp_profile_text(sum, module.name));
    if (!usp_interner_add_string(&a->combiner->module_keys, key, number))
        return false;
    if (*number == sum->modules.count)
        return (!module.path || usp_profile_keep_words(sum, &module.path)) &&
               usp_vector_push(allocator_of(sum), &sum->modules, module);
    usp_profile_module *known = &sum->modules.items[*number];
    known->is_program |= module.is_program;
    known->has_names |= module.has_names;
    known->has_lines |= module.has_lines;
    known->has_inlines |= module.has_inlines;
    known->lowest_offset = usp_min(known->lowest_offset, module.lowest_offset);
    known->highest_offset = usp_max(known->highest_offset, module.highest_offset);
    return true;
}

static bool add_label_set(addition *a, uint32_t number) {
    size_t count = 0;
    const usp_profile_label *theirs =
        usp_profile_labels_of(a->part, &(usp_profile_frame){.labels = number}, &count);
    usp_profile_label *ours = usp_alloc(allocator_of(a->sum), count, sizeof *ours);
    for (size_t i = 0; ours && i < count; i++)
        ours[i] = (usp_profile_label){a->texts[theirs[i].key], a->texts[theirs[i].value]};
    bool has_memory = ours && usp_interner_add(&a->sum->label_sets, ours, count * sizeof *ours,
                                               &a->label_sets[number]);
    usp_free(allocator_of(a->sum), ours);
    return has_memory;
}

static bool add_frame(addition *a, usp_profile_frame frame, uint32_t *number) {
    usp_profile *sum = a->sum;
    if (frame.kind == USP_FRAME_IS_THREAD) {
        usp_profile_thread thread = a->part->threads.items[frame.owner];
        thread.process_name = a->texts[thread.process_name];
        thread.name = a->texts[thread.name];
        return usp_profile_find_thread(sum, thread, a->label_sets[frame.labels], number);
    }
    if (frame.kind == USP_FRAME_IS_INLINED && !a->combiner->with_inlines) {
        *number = NO_FRAME;
        return true;
    }
    const usp_profile_function *theirs = &a->part->functions.items[frame.function];
    if (!usp_profile_find_function(sum, a->texts[theirs->name], a->texts[theirs->module_name],
                                   &frame.function))
        return false;
    usp_profile_function *ours = &sum->functions.items[frame.function];
    if (ours->first_line == 0) {
        ours->first_line = theirs->first_line;
        ours->file = a->texts[theirs->file];
    }
    frame.file = a->texts[frame.file];
    if (frame.owner != USP_NO_OWNER)
        frame.owner = a->modules[frame.owner];
    return usp_profile_add_frame(sum, frame, number);
}

static bool add_tables(addition *a) {
    const usp_profile *part = a->part;
    mark_what_is_used(a);
    bool has_memory = add_texts(a);
    for (size_t i = 0; has_memory && i < part->modules.count; i++)
        has_memory = !a->modules[i] || add_module(a, part->modules.items[i], &a->modules[i]);
    for (uint32_t i = 0; has_memory && i < part->label_sets.entries.count; i++)
        has_memory = !a->label_sets[i] || add_label_set(a, i);
    for (size_t i = 0; has_memory && i < part->frames.count; i++)
        has_memory = !a->frames[i] || add_frame(a, part->frames.items[i], &a->frames[i]);
    return has_memory;
}

static bool add_stacks(addition *a) {
    const usp_call_tree *theirs = &a->part->tree;
    usp_call_tree *ours = &a->sum->tree;
    for (uint32_t i = 0; i < theirs->nodes.count; i++) {
        const usp_call_node *node = &theirs->nodes.items[i];
        uint32_t frame = a->frames[node->frame];
        a->nodes[i] = node->parent == USP_NO_NODE ? USP_NO_NODE : a->nodes[node->parent];
        if (frame != NO_FRAME && !usp_call_tree_descend(ours, &a->nodes[i], frame))
            return false;
        const uint64_t *values = usp_call_tree_values(theirs, i);
        for (size_t column = 0; values && column < ours->column_count; column++)
            a->values[column] = values[a->columns[column]];
        if (values && !usp_call_tree_add(ours, a->nodes[i], a->values))
            return false;
    }
    return true;
}

static bool lacks_times(const usp_profile *profile) {
    return profile->timeline.count == 0 && profile->tree.values.count > 0;
}

static bool has_runs(const usp_profile *profile) {
    for (size_t i = 0; i < profile->timeline.count; i++)
        if (profile->timeline.items[i].repeats)
            return true;
    return false;
}

/* The times within a run of samples follow from the interval, and the sum has one interval. */
static bool can_share_timeline(const usp_profile *a, const usp_profile *b) {
    return !lacks_times(a) && !lacks_times(b) &&
           (a->interval_ns == b->interval_ns || (!has_runs(a) && !has_runs(b)));
}

/* Parts are placed by the calendar where they all know it, and else one after the other. Without
 * times, the duration is how long was recorded in all, as pprof has it. */
static bool add_times(addition *a, bool has_times) {
    usp_profile *sum = a->sum;
    const usp_profile *part = a->part;
    bool has_calendar = sum->start_calendar_ns && part->start_calendar_ns;
    uint64_t start_calendar_ns =
        has_calendar ? usp_min(sum->start_calendar_ns, part->start_calendar_ns) : 0;
    uint64_t our_delay = 0;
    uint64_t their_delay = sum->duration_ns;
    if (has_calendar && has_times) {
        our_delay = sum->start_calendar_ns - start_calendar_ns;
        their_delay = part->start_calendar_ns - start_calendar_ns;
    }
    sum->start_calendar_ns = start_calendar_ns;
    sum->duration_ns = usp_max(our_delay + sum->duration_ns, their_delay + part->duration_ns);
    if (!has_times) {
        usp_vector_deinit(allocator_of(sum), &sum->timeline);
        return true;
    }
    for (size_t i = 0; our_delay && i < sum->timeline.count; i++)
        sum->timeline.items[i].time += our_delay;
    for (size_t i = 0; i < part->timeline.count; i++) {
        usp_timed_sample timed = part->timeline.items[i];
        timed.time += sum->start_time + their_delay - part->start_time;
        timed.node = a->nodes[timed.node];
        if (!usp_vector_push(allocator_of(sum), &sum->timeline, timed))
            return false;
    }
    return true;
}

static bool add_lines(usp_profile *sum, usp_profile_lines *ours, const usp_profile_lines *theirs) {
    for (size_t i = 0; i < theirs->count; i++)
        if (!usp_profile_add_line(sum, ours, theirs->items[i]))
            return false;
    return true;
}

static bool add_quality(addition *a) {
    usp_profile *sum = a->sum;
    const usp_profile_quality *theirs = &a->part->quality;
    sum->sample_count += a->part->sample_count;
    usp_quality_add(&sum->quality, theirs);
    for (size_t i = 0; i < theirs->endings.count; i++) {
        usp_profile_ending ending = theirs->endings.items[i];
        ending.module_name = a->texts[ending.module_name];
        if (!usp_profile_count_ending(sum, &a->combiner->ending_numbers, ending))
            return false;
    }
    return add_lines(sum, &sum->quality.remarks, &theirs->remarks) &&
           add_lines(sum, &sum->quality.problems, &theirs->problems);
}

static bool settle_event(usp_profile *sum, const usp_profile *part) {
    if (sum->interval_ns != part->interval_ns)
        sum->interval_ns = 0;
    sum->interval_bytes = usp_max(sum->interval_bytes, part->interval_bytes);
    if (strcmp(sum->noun, part->noun) != 0)
        sum->noun = "event";
    if (!usp_profile_knows_event(sum))
        sum->event = part->event;
    else if (usp_profile_knows_event(part) && strcmp(sum->event, part->event) != 0 &&
             sum->columns.count > 1)
        sum->event = usp_profile_measure(sum)->type;
    return usp_profile_keep_words(sum, &sum->event);
}

static usp_status add_part(addition *a, usp_error *err) {
    bool has_times = can_share_timeline(a->sum, a->part);
    USP_TRY(settle_main_column(a->combiner, a->part, err));
    USP_TRY(match_columns(a, err));
    bool has_memory = settle_event(a->sum, a->part) && add_tables(a) && add_stacks(a) &&
                      add_times(a, has_times) && add_quality(a);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

usp_status usp_combiner_add(usp_combiner *combiner, const usp_profile *part, usp_error *err) {
    usp_profile *sum = combiner->sum;
    const usp_allocator *allocator = allocator_of(sum);
    if (combiner->part_count++ == 0 && !adopt_measure(sum, part))
        return usp_fail_memory(err);
    if (!usp_profiles_measure_alike(sum, part))
        return refuse(sum, part, err);
    addition a = {
        .combiner = combiner,
        .sum = sum,
        .part = part,
        .texts = usp_alloc(allocator, part->text.entries.count, sizeof *a.texts),
        .modules = usp_alloc(allocator, part->modules.count, sizeof *a.modules),
        .label_sets = usp_alloc(allocator, part->label_sets.entries.count, sizeof *a.label_sets),
        .frames = usp_alloc(allocator, part->frames.count, sizeof *a.frames),
        .nodes = usp_alloc(allocator, part->tree.nodes.count, sizeof *a.nodes),
        .columns = usp_alloc(allocator, sum->columns.count, sizeof *a.columns),
        .values = usp_alloc(allocator, sum->columns.count, sizeof *a.values),
    };
    void *blocks[] = {a.texts, a.modules, a.label_sets, a.frames, a.nodes, a.columns, a.values};
    bool has_memory = true;
    for (size_t i = 0; i < USP_COUNT_OF(blocks); i++)
        has_memory &= blocks[i] != NULL;
    usp_status status = has_memory ? add_part(&a, err) : usp_fail_memory(err);
    for (size_t i = 0; i < USP_COUNT_OF(blocks); i++)
        usp_free(allocator, blocks[i]);
    return status;
}

usp_status usp_combiner_finish(usp_combiner *combiner, usp_error *err) {
    usp_profile *sum = combiner->sum;
    sum->detail = sum->timeline.count ? USP_DETAIL_TIMELINE : USP_DETAIL_LINES;
    bool has_memory = usp_vector_sort(allocator_of(sum), &sum->timeline) &&
                      (combiner->part_count == 1 || usp_profile_recognise_processes(sum, sum));
    return has_memory ? USP_OK : usp_fail_memory(err);
}
