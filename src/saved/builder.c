#include "saved/builder.h"

#include "base/text.h"
#include "profile/endings.h"

#define MAX_NODES 33554432
#define MAX_MODULES 262144
#define MAX_FRAMES 8388608
#define MAX_FRAMES_IN_STACKS 1073741824
#define MAX_COLUMN_NAME_SIZE 256
#define MAX_TEXT_MIB 1

enum { MAX_TEXT_SIZE = MAX_TEXT_MIB << 20 };

_Static_assert(USP_MAX_SAVED_PATH_LENGTH < USP_PATH_SIZE, "a module's path must fit its buffers");

static const char mark_prefix[] = "[incomplete: ";

usp_status usp_builder_add_text(usp_profile_builder *builder, usp_bytes text, uint32_t *number,
                                usp_error *err) {
    *number = 0;
    if (text.size == 0)
        return USP_OK;
    if (text.size > MAX_TEXT_SIZE)
        return usp_fail(err, USP_E_LIMIT,
                        "has a name of more than " USP_DIGITS_OF(MAX_TEXT_MIB) " MiB");
    size_t size = strnlen((const char *)text.data, text.size);
    return usp_check_memory(usp_interner_add(&builder->profile->text, text.data, size, number),
                            err);
}

usp_status usp_builder_add_column(usp_profile_builder *builder, const char *type, const char *unit,
                                  usp_error *err) {
    if (builder->profile->columns.count == USP_MAX_SAVED_COLUMNS)
        return usp_fail(err, USP_E_LIMIT,
                        "has more than " USP_DIGITS_OF(USP_MAX_SAVED_COLUMNS) " kinds of value");
    if (strlen(type) > MAX_COLUMN_NAME_SIZE || strlen(unit) > MAX_COLUMN_NAME_SIZE)
        return usp_fail(
            err, USP_E_LIMIT,
            "has a kind of value whose name is over " USP_DIGITS_OF(MAX_COLUMN_NAME_SIZE) " bytes");
    usp_profile_column column = {.type = type, .unit = unit};
    return usp_check_memory(usp_profile_add_column(builder->profile, column), err);
}

usp_status usp_builder_add_module(usp_profile_builder *builder, usp_profile_module module,
                                  usp_error *err) {
    usp_profile *profile = builder->profile;
    if (profile->modules.count == MAX_MODULES)
        return usp_fail(err, USP_E_LIMIT, "has more than " USP_DIGITS_OF(MAX_MODULES) " modules");
    if (profile->text.entries.items[module.name].size > USP_MAX_SAVED_PATH_LENGTH)
        return usp_fail(
            err, USP_E_LIMIT,
            "has a module whose name is over " USP_DIGITS_OF(USP_MAX_SAVED_PATH_LENGTH) " bytes");
    module.lowest_offset = UINT64_MAX;
    return usp_check_memory(usp_vector_push(builder->allocator, &profile->modules, module), err);
}

bool usp_is_mark_name(usp_bytes name) {
    return usp_bytes_start_with(name, mark_prefix, strlen(mark_prefix)) &&
           name.data[name.size - 1] == ']';
}

static usp_status check_frame_count(const usp_profile *profile, usp_error *err) {
    return profile->frames.count < MAX_FRAMES
               ? USP_OK
               : usp_fail(err, USP_E_LIMIT,
                          "has more than " USP_DIGITS_OF(MAX_FRAMES) " different frames");
}

usp_status usp_builder_add_frame(usp_profile_builder *builder, uint32_t name,
                                 usp_profile_frame frame, uint32_t *number, usp_error *err) {
    usp_profile *profile = builder->profile;
    USP_TRY(check_frame_count(profile, err));
    uint32_t module_name = 0;
    if (frame.kind == USP_FRAME_IS_MARK ||
        (frame.owner == USP_NO_OWNER && usp_is_mark_name(profile->text.entries.items[name]))) {
        frame = (usp_profile_frame){.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_MARK};
    } else if (frame.owner != USP_NO_OWNER) {
        usp_profile_module *module = &profile->modules.items[frame.owner];
        module_name = module->name;
        module->lowest_offset = usp_min(module->lowest_offset, frame.offset);
        module->highest_offset = usp_max(module->highest_offset, frame.offset);
    }
    return usp_check_memory(
        usp_profile_find_function(profile, name, module_name, &frame.function) &&
            usp_profile_add_frame(profile, frame, number),
        err);
}

