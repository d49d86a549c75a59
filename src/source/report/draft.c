#include "source/report/draft.h"

#include "symbol/demangle.h"

#include <inttypes.h>
#include <strings.h>

enum {
    MAX_FRAMES = 65536, /* with their inlined calls */
    MAX_STACKS = 16384,
    MAX_MODULES = 4096,
    MAX_NAME_SIZE = USP_PATH_SIZE - 1,
    MAX_MESSAGE_SIZE = 1000,
};

static bool note_success(const usp_draft *draft, bool has_succeeded) {
    draft->snapshot->is_out_of_memory |= !has_succeeded;
    return has_succeeded;
}

void usp_draft_restart(usp_draft *draft) {
    usp_snapshot *snapshot = draft->snapshot;
    usp_vector_deinit(snapshot->allocator, &snapshot->facts.annotations);
    snapshot->facts = (usp_crash_facts){0};
    snapshot->crash = (usp_crash){0};
    snapshot->system = (usp_system){0};
    snapshot->lacks_crash_address = true;
    snapshot->pid = 0;
    snapshot->warnings.count = 0;
    draft->program = NULL;
    draft->registers = (usp_saved_thread){0};
    draft->is_in_stack = false;
    draft->stack = (usp_draft_stack){0};
    draft->stacks.count = draft->frames.count = draft->calls.count = draft->modules.count = 0;
    usp_map_deinit(&draft->module_numbers);
    draft->module_numbers = (usp_map){.allocator = snapshot->allocator};
}

void usp_draft_deinit(usp_draft *draft) {
    const usp_allocator *allocator = draft->snapshot->allocator;
    usp_vector_deinit(allocator, &draft->stacks);
    usp_vector_deinit(allocator, &draft->frames);
    usp_vector_deinit(allocator, &draft->calls);
    usp_vector_deinit(allocator, &draft->modules);
    usp_map_deinit(&draft->module_numbers);
    usp_arena_deinit(&draft->demangled);
}

const char *usp_draft_keep(usp_draft *draft, usp_bytes text) {
    text = usp_bytes_clip(usp_trim_blanks(text), 0, MAX_NAME_SIZE);
    return text.size ? usp_snapshot_copy_text(draft->snapshot, text) : NULL;
}

void usp_draft_add_message(usp_draft *draft, usp_bytes text) {
    usp_snapshot *snapshot = draft->snapshot;
    const char *before = snapshot->facts.message ? snapshot->facts.message : "";
    size_t room = MAX_MESSAGE_SIZE - (size_t)usp_min(strlen(before), MAX_MESSAGE_SIZE);
    text = usp_bytes_clip(usp_trim_blanks(text), 0, room);
    if (text.size)
        snapshot->facts.message =
            usp_snapshot_format(snapshot, "%s%s%.*s", before, before[0] ? " " : "", (int)text.size,
                                (const char *)text.data);
}

void usp_draft_annotate(usp_draft *draft, const char *key, usp_bytes value) {
    value = usp_bytes_clip(usp_trim_blanks(value), 0, MAX_NAME_SIZE);
    if (value.size && !usp_snapshot_annotation(draft->snapshot, key))
        usp_snapshot_annotate(draft->snapshot, usp_bytes_of_string(key), value);
}

static size_t count_framed_calls(const usp_draft *draft) {
    if (draft->frames.count == 0)
        return 0;
    const usp_draft_frame *last = &draft->frames.items[draft->frames.count - 1];
    return last->first_call + last->call_count;
}

void usp_draft_end_stack(usp_draft *draft) {
    if (draft->is_in_stack && draft->stacks.count < MAX_STACKS)
        note_success(draft,
                     usp_vector_push(draft->snapshot->allocator, &draft->stacks, draft->stack));
    else if (draft->is_in_stack)
        usp_snapshot_warn(draft->snapshot, "only the first %d stacks are read", MAX_STACKS);
    draft->is_in_stack = false;
    draft->calls.count = count_framed_calls(draft);
}

