#include "profile/frame_maker.h"

#include "base/text.h"
#include "module/staleness.h"
#include "stack/problems.h"

enum { MESSAGE_SIZE = 2048 };

static const usp_allocator *allocator_of(const usp_frame_maker *maker) {
    return maker->scratch.allocator;
}

usp_status usp_frame_maker_init(usp_frame_maker *maker, usp_context *context, usp_profile *profile,
                                bool with_inlines, usp_error *err) {
    *maker = (usp_frame_maker){.profile = profile,
                               .with_inlines = with_inlines,
                               .first_module = (uint32_t)profile->modules.count,
                               .scratch.allocator = profile->tree.allocator};
    usp_interner_init(&maker->module_keys, allocator_of(maker));
    maker->recent = usp_alloc(allocator_of(maker), USP_RECENT_FRAMES, sizeof *maker->recent);
    if (!maker->recent)
        return usp_fail_memory(err);
    return usp_namer_init(&maker->namer, context,
                          usp_frame_maker_namer_flags(profile->detail, with_inlines), err);
}

void usp_frame_maker_deinit(usp_frame_maker *maker) {
    usp_namer_deinit(&maker->namer);
    usp_interner_deinit(&maker->module_keys);
    usp_vector_deinit(allocator_of(maker), &maker->function_by_named);
    usp_vector_deinit(allocator_of(maker), &maker->origins);
    usp_free(allocator_of(maker), maker->recent);
    usp_arena_deinit(&maker->scratch);
}

static void describe_binary(const usp_binary *binary, usp_profile_module *module) {
    module->has_binary = true;
    module->identity = binary->identity;
    module->fixed_address = binary->entry ? binary->link_base : 0;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        if (!segment->is_executable)
            continue;
        if (module->code_end == 0) {
            module->code_start = segment->address - binary->link_base;
            module->code_file_offset = segment->file_offset;
        }
        module->code_end = segment->address - binary->link_base + segment->size;
    }
}

/* The C library and the loader can be run too, and only their names tell them from programs. Where
 * the binary is missing, the name alone decides. */
static bool is_program(const char *name, const usp_binary *binary) {
    bool has_library_name = strstr(name, ".so") || usp_ends_with(name, ".dll") || name[0] == '[';
    return !has_library_name && (!binary || binary->entry != 0);
}

/* The profile has one module for each path and identity, though the namer may have met several. */
static bool add_module(usp_frame_maker *maker, const usp_entry *entry, const usp_naming *naming) {
    usp_profile *profile = maker->profile;
    usp_profile_module module = {.is_kernel = entry->kind == USP_OWNER_KERNEL,
                                 .is_language = naming->language != NULL,
                                 .lowest_offset = UINT64_MAX};
    if (naming->module) {
        const usp_binary *binary = usp_module_file(naming->module, USP_ROLE_CODE);
        module.path = usp_module_path(naming->module);
        module.identity = usp_module_spec_of(naming->module)->identity;
        if (binary)
            describe_binary(binary, &module);
        module.is_program =
            entry->kind == USP_OWNER_GUEST || is_program(naming->owner_name, binary);
    }
    char id[USP_IDENTITY_TEXT_SIZE];
    char key[USP_IDENTITY_TEXT_SIZE + USP_PATH_SIZE];
    usp_format(key, sizeof key, "%s %s", usp_identity_code_id(&module.identity, id),
               module.path ? module.path : naming->owner_name);
    if (!usp_vector_reserve(allocator_of(maker), &profile->modules, profile->modules.count + 1) ||
        !usp_profile_add_text(profile, naming->owner_name, &module.name) ||
        (module.path && !usp_profile_keep_words(profile, &module.path)) ||
        !usp_interner_add_string(&maker->module_keys, key, &maker->last_module))
        return false;
    maker->last_module += maker->first_module;
    if (maker->last_module == profile->modules.count)
        profile->modules.items[profile->modules.count++] = module;
    return true;
}

