#include "profile/late_naming.h"

#include "module/module.h"
#include "profile/frame_maker.h"

typedef struct job {
    usp_context *context;
    usp_profile *profile;
    const usp_allocator *allocator;
    usp_frame_maker maker;
    /* For each module that awaits names: its file, mapped so that an address is an offset in it. */
    usp_address_space **spaces;
    /* The old frame F is replaced by `frames` from `starts[F]` up to `starts[F + 1]`. */
    usp_numbers starts, frames;
    usp_call_tree tree;
    uint32_t *new_nodes;
} job;

static bool awaits_name(const usp_profile *profile, const usp_profile_frame *frame) {
    return usp_frame_is_code(frame) && frame->owner != USP_NO_OWNER &&
           profile->modules.items[frame->owner].awaits_names;
}

static usp_status map_module(job *j, uint32_t index, usp_error *err) {
    usp_profile_module saved = j->profile->modules.items[index];
    if (saved.identity.build_id_size == 0 &&
        !usp_profile_add_line(j->profile, &j->profile->quality.remarks,
                              "The profile has no build IDs, so its names are wrong for any binary "
                              "that has been rebuilt since"))
        return usp_fail_memory(err);
    usp_module_spec spec = {.path = saved.path, .identity = saved.identity, .needs_code = true};
    usp_module *module = NULL;
    USP_TRY(usp_address_space_create(j->context, USP_OS_LINUX, &j->spaces[index], err));
    USP_TRY(usp_module_declare(j->context, &spec, &module, err));
    uint64_t last = usp_min(saved.highest_offset, INT64_MAX);
    uint64_t first = usp_min(saved.lowest_offset, last);
    usp_status status = usp_address_space_add_mapping(j->spaces[index], module, first,
                                                      last - first + 1, first, err);
    usp_module_release(module);
    return status;
}

static usp_status replace_frame(job *j, uint32_t number, usp_error *err) {
    usp_profile_frame frame = j->profile->frames.items[number];
    usp_entry entry = {.kind = USP_OWNER_MODULE};
    if (awaits_name(j->profile, &frame)) {
        if (!j->spaces[frame.owner])
            USP_TRY(map_module(j, frame.owner, err));
        entry.owner.module =
            usp_address_space_find(j->spaces[frame.owner], frame.offset, &entry.place);
    }
    usp_entry_facts facts;
    if (entry.owner.module)
        return usp_frame_maker_add(&j->maker, &entry, &j->frames, &facts, err);
    return usp_vector_push(j->allocator, &j->frames, number) ? USP_OK : usp_fail_memory(err);
}

static bool replace_stacks(job *j) {
    usp_call_tree *old = &j->profile->tree;
    for (uint32_t i = 0; i < old->nodes.count; i++) {
        const usp_call_node *node = &old->nodes.items[i];
        j->new_nodes[i] = node->parent == USP_NO_NODE ? USP_NO_NODE : j->new_nodes[node->parent];
        for (size_t at = j->starts.items[node->frame]; at < j->starts.items[node->frame + 1]; at++)
            if (!usp_call_tree_descend(&j->tree, &j->new_nodes[i], j->frames.items[at]))
                return false;
        const uint64_t *values = usp_call_tree_values(old, i);
        if (values && !usp_call_tree_add(&j->tree, j->new_nodes[i], values))
            return false;
    }
    usp_call_tree replaced = *old;
    *old = j->tree;
    j->tree = replaced;
    return true;
}

static usp_status run(job *j, usp_error *err) {
    USP_TRY(usp_frame_maker_init(&j->maker, j->context, j->profile, true, err));
    if (!j->spaces || !j->new_nodes || !usp_vector_push(j->allocator, &j->starts, 0))
        return usp_fail_memory(err);
    for (uint32_t i = 0, count = (uint32_t)j->profile->frames.count; i < count; i++) {
        USP_TRY(replace_frame(j, i, err));
        if (!usp_vector_push(j->allocator, &j->starts, (uint32_t)j->frames.count))
            return usp_fail_memory(err);
    }
    bool has_memory = replace_stacks(j) && usp_frame_maker_list_problems(&j->maker);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

usp_status usp_profile_name_addresses(usp_context *context, usp_profile *profile, usp_error *err) {
    size_t module_count = profile->modules.count;
    bool is_needed = false;
    for (size_t i = 0; i < module_count; i++)
        is_needed |=
            profile->modules.items[i].awaits_names && profile->modules.items[i].highest_offset;
    if (!is_needed)
        return USP_OK;
    const usp_allocator *allocator = profile->tree.allocator;
    job j = {
        .context = context,
        .profile = profile,
        .allocator = allocator,
        .spaces = usp_alloc(allocator, module_count, sizeof(usp_address_space *)),
        .tree = {.allocator = allocator, .column_count = profile->tree.column_count},
        .new_nodes = usp_alloc(allocator, profile->tree.nodes.count, sizeof *j.new_nodes),
    };
    usp_status status = run(&j, err);
    usp_frame_maker_deinit(&j.maker);
    for (size_t i = 0; j.spaces && i < module_count; i++)
        usp_address_space_destroy(j.spaces[i]);
    usp_free(allocator, (void *)j.spaces);
    usp_vector_deinit(allocator, &j.starts);
    usp_vector_deinit(allocator, &j.frames);
    usp_call_tree_deinit(&j.tree);
    usp_free(allocator, j.new_nodes);
    return status;
}
