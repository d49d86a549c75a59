#include "profile/profile.h"

#include "base/text.h"

_Static_assert(sizeof(usp_profile_frame) == 8 + 6 * 4, "padding would be compared");

bool usp_profile_init(usp_profile *profile, const usp_allocator *allocator,
                      usp_profile_detail detail) {
    *profile = (usp_profile){.detail = detail,
                             .tree.allocator = allocator,
                             .event = "",
                             .noun = "sample",
                             .function_numbers.allocator = allocator};
    usp_interner_init(&profile->text, allocator);
    usp_interner_init(&profile->label_sets, allocator);
    usp_interner_init(&profile->words, allocator);
    usp_interner_init(&profile->frame_numbers, allocator);
    usp_interner_init(&profile->thread_numbers, allocator);
    uint32_t empty = 0;
    return usp_interner_add_string(&profile->text, "", &empty) &&
           usp_interner_add_string(&profile->label_sets, "", &empty);
}

void usp_profile_deinit(usp_profile *profile) {
    const usp_allocator *allocator = profile->tree.allocator;
    usp_call_tree_deinit(&profile->tree);
    usp_interner_deinit(&profile->text);
    usp_vector_deinit(allocator, &profile->functions);
    usp_vector_deinit(allocator, &profile->frames);
    usp_vector_deinit(allocator, &profile->modules);
    usp_vector_deinit(allocator, &profile->threads);
    usp_interner_deinit(&profile->label_sets);
    usp_vector_deinit(allocator, &profile->timeline);
    usp_vector_deinit(allocator, &profile->columns);
    usp_vector_deinit(allocator, &profile->quality.endings);
    usp_vector_deinit(allocator, &profile->quality.remarks);
    usp_vector_deinit(allocator, &profile->quality.problems);
    usp_interner_deinit(&profile->words);
    usp_map_deinit(&profile->function_numbers);
    usp_interner_deinit(&profile->frame_numbers);
    usp_interner_deinit(&profile->thread_numbers);
    usp_vector_deinit(allocator, &profile->code_frames);
    usp_vector_deinit(allocator, &profile->other_frames);
}

bool usp_profile_keep_words(usp_profile *profile, const char **text) {
    uint32_t number = 0;
    if (!usp_interner_add_string(&profile->words, *text, &number))
        return false;
    *text = usp_interner_get(&profile->words, number);
    return true;
}

bool usp_profile_add_column(usp_profile *profile, usp_profile_column column) {
    if (!usp_profile_keep_words(profile, &column.type) ||
        !usp_profile_keep_words(profile, &column.unit) ||
        !usp_vector_push(profile->tree.allocator, &profile->columns, column))
        return false;
    profile->tree.column_count = profile->columns.count;
    return true;
}

bool usp_profile_add_line(usp_profile *profile, usp_profile_lines *lines, const char *line) {
    size_t known_count = profile->words.entries.count;
    return usp_profile_keep_words(profile, &line) &&
           (profile->words.entries.count == known_count ||
            usp_vector_push(profile->tree.allocator, lines, line));
}

bool usp_profile_add_text(usp_profile *profile, const char *text, uint32_t *number) {
    *number = 0;
    return !text || usp_interner_add_string(&profile->text, text, number);
}

/* The value is 1 + the function's number, or 0 if the name is new. NULL when memory runs out. */
static usp_map_value *number_of_function(usp_profile *profile,
                                         const usp_profile_function *function) {
    return usp_map_insert(&profile->function_numbers,
                          (uint64_t)function->name << 32 | function->module_name);
}

bool usp_profile_find_function(usp_profile *profile, uint32_t name, uint32_t module_name,
                               uint32_t *function) {
    usp_profile_function added = {.name = name, .module_name = module_name};
    usp_map_value *number = number_of_function(profile, &added);
    if (!number)
        return false;
    if (number->number == 0) {
        if (!usp_vector_push(profile->tree.allocator, &profile->functions, added))
            return false;
        number->number = profile->functions.count;
    }
    *function = (uint32_t)number->number - 1;
    return true;
}

bool usp_profile_add_function(usp_profile *profile, const char *name, uint32_t module_name,
                              uint32_t *function) {
    uint32_t number = 0;
    return usp_profile_add_text(profile, name, &number) &&
           usp_profile_find_function(profile, number, module_name, function);
}

bool usp_profile_rename_function(usp_profile *profile, uint32_t function, const char *name) {
    usp_profile_function *renamed = &profile->functions.items[function];
    usp_map_value *number = usp_profile_add_text(profile, name, &renamed->name)
                                ? number_of_function(profile, renamed)
                                : NULL;
    if (number)
        number->number = function + 1;
    return number != NULL;
}

