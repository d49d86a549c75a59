#include "profile/profile.h"

#include "base/text.h"
#include "module/module.h"

_Static_assert(sizeof(usp_profile_frame) == 8 + 4 * 4 + 8, "padding would be compared");

const char *usp_sample_end_name(unsigned end) {
    if (end == USP_END_WINE_SYSTEM_CALL)
        return "Wine system call";
    if (end == USP_END_OF_CHAIN)
        return "frame pointers ran out";
    return end == USP_END_NOT_RECORDED ? "no stack recorded" : usp_end_name((usp_end)end);
}

bool usp_profile_init(usp_profile *profile, const usp_allocator *allocator,
                      usp_profile_detail detail) {
    static const usp_profile_column samples = {"samples", "count"};
    *profile = (usp_profile){
        .detail = detail, .tree = {.allocator = allocator, .column_count = 1}, .columns = &samples};
    usp_interner_init(&profile->text, allocator);
    usp_interner_init(&profile->frame_numbers, allocator);
    usp_interner_init(&profile->thread_numbers, allocator);
    uint32_t empty = 0;
    return usp_interner_add_string(&profile->text, "", &empty);
}

void usp_profile_deinit(usp_profile *profile) {
    const usp_allocator *allocator = profile->tree.allocator;
    usp_call_tree_deinit(&profile->tree);
    usp_interner_deinit(&profile->text);
    usp_interner_deinit(&profile->frame_numbers);
    usp_interner_deinit(&profile->thread_numbers);
    usp_vector_deinit(allocator, &profile->frames);
    usp_vector_deinit(allocator, &profile->modules);
    usp_vector_deinit(allocator, &profile->threads);
    usp_vector_deinit(allocator, &profile->timeline);
    usp_vector_deinit(allocator, &profile->endings);
    usp_vector_deinit(allocator, &profile->problems);
}

bool usp_profile_add_text(usp_profile *profile, const char *text, uint32_t *number) {
    *number = 0;
    return !text || usp_interner_add_string(&profile->text, text, number);
}

bool usp_profile_add_module(usp_profile *profile, const char *name, usp_profile_module module,
                            uint32_t *owner) {
    *owner = (uint32_t)profile->modules.count;
    return usp_profile_add_text(profile, name, &module.name) &&
           usp_vector_push(profile->tree.allocator, &profile->modules, module);
}

/* A frame's number is its name's. Text that names no frame has an unused one. */
static bool add_by_name(usp_profile *profile, usp_profile_frame frame) {
    const usp_profile_frame unused = {.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_MARK};
    while (profile->frames.count <= frame.name)
        if (!usp_vector_push(profile->tree.allocator, &profile->frames, unused))
            return false;
    usp_profile_frame *known = &profile->frames.items[frame.name];
    if (!usp_frame_is_code(known))
        *known = (usp_profile_frame){.name = frame.name, .owner = frame.owner, .kind = frame.kind};
    else if (usp_frame_is_code(&frame) && known->owner != frame.owner)
        known->owner = USP_NO_OWNER;
    return true;
}

bool usp_profile_add_frame(usp_profile *profile, usp_profile_frame frame, uint32_t *number) {
    if (profile->detail == USP_DETAIL_NAMES) {
        *number = frame.name;
        return add_by_name(profile, frame);
    }
    if (!usp_vector_reserve(profile->tree.allocator, &profile->frames, profile->frames.count + 1) ||
        !usp_interner_add(&profile->frame_numbers, &frame, sizeof frame, number))
        return false;
    if (*number == profile->frames.count)
        profile->frames.items[profile->frames.count++] = frame;
    return true;
}

static bool find_thread(usp_profile *profile, usp_profile_thread thread, const char *name,
                        uint32_t *index) {
    if (!usp_vector_reserve(profile->tree.allocator, &profile->threads,
                            profile->threads.count + 1) ||
        !usp_interner_add(&profile->thread_numbers, &thread, sizeof thread, index))
        return false;
    if (*index == profile->threads.count)
        profile->threads.items[profile->threads.count++] = thread;
    return usp_profile_add_text(profile, name, &profile->threads.items[*index].name);
}

bool usp_profile_add_thread(usp_profile *profile, uint32_t pid, uint32_t tid,
                            const char *process_name, const char *name, uint32_t *number) {
    usp_profile_frame frame = {.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_THREAD};
    process_name = process_name[0] ? process_name : "[unknown]";
    return usp_profile_add_text(profile, process_name, &frame.name) &&
           (profile->detail == USP_DETAIL_NAMES ||
            find_thread(profile, (usp_profile_thread){pid, tid, frame.name, 0},
                        name && name[0] ? name : process_name, &frame.owner)) &&
           usp_profile_add_frame(profile, frame, number);
}

bool usp_profile_add_mark(usp_profile *profile, const char *reason, uint32_t *number) {
    char name[128];
    usp_format(name, sizeof name, "[incomplete: %s]", reason);
    usp_profile_frame frame = {.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_MARK};
    return usp_profile_add_text(profile, name, &frame.name) &&
           usp_profile_add_frame(profile, frame, number);
}

usp_identity usp_profile_module_identity(const usp_profile_module *module) {
    if (!module->files)
        return (usp_identity){0};
    const usp_binary *binary = usp_module_file(module->files, USP_ROLE_CODE);
    return binary ? binary->identity : usp_module_spec_of(module->files)->identity;
}

uint32_t usp_profile_heaviest_stack(const usp_profile *profile) {
    uint32_t heaviest = profile->tree.nodes.count ? 0 : USP_NO_NODE;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++)
        if (usp_profile_weight(profile, node) > usp_profile_weight(profile, heaviest))
            heaviest = node;
    return heaviest;
}

const char *usp_profile_title(const usp_profile *profile) {
    const char *name = "Empty profile";
    for (uint32_t node = usp_profile_heaviest_stack(profile); node != USP_NO_NODE;
         node = profile->tree.nodes.items[node].parent)
        name = usp_profile_text(profile, usp_profile_frame_of(profile, node)->name);
    return name;
}

bool usp_profile_merge_frames(const usp_profile *profile, const uint32_t *replacements,
                              usp_call_tree *merged) {
    const usp_call_tree *tree = &profile->tree;
    uint32_t *merged_nodes = usp_alloc(tree->allocator, tree->nodes.count, sizeof *merged_nodes);
    bool has_memory = merged_nodes != NULL;
    for (uint32_t i = 0; has_memory && i < tree->nodes.count; i++) {
        const usp_call_node *node = &tree->nodes.items[i];
        uint64_t weight = usp_profile_weight(profile, i);
        merged_nodes[i] = node->parent == USP_NO_NODE ? USP_NO_NODE : merged_nodes[node->parent];
        has_memory = usp_call_tree_descend(merged, &merged_nodes[i], replacements[node->frame]) &&
                     (weight == 0 || usp_call_tree_add(merged, merged_nodes[i], &weight));
    }
    usp_free(tree->allocator, merged_nodes);
    return has_memory;
}
