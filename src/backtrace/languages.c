#include "backtrace/languages.h"

#include "module/context.h"
#include "source/process/live.h"
#include "source/process/mapper.h"
#include "source/process/page_copies.h"

/* Where the record leaves frames out, the walk is taken to have ended. */
static void restore_walk(const usp_backtrace_head *head, usp_bytes frames, usp_walk *walk) {
    usp_bytes stack_pointers = head->stack_pointers;
    usp_placed_frame placed;
    uint64_t sp = 0;
    while (walk->frame_count < walk->frame_capacity &&
           usp_parse_hex(usp_take_word(&stack_pointers), &sp) &&
           usp_backtrace_record_take_frame(&frames, &placed)) {
        placed.frame.sp = sp;
        walk->frames[walk->frame_count++] = placed.frame;
    }
    walk->end = frames.size ? USP_END_DEPTH_LIMIT : head->end;
}

static bool place_calls(usp_backtrace_languages *read, uint32_t pid, usp_walk walk) {
    if (!usp_languages_survey(read->languages, walk.space).needs_thread_at_rest)
        return true;
    usp_live_access access = usp_live_check_access(pid);
    read->is_refused = access == USP_LIVE_DENIED;
    if (access != USP_LIVE_READABLE)
        return true;
    const usp_allocator *allocator = read->mixer.allocator;
    usp_page_copies pages = usp_no_page_copies(allocator);
    usp_live_memory live = {.copies = &pages, .pid = pid};
    usp_memory memory = usp_live_memory_view(&live);
    walk.memory = &memory;
    usp_mixed_thread thread = {
        .languages = read->languages, .process_memory = &memory, .is_at_rest = true};
    bool has_memory =
        usp_mixer_walk(&read->mixer, &thread, NULL, &walk) && usp_mixer_place(&read->mixer, &walk);
    usp_page_copies_deinit(&pages);
    return has_memory;
}

static bool read_from_process(usp_backtrace_languages *read, usp_context *context, uint32_t pid,
                              usp_walk walk) {
    usp_address_space *space = NULL;
    if (usp_address_space_create(context, USP_OS_LINUX, &space, NULL) != USP_OK)
        return false;
    usp_mapper mapper;
    usp_mapper_init(&mapper, context);
    usp_status status = usp_mapper_add_live_process(&mapper, space, pid, NULL);
    walk.space = space;
    bool has_memory = status == USP_OK ? place_calls(read, pid, walk) : status != USP_E_MEMORY;
    usp_mapper_deinit(&mapper);
    usp_address_space_destroy(space);
    return has_memory;
}

bool usp_backtrace_languages_read(usp_backtrace_languages *read, usp_context *context,
                                  const usp_backtrace_head *head, usp_bytes frames) {
    read->mixer.allocator = context->allocator;
    read->languages = usp_languages_create(context, USP_FRAMES_MIXED);
    usp_registers registers = {.cpu = head->cpu};
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof(usp_frame),
                     .registers = &registers,
                     .frames =
                         usp_alloc(context->allocator, USP_BACKTRACE_MAX_SHOWN, sizeof(usp_frame)),
                     .frame_capacity = USP_BACKTRACE_MAX_SHOWN};
    bool has_memory = read->languages && walk.frames;
    if (has_memory)
        restore_walk(head, frames, &walk);
    if (walk.frame_count > 0)
        has_memory =
            read_from_process(read, context, usp_live_find_reader((uint32_t)head->pid), walk);
    usp_free(context->allocator, walk.frames);
    return has_memory;
}

void usp_backtrace_languages_deinit(usp_backtrace_languages *read) {
    usp_mixer_deinit(&read->mixer);
    usp_languages_release(read->languages);
}
