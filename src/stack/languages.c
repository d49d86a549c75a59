#include "stack/languages.h"

#include "module/context.h"
#include "runtime/table.h"

enum { LAST_WALK_COUNT = 64 };

usp_languages *usp_languages_create(usp_context *context, usp_frame_choice choice) {
    usp_languages *languages = usp_alloc(context->allocator, 1, sizeof *languages);
    if (!languages)
        return NULL;
    languages->context = context;
    languages->choice = choice;
    atomic_init(&languages->references, 1);
    usp_mutex_init(&languages->lock);
    usp_language_stack_init(&languages->stack, context->allocator);
    return languages;
}

usp_languages *usp_languages_retain(usp_languages *languages) {
    atomic_fetch_add(&languages->references, 1);
    return languages;
}

void usp_languages_release(usp_languages *languages) {
    if (!languages || atomic_fetch_sub(&languages->references, 1) != 1)
        return;
    const usp_allocator *allocator = languages->context->allocator;
    for (size_t i = 0; i < languages->instance_count; i++) {
        usp_runtime_instance *instance = &languages->instances[i];
        if (usp_instance_language(instance)->forget)
            usp_instance_language(instance)->forget(instance);
        usp_free(allocator, instance->state);
        usp_module_release(instance->module);
    }
    usp_free(allocator, languages->instances);
    for (size_t i = 0; languages->last_walks && i < LAST_WALK_COUNT; i++)
        usp_last_walk_deinit(&languages->last_walks[i], allocator);
    usp_free(allocator, languages->last_walks);
    usp_language_stack_deinit(&languages->stack);
    usp_mutex_deinit(&languages->lock);
    usp_free(allocator, languages);
}

void usp_languages_note_mapping(usp_languages *languages) {
    usp_mutex_lock(&languages->lock);
    languages->calls_since_mapping = 0;
    usp_mutex_unlock(&languages->lock);
}

/* Returns the instance's bit. A runtime that there is no room or memory for gets none, and its
 * process keeps its native frames. */
static unsigned add_instance(usp_languages *languages, const usp_runtime *runtime,
                             usp_module *module, uint64_t load_address) {
    for (size_t i = 0; i < languages->instance_count; i++)
        if (languages->instances[i].runtime == runtime &&
            (languages->instances[i].load_address == load_address ||
             runtime->kind->language->is_mapped_many_times))
            return 1U << i;
    const usp_allocator *allocator = languages->context->allocator;
    if (!languages->instances)
        languages->instances =
            usp_alloc(allocator, USP_MAX_RUNTIME_INSTANCES, sizeof *languages->instances);
    if (!languages->instances || languages->instance_count == USP_MAX_RUNTIME_INSTANCES)
        return 0;
    void *state = usp_alloc(allocator, 1, runtime->kind->language->state_size);
    if (!state)
        return 0;
    languages->instances[languages->instance_count] =
        (usp_runtime_instance){.runtime = runtime,
                               .module = usp_module_retain(module),
                               .load_address = load_address,
                               .state = state,
                               .stack = &languages->stack};
    return 1U << languages->instance_count++;
}

static void examine(usp_languages *languages, const usp_address_space *space,
                    const usp_mapping *mapping) {
    const usp_runtimes *runtimes = usp_module_runtimes(mapping->module);
    for (size_t i = 0; runtimes && i < runtimes->count; i++) {
        const usp_runtime *runtime = &runtimes->items[i];
        if (runtime->kind->language && runtime->has_readable_stacks)
            languages->loaded |= add_instance(languages, runtime, mapping->module,
                                              usp_address_space_load_address(space, mapping));
    }
}