usp_status usp_builder_add_thread(usp_profile_builder *builder, usp_profile_thread thread,
                                  const usp_profile_label *labels, size_t label_count,
                                  uint32_t *frame, usp_error *err) {
    usp_profile *profile = builder->profile;
    USP_TRY(check_frame_count(profile, err));
    uint32_t set = 0;
    if (label_count &&
        !usp_interner_add(&profile->label_sets, labels, label_count * sizeof *labels, &set))
        return usp_fail_memory(err);
    return usp_check_memory(usp_profile_find_thread(profile, thread, set, frame), err);
}

usp_status usp_builder_descend(usp_profile_builder *builder, usp_stack_tip *tip, uint32_t frame,
                               usp_error *err) {
    usp_call_tree *tree = &builder->profile->tree;
    if (tip->depth++ > USP_MAX_SAVED_DEPTH)
        return usp_fail(err, USP_E_LIMIT,
                        "has a stack of more than " USP_DIGITS_OF(USP_MAX_SAVED_DEPTH) " frames");
    if (tree->nodes.count >= MAX_NODES)
        return usp_fail(err, USP_E_LIMIT,
                        "has more than " USP_DIGITS_OF(MAX_NODES) " nodes in its tree of calls");
    /* The writers rely on an inlined call having a frame that holds it. */
    if (tip->depth == 2 && builder->profile->frames.items[frame].kind == USP_FRAME_IS_INLINED) {
        usp_profile_frame called = builder->profile->frames.items[frame];
        called.kind = USP_FRAME_IS_FUNCTION;
        USP_TRY(usp_check_memory(usp_profile_add_frame(builder->profile, called, &frame), err));
    }
    return usp_check_memory(usp_call_tree_descend(tree, &tip->node, frame), err);
}

usp_status usp_builder_add_values(usp_profile_builder *builder, usp_stack_tip tip,
                                  const uint64_t *values, usp_error *err) {
    usp_call_tree *tree = &builder->profile->tree;
    builder->frames_in_stacks += tip.depth;
    if (builder->frames_in_stacks > MAX_FRAMES_IN_STACKS)
        return usp_fail(
            err, USP_E_LIMIT,
            "has more than " USP_DIGITS_OF(MAX_FRAMES_IN_STACKS) " frames in all its stacks");
    uint64_t any_value = 0;
    for (size_t i = 0; i < tree->column_count; i++) {
        if (values[i] > INT64_MAX - builder->totals[i])
            return usp_fail(err, USP_E_LIMIT, "has values that add up to 2^63 or more");
        builder->totals[i] += values[i];
        any_value |= values[i];
    }
    return usp_check_memory(!any_value || usp_call_tree_add(tree, tip.node, values), err);
}

/* By pprof's convention, a first column that is a count says how many events a stack stands for.
 * Without one, only the stacks themselves can be counted. */
static bool has_count_column(const usp_profile *profile) {
    return strcmp(profile->columns.items[0].unit, "count") == 0;
}

static const char *noun_of(const usp_profile *profile) {
    static const struct {
        const char *type, *noun;
    } nouns[] = {
        {"samples", "sample"},           {"instructions", "instruction"},
        {"alloc_objects", "allocation"}, {"objects", "object"},
        {"inuse_objects", "object"},     {"contentions", "contention"},
        {"goroutine", "goroutine"},
    };
    if (!has_count_column(profile))
        return "stack";
    for (size_t i = 0; i < USP_COUNT_OF(nouns); i++)
        if (strcmp(profile->columns.items[0].type, nouns[i].type) == 0)
            return nouns[i].noun;
    return "event";
}

usp_status usp_builder_finish(usp_profile_builder *builder, usp_error *err) {
    usp_profile *profile = builder->profile;
    profile->noun = noun_of(profile);
    for (size_t i = 0; i < profile->modules.count; i++) {
        usp_profile_module *module = &profile->modules.items[i];
        module->lowest_offset = usp_min(module->lowest_offset, module->highest_offset);
    }
    profile->sample_count = has_count_column(profile)
                                ? builder->totals[0]
                                : profile->tree.values.count / profile->tree.column_count;
    return usp_check_memory(usp_profile_count_endings(profile), err);
}