/* Without addresses, a function's frames are found by its number, and need no hashing. */
static bool add_frame_by_name(usp_profile *profile, usp_profile_frame frame, uint32_t *number) {
    const usp_allocator *allocator = profile->tree.allocator;
    frame.offset = frame.file = frame.line = 0;
    usp_frame_index *index = &profile->code_frames;
    uint32_t at = 2 * frame.function + (frame.kind == USP_FRAME_IS_INLINED);
    if (!usp_frame_is_code(&frame)) {
        index = &profile->other_frames;
        if (!usp_interner_add(&profile->frame_numbers, &frame, sizeof frame, &at))
            return false;
    }
    while (index->count <= at)
        if (!usp_vector_push(allocator, index, 0))
            return false;
    if (index->items[at] == 0) {
        if (!usp_vector_push(allocator, &profile->frames, frame))
            return false;
        index->items[at] = (uint32_t)profile->frames.count;
    }
    *number = index->items[at] - 1;
    return true;
}

bool usp_profile_add_frame(usp_profile *profile, usp_profile_frame frame, uint32_t *number) {
    if (profile->detail == USP_DETAIL_NAMES)
        return add_frame_by_name(profile, frame, number);
    if (!usp_vector_reserve(profile->tree.allocator, &profile->frames, profile->frames.count + 1) ||
        !usp_interner_add(&profile->frame_numbers, &frame, sizeof frame, number))
        return false;
    if (*number == profile->frames.count)
        profile->frames.items[profile->frames.count++] = frame;
    return true;
}

static bool number_thread(usp_profile *profile, usp_profile_thread thread, uint32_t *index) {
    usp_profile_thread key = thread;
    key.name = thread.tid ? 0 : thread.name;
    if (!usp_vector_reserve(profile->tree.allocator, &profile->threads,
                            profile->threads.count + 1) ||
        !usp_interner_add(&profile->thread_numbers, &key, sizeof key, index))
        return false;
    profile->threads.count += *index == profile->threads.count;
    profile->threads.items[*index] = thread;
    return true;
}

bool usp_profile_find_thread(usp_profile *profile, usp_profile_thread thread, uint32_t labels,
                             uint32_t *frame) {
    usp_profile_frame added = {
        .owner = USP_NO_OWNER, .labels = labels, .kind = USP_FRAME_IS_THREAD};
    if (thread.process_name == 0 &&
        !usp_profile_add_text(profile, "[unknown]", &thread.process_name))
        return false;
    thread.name = thread.name ? thread.name : thread.process_name;
    return usp_profile_find_function(profile, thread.process_name, 0, &added.function) &&
           ((profile->detail == USP_DETAIL_NAMES && labels == 0) ||
            number_thread(profile, thread, &added.owner)) &&
           usp_profile_add_frame(profile, added, frame);
}

bool usp_profile_add_thread(usp_profile *profile, uint32_t pid, uint32_t tid,
                            const char *process_name, const char *name, uint32_t labels,
                            uint32_t *frame) {
    usp_profile_thread thread = {.pid = pid, .tid = tid};
    return usp_profile_add_text(profile, process_name, &thread.process_name) &&
           usp_profile_add_text(profile, name, &thread.name) &&
           usp_profile_find_thread(profile, thread, labels, frame);
}

const char *usp_format_mark(usp_stack_end end, char name[USP_MARK_NAME_SIZE]) {
    usp_format(name, USP_MARK_NAME_SIZE, "[incomplete: %s]", usp_stack_end_name(end));
    return name;
}

bool usp_profile_add_mark(usp_profile *profile, usp_stack_end end, uint32_t *frame) {
    char name[USP_MARK_NAME_SIZE];
    usp_format_mark(end, name);
    usp_profile_frame added = {.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_MARK};
    return usp_profile_add_function(profile, name, 0, &added.function) &&
           usp_profile_add_frame(profile, added, frame);
}

bool usp_profile_count_ending(usp_profile *profile, usp_map *numbers, usp_profile_ending ending) {
    usp_profile_quality *quality = &profile->quality;
    usp_map_value *number =
        usp_map_insert(numbers, (uint64_t)ending.module_name << 32 | ending.end);
    if (!number)
        return false;
    if (number->number) {
        quality->endings.items[number->number - 1].samples += ending.samples;
        return true;
    }
    if (!usp_vector_push(profile->tree.allocator, &quality->endings, ending))
        return false;
    number->number = quality->endings.count;
    return true;
}