static bool find_module(usp_frame_maker *maker, const usp_entry *entry, const usp_naming *naming,
                        uint32_t *module) {
    *module = USP_NO_OWNER;
    if (!naming->owner_name)
        return true;
    const void *owner = naming->module ? (const void *)naming->module : naming->owner_name;
    if (owner != maker->last_owner && !add_module(maker, entry, naming))
        return false;
    maker->last_owner = owner;
    *module = maker->last_module;
    return true;
}

/* NULL if the name gives no parameters, or memory runs out. */
static const char *copy_signature(usp_frame_maker *maker, uint32_t named) {
    const char *signature = usp_function_signature(&maker->namer.functions, named);
    return signature ? usp_arena_copy(&maker->scratch, signature, strlen(signature)) : NULL;
}

/* `*function` has the short name of `named`, but was made for another of the namer's functions. Two
 * copies of one function stay one. Overloads are told apart, and then both show their parameters.
 */
static bool tell_overloads_apart(usp_frame_maker *maker, uint32_t named, uint32_t *function) {
    usp_profile *profile = maker->profile;
    usp_function_origin *origin = &maker->origins.items[*function];
    usp_arena_clear(&maker->scratch);
    const char *ours = copy_signature(maker, named);
    const char *theirs = ours ? copy_signature(maker, origin->named) : NULL;
    if (ours && !theirs)
        origin->named = named;
    if (!theirs || strcmp(ours, theirs) == 0)
        return true;
    if (!origin->has_signature && !usp_profile_rename_function(profile, *function, theirs))
        return false;
    origin->has_signature = true;
    return usp_profile_add_function(profile, ours, profile->functions.items[*function].module_name,
                                    function);
}

static bool add_named_function(usp_frame_maker *maker, uint32_t named, uint32_t module_name,
                               uint32_t *function) {
    const char *name = usp_function_short_name(&maker->namer.functions, named);
    if (!usp_profile_add_function(maker->profile, name, module_name, function))
        return false;
    while (maker->origins.count <= *function)
        if (!usp_vector_push(allocator_of(maker), &maker->origins,
                             (usp_function_origin){.named = USP_NO_FUNCTION}))
            return false;
    usp_function_origin *origin = &maker->origins.items[*function];
    if (origin->named == USP_NO_FUNCTION)
        origin->named = named;
    return origin->named == named || tell_overloads_apart(maker, named, function);
}

static bool find_named_function(usp_frame_maker *maker, uint32_t named, uint32_t module_name,
                                uint32_t *function) {
    while (maker->function_by_named.count <= named)
        if (!usp_vector_push(allocator_of(maker), &maker->function_by_named, 0))
            return false;
    uint32_t *known = &maker->function_by_named.items[named];
    if (*known && maker->profile->functions.items[*known - 1].module_name == module_name) {
        *function = *known - 1;
        return true;
    }
    if (!add_named_function(maker, named, module_name, function))
        return false;
    *known = *function + 1;
    return true;
}

/* Code with no name goes by where its function starts, so that the function is still one row. */
static bool find_unnamed_function(usp_frame_maker *maker, const usp_naming *naming,
                                  uint32_t module_name, uint32_t *function) {
    usp_function_bounds *bounds = &maker->unnamed_bounds;
    bool is_same = naming->module && naming->module == maker->unnamed_module &&
                   naming->offset >= bounds->start && naming->offset < bounds->end;
    if (!is_same) {
        char name[USP_FALLBACK_NAME_SIZE];
        maker->unnamed_module = naming->module;
        *bounds = usp_unnamed_function_bounds(naming->module, naming->offset);
        usp_fallback_name(naming->owner_name ? naming->owner_name : "[unknown]", bounds->start,
                          name);
        if (!usp_profile_add_function(maker->profile, name, module_name, &maker->unnamed_function))
            return false;
    }
    *function = maker->unnamed_function;
    return true;
}

/* A script's functions often share a name, so the file's base name tells them apart. */
static bool find_function_in_file(usp_frame_maker *maker, const usp_symbol *symbol,
                                  uint32_t module_name, uint32_t *function) {
    char name[MESSAGE_SIZE];
    usp_format(name, sizeof name, "%s (%s)", symbol->function, usp_base_name(symbol->file));
    return usp_profile_add_function(maker->profile, name, module_name, function);
}