void usp_draft_start_stack(usp_draft *draft, uint64_t thread_id, const char *name) {
    usp_draft_end_stack(draft);
    draft->is_in_stack = true;
    draft->stack = (usp_draft_stack){.thread_id = thread_id,
                                     .name = name,
                                     .end = USP_END_OF_LIST,
                                     .first_frame = draft->frames.count};
}

void usp_draft_empty_stack(usp_draft *draft) {
    draft->frames.count = draft->stack.first_frame;
    draft->calls.count = count_framed_calls(draft);
    draft->stack.frame_count = 0;
    draft->stack.next_number = 0;
}

static usp_draft_module *add_module(usp_draft *draft, const usp_reported_module *reported) {
    if (draft->modules.count == MAX_MODULES) {
        usp_snapshot_warn(draft->snapshot, "only the first %d modules are read", MAX_MODULES);
        return NULL;
    }
    const char *path = usp_draft_keep(draft, reported->path);
    usp_draft_module module = {.spec = {.path = path ? path : "?",
                                        .identity = reported->identity,
                                        .file_offset = reported->archive_offset}};
    if (!note_success(draft, usp_vector_push(draft->snapshot->allocator, &draft->modules, module)))
        return NULL;
    return &draft->modules.items[draft->modules.count - 1];
}

usp_draft_module *usp_draft_add_image(usp_draft *draft, const usp_reported_module *module,
                                      uint64_t address, uint64_t size) {
    usp_draft_module *added =
        address && address + size > address ? add_module(draft, module) : NULL;
    if (added) {
        added->is_image = true;
        added->loaded = (usp_loaded_module){.address = address, .size = size};
    }
    return added;
}

static uint64_t key_of(const usp_reported_module *module) {
    return usp_hash_u64(usp_hash_bytes(module->path.data, module->path.size) ^
                        module->archive_offset);
}

/* False if the module is known to be of another build. */
static bool merge_identity(usp_draft_module *module, const usp_identity *identity) {
    if (!module->spec.identity.has_guid)
        module->spec.identity = *identity;
    return usp_identity_compare(&module->spec.identity, identity) != USP_MATCH_DIFFERENT;
}

void usp_draft_identify(usp_draft *draft, const usp_reported_module *module) {
    const usp_map_value *known =
        module->path.size ? usp_map_find(&draft->module_numbers, key_of(module)) : NULL;
    if (known && known->number)
        merge_identity(&draft->modules.items[known->number - 1], &module->identity);
}

/* Finds or adds the module, and returns 1 + its index, or 0. Some reports give only the names of
 * files, which two modules may share. */
static size_t number_module(usp_draft *draft, const usp_reported_module *module) {
    if (module->path.size == 0)
        return 0;
    const usp_identity *identity = &module->identity;
    uint64_t key = key_of(module);
    usp_map_value *known = usp_map_insert(&draft->module_numbers, key);
    if (known && known->number &&
        !merge_identity(&draft->modules.items[known->number - 1], identity))
        known = usp_map_insert(&draft->module_numbers,
                               key + usp_hash_bytes(identity->build_id, identity->build_id_size));
    if (!known) {
        note_success(draft, false);
        return 0;
    }
    if (known->number == 0 && add_module(draft, module))
        known->number = draft->modules.count;
    return (size_t)known->number;
}

static const char *keep_function(usp_draft *draft, usp_bytes name) {
    const char *kept = usp_draft_keep(draft, name);
    usp_arena_clear(&draft->demangled);
    const char *readable = kept ? usp_demangle(kept, true, &draft->demangled) : NULL;
    return readable == kept ? kept : usp_draft_keep(draft, usp_bytes_of_string(readable));
}

static usp_symbol keep_call(usp_draft *draft, usp_reported_call call) {
    return (usp_symbol){.function = keep_function(draft, call.function),
                        .file = usp_draft_keep(draft, call.file),
                        .function_offset = USP_NO_OFFSET,
                        .line = call.line <= UINT32_MAX ? (uint32_t)call.line : 0};
}