/* The kernel maps a program below its libraries. */
static void seek_runtimes(usp_languages *languages, const usp_address_space *space) {
    const usp_module *previous = NULL;
    languages->loaded = 0;
    for (const usp_mapping *mapping = NULL;
         (mapping = usp_address_space_next_mapping(space, mapping));) {
        usp_module *module = mapping->module;
        if (!module || module == previous)
            continue;
        bool is_program = !previous;
        if (is_program || usp_module_finished_search(module, USP_ROLE_CODE) ||
            usp_is_named_like_language_library(usp_module_name(module)))
            examine(languages, space, mapping);
        previous = module;
    }
}

usp_language_needs usp_languages_survey(usp_languages *languages, const usp_address_space *space) {
    usp_mutex_lock(&languages->lock);
    uint64_t calls = languages->calls_since_mapping++;
    bool is_power_of_two = (calls & (calls - 1)) == 0;
    if (is_power_of_two)
        seek_runtimes(languages, space);
    usp_language_needs needs = {.is_any_loaded = languages->loaded != 0};
    for (unsigned left = languages->loaded; left; left &= left - 1) {
        const usp_language *language =
            usp_instance_language(&languages->instances[usp_lowest_bit(left)]);
        if (!needs.needs_thread_at_rest)
            needs.language_name = language->name;
        needs.needs_steps |= language->step != NULL;
        needs.needs_thread_at_rest |= language->needs_thread_at_rest;
    }
    usp_mutex_unlock(&languages->lock);
    return needs;
}

usp_last_walk *usp_languages_last_walk(usp_languages *languages, uint64_t thread) {
    if (!languages->last_walks)
        languages->last_walks = usp_alloc(languages->context->allocator, LAST_WALK_COUNT,
                                          sizeof *languages->last_walks);
    return languages->last_walks ? &languages->last_walks[thread % LAST_WALK_COUNT] : NULL;
}

usp_frame_chain usp_languages_describe_chain(usp_languages *languages, uint64_t thread_id) {
    usp_frame_chain chain = {0};
    usp_mutex_lock(&languages->lock);
    for (unsigned left = languages->loaded; left && !chain.root; left &= left - 1) {
        const usp_runtime_instance *instance = &languages->instances[usp_lowest_bit(left)];
        if (usp_instance_language(instance)->describe_chain)
            usp_instance_language(instance)->describe_chain(instance, thread_id, &chain);
    }
    usp_mutex_unlock(&languages->lock);
    return chain;
}

bool usp_languages_plan_copy(usp_languages *languages, usp_copy_plan *plan) {
    bool is_planned = false;
    usp_mutex_lock(&languages->lock);
    for (unsigned left = languages->loaded; left && !is_planned; left &= left - 1) {
        const usp_runtime_instance *instance = &languages->instances[usp_lowest_bit(left)];
        const usp_language *language = usp_instance_language(instance);
        is_planned = language->plan_copy && language->plan_copy(instance, plan);
    }
    usp_mutex_unlock(&languages->lock);
    return is_planned;
}

size_t usp_languages_count_kept(usp_languages *languages) {
    usp_mutex_lock(&languages->lock);
    size_t count = languages->stack.frames.entries.count + languages->stack.text.entries.count;
    usp_mutex_unlock(&languages->lock);
    return count;
}

usp_language_call_text usp_languages_describe(usp_languages *languages, uint32_t frame_number) {
    usp_mutex_lock(&languages->lock);
    const usp_language_frame *frame = usp_language_frame_at(&languages->stack, frame_number);
    const char *file = usp_interner_get(&languages->stack.text, frame->file);
    usp_language_call_text text = {
        .language = frame->traits & USP_FRAME_NAMES_STUB
                        ? NULL
                        : usp_instance_language(&languages->instances[frame->instance]),
        .function = usp_interner_get(&languages->stack.text, frame->function),
        .file = !(frame->traits & USP_FRAME_NAMES_STUB) && file[0] ? file : NULL,
        .line = frame->line,
        .is_inlined = frame->traits & USP_FRAME_IS_INLINED_CALL,
    };
    usp_mutex_unlock(&languages->lock);
    return text;
}