static bool find_function(usp_frame_maker *maker, const usp_naming *naming, const usp_call *call,
                          uint32_t module_name, uint32_t *function) {
    if (call->function == USP_NO_FUNCTION)
        return find_unnamed_function(maker, naming, module_name, function);
    if (naming->language && naming->language->names_show_file && call->symbol.file)
        return find_function_in_file(maker, &call->symbol, module_name, function);
    return find_named_function(maker, call->function, module_name, function);
}

static bool add_frame(usp_frame_maker *maker, const usp_naming *naming, const usp_call *call,
                      usp_profile_frame frame, usp_numbers *frames) {
    usp_profile *profile = maker->profile;
    uint32_t module_name =
        frame.owner == USP_NO_OWNER ? 0 : profile->modules.items[frame.owner].name;
    bool has_memory = find_function(maker, naming, call, module_name, &frame.function);
    if (has_memory && profile->detail != USP_DETAIL_NAMES) {
        frame.line = call->symbol.line;
        has_memory = usp_profile_add_text(profile, call->symbol.file, &frame.file);
    }
    uint32_t number = 0;
    return has_memory && usp_profile_add_frame(profile, frame, &number) &&
           usp_vector_push(allocator_of(maker), frames, number);
}

static void note_naming(const usp_frame_maker *maker, const usp_naming *naming,
                        usp_profile_module *module) {
    module->lowest_offset = usp_min(module->lowest_offset, naming->offset);
    module->highest_offset = usp_max(module->highest_offset, naming->offset);
    for (size_t i = 0; i < naming->call_count; i++) {
        module->has_names |= naming->calls[i].function != USP_NO_FUNCTION;
        module->has_lines |= naming->calls[i].symbol.line != 0;
    }
    module->has_inlines = module->has_lines && maker->with_inlines;
}

/* Finds the first line of `function`, the naming's outermost call. That may ask the namer again,
 * which invalidates `naming`. */
static usp_status seek_first_line(usp_frame_maker *maker, const usp_entry *entry,
                                  const usp_naming *naming, uint32_t function, usp_error *err) {
    const usp_symbol *symbol = &naming->calls[naming->call_count - 1].symbol;
    if (entry->kind != USP_OWNER_MODULE || !symbol->function || !symbol->line ||
        function >= maker->origins.count || maker->origins.items[function].has_sought_start ||
        !usp_is_function_entry(naming->module, symbol->function_offset))
        return USP_OK;
    maker->origins.items[function].has_sought_start = true;
    usp_entry start = *entry;
    start.place = symbol->function_offset;
    usp_naming at_start;
    USP_TRY(usp_namer_name(&maker->namer, &start, &at_start, err));
    if (at_start.call_count == 0)
        return USP_OK;
    symbol = &at_start.calls[at_start.call_count - 1].symbol;
    usp_profile_function *row = &maker->profile->functions.items[function];
    row->first_line = symbol->line;
    return usp_profile_add_text(maker->profile, symbol->file, &row->file) ? USP_OK
                                                                          : usp_fail_memory(err);
}

