#include "walks.h"

#include "base/text.h"

enum { MAX_SCENES = 32 };

const scene *fuzz_scene(size_t number) {
    static scene scenes[MAX_SCENES];
    static size_t count;
    for (bool is_loading = count == 0; is_loading && count < MAX_SCENES; count += is_loading) {
        char name[32];
        usp_format(name, sizeof name, "unwind/%zu.scene", count);
        is_loading = scene_load(&scenes[count], fuzz_companion(name));
    }
    FUZZ_REQUIRE(count > 0);
    return &scenes[number % count];
}

usp_walker *fuzz_walker(bool scans) {
    static usp_context *context;
    static usp_walker *walkers[2];
    if (!context)
        context = fuzz_context_create();
    usp_walker_options options = {sizeof options, scans ? USP_WALKER_SCAN : 0};
    if (!walkers[scans])
        FUZZ_REQUIRE(usp_walker_create(context, &options, &walkers[scans], NULL) == USP_OK);
    return walkers[scans];
}

static void check_frames(const usp_walk *walk, bool may_scan) {
    uint64_t word_mask = usp_arch_word_mask(usp_arch_of(walk->registers->cpu));
    FUZZ_REQUIRE(walk->frame_count > 0 && walk->frame_count <= walk->frame_capacity);
    FUZZ_REQUIRE(walk->end != USP_END_DEPTH_LIMIT || walk->frame_count == walk->frame_capacity);
    for (uint32_t i = 0; i < walk->frame_count; i++) {
        const usp_frame *frame = &walk->frames[i];
        FUZZ_REQUIRE((frame->method == USP_METHOD_REGISTERS) == (i == 0));
        FUZZ_REQUIRE(frame->method != USP_METHOD_SCAN || may_scan);
        FUZZ_REQUIRE(frame->pc <= word_mask && frame->sp <= word_mask);
    }
}

void fuzz_walk(usp_walker *walker, const usp_address_space *space, const scene_thread *thread) {
    usp_frame frames[2][SCENE_MAX_FRAMES];
    usp_walk fast = scene_walk(thread, space, frames[0]);
    usp_walk full = scene_walk(thread, space, frames[1]);
    /* The walker outlives its inputs, and walks agree only if each may analyse as much code. */
    usp_walker_start_input(walker);
    FUZZ_REQUIRE(usp_walker_walk(walker, &fast, NULL) == USP_OK);
    usp_walker_start_input(walker);
    usp_walker_run_fully(walker, &full);
    FUZZ_REQUIRE(scene_walks_agree(&fast, &full));
    check_frames(&fast, walker->may_scan);
}

static void check_location(const usp_arch *arch, const usp_rule *rule, usp_location location) {
    if (location.kind == USP_LOCATION_VALUE || location.kind == USP_LOCATION_SAVED)
        FUZZ_REQUIRE(location.base < arch->register_count || location.base == USP_BASE_CFA ||
                     location.base == USP_NO_REGISTER);
    else if (location.kind != USP_LOCATION_UNDEFINED)
        FUZZ_REQUIRE(rule->expressions && location.offset >= 0);
}

void fuzz_check_rule(const usp_arch *arch, const usp_rule *rule) {
    FUZZ_REQUIRE(usp_rule_describes(rule, arch->pc));
    FUZZ_REQUIRE(rule->described >> arch->register_count == 0);
    check_location(arch, rule, rule->cfa);
    for (uint64_t left = rule->described; left; left &= left - 1)
        check_location(arch, rule, rule->registers[usp_lowest_bit(left)]);
}