static bool has_room(usp_draft *draft) {
    if (draft->frames.count < MAX_FRAMES && draft->calls.count < MAX_FRAMES)
        return true;
    usp_snapshot_warn(draft->snapshot, "only the first %d frames are read", MAX_FRAMES);
    draft->stack.end = USP_END_DEPTH_LIMIT;
    return false;
}

static void add_call(usp_draft *draft, usp_symbol call) {
    if (call.function || call.file)
        note_success(draft, usp_vector_push(draft->snapshot->allocator, &draft->calls, call));
}

void usp_draft_add_inlined(usp_draft *draft, usp_reported_call call) {
    if (draft->is_in_stack && has_room(draft))
        add_call(draft, keep_call(draft, call));
}

static bool is_same_place(const usp_reported_place *a, const usp_reported_place *b) {
    if (a->has_address && b->has_address)
        return a->address == b->address;
    return a->offset_kind != USP_OFFSET_NONE && b->offset_kind != USP_OFFSET_NONE &&
           a->offset == b->offset;
}

/* Recursion also repeats a place, but then it repeats the innermost call there too. */
static bool continues_last_frame(const usp_draft *draft, const usp_draft_frame *frame,
                                 const usp_symbol *call) {
    if (draft->stack.frame_count == 0 || !call->function)
        return false;
    const usp_draft_frame *last = &draft->frames.items[draft->frames.count - 1];
    if (last->call_count == 0 || count_framed_calls(draft) != draft->calls.count ||
        (last->module && frame->module && last->module != frame->module) ||
        !is_same_place(&last->place, &frame->place))
        return false;
    const usp_symbol *innermost = &draft->calls.items[last->first_call];
    return innermost->function &&
           (innermost->line != call->line || strcmp(innermost->function, call->function) != 0);
}

void usp_draft_warn_of_gap(usp_draft *draft, uint64_t first, uint64_t last) {
    char frames[sizeof "frames 18446744073709551615 to 18446744073709551615"];
    if (first == last)
        usp_format(frames, sizeof frames, "frame %" PRIu64, first);
    else
        usp_format(frames, sizeof frames, "frames %" PRIu64 " to %" PRIu64, first, last);
    usp_snapshot_warn(draft->snapshot,
                      "the report lacks %s of thread %" PRIu64
                      ", so later ones have lower numbers here",
                      frames, draft->stack.thread_id);
}

void usp_draft_add_frame(usp_draft *draft, const usp_reported_frame *reported) {
    if (!draft->is_in_stack || reported->number < draft->stack.next_number || !has_room(draft)) {
        draft->calls.count = count_framed_calls(draft);
        return;
    }
    if (reported->number > draft->stack.next_number)
        usp_draft_warn_of_gap(draft, draft->stack.next_number, reported->number - 1);
    draft->stack.next_number = reported->number + 1;
    usp_draft_frame frame = {.place = reported->place,
                             .module = number_module(draft, &reported->module),
                             .first_call = count_framed_calls(draft)};
    usp_symbol call = keep_call(draft, reported->call);
    if (!continues_last_frame(draft, &frame, &call)) {
        if (!note_success(draft,
                          usp_vector_push(draft->snapshot->allocator, &draft->frames, frame)))
            return;
        draft->stack.frame_count++;
    }
    add_call(draft, call);
    usp_draft_frame *last = &draft->frames.items[draft->frames.count - 1];
    last->call_count = draft->calls.count - last->first_call;
}

usp_os usp_draft_guess_os(const usp_draft *draft) {
    for (size_t i = 0; i < draft->modules.count; i++) {
        const char *path = draft->modules.items[i].spec.path;
        const char *extension = strrchr(path, '.');
        if (extension && (!strcasecmp(extension, ".exe") || !strcasecmp(extension, ".dll")))
            return USP_OS_WINDOWS;
        if (usp_ends_with(path, ".dylib") || strcmp(usp_base_name(path), "dyld") == 0)
            return USP_OS_MACOS;
        if (usp_starts_with(path, "/system/lib") || usp_starts_with(path, "/apex/"))
            return USP_OS_ANDROID;
    }
    return USP_OS_LINUX;
}