uint32_t usp_profile_heaviest_stack(const usp_profile *profile) {
    uint32_t heaviest = profile->tree.nodes.count ? 0 : USP_NO_NODE;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++)
        if (usp_profile_weight(profile, node) > usp_profile_weight(profile, heaviest))
            heaviest = node;
    return heaviest;
}

const char *usp_profile_title(const usp_profile *profile) {
    uint32_t node = usp_profile_heaviest_stack(profile);
    if (node == USP_NO_NODE)
        return "Empty profile";
    while (profile->tree.nodes.items[node].parent != USP_NO_NODE)
        node = profile->tree.nodes.items[node].parent;
    return usp_profile_text(profile,
                            usp_profile_name_of(profile, usp_profile_frame_of(profile, node)));
}

/* `programs` receives, for each node, the outermost program in its stack. */
static void weigh_programs(const usp_profile *profile, uint32_t *programs, uint64_t *weights) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        uint32_t parent = profile->tree.nodes.items[node].parent;
        const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
        programs[node] = parent == USP_NO_NODE ? USP_NO_OWNER : programs[parent];
        if (programs[node] == USP_NO_OWNER && usp_frame_is_code(frame) &&
            frame->owner != USP_NO_OWNER && profile->modules.items[frame->owner].is_program)
            programs[node] = frame->owner;
        if (programs[node] != USP_NO_OWNER)
            weights[programs[node]] += usp_profile_weight(profile, node);
    }
}

bool usp_profile_find_main_module(const usp_profile *profile, uint32_t *module) {
    const usp_allocator *allocator = profile->tree.allocator;
    uint32_t *programs = usp_alloc(allocator, profile->tree.nodes.count, sizeof *programs);
    uint64_t *weights = usp_alloc(allocator, profile->modules.count, sizeof *weights);
    bool has_memory = programs && weights;
    *module = USP_NO_OWNER;
    if (has_memory)
        weigh_programs(profile, programs, weights);
    for (uint32_t i = 0; has_memory && i < profile->modules.count; i++)
        if (weights[i] > (*module == USP_NO_OWNER ? 0 : weights[*module]))
            *module = i;
    usp_free(allocator, programs);
    usp_free(allocator, weights);
    return has_memory;
}

bool usp_profile_merge_nodes(const usp_profile *profile, const uint32_t *replacements,
                             usp_call_tree *merged, uint32_t *merged_nodes) {
    const usp_call_tree *tree = &profile->tree;
    bool has_memory = true;
    for (uint32_t i = 0; has_memory && i < tree->nodes.count; i++) {
        const usp_call_node *node = &tree->nodes.items[i];
        const uint64_t *values = usp_call_tree_values(tree, i);
        merged_nodes[i] = node->parent == USP_NO_NODE ? USP_NO_NODE : merged_nodes[node->parent];
        has_memory = usp_call_tree_descend(merged, &merged_nodes[i], replacements[node->frame]) &&
                     (!values || usp_call_tree_add(merged, merged_nodes[i], values));
    }
    return has_memory;
}

bool usp_profile_merge_frames(const usp_profile *profile, const uint32_t *replacements,
                              usp_call_tree *merged) {
    uint32_t *nodes = usp_alloc(profile->tree.allocator, profile->tree.nodes.count, sizeof *nodes);
    bool has_memory = nodes && usp_profile_merge_nodes(profile, replacements, merged, nodes);
    usp_free(profile->tree.allocator, nodes);
    return has_memory;
}

static uint64_t count_samples_before(const usp_profile *profile, const usp_timed_sample *run,
                                     uint64_t time) {
    if (time <= run->time)
        return 0;
    uint64_t repeats =
        profile->interval_ns ? (time - run->time - 1) / profile->interval_ns : run->repeats;
    return 1 + usp_min(repeats, run->repeats);
}

bool usp_profile_clip_run(const usp_profile *profile, usp_timed_sample *run, uint64_t since,
                          uint64_t until) {
    uint64_t first = count_samples_before(profile, run, since);
    uint64_t end = count_samples_before(profile, run, until);
    if (end <= first)
        return false;
    if (end - first <= run->repeats) {
        run->weight = run->weight / (1 + run->repeats) * (end - first);
        run->left_out = usp_scale(run->left_out, end - first, 1 + run->repeats);
    }
    run->time += first * profile->interval_ns;
    run->repeats = end - first - 1;
    return true;
}