static usp_status make_frames(usp_frame_maker *maker, const usp_entry *entry, usp_numbers *frames,
                              usp_entry_facts *facts, usp_error *err) {
    static const usp_call unknown_call = {.function = USP_NO_FUNCTION};
    usp_naming naming;
    USP_TRY(usp_namer_name(&maker->namer, entry, &naming, err));
    usp_profile_frame frame = {.offset = naming.offset, .kind = USP_FRAME_IS_FUNCTION};
    if (!find_module(maker, entry, &naming, &frame.owner))
        return usp_fail_memory(err);
    *facts = (usp_entry_facts){
        .module_name = naming.owner_name ? maker->profile->modules.items[frame.owner].name : 0,
        .is_unnamed_jit_code = naming.call_count == 0 && (entry->kind == USP_OWNER_JIT ||
                                                          entry->kind == USP_OWNER_JIT_FUNCTION),
    };
    /* A language's inlined call is an entry of its own. */
    if (entry->kind == USP_OWNER_LANGUAGE && (naming.calls[0].symbol.flags & USP_SYMBOL_INLINED)) {
        if (!maker->with_inlines)
            return USP_OK;
        frame.kind = USP_FRAME_IS_INLINED;
    }
    if (frame.owner != USP_NO_OWNER)
        note_naming(maker, &naming, &maker->profile->modules.items[frame.owner]);
    size_t outermost = frames->count;
    const usp_call *calls = naming.call_count ? naming.calls : &unknown_call;
    for (size_t i = (size_t)usp_max(naming.call_count, 1); i-- > 0;) {
        if (!add_frame(maker, &naming, &calls[i], frame, frames))
            return usp_fail_memory(err);
        frame.kind = USP_FRAME_IS_INLINED;
    }
    if (maker->profile->detail == USP_DETAIL_NAMES || naming.call_count == 0)
        return USP_OK;
    uint32_t function = maker->profile->frames.items[frames->items[outermost]].function;
    return seek_first_line(maker, entry, &naming, function, err);
}

/* Neighbours in the code get neighbouring slots, since entries come in order. */
static usp_recent_frame *recent_slot_of(const usp_frame_maker *maker, const usp_entry *entry) {
    uint64_t slot = entry->place / 4 + usp_hash_u64((uintptr_t)entry->owner.module);
    return &maker->recent[slot % USP_RECENT_FRAMES];
}

bool usp_frame_maker_recalls(const usp_frame_maker *maker, const usp_entry *entry) {
    const usp_recent_frame *recent = recent_slot_of(maker, entry);
    return recent->module == entry->owner.module && recent->place == entry->place;
}

usp_status usp_frame_maker_add(usp_frame_maker *maker, const usp_entry *entry, usp_numbers *frames,
                               usp_entry_facts *facts, usp_error *err) {
    if (entry->kind != USP_OWNER_MODULE || entry->place > UINT32_MAX)
        return make_frames(maker, entry, frames, facts, err);
    usp_recent_frame *recent = recent_slot_of(maker, entry);
    if (usp_frame_maker_recalls(maker, entry)) {
        const usp_profile *profile = maker->profile;
        uint32_t function = profile->frames.items[recent->frame].function;
        *facts = (usp_entry_facts){.module_name = profile->functions.items[function].module_name};
        return usp_vector_push(allocator_of(maker), frames, recent->frame) ? USP_OK
                                                                           : usp_fail_memory(err);
    }
    size_t first = frames->count;
    USP_TRY(make_frames(maker, entry, frames, facts, err));
    if (frames->count == first + 1)
        *recent =
            (usp_recent_frame){entry->owner.module, (uint32_t)entry->place, frames->items[first]};
    return USP_OK;
}

static bool add_problem(usp_profile *profile, const usp_error *problem) {
    char message[MESSAGE_SIZE];
    return usp_profile_add_line(profile, &profile->quality.problems,
                                usp_error_format(problem, message, sizeof message));
}

bool usp_frame_maker_list_jit_problems(usp_frame_maker *maker, usp_jit *jit) {
    usp_error problem;
    for (size_t position = 0; usp_jit_next_problem(jit, &position, &problem);)
        if (!add_problem(maker->profile, &problem))
            return false;
    return true;
}

bool usp_frame_maker_list_problems(usp_frame_maker *maker) {
    for (size_t i = 0; i < maker->namer.modules.count; i++) {
        usp_problems problems = usp_module_list_problems(maker->namer.modules.items[i].fresh);
        for (size_t j = 0; j < problems.count; j++)
            if (!add_problem(maker->profile, problems.items[j].error))
                return false;
        usp_error change;
        if (usp_module_check_unchanged(maker->namer.modules.items[i].fresh, &change) != USP_OK &&
            !add_problem(maker->profile, &change))
            return false;
    }
    return true;
}
